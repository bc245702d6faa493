"""The installed libraries that the runtime imports, and their files."""

import csv
import re
from collections.abc import Iterable, Iterator
from importlib.metadata import Distribution
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from chain.errors import InputError
from chain.mods import deno

#: Folders that hold programs, bytecode, manuals, tests and pydantic 1, and files that differ by installer.
_LEFT_OUT = {"..", "bin", "__pycache__", "docs", "tests", "v1", "RECORD", "INSTALLER", "REQUESTED"}
#: Sources of compiled code, and what only type checkers, editors and installers read.
_NOT_RUN = re.compile(r".*\.(c|cpp|h|pyi|scm|typed|pth)|.*/(direct_url|uv_cache)\.json")


class Library(NamedTuple):
    """One installed distribution. `recorded` are its files, from the folder that holds `metadata`."""

    name: str
    version: str
    metadata: Path
    recorded: tuple[str, ...]

    def files(self) -> Iterator[tuple[str, Path]]:
        """Each with its name under the runtime's `lib/`."""
        site = self.metadata.parent
        for file in self.recorded:
            path = PurePosixPath(file)
            if self.name == "deno" and path.stem == "deno" and path.parent.name.lower() in ("bin", "scripts"):
                # `pip install --target` records one place for programs and uses another.
                found = site / file if (site / file).is_file() else site / "bin" / path.name
                yield deno.BUNDLED.removesuffix(".exe") + path.suffix, found
            elif _LEFT_OUT.isdisjoint(path.parts) and not _NOT_RUN.fullmatch(file):
                yield file, site / file

    def requirements(self) -> list[str]:
        # One with a marker belongs to an extra, or to another Python.
        lines = Distribution.at(self.metadata).requires or ()
        return [_normal(re.split(r"[^\w.-]", line)[0]) for line in lines if ";" not in line]


def installed(folders: Iterable[Path]) -> dict[str, Library]:
    """By name. Of two copies, the one that Python would import."""
    found: dict[str, Library] = {}
    for record in (record for folder in folders for record in sorted(folder.glob("*.dist-info/RECORD"))):
        name, _, version = record.parent.stem.partition("-")
        rows = csv.reader(record.read_text(encoding="utf-8").splitlines())
        recorded = tuple(row[0].replace("\\", "/") for row in rows if row)
        found.setdefault(_normal(name), Library(_normal(name), version, record.parent, recorded))
    return found


def providing(modules: set[str], libraries: dict[str, Library]) -> list[Library]:
    """The libraries that hold these top-level modules, with all that they require."""
    held = {
        name: modules & {file.partition("/")[0].partition(".")[0] for file in library.recorded}
        for name, library in libraries.items()
    }
    names = [name for name in held if held[name]]
    missing = modules.difference(*held.values())
    for name in names:
        required = libraries[name].requirements()
        missing |= set(required) - set(libraries)
        names += [each for each in required if each in libraries and each not in names]
    if missing:
        raise InputError(
            f"no installed library lists the files of {', '.join(sorted(missing))}",
            hint="Install lastword with pip or `uv tool` into an environment of its own.",
        )
    return [libraries[name] for name in sorted(names)]


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
