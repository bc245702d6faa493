"""Readable values from a model."""

import shlex

from authz.analysis.proofs.formulas import Member
from authz.analysis.proofs.solver import Model
from authz.analysis.search.regexes import examples
from chain.mods.hooks import Regex


def regex_samples(model: Model, name: str = "resource.matches:") -> list[str]:
    atoms = (atom for atom, value in model.literals.items() if value and isinstance(atom, Member))
    sources = (atom.value for atom in atoms if atom.name.startswith(name) and isinstance(atom.value, str))
    return [text for source in sources for text in examples(Regex(source.removeprefix("(?-i)"), ""))[:2]]


def members(model: Model, name: str) -> list[str]:
    return [each if isinstance(each, str) else "x" for each in model.members.get(name, ())]


def shell_word(path: str) -> str:
    """Quoted, but for a `~` that stands for the home."""
    return path if path == "~" else f"~/{shlex.quote(path[2:])}" if path[:2] == "~/" else shlex.quote(path)


def first(model: Model, name: str, default: str) -> str:
    return next(iter(model.spellings(name)), default)
