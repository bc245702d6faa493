"""Finds values under which a formula holds. It tries the most general ones, and branches where they fail."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Generic, TypeVar

from authz.analysis.proofs import globs
from authz.analysis.proofs.formulas import (
    AtLeast,
    Atom,
    Flag,
    Formula,
    Junction,
    Member,
    Not,
    Text,
    all_of,
    conjuncts,
    literals_in,
    negated,
    substituted,
)
from authz.analysis.proofs.globs import OTHER, UndecidedError
from chain.permissions.wildcards import SubstringIndex, fits

T = TypeVar("T")

#: In these sets a `*` in a value stands for any text.
WILDCARD_SETS = ("resource.env", "resource.targets")
_MAX_STEPS = 5000


class Model:
    """Values under which these atoms are true or false as given. Any other atom is false where it can be."""

    def __init__(self, literals: Mapping[Atom, bool]) -> None:
        self.literals = literals
        self.texts: dict[str, str] = {}
        self.members: dict[str, list[str | frozenset[str]]] = {}
        self.numbers: dict[str, int] = {}
        by_name: dict[tuple[type, str], tuple[list[Atom], list[Atom]]] = {}
        for atom, value in literals.items():
            by_name.setdefault((type(atom), atom.name), ([], []))[value].append(atom)
        self.is_possible = all(self._choose(*key, *atoms) for key, atoms in by_name.items())

    def holds(self, formula: Formula) -> bool:
        if isinstance(formula, Junction):
            return (all if formula.needs_all else any)(map(self.holds, formula.parts))
        if isinstance(formula, Text):
            return globs.fits(formula.pattern, self.texts.get(formula.name, OTHER))
        if isinstance(formula, Not):
            return not self.holds(formula.atom)
        if isinstance(formula, Member):
            return any(_entails(each, formula) for each in self.members.get(formula.name, ()))
        if isinstance(formula, AtLeast):
            return self.numbers.get(formula.name, 0) >= formula.bound
        return self.literals.get(formula, False) if isinstance(formula, Flag) else formula

    def spellings(self, name: str) -> list[str]:
        """Readable values of a text, best first: with a word for each wildcard, and then the shortest."""
        texts = [atom for atom in self.literals if isinstance(atom, Text) and atom.name == name]
        true, false = (
            frozenset(atom.pattern for atom in texts if self.literals[atom] is side) for side in (True, False)
        )
        found = (globs.find(each, false) for each in (frozenset(map(globs.filled, true)), true))
        readable = (text.replace(OTHER, letter) for text in found if text is not None for letter in "xq")
        fitting = [text for text in dict.fromkeys(readable) if not any(globs.fits(f, text) for f in false)]
        return fitting[:3] if true else []

    def _choose(self, kind: type, name: str, false: list[Atom], true: list[Atom]) -> bool:
        values, others = ([atom[-1] for atom in atoms] for atoms in (true, false))
        if kind is Text:
            if not true and not any(map(self.holds, false)):
                return True
            if (text := globs.find(frozenset(values), frozenset(others))) is None:
                return False
            self.texts[name] = text
        elif kind is Member:
            self.members[name] = [atom.value for atom in true if isinstance(atom, Member)]
        elif kind is AtLeast:
            lows, highs = ([a.bound for a in atoms if isinstance(a, AtLeast)] for atoms in (true, false))
            self.numbers[name] = max(lows) if lows else min(0, min(highs) - 1)
        return kind is Text or not any(map(self.holds, false))


def _entails(held: str | frozenset[str], atom: Member) -> bool:
    if isinstance(atom.value, frozenset):
        return held >= atom.value if isinstance(held, frozenset) else held not in atom.value
    if isinstance(held, str) and atom.name.endswith(WILDCARD_SETS):
        return fits(atom.value.split("*"), held)
    return held == atom.value


def models(goal: Formula, excluded: Callable[[Model], Formula] = lambda model: False) -> Iterator[Model]:
    """Models of the goal, at least one if it has any. Raises UndecidedError.

    `excluded` is one large `or`, given as a function that returns a part that holds in a model, or False.
    """
    pending: list[tuple[Formula, dict[Atom, bool]]] = [(goal, {})]
    for _ in range(_MAX_STEPS):
        if not pending:
            return
        formula, literals = pending.pop()
        formula, literals = _propagated(formula, literals)
        if formula is False or not (model := Model(literals)).is_possible:
            continue
        failing = [
            part for part in conjuncts(formula) if isinstance(part, Junction) and not model.holds(part)
        ]
        if failing:
            clause = min(failing, key=lambda part: len(part.parts))
            rest = [part for part in conjuncts(formula) if part is not clause]
            pending += reversed([(all_of(case, *rest), literals) for case in _cases(clause)])
        elif (part := excluded(model)) is False:
            yield model
        else:
            pending.append((all_of(negated(part), formula), literals))
    raise UndecidedError("there are too many cases to try")


def is_possible(goal: Formula) -> bool:
    return next(models(goal), None) is not None


def _cases(clause: Junction) -> Iterator[Formula]:
    """Each alternative. Denying the flags before it keeps the same dead end from being reached twice."""
    tried: list[Formula] = []
    for part in clause.parts:
        yield all_of(part, *tried)
        if isinstance(part, Not | Flag):
            tried.append(negated(part))


def _propagated(formula: Formula, given: dict[Atom, bool]) -> tuple[Formula, dict[Atom, bool]]:
    """What is left of the formula once all that it forces is taken as given. That is an `and` of `or`s."""
    literals = dict(given)
    pinned = {atom.name: text for atom, value in given.items() if value and (text := _only(atom)) is not None}

    def known(atom: Atom) -> Formula:
        if isinstance(atom, Text) and atom.name in pinned:
            return globs.fits(atom.pattern, pinned[atom.name])
        return literals.get(atom, atom)

    while True:
        formula = substituted(formula, known)
        units = [part for part in conjuncts(formula) if not isinstance(part, Junction | bool)]
        if not units:
            return formula, literals
        for atom, value in (literal for unit in units for literal in literals_in(unit)):
            literals.setdefault(atom, value)
            if value and (text := _only(atom)) is not None:
                pinned.setdefault(atom.name, text)


def _only(atom: Atom) -> str | None:
    return globs.exact_text(atom.pattern) if isinstance(atom, Text) else None


class Pool(Generic[T]):
    """Items with formulas, indexed so that most are never tried on a model."""

    def __init__(self, items: Iterable[tuple[Formula, T]]) -> None:
        self.items = [(formula, item) for formula, item in items if formula is not False]

    def holding(self, model: Model) -> Iterator[tuple[Formula, T]]:
        """Those whose formulas hold, in the order given."""
        always, by_name = self._index
        numbers = set(always)
        values = [*model.texts.items(), *((n, v) for n, held in model.members.items() for v in held)]
        for name, value in values:
            if name in by_name and isinstance(value, str):
                numbers.update(by_name[name].candidates(f"\0{value}\0"))
        return (pair for number in sorted(numbers) if model.holds((pair := self.items[number])[0]))

    def first(self, model: Model) -> Formula:
        return next((formula for formula, _ in self.holding(model)), False)

    @cached_property
    def _index(self) -> tuple[list[int], dict[str, SubstringIndex[int]]]:
        uses = Counter(_key(atom) for formula, _ in self.items for atom, _ in literals_in(formula))
        always: list[int] = []
        filed: dict[str, list[tuple[str, int]]] = {}
        for number, (formula, _) in enumerate(self.items):
            if not (keys := _needed(formula, uses)):
                always.append(number)
            for name, piece in keys:
                filed.setdefault(name, []).append((piece, number))
        return always, {name: SubstringIndex(pieces) for name, pieces in filed.items()}


def _needed(formula: Formula, uses: Mapping[tuple[str, str] | None, int]) -> list[tuple[str, str]]:
    """The rarest substrings of which some text or member must have one. Empty if there are none such."""
    if isinstance(formula, Junction):
        found = [_needed(part, uses) for part in formula.parts]
        if formula.needs_all:
            return min(filter(None, found), key=lambda keys: max(uses[key] for key in keys), default=[])
        return [key for keys in found for key in keys] if all(found) else []
    return [key] if (key := _key(formula)) else []


@lru_cache(maxsize=20_000)
def _key(formula: Formula) -> tuple[str, str] | None:
    if isinstance(formula, Text):
        parts: Iterable[object] = globs.glob("\0", *formula.pattern, "\0")
    elif isinstance(formula, Member) and isinstance(formula.value, str):
        parts = f"\0{formula.value}\0".split("*")
    else:
        return None
    piece = max((part for part in parts if isinstance(part, str)), key=len)
    return (formula.name, piece) if piece.strip("\0") else None
