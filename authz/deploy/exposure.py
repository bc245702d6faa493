"""Who can change what a managed deployment runs, and whether its users can run it."""

import os
import posixpath
import shlex
import stat
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from authz.agents.claude.policies import ClaudeCode
from authz.deploy.plan import Notice
from authz.deploy.target import Target
from authz.deploy.writable import opening_to
from authz.policy.sources import find_sources
from chain.errors import Place
from chain.files import Files

_BETTER_PYTHON = "Install lastword with a system-wide Python, and deploy again."


def warnings(target: Target, after: Target, python: str) -> Iterator[Notice]:
    """Owners and modes are read from `target`: the new files of `after` belong to whoever is planning."""
    files = target.machine.files
    # A copy of only a machine's settings says nothing of its programs.
    if target.machine.root and files.is_dir("/usr/bin") and not files.exists(python):
        message = f"The machine has no {python}. Without it every call is denied."
        yield Notice("python-missing", message, "Put this Python there, or name its path with --python.")
    if not target.is_managed:
        return
    python_files = _files_with(target, python)
    for opening in dict.fromkeys(filter(None, (opening_to(files, path) for path in _paths_of(after)))):
        message = f"A non-admin could change what lastword enforces: {opening.path} {opening.why}."
        yield Notice("writable", message, "Let only root write to it.", Place(opening.path))
    library = posixpath.normpath(f"{python}/../../lib")
    if found := opening_to(python_files, python) or opening_to(python_files, library):
        message = f"A non-admin could change the Python that decides: {found.path} {found.why}."
        yield Notice("writable", message, _BETTER_PYTHON, Place(found.path))
    if not _has_other_users(target):
        yield from _out_of_reach(target, after, python)


def refusals(target: Target, after: Target, python: str) -> Iterator[Notice]:
    files = target.machine.files
    if not (target.machine.root or target.machine.is_empty or files.is_file(python)):
        yield Notice("python-missing", f"There is no {python}.", "Check --python.")
    if target.is_managed and _has_other_users(target):
        yield from _out_of_reach(target, after, python)


def _paths_of(target: Target) -> tuple[str, ...]:
    policies = (
        source.name for source in find_sources(ClaudeCode(target.machine)) if source.layer == "managed"
    )
    return (target.settings_file, target.runtime, target.policies, *policies)


def _has_other_users(target: Target) -> bool:
    """Whether someone other than root and whoever deploys is known to use this very machine."""
    machine = target.machine
    if machine.root or machine.is_empty:
        return False
    home = machine.files.stat(machine.home)
    return machine.env.get("SUDO_UID", "0") != "0" or bool(home and home.st_uid not in (0, os.geteuid()))


def _files_with(target: Target, python: str) -> Files:
    """A copy of a machine seldom holds its Python, which is then taken to be like this host's."""
    files = target.machine.files
    return files if files.exists(python) else Files({"/": Path("/")})


def _out_of_reach(target: Target, after: Target, python: str) -> Iterator[Notice]:
    if step := _closed_step(_files_with(target, python), python):
        message = f"Other users cannot reach {python}, so their every call would be denied."
        yield Notice("python-unreachable", message, _BETTER_PYTHON, Place(step))
    # The runtime is replaced whole, so only the way to it counts.
    paths = (posixpath.dirname(p) if p == target.runtime else p for p in _paths_of(after))
    for step in dict.fromkeys(filter(None, (_closed_step(target.machine.files, path) for path in paths))):
        message = f"Other users cannot read {step}, so lastword would not work for them."
        yield Notice("unreadable", message, f"Run `chmod o+rX {shlex.quote(step)}`.", Place(step))


def _closed_step(files: Files, path: str) -> str | None:
    """The first folder on the way to `path` that others cannot enter, or the file if they cannot read it."""
    end = PurePosixPath(files.resolve(path))
    for step in map(str, reversed((end, *end.parents[:-1]))):
        needed = stat.S_IXOTH if files.is_dir(step) else stat.S_IROTH
        if (status := files.stat(step)) and not status.st_mode & needed:
            return step
    return None
