"""An installed Python, and the part of it that a runtime needs."""

import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from authz.deploy.runtime.binaries import Platform, read_binary, relocated, this_platform
from authz.deploy.runtime.imports import imported_by
from authz.deploy.runtime.versions import PROGRAMS
from chain.errors import InputError

VERSION = "{}.{}".format(*sys.version_info)

#: What Python itself and compiled modules import, which no source shows.
_IMPORTED_FROM_C = (
    "encodings",
    "copyreg",
    "_strptime",
    "unicodedata",
    "decimal",
    "fractions",
    "uuid",
    "zoneinfo",
)
#: Libraries import these only to test, debug or document themselves. `platform` does without `_wmi`,
#: which can hang.
_FOR_DEVELOPERS = re.compile(
    r"_?(test.*|tkinter|curses.*|pyrepl)|idlelib|turtle.*|lib2to3|distutils|ensurepip|venv|unittest|doctest"
    r"|pydoc.*|pdb|readline|webbrowser|xmlrpc|_wmi|site(customize)?"
)
_NOT_RUN = {"__pycache__", "test", "tests"}
#: The C library and the kernel's interfaces, which must be the machine's own.
_OF_THE_SYSTEM = re.compile(
    r"(ld-|ld64|libc\.musl).*|lib(c|m|dl|rt|pthread|util|resolv|gcc_s|stdc\+\+)\.so.*"
    r"|/usr/lib/.*|/System/.*|api-ms-.*|ucrtbase\.dll",
    re.IGNORECASE,
)


class Python(NamedTuple):
    """An interpreter with the libraries that lastword needs. It may be for another platform."""

    platform: Platform
    program: Path
    stdlib: Path
    extensions: Path
    #: Where shared libraries and installed packages are looked for.
    library_folders: tuple[Path, ...]
    package_folders: tuple[Path, ...]


def this_python() -> Python:
    """The interpreter that runs lastword now, outside any virtual environment."""
    prefix, stdlib = Path(sys.base_prefix), Path(sysconfig.get_path("stdlib"))
    programs = (
        # In a framework of macOS, `bin/python` only starts this one.
        prefix / "Resources/Python.app/Contents/MacOS/Python",
        prefix / "python.exe",
        Path(os.path.realpath(getattr(sys, "_base_executable", sys.executable))),
    )
    paths = tuple(Path(each).absolute() for each in sys.path)
    extensions = next(
        (path for path in paths if path.name in ("lib-dynload", "DLLs")), stdlib / "lib-dynload"
    )
    triplet = (
        sysconfig.get_config_var("MULTIARCH") or f"{os.uname().machine}-linux-gnu" if os.name != "nt" else ""
    )
    system = [
        *filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":")),
        *(
            f"{top}/{name}"
            for top in ("/usr/local", "/usr", "")
            for name in (f"lib/{triplet}", "lib64", "lib")
        ),
    ]
    folders = (*_library_folders(prefix), *map(Path, system if os.name != "nt" else ()))
    return Python(this_platform(), next(filter(Path.is_file, programs)), stdlib, extensions, folders, paths)


def python_in(prefix: Path, wanted: Platform) -> Python:
    """The Python that is unpacked in `prefix`, as conda-forge and python-build-standalone lay it out."""
    is_windows = wanted.system == "windows"
    program = prefix / ("python.exe" if is_windows else f"bin/python{VERSION}")
    stdlib = prefix / ("Lib" if is_windows else f"lib/python{VERSION}")
    proof = prefix / f"python{VERSION.replace('.', '')}.dll" if is_windows else program
    binary = read_binary(program)
    if not (binary and binary.runs_on(wanted) and proof.is_file() and (stdlib / "os.py").is_file()):
        raise InputError(
            f"{prefix} holds no Python {VERSION} for {wanted}",
            hint=f"Name a new folder and add --fetch. It must be {VERSION}, as lastword's own Python is.",
        )
    extensions = prefix / "DLLs" if is_windows else stdlib / "lib-dynload"
    return Python(wanted, program, stdlib, extensions, _library_folders(prefix), (stdlib / "site-packages",))


