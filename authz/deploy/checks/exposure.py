"""Who can change what a managed deployment runs, and whether its users can run it."""

import os
import stat
import sys
from collections.abc import Iterator
from pathlib import PurePosixPath

from authz.agents.claude.policies import ClaudeCode
from authz.deploy.access_lists import access_list, is_readable
from authz.deploy.plan import Notice
from authz.deploy.target import Target
from authz.deploy.writable import opening_to
from authz.policy.deployed import COPIES
from authz.policy.sources import find_sources
from chain.errors import Place
from chain.files import Files

#: For POSIX and for Windows. Groups are named by their SIDs, since their names vary with the language.
_FIXES = {
    "writable": (
        "chown root {0} && chmod go-w {0}",
        "icacls {0} /setowner *S-1-5-32-544; icacls {0} /reset",
    ),
    "unreadable": ("chmod o+rX {0}", "icacls {0} /grant '*S-1-5-32-545:(OI)(CI)RX'"),
}


def warnings(target: Target, after: Target) -> Iterator[Notice]:
    """Owners and modes are read from `target`: the new files of `after` belong to whoever is planning."""
    if not target.is_managed:
        return
    files = target.machine.files
    for opening in dict.fromkeys(filter(None, (opening_to(files, path) for path in _paths_of(after)))):
        shown, path = target.shown(opening.path), target.quoted(opening.path)
        message = f"A non-admin could change what lastword enforces: {shown} {opening.why}."
        fix = _FIXES["writable"][files.system == "windows"].format(path)
        yield Notice("writable", message, f"Run `{fix}`.", Place(shown))
    if not _has_other_users(target):
        yield from _out_of_reach(target, after)


def refusals(target: Target, after: Target) -> Iterator[Notice]:
    if target.is_managed and _has_other_users(target):
        yield from _out_of_reach(target, after)


def _paths_of(target: Target) -> tuple[str, ...]:
    sources = find_sources(ClaudeCode(target.machine))
    loose = (
        target.machine.files.absolute(source.name)
        for source in sources
        if source.layer == "managed" and source.content is None
    )
    copies = (f"{target.policies}/{name}" for name in COPIES)
    return (target.settings_file, target.runtime, target.policies, *copies, *loose)


def _has_other_users(target: Target) -> bool:
    """Whether someone other than root and whoever deploys is known to use this very machine."""
    machine = target.machine
    if machine.root or machine.is_empty or sys.platform == "win32":
        return False
    home = machine.files.stat(machine.home)
    return machine.env.get("SUDO_UID", "0") != "0" or bool(home and home.st_uid not in (0, os.geteuid()))


def _out_of_reach(target: Target, after: Target) -> Iterator[Notice]:
    paths = _paths_of(after)
    for step in dict.fromkeys(filter(None, (_closed_step(target.machine.files, path) for path in paths))):
        message = f"Other users cannot read {target.shown(step)}, so lastword would not work for them."
        fix = _FIXES["unreadable"][target.machine.os == "windows"].format(target.quoted(step))
        yield Notice("unreadable", message, f"Run `{fix}`.", Place(target.shown(step)))


def _closed_step(files: Files, path: str) -> str | None:
    """The first folder on the way to `path` that others cannot enter, or the file if they cannot read it."""
    end = PurePosixPath(files.resolve(path))
    if files.system == "windows":  # It checks no folder on the way, and a new file inherits from the last.
        last = next(filter(files.exists, map(str, (end, *end.parents))), path)
        return last if (sddl := access_list(files, last)) and not is_readable(sddl) else None
    for step in map(str, reversed((end, *end.parents[:-1]))):
        needed = stat.S_IXOTH if files.is_dir(step) else stat.S_IROTH
        if (status := files.stat(step)) and not status.st_mode & needed:
            return step
    return None
