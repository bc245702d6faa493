"""Who can change what a managed deployment runs, and whether its users can run it."""

import posixpath
import stat
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from authz.deploy.model import Notice
from authz.deploy.target import Target
from authz.policy.layers import find_sources
from authz.writable import opening_to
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
    policies = (source.name for source in find_sources(after.machine, ()) if source.layer == "managed")
    ours = (target.settings_file, target.runtime, target.policies, *policies)
    for opening in dict.fromkeys(filter(None, (opening_to(files, path) for path in ours))):
        message = f"A non-admin could change what lastword enforces: {opening.path} {opening.why}."
        yield Notice("writable", message, "Let only root write to it.", Place(opening.path))
    library = posixpath.normpath(f"{python}/../../lib")
    if found := opening_to(python_files, python) or opening_to(python_files, library):
        message = f"A non-admin could change the Python that decides: {found.path} {found.why}."
        yield Notice("writable", message, _BETTER_PYTHON, Place(found.path))
    if not _has_other_users(target):
        yield from _closed(python_files, python)


def refusals(target: Target, python: str) -> Iterator[Notice]:
    files = target.machine.files
    if not (target.machine.root or target.machine.is_empty or files.is_file(python)):
        yield Notice("python-missing", f"There is no {python}.", "Check --python.")
    if target.is_managed and _has_other_users(target):
        yield from _closed(files, python)


def _has_other_users(target: Target) -> bool:
    """Whether someone other than root is known to use this very machine."""
    home = target.machine.files.stat(target.machine.home)
    is_here = not (target.machine.root or target.machine.is_empty)
    return is_here and (target.machine.env.get("SUDO_UID", "0") != "0" or bool(home and home.st_uid))


def _files_with(target: Target, python: str) -> Files:
    """A copy of a machine seldom holds its Python, which is then taken to be like this host's."""
    files = target.machine.files
    return files if files.exists(python) else Files({"/": Path("/")})


def _closed(files: Files, python: str) -> Iterator[Notice]:
    program = PurePosixPath(files.resolve(python))
    for step in map(str, reversed((program, *program.parents[:-1]))):
        if (status := files.stat(step)) and not status.st_mode & stat.S_IXOTH:
            message = f"Other users cannot reach {python}, so their every call would be denied."
            yield Notice("python-unreachable", message, _BETTER_PYTHON, Place(step))
            return
