"""The runtime folder: the seat, and a private copy of every line of Python that decides.

A copy, so that no virtual environment, upgrade or uninstall changes what a deployed machine runs.
"""

import filecmp
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

from authz.agents.claude import install
from authz.agents.claude.backstop_hook import BACKSTOP
from authz.agents.claude.config import SEAT_NAME, Config
from authz.deploy.plan import Tree
from authz.deploy.target import LAUNCHER, MARKETPLACE, Target
from chain.errors import InputError
from chain.mods import deno

#: Runs the replicas of guards.
DENO = f"lib/{deno.BUNDLED}"
#: The modules that a deployed machine runs.
ENTRY_POINTS = ("authz.agents.claude.server", "authz.agents.claude.backstop")

_SOURCE = Path(__file__).parents[2]
_TYPING_ONLY = re.compile(r"^if TYPE_CHECKING:.*\n(?: .*\n|\n)*", re.MULTILINE)
_IMPORT = re.compile(
    r"^ *(?:from ((?:authz|chain)[\w.]*) import (\([^)]*\)|.*)|import (policies))", re.MULTILINE
)
#: What the authorizer imports. Their own requirements come along.
_LIBRARIES = (
    "ada-url",
    "bracex",
    "cedarpy",
    "deno",
    "google-re2",
    "node-semver",
    "pydantic",
    "PyYAML",
    "regress",
    "sqlglot",
    "tree-sitter",
    "tree-sitter-typescript",
    "typing-extensions",
)
#: Folders that hold programs, bytecode, manuals, tests, pydantic 1, and the seat, which has its own place.
_LEFT_OUT = {"..", "__pycache__", "docs", "tests", "v1", install.SEAT_FOLDER}
#: Sources of compiled code, and what only type checkers and editors read.
_NOT_RUN = {".c", ".cpp", ".h", ".pyi", ".scm", ".typed"}


def base_python() -> str:
    """This interpreter, outside any virtual environment."""
    in_prefix = Path(sys.base_prefix, "bin", "python{}.{}".format(*sys.version_info))
    return str(in_prefix) if in_prefix.is_file() else os.path.realpath(sys.executable)


def launcher(target: Target, python: str) -> tuple[str, ...]:
    """The command line that runs a module of the runtime, up to the module's name."""
    return (python, "-I", "-S", f"{target.runtime}/{LAUNCHER}")


def seat(target: Target, python: str, config: Config) -> dict[str, bytes]:
    """The seat, its configuration, and the marketplace that offers it."""
    plugins = [{"name": SEAT_NAME, "source": f"./{install.SEAT_FOLDER}"}]
    catalog = {"name": MARKETPLACE, "owner": {"name": "lastword"}, "plugins": plugins}
    texts = install.files(launcher(target, python), target.runtime, config)
    texts[".claude-plugin/marketplace.json"] = json.dumps(catalog, indent=2) + "\n"
    return {name: text.encode() for name, text in texts.items()}


def code() -> Tree:
    """The launcher and `lib/`."""
    tree: dict[str, Path] = {LAUNCHER: Path(__file__).with_name("launcher.py")}
    for module in imported_modules():
        data = _data_files(module.parent) if module.name == "__init__.py" else ()
        tree |= {f"lib/{file.relative_to(_SOURCE).as_posix()}": file for file in (module, *data)}
    for library in _with_requirements(_LIBRARIES):
        if library.files is None:
            raise InputError(
                f"the installed `{library.name}` does not list its files",
                hint="Install lastword with pip or `uv tool` into an environment of its own.",
            )
        wanted = (file for file in library.files if not _LEFT_OUT & set(file.parts))
        tree |= {f"lib/{file}": Path(str(file.locate())) for file in wanted}
        if library.name == "deno":
            tree[DENO] = Path(deno.binary())
    return {name: file for name, file in tree.items() if file.suffix not in _NOT_RUN}


def imported_modules() -> list[Path]:
    """The files of our own modules that the entry points can import, at once or later."""
    found: dict[str, Path | None] = {}
    pending = list(ENTRY_POINTS)
    while pending:
        if not (name := pending.pop()) or name in found:
            continue
        path = _SOURCE.joinpath(*name.split("."))
        found[name] = file = next(filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py")), None)
        pending.append(name.rpartition(".")[0])
        # Parsing them all would take longer than the rest of a plan. A test compares this with a parser.
        text = _TYPING_ONLY.sub("", file.read_text(encoding="utf-8")) if file else ""
        for module, names, package in _IMPORT.findall(text):
            pending += [module or package, *(f"{module}.{each}" for each in re.findall(r"\b[a-z]\w*", names))]
    return sorted(filter(None, found.values()))


def _data_files(folder: Path) -> Iterator[Path]:
    """A package's files that are neither Python nor in a package beneath it."""
    for path in sorted(folder.iterdir()):
        if path.is_file() and path.suffix != ".py":
            yield path
        elif path.is_dir() and path.name not in _LEFT_OUT and not (path / "__init__.py").exists():
            yield from _data_files(path)


def is_ours(target: Target) -> bool:
    """Whether the runtime folder holds a runtime, whole or damaged."""
    marks = (LAUNCHER, "lib/authz")
    return any(target.machine.files.exists(f"{target.runtime}/{name}") for name in marks)


def is_installed(tree: Tree, folder: Path | None) -> bool:
    """Whether `folder` holds exactly these files, bytecode aside."""
    if folder is None or set(_files_in(folder)) != set(tree):
        return False
    return os.access(folder / BACKSTOP, os.X_OK) and all(
        filecmp.cmp(source, folder / name, shallow=False)
        if isinstance(source, Path)
        else source == (folder / name).read_bytes()
        for name, source in tree.items()
    )


def _files_in(folder: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        yield from (Path(parent, name).relative_to(folder).as_posix() for name in sorted(names))


def _with_requirements(names: Iterable[str]) -> Iterable[metadata.Distribution]:
    found: dict[str, metadata.Distribution] = {}
    pending = list(names)
    while pending:
        library = metadata.distribution(pending.pop())
        if library.name not in found:
            found[library.name] = library
            # A requirement with a marker belongs to an extra, or to another Python.
            pending += [re.split(r"[^\w.-]", line)[0] for line in library.requires or () if ";" not in line]
    return found.values()
