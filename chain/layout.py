"""Where each operating system keeps things, and how to find them in a copy of a machine."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from chain.errors import InputError
from chain.files import Files, System
from chain.versions import Version

MANAGED_DIRS: Mapping[System, str] = {
    "linux": "/etc/claude-code",
    "macos": "/Library/Application Support/ClaudeCode",
    "windows": "/c/Program Files/ClaudeCode",
}
HOMES: Mapping[System, str] = {"linux": "/home", "macos": "/Users", "windows": "/c/Users"}
DRIVE_LETTERS = "abcdefghijklmnopqrstuvwxyz"

_NOT_HOMES = {"Shared", "Public", "Default", "Default User", "All Users", "lost+found"}
_PROGRAM_DIRS = ("/usr/local/bin", "/usr/bin", "/opt/homebrew/bin")
_PACKAGE = "node_modules/@anthropic-ai/claude-code/package.json"


def files_under(root: Path, system: System | None) -> Files:
    """The files of the machine copied to `root`. Windows drives are folders `C` or `C:`, or `root` is C."""
    names = {entry.name.lower(): entry for entry in root.iterdir() if not entry.is_symlink()}
    drives = {f"/{name[0]}": entry for name, entry in names.items() if re.fullmatch(r"[a-z]:?", name)}
    windows = Files({"/c": root, **drives}, "windows")
    copies = (Files({"/": root}, "linux"), Files({"/": root}, "macos"), windows)
    if system:
        return next(files for files in copies if files.system == system)
    for files in copies:
        if files.is_dir(MANAGED_DIRS[files.system]):
            return files
    if any(windows.is_dir(f"/c/{name}") for name in ("Program Files", "ProgramData", "Windows")) or (
        "/c" in drives and windows.is_dir(HOMES["windows"])
    ):
        return windows
    return copies[1] if "home" not in names and names.keys() & {"library", "users"} else copies[0]


def machine_path(files: Files, root: Path, host: Path) -> str:
    """The machine path of `host`, a path inside the copy at `root`."""
    relative = host.relative_to(root).as_posix()
    if files.system != "windows":
        return files.absolute(relative)
    return files.absolute(re.sub(r"^([A-Za-z])(?=/|$)", r"\1:", relative), "/c")


def system_of_drafts(drafts: Iterable[Path]) -> System:
    """The system that managed settings in these formats are meant for."""
    suffixes = {draft.suffix.lower() for draft in drafts}
    return "windows" if ".reg" in suffixes else "macos" if suffixes & {".plist", ".mobileconfig"} else "linux"


def find_home(files: Files) -> str:
    """The one home that uses Claude Code. Several are an error: any pick would hide the others."""
    homes = [
        home for home in _folders(files, HOMES[files.system]) if posixpath.basename(home) not in _NOT_HOMES
    ]
    used = [home for home in (*homes, "/root") if _uses_claude(files, home)]
    used = used or [home for home in homes if _projects_in(files, home)]
    return _at_most_one(files, "home", used) or next(iter(homes), f"{HOMES[files.system]}/user")


def find_project(files: Files, home: str) -> str:
    """The one folder near `home` with project settings, else `project` in it, else `home`."""
    fallback = f"{home}/project" if files.is_dir(f"{home}/project") else home
    return _at_most_one(files, "project", _projects_in(files, home)) or fallback


def installed_version(files: Files, home: str, env: Mapping[str, str]) -> Version | None:
    """The version of the `claude` that a shell would start, read from its files and never by running it."""
    names = ("claude.exe", "claude.cmd") if files.system == "windows" else ("claude",)
    program = find_program(files, home, env, names)
    return next(_versions_of(files, files.resolve(program), home), None) if program else None


def find_program(files: Files, home: str, env: Mapping[str, str], names: Sequence[str]) -> str | None:
    """On the PATH, or else where installers put programs."""
    separator = ";" if files.system == "windows" else ":"
    path = [folder for folder in env.get("PATH", "").split(separator) if files.is_absolute(folder)]
    for folder in (*path, f"{home}/.local/bin", f"{home}/AppData/Roaming/npm", *_PROGRAM_DIRS):
        for name in names:
            if files.is_file(program := files.absolute(f"{folder}/{name}")):
                return program
    return None


def _versions_of(files: Files, program: str, home: str) -> Iterator[Version]:
    # The native installer and Homebrew name a file or folder for the version; npm has a manifest.
    if named := re.search(r"/(?:claude/versions|claude-code[^/]*)/(\d{1,6}\.\d{1,6}\.\d{1,6})(/|$)", program):
        yield Version.parse(named[1])
    folder = posixpath.dirname(program)
    for manifest in (f"{folder}/package.json", f"{folder}/../package.json", f"{folder}/{_PACKAGE}"):
        try:
            package = json.loads(files.read(manifest) or b"{}")
            if package["name"].startswith("@anthropic-ai/claude-code"):
                yield Version.parse(package["version"])
        except (OSError, ValueError, LookupError, TypeError, AttributeError, InputError):
            continue
    if files.system == "windows":  # Its native installer copies the newest download where others link it.
        kept = files.list(f"{home}/.local/share/claude/versions")
        yield from sorted(
            (Version.parse(n) for n in kept if re.fullmatch(r"(\d{1,6}\.){2}\d{1,6}", n)), reverse=True
        )


def _uses_claude(files: Files, home: str) -> bool:
    return files.is_dir(f"{home}/.claude") or files.is_file(f"{home}/.claude.json")


def _projects_in(files: Files, home: str) -> list[str]:
    near = _folders(files, home)
    for folders in (near, (inner for folder in near for inner in _folders(files, folder))):
        if found := [folder for folder in folders if files.is_dir(f"{folder}/.claude")]:
            return found
    return []


def _folders(files: Files, parent: str) -> list[str]:
    try:
        paths = [f"{parent}/{name}" for name in files.list(parent) if not name.startswith(".")]
    except PermissionError:
        return []
    return [path for path in paths if files.is_dir(path)]


def _at_most_one(files: Files, role: str, found: list[str]) -> str | None:
    if len(found) > 1:
        raise InputError(
            f"the machine has more than one {role}: {', '.join(map(files.shown, found[:8]))}",
            hint=f"Choose one with --{role}.",
        )
    return found[0] if found else None
