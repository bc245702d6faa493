"""Boolean formulas over named flags, texts, sets and numbers."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from authz.analysis.proofs.globs import Chars, Glob, glob


class Flag(NamedTuple):
    name: str


class Text(NamedTuple):
    """The text `name` fits a glob."""

    name: str
    pattern: Glob


class Member(NamedTuple):
    """The set `name` has a member that fits `value`; given several values, one that is none of them."""

    name: str
    value: str | frozenset[str]


class AtLeast(NamedTuple):
    name: str
    bound: int


Atom = Flag | Text | Member | AtLeast


class Not(NamedTuple):
    atom: Atom


class Junction(NamedTuple):
    """All of the parts hold, or else any of them."""

    needs_all: bool
    parts: tuple["Formula", ...]


Formula = bool | Atom | Not | Junction


@lru_cache(maxsize=20_000)
def like(name: str, *parts: str | Chars) -> Text:
    return Text(name, glob(*parts))


def all_of(*parts: Formula) -> Formula:
    return _joined(True, parts)


def any_of(*parts: Formula) -> Formula:
    return _joined(False, parts)


def implies(premise: Formula, conclusion: Formula) -> Formula:
    return any_of(negated(premise), conclusion)


def negated(formula: Formula) -> Formula:
    if isinstance(formula, Junction):
        return Junction(not formula.needs_all, tuple(map(negated, formula.parts)))
    if isinstance(formula, Not):
        return formula.atom
    return not formula if isinstance(formula, bool) else Not(formula)


def substituted(formula: Formula, replace: Callable[[Atom], Formula]) -> Formula:
    """The formula with each atom replaced, and simplified."""
    if isinstance(formula, Junction):
        return _joined(formula.needs_all, (substituted(part, replace) for part in formula.parts))
    if isinstance(formula, Not):
        return negated(replace(formula.atom))
    return formula if isinstance(formula, bool) else replace(formula)


def renamed(formula: Formula, prefixes: tuple[str, ...], tag: str) -> Formula:
    """The same formula about other values of the names that start in these ways."""
    return substituted(
        formula, lambda atom: atom._replace(name=tag + atom.name) if atom.name.startswith(prefixes) else atom
    )


def literals_in(formula: Formula) -> Iterator[tuple[Atom, bool]]:
    """Each atom, and whether it stands there without a negation."""
    if isinstance(formula, Junction):
        for part in formula.parts:
            yield from literals_in(part)
    elif not isinstance(formula, bool):
        yield (formula.atom, False) if isinstance(formula, Not) else (formula, True)


def size(formula: Formula) -> int:
    return sum(map(size, formula.parts)) if isinstance(formula, Junction) else 1


def conjuncts(formula: Formula) -> tuple[Formula, ...]:
    return formula.parts if isinstance(formula, Junction) and formula.needs_all else (formula,)


def _joined(needs_all: bool, parts: Iterable[Formula]) -> Formula:
    kept: dict[Formula, None] = {}
    for part in parts:
        if isinstance(part, bool):
            if part != needs_all:
                return part
        elif isinstance(part, Junction) and part.needs_all == needs_all:
            kept.update(dict.fromkeys(part.parts))
        else:
            kept[part] = None
    return Junction(needs_all, tuple(kept)) if len(kept) > 1 else next(iter(kept), needs_all)