def interpreter_files(python: Python, direct: set[str], indirect: set[str]) -> dict[str, bytes | Path]:
    """The interpreter, with the standard modules that lastword imports `direct`ly and its libraries do."""
    program = PROGRAMS[python.platform.system]
    is_windows = python.platform.system == "windows"
    stdlib = "python/Lib" if is_windows else f"python/lib/python{VERSION}"
    extensions = "python/DLLs" if is_windows else f"{stdlib}/lib-dynload"
    tree: dict[str, bytes | Path] = {}
    binaries = {program: python.program}
    for file in _standard_modules(python, direct, indirect):
        if file.parent == python.extensions:
            binaries[f"{extensions}/{file.name}"] = file
        else:
            tree[f"{stdlib}/{file.relative_to(python.stdlib).as_posix()}"] = file
    # Wheels for Windows load the stable interface's library, which the interpreter itself does not.
    also = ["python3.dll", "vcruntime140_1.dll", "msvcp140.dll"] if is_windows else []
    for name, file in _shared_libraries(python, binaries.values(), also).items():
        binaries[f"python/{name}" if is_windows else f"python/lib/{name}"] = file
    for file in filter(Path.is_file, [python.stdlib / "LICENSE.txt"]):
        tree["python/LICENSE.txt"] = file
    # With this file Python takes its whole module path from it, and nothing from where it was built.
    paths = (os.path.relpath(each, os.path.dirname(program)) for each in (stdlib, extensions, "lib"))
    tree[f"{program.removesuffix('.exe')}._pth"] = "\n".join([*paths, ""]).replace("\\", "/").encode()
    return {**tree, **{name: relocated(file) for name, file in binaries.items()}}


def _library_folders(prefix: Path) -> tuple[Path, ...]:
    return prefix / "lib", prefix, prefix / "DLLs", prefix / "Library/bin"


def _standard_modules(python: Python, direct: set[str], indirect: set[str]) -> Iterator[Path]:
    """A package comes whole, since packages import their own modules by computed names."""
    offered: dict[str, Path] = {}
    for folder in filter(Path.is_dir, (python.extensions, python.stdlib)):
        for path in sorted(folder.iterdir()):
            if path.suffix in (".py", ".so", ".pyd") or (path / "__init__.py").is_file():
                offered[path.name.partition(".")[0]] = path
    builds = (name for name in offered if name.startswith("_sysconfigdata"))
    pending, seen = [*direct, *indirect, *_IMPORTED_FROM_C, *builds], set()
    for name in pending:
        if name in seen or name not in offered or (name not in direct and _FOR_DEVELOPERS.fullmatch(name)):
            continue
        seen.add(name)
        top = offered[name]
        inside = (file for file in top.rglob("*.py") if _NOT_RUN.isdisjoint(file.relative_to(top).parts))
        files = [file for file in inside if file.name != "__main__.py"] if top.is_dir() else [top]
        pending += imported_by(files)
        yield from files


def _shared_libraries(python: Python, binaries: Iterable[Path], also: list[str]) -> dict[str, Path]:
    """By file name. One that is not found is left to the system, and the self-test shows if it is missed."""
    found: dict[str, Path] = {}
    pending: list[tuple[str, list[Path]]] = [(name, []) for name in also]

    def follow(file: Path) -> None:
        if binary := read_binary(file):
            written = (each for _, folders in binary.search_paths for each in folders.split(":") if each)
            own = [Path(re.sub(r"\$\{?ORIGIN\}?", lambda _: str(file.parent), each)) for each in written]
            pending.extend((need, own) for need in binary.needs)

    for file in binaries:
        follow(file)
    tried = set()
    for need, own in pending:
        if (
            (name := need.rpartition("/")[2]) in found
            or _OF_THE_SYSTEM.fullmatch(need)
            or (need, *own) in tried
        ):
            continue
        tried.add((need, *own))
        spellings = dict.fromkeys((name, name.lower()))
        places = [folder / each for folder in (*own, *python.library_folders) for each in spellings]
        for place in [Path(need)] * need.startswith("/") + places:
            if (binary := read_binary(place)) and binary.runs_on(python.platform):
                found[name] = place
                follow(place)
                break
    return {file.name: file for file in found.values()}
