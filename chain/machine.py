"""One machine, and how Claude Code is started on it."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from chain import layout
from chain.errors import InputError
from chain.files import Files, System
from chain.trace import Approver, Call
from chain.versions import NEWEST, Version

PathLike = str | os.PathLike[str]

_HOST_SYSTEMS: Mapping[str, System] = {"darwin": "macos", "win32": "windows"}


class Machine(NamedTuple):
    """What Claude Code finds when it starts. Build one with `describe`; paths are machine paths."""

    files: Files
    home: str
    project: str
    env: Mapping[str, str]
    version: Version = NEWEST
    #: The host folder that holds a copied machine. None for this machine and for an empty one.
    root: Path | None = None
    #: Host files that stand in for the machine's managed settings.
    drafts: tuple[Path, ...] = ()
    #: A host file with the server-managed settings that the user's login would fetch.
    server_managed: Path | None = None
    #: Only the drafts are known, so a missing folder proves nothing.
    is_empty: bool = False
    plugin_dirs: tuple[str, ...] = ()
    #: As given to `--settings`: JSON, a machine path, or a file on this host.
    flag_settings: str | Path | None = None
    #: As given to `--managed-settings` by the SDK or the desktop app: JSON, or a file of it on this host.
    host_policy: str | Path | None = None
    added_dirs: tuple[str, ...] = ()
    safe_mode: bool = False
    bare: bool = False
    #: As given to `--permission-mode`. None leaves it to the settings.
    permission_mode: str | None = None
    approver: Approver = "person"
    #: A Team or Enterprise login, which loads sec-default without any managed settings.
    team_login: bool = False
    #: No version was given and none is installed, so `version` is only the newest modelled.
    version_is_assumed: bool = False
    #: The calls come from a session that had their tools, whatever flags and release gave it them.
    offers_every_tool: bool = False
    #: If given, the permission rules add to it each call that they are asked about.
    checked_calls: list[Call] | None = None
    #: What mods find through `$.fs`. None where that is not known, or is this host's own.
    mod_files: Files | None = None

    @property
    def os(self) -> System:
        return self.files.system

    @property
    def config_dir(self) -> str:
        """`~/.claude`, or where `CLAUDE_CONFIG_DIR` moves it."""
        return self.locate(self.env.get("CLAUDE_CONFIG_DIR") or "~/.claude")

    @property
    def managed_dir(self) -> str:
        return layout.MANAGED_DIRS[self.os]

    def without_flags(self) -> "Machine":
        """The same machine, where Claude Code is started with nothing that adds settings or mods."""
        return self._replace(plugin_dirs=(), flag_settings=None, host_policy=None, added_dirs=())

    def locate(self, path: str) -> str:
        """The machine path for `path` as written in a flag or a setting."""
        if path == "~" or path.startswith(("~/", "~\\")):
            path = self.home + path[1:]
        return self.files.absolute(path, self.project)

    @classmethod
    def describe(
        cls,
        *,
        root: PathLike | None = None,
        home: PathLike | None = None,
        project: PathLike | None = None,
        managed: PathLike | Iterable[PathLike] | None = None,
        server_managed: PathLike | None = None,
        empty: bool = False,
        system: System | None = None,
        env: Mapping[str, str] | None = None,
        plugin_dirs: Iterable[PathLike] = (),
        settings: PathLike | None = None,
        managed_settings: PathLike | None = None,
        add_dirs: Iterable[PathLike] = (),
        safe_mode: bool = False,
        bare: bool = False,
        permission_mode: str | None = None,
        approver: Approver = "person",
        team_login: bool = False,
        version: Version | str | None = None,
    ) -> "Machine":
        """Describe this machine, the copy of one under `root`, or an empty one.

        `managed` and `server_managed` are files on this host. Given without `root`, `home` or
        `project`, they describe a machine that is otherwise `empty`: only `plugin_dirs` are read.
        `settings` and `managed_settings` are JSON text or files.
        """
        drafts = tuple(map(Path, [managed] if isinstance(managed, str | os.PathLike) else managed or ()))
        empty = empty or (bool(drafts or server_managed) and not (root or home or project))
        folders = [os.fspath(folder) for folder in plugin_dirs]
        if root is not None:
            machine = _copied_machine(Path(root), system, home, project)
            folders = [_path_in_copy(machine.files, Path(root), folder) for folder in folders]
            drafts = tuple(_resolve_draft(machine.files, draft) for draft in drafts)
        elif empty:
            machine, folders = _empty_machine(system or layout.system_of_drafts(drafts), folders)
        else:
            machine = _this_machine(home, project)
            folders = [os.path.abspath(os.path.expanduser(folder)) for folder in folders]
        variables = {**machine.env, **(env or {})}
        if isinstance(version, str):
            version = Version.parse(version)
        version = version or layout.installed_version(machine.files, machine.home, variables)
        return machine._replace(
            env=variables,
            version=version or NEWEST,
            version_is_assumed=version is None,
            drafts=drafts,
            server_managed=Path(server_managed) if server_managed else None,
            plugin_dirs=tuple(map(machine.locate, folders)),
            flag_settings=None if settings is None else _flag_settings(machine, os.fspath(settings)),
            host_policy=None if managed_settings is None else _text_or_file(os.fspath(managed_settings)),
            added_dirs=tuple(_on_machine(machine, os.fspath(folder)) for folder in add_dirs),
            safe_mode=safe_mode or is_set(variables.get("CLAUDE_CODE_SAFE_MODE")),
            bare=bare or is_set(variables.get("CLAUDE_CODE_SIMPLE")),
            permission_mode=permission_mode,
            approver=approver,
            team_login=team_login,
        )


def is_set(variable: str | None) -> bool:
    """Whether Claude Code takes this value of an environment variable for yes."""
    return (variable or "").strip().lower() in ("1", "true", "yes", "on")


def is_inline(settings: str) -> bool:
    """Whether Claude Code takes the value of `--settings` for JSON, and not for a file's name."""
    return settings.strip().startswith("{") and settings.strip().endswith("}")


