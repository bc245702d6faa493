"""The files of one version of the runtime: the interpreter, lastword's live path, and its libraries."""

import hashlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from importlib.util import cache_from_source, find_spec
from pathlib import Path

from authz.deploy.runtime import bytecode, imports, libraries
from authz.deploy.runtime.binaries import read_binary
from authz.deploy.runtime.interpreter import Python, interpreter_files, this_python
from authz.deploy.runtime.versions import IMPORTS, LAUNCHER, MANAGER, SELF_TEST, Tree, digest_of, is_binary
from chain.errors import InputError

_OWN = tuple(f"lib/{package}/" for package in imports.OWN_PACKAGES)


def sources(python: Python, entry_points: Iterable[str]) -> Tree:
    """All that running these modules needs, before it is compiled."""
    own = imports.own_modules([*entry_points, MANAGER, SELF_TEST])
    tree: dict[str, bytes | Path] = {LAUNCHER: Path(__file__).with_name("launcher.py")}
    for module in own:
        data = _data_files(module.parent) if module.name == "__init__.py" else ()
        tree |= {f"lib/{file.relative_to(imports.SOURCE).as_posix()}": file for file in (module, *data)}
    direct = _imported(own)
    files = dict(pair for library in _libraries_of(python, direct) for pair in library.files())
    tree |= {f"lib/{name}": file for name, file in files.items()}
    tree |= interpreter_files(python, direct, imports.imported_by(files.values()))
    held = {part.partition(".")[0] for name in tree for part in name.split("/")}
    # A module of another system, such as `winreg`, is not built here.
    held &= {name for name in direct if find_spec(name)}
    tree[IMPORTS] = "\n".join([*entry_points, *sorted(direct & held), ""]).encode()
    for name, file in files.items():
        if is_binary(f"lib/{name}") and (binary := read_binary(file)) and not binary.runs_on(python.platform):
            raise InputError(
                f"{file} is not for {python.platform}", hint="Name a new folder and add --fetch."
            )
    return dict(sorted(tree.items()))


def requirements(entry_points: Iterable[str]) -> list[str]:
    """The libraries that `sources` needs, pinned to the versions that lastword runs on here."""
    direct = _imported(imports.own_modules([*entry_points, MANAGER, SELF_TEST]))
    return [f"{library.name}=={library.version}" for library in _libraries_of(this_python(), direct)]


def fingerprint(tree: Tree) -> str:
    listed = "".join(f"{name} {digest_of(content)}\n" for name, content in tree.items())
    return hashlib.sha256(listed.encode()).hexdigest()[:12]


def built(tree: Tree, *, reproducible: bool) -> Tree:
    """The files to install. lastword's own source stays beside its bytecode, for whoever audits a machine."""
    modules = {
        n: file for n, file in tree.items() if n.endswith(".py") and n != LAUNCHER and isinstance(file, Path)
    }
    files = {name: content for name, content in tree.items() if name not in modules or name.startswith(_OWN)}
    for name, content in bytecode.compiled(modules, reproducible=reproducible).items():
        cached = Path(name).parent / "__pycache__" / Path(cache_from_source(name, optimization="")).name
        files[cached.as_posix() if name.startswith(_OWN) else f"{name}c"] = content
    return files


def _imported(own: Mapping[Path, str]) -> set[str]:
    return {name for text in own.values() for name in imports.top_level_imports(text)} - {
        *imports.OWN_PACKAGES
    }


def _libraries_of(python: Python, imported: set[str]) -> list[libraries.Library]:
    # A line of prose or of JavaScript can look like an import.
    modules = {name for name in imported - sys.stdlib_module_names if find_spec(name)}
    here = this_python()
    needed = libraries.providing(modules, libraries.installed(here.package_folders))
    if python == here:
        return needed
    there = libraries.installed(python.package_folders)
    if absent := [f"{e.name}=={e.version}" for e in needed if there.get(e.name, ())[:2] != e[:2]]:
        raise InputError(
            f"{python.package_folders[0]} lacks {' '.join(absent)}",
            hint=f"Add --fetch, or install those wheels for {python.platform} there.",
        )
    return [there[each.name] for each in needed]


def _data_files(folder: Path) -> Iterator[Path]:
    """A package's files that are neither Python nor in a package beneath it."""
    for path in sorted(folder.iterdir()):
        if path.is_file() and path.suffix not in (".py", ".typed"):
            yield path
        elif path.is_dir() and path.name != "__pycache__" and not (path / "__init__.py").exists():
            yield from _data_files(path)
