"""What Python files import, at once or later. Parsing them would take longer than deploying."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

SOURCE = Path(__file__).parents[3]
OWN_PACKAGES = ("authz", "chain", "policies")

_TYPING_ONLY = re.compile(r"^if TYPE_CHECKING:.*\n(?: .*\n|\n)*", re.MULTILINE)
_OWN_IMPORT = re.compile(
    r"^ *(?:from ((?:authz|chain|policies)[\w.]*) import (\([^)]*\)|.*)"
    r"|import ((?:authz|chain|policies)[\w.]*))",
    re.MULTILINE,
)
#: Each computed part of an import's name may be any one package or module.
_COMPUTED_IMPORT = re.compile(r'import_module\(f"((?:authz|chain|policies)\.[^"]*)"')
_ANY_IMPORT = re.compile(r"\n[ \t]*(?:from (\w+)[\w.]* import |import ([\w., ]+))")


def own_modules(entry_points: Iterable[str]) -> dict[Path, str]:
    """The files of lastword that the entry points can reach, each with its text."""
    found: dict[Path, str] = {}
    pending, seen = list(entry_points), {""}
    for name in pending:
        if name in seen:
            continue
        seen.add(name)
        pending.append(name.rpartition(".")[0])
        path = SOURCE.joinpath(*name.split("."))
        if file := next(filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py")), None):
            found[file] = _TYPING_ONLY.sub("", file.read_text(encoding="utf-8"))
            for module, names, whole in _OWN_IMPORT.findall(found[file]):
                pending += [
                    module or whole,
                    *(f"{module}.{each}" for each in re.findall(r"\b[a-z]\w*", names)),
                ]
            for computed in _COMPUTED_IMPORT.findall(found[file]):
                files = SOURCE.glob(re.sub(r"\{.*?\}", "*", computed).replace(".", "/") + ".py")
                pending += (".".join(each.relative_to(SOURCE).with_suffix("").parts) for each in files)
    return dict(sorted(found.items()))


def top_level_imports(text: str) -> Iterator[str]:
    for package, listed in _ANY_IMPORT.findall(f"\n{text}"):
        yield from [package] if package else re.findall(r"(?:^|,) *(\w+)", listed)


def imported_by(files: Iterable[Path]) -> set[str]:
    texts = (file.read_bytes().decode("latin-1") for file in files if file.suffix == ".py")
    return {name for text in texts for name in top_level_imports(text)}
