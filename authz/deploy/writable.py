"""Whether someone who is not an administrator can change a file, or put another in its place."""

import posixpath
import re
import stat
from typing import NamedTuple

from authz.deploy.access_lists import access_list, own_admin_accounts, why_open
from chain.files import Files

_USERS_FOLDERS = re.compile(r"/(home|Users|tmp|var/tmp|private/tmp|c/Users|c/ProgramData|c/Temp)(?=/)", re.I)
_MACOS_ADMIN_GROUP = 80


class Opening(NamedTuple):
    """A machine path, and a phrase such as `is writable by everyone`."""

    path: str
    why: str


def opening_to(files: Files, path: str) -> Opening | None:
    """The first of `path` and the folders above it that is open to others. `path` need not exist."""
    try:
        routes = dict.fromkeys((path, files.resolve(path)))
    except OSError:
        routes = {path: None}
    for route in routes:
        if shared := _USERS_FOLDERS.match(route):
            return Opening(route, f"is under {files.shown(shared[0])}, where users can write")
        step, holds_next = route, False
        while step != "/":
            if why := _why_open(files, step, holds_next):
                return Opening(step, why)
            step, holds_next = posixpath.dirname(step), files.exists(step)
    return None


def _why_open(files: Files, path: str, holds_next: bool) -> str | None:
    if files.system == "windows":
        sddl = access_list(files, path)
        return sddl and why_open(sddl, own_admin_accounts(), holds_next=holds_next)
    status, top = files.stat(path), files.stat("/")
    if status is None or top is None:
        return None
    # Whoever copies a machine owns the copy, and stands for its root.
    if status.st_uid not in (0, top.st_uid):
        return f"belongs to user {status.st_uid}"
    if holds_next and status.st_mode & stat.S_ISVTX:
        return None
    if status.st_mode & stat.S_IWOTH:
        return "is writable by everyone"
    admins = (0, top.st_gid, _MACOS_ADMIN_GROUP) if files.system == "macos" else (0, top.st_gid)
    if status.st_mode & stat.S_IWGRP and status.st_gid not in admins:
        return f"is writable by group {status.st_gid}"
    return None
