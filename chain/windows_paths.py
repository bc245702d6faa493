"""The ways to write a path on Windows, reduced to one.

`C:\\x` is `/c/x`, as in Git Bash. `\\\\host\\share` is `//host/share` here, and `/unc/host/share` as a
machine path.
"""

import re

SHARES = "/unc"

_DEVICE = re.compile(r"//[?.]/|/\?\?/")
#: Which volume these name is not known, so each is taken for the system's.
_VOLUME = re.compile(r"(?i)(?:globalroot/+device/+)?(?:volume\{[^/]*|harddiskvolume\d+|bootpartition)(?=/)")
_DISK_OR_NULL = re.compile(r"(?i)[a-z]:|(?:physicaldrive|harddisk|volume)[^/]*|nul")
_DRIVE = re.compile(r"([A-Za-z]):(/|$)?")
_POSIX_DRIVE = re.compile(r"(?:/proc/cygdrive|/cygdrive|/mnt|/)?/([A-Za-z])(?=/|$)")
_SHARE = re.compile(r"//[^/]+/+[^/]+")
_ABSOLUTE = re.compile(r"[A-Za-z]:(?:/|$)|//[^/]|/\?\?/")
_PADDED_DOTS = re.compile(r"(?<![^/])(\.\.?) +(?![^/])")
_ADMIN_SHARE = re.compile(rf"(?i){SHARES}/[^/]+/(?:([a-z])|admin)\$")
_SHORT_NAME = re.compile(r"([^.~]{1,6})~([1-9]\d{0,5})(\.[^.]{1,3})?")


def is_absolute(written: str) -> bool:
    """Whether the path names its drive or its share."""
    return bool(_ABSOLUTE.match(written.replace("\\", "/")))


def slashed(written: str, cwd: str = "/", *, in_git_bash: bool = False) -> str:
    """The path with forward slashes and its drive as a folder. It stays relative if it is.

    `/x` is on the drive of `cwd`, except in Git Bash, which has a root of its own.
    """
    path = _PADDED_DOTS.sub(r"\1", written.replace("\\", "/"))
    if device := _DEVICE.match(path):
        path = path[device.end() :]
        if path[:4].lower() == "unc/":
            return f"/{path[3:]}"
        if volume := _VOLUME.match(path):
            return f"/c{path[volume.end() :]}"
        if not _DRIVE.match(path) or len(path) == 2:
            return f"/dev/{path.lower()}" if _DISK_OR_NULL.fullmatch(path) else f"//localhost/{path}"
    if drive := _DRIVE.match(path):
        root, rest = f"/{drive[1].lower()}", path[drive.end() :]
        # `C:x` is relative to that drive's own working folder.
        folder = cwd if not drive[2] and root_of(cwd) == root else root
        return f"{folder}/{rest}" if rest else root
    # Git Bash's `/c/x` is a drive, and Windows' `\c\x` a folder on the current one.
    if written[:1] == "/" and (drive := _POSIX_DRIVE.match(path)):
        return f"/{drive[1].lower()}{path[drive.end() :]}"
    is_placed = written[:1] == "/" and (in_git_bash or root_of(path))
    return root_of(cwd) + path if path[:1] == "/" and not is_placed and not _SHARE.match(path) else path


def as_machine_path(path: str) -> str:
    """A `slashed` path, with a share in its place among the machine's paths."""
    return SHARES + path[1:] if _SHARE.match(path) else path


def root_of(path: str) -> str:
    """The drive or the share that a machine path is on, or nothing."""
    found = re.match(rf"/[a-z](?=/|$)|{SHARES}/[^/]+/[^/]+", path)
    return found[0] if found else ""


def shown(path: str) -> str:
    """A machine path as Windows writes it."""
    if path.startswith(f"{SHARES}/"):
        return "\\" + path.removeprefix(SHARES).replace("/", "\\")
    return f"{path[1].upper()}:" + (path[2:] or "/").replace("/", "\\") if root_of(path) else path


def opened_name(name: str) -> str:
    """The file that a name opens: Windows drops final dots and spaces, and a stream is part of its file."""
    return name if name in (".", "..") else name.partition(":")[0].rstrip(". ")


def shared_folder(path: str) -> str | None:
    """What an administrative share such as `C$` leads to if its host is this machine, as any host may be."""
    found = _ADMIN_SHARE.fullmatch(path)
    return found and (f"/{found[1].lower()}" if found[1] else "/c/Windows")


def long_name(short: str, names: list[str]) -> str | None:
    """The name that a short one like `PROGRA~1` stands for, if the folder's names were made in order."""
    if not (wanted := _SHORT_NAME.fullmatch(short.lower())):
        return None
    fitting = []
    for name in sorted(names, key=str.lower):
        stem, dot, ending = name.lower().lstrip(".").replace(" ", "").rpartition(".")
        stem, ending = (stem.replace(".", ""), f".{ending[:3]}") if dot else (ending, "")
        is_short = re.fullmatch(r"[^. ]{1,8}(\.[^. ]{1,3})?", name)
        if not is_short and (stem[:6], ending) == (wanted[1], wanted[3] or ""):
            fitting.append(name)
    return fitting[min(int(wanted[2]), len(fitting)) - 1] if fitting else None