def _flag_settings(machine: Machine, given: str) -> str | Path:
    """A file is the machine's if it has one of that name, and otherwise this host's."""
    if is_inline(given):
        return given
    path = _on_machine(machine, given)
    return Path(given) if os.path.isfile(given) and not machine.files.exists(path) else path


def _text_or_file(given: str) -> str | Path:
    return given if given.lstrip().startswith(("{", "[")) else Path(given)


def _on_machine(machine: Machine, path: str) -> str:
    """A relative path starts at our own folder on this machine, and else at the project."""
    if machine.root:
        return machine.locate(_path_in_copy(machine.files, machine.root, path))
    return machine.locate(path if machine.is_empty else os.path.abspath(os.path.expanduser(path)))


def files_of_this_host(*folders: PathLike) -> Files:
    """To look at a share is to log in to its host, so only those with the user's or these folders count."""
    system = _HOST_SYSTEMS.get(sys.platform, "linux")
    if system != "windows":
        return Files({"/": Path("/")}, system)
    anchors = [f"{letter}:\\" for letter in layout.DRIVE_LETTERS]
    folders += (Path.home(), os.environ.get("CLAUDE_CONFIG_DIR") or ".")
    anchors += (anchor for folder in folders if len(anchor := Path(os.path.abspath(folder)).anchor) > 3)
    return Files({Files({}, system).absolute(anchor): Path(anchor) for anchor in anchors}, system)


def _this_machine(home: PathLike | None, project: PathLike | None) -> Machine:
    files = files_of_this_host(home or ".", project or ".")
    return Machine(
        files,
        home=_folder(files, "home", os.path.abspath(home)) if home else files.absolute(str(Path.home())),
        project=_folder(files, "project", os.path.abspath(project or ".")),
        env=dict(os.environ),
    )


def _copied_machine(
    root: Path, system: System | None, home: PathLike | None, project: PathLike | None
) -> Machine:
    if not root.is_dir():
        raise InputError(f"the root `{root}` is not a folder", hint="Give the folder that stands for `/`.")
    root = root.resolve()
    files = layout.files_under(root, system)

    home = _folder(files, "home", _path_in_copy(files, root, home)) if home else layout.find_home(files)
    if project:
        project = _folder(files, "project", _path_in_copy(files, root, project))
    else:
        project = layout.find_project(files, home)
    return Machine(files, home, project, env={}, root=root, mod_files=files)


def _path_in_copy(files: Files, root: Path, path: PathLike) -> str:
    """A folder in a copy may also be named by its path on this host, which tab completion gives."""
    host, root = Path(path).resolve(), root.resolve()
    if host.is_relative_to(root) and not files.is_dir(files.absolute(os.fspath(path))):
        return layout.machine_path(files, root, host)
    return os.fspath(path)


def _resolve_draft(files: Files, draft: Path) -> Path:
    """A draft's absolute path means the copy's file if it has one, and otherwise this host's."""
    is_own = files.is_absolute(str(draft)) and files.exists(str(draft))
    return (is_own and files.host_path(str(draft))) or draft


def _empty_machine(system: System, folders: list[str]) -> tuple[Machine, list[str]]:
    hosts = [Path(folder).expanduser().resolve() for folder in folders]
    mounts = {Files({}, "windows").absolute(str(host)): host for host in hosts}
    home = f"{layout.HOMES[system]}/user"
    return Machine(Files(mounts, system), home, f"{home}/project", env={}, is_empty=True), list(mounts)


def _folder(files: Files, role: str, path: str) -> str:
    # A mistyped folder would otherwise read as one with no settings in it.
    if not files.is_dir(folder := files.absolute(path)):
        raise InputError(
            f"the {role} `{path}` is not a folder on the machine described",
            hint="With --root, give the path as that machine sees it, such as /home/dev.",
        )
    return folder
