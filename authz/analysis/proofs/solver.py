"""Finds values under which a formula holds. It tries the most general ones, and branches where they fail."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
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
    size,
    substituted,
)
from authz.analysis.proofs.globs import OTHER, UndecidedError
from chain.permissions.wildcards import SubstringIndex, fits

T = TypeVar("T")

#: In these sets a `*` in a value stands for any text.
WILDCARD_SETS = ("resource.env", "resource.targets")
#: A few seconds' worth of atoms looked at.
_MAX_WORK = 1_000_000
_LONG_CLAUSE = 16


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
        if not true:
            return []
        found: list[str | None] = [self.texts[name]]
        with suppress(UndecidedError):
            found.insert(0, globs.find(frozenset(map(globs.filled, true)), false))
        readable = (text.replace(OTHER, letter) for text in found if text is not None for letter in "xq")
        return [text for text in dict.fromkeys(readable) if not any(globs.fits(f, text) for f in false)][:3]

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
    # Depth first. Each level holds the cases that are left of one clause.
    pending: list[tuple[Iterator[Formula], dict[Atom, bool]]] = [(iter([goal]), {})]
    work = 0
    while pending:
        cases, given = pending[-1]
        if (formula := next(cases, None)) is None:
            pending.pop()
            continue
        if (work := work + 50 + size(formula) + len(given)) > _MAX_WORK:
            raise UndecidedError("there are too many cases to try")
        formula, literals = _propagated(formula, given)
        if formula is False or not (model := Model(literals)).is_possible:
            continue
        clauses = [part for part in conjuncts(formula) if isinstance(part, Junction)]
        if failing := [clause for clause in clauses if not model.holds(clause)]:
            clause = min(failing, key=lambda each: len(each.parts))
            if len(clause.parts) > _LONG_CLAUSE:
                # The other side's copy of a long list may rule out all of these cases at once.
                long = (each for each in clauses if size(each) > _LONG_CLAUSE)
                clause = min(long, key=lambda each: len(each.parts))
            pending.append((_cases(clause, [each for each in clauses if each is not clause]), literals))
        elif (part := excluded(model)) is False:
            yield model
        else:
            pending.append((iter([all_of(negated(part), formula)]), literals))


def is_possible(goal: Formula) -> bool:
    return next(models(goal), None) is not None


def _cases(clause: Junction, others: list[Junction]) -> Iterator[Formula]:
    """Each alternative, with the other clauses. Denying the flags before it avoids repeating a dead end."""
    tried: list[Formula] = []
    for part in clause.parts:
        yield all_of(part, *tried, *others)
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

    @cached_property
    def _index(self) -> tuple[list[int], dict[str, SubstringIndex[int]]]:
        atoms = (atom for formula, _ in self.items for atom, _ in literals_in(formula))
        uses = Counter(key for atom in atoms for key in _keys(atom))
        always: list[int] = []
        filed: dict[str, list[tuple[str, int]]] = {}
        for number, (formula, _) in enumerate(self.items):
            if not (keys := _needed(formula, uses)):
                always.append(number)
            for name, piece in keys:
                filed.setdefault(name, []).append((piece, number))
        return always, {name: SubstringIndex(pieces) for name, pieces in filed.items()}


def _needed(formula: Formula, uses: Mapping[tuple[str, str], int]) -> list[tuple[str, str]]:
    """The rarest substrings of which some text or member must have one. Empty if there are none such."""
    if isinstance(formula, Junction):
        found = [_needed(part, uses) for part in formula.parts]
        if formula.needs_all:
            return min(filter(None, found), key=lambda keys: max(uses[key] for key in keys), default=[])
        return [key for keys in found for key in keys] if all(found) else []
    # The index cannot look up a piece of under three characters.
    return sorted(_keys(formula), key=lambda key: (len(key[1]) < 3, uses[key], -len(key[1])))[:1]


@lru_cache(maxsize=20_000)
def _keys(formula: Formula) -> list[tuple[str, str]]:
    """The name, with each substring that its value must have. A null character stands for either end."""
    if isinstance(formula, Text):
        parts: Iterable[object] = globs.glob("\0", *formula.pattern, "\0")
    elif isinstance(formula, Member) and isinstance(formula.value, str):
        parts = f"\0{formula.value}\0".split("*")
    else:
        return []
    return [(formula.name, part) for part in parts if isinstance(part, str) and part.strip("\0")]
