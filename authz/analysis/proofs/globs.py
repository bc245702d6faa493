"""Globs, and the search for a text that fits some of them and no others."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

#: Stands for a character that no glob has.
OTHER = "\U0010fffd"
#: About a second's worth of steps and comparisons.
_MAX_WORK = 5_000_000


class UndecidedError(Exception):
    """A question cannot be put into formulas, or is too large. The message is a clause that says why."""


class Chars(NamedTuple):
    """One of these characters, or with `negated` any other. With `repeats`, any number of such."""

    chars: str
    negated: bool = False
    repeats: bool = False


Glob = tuple[str | Chars, ...]

ANY = Chars("", negated=True, repeats=True)


def without(chars: str) -> Chars:
    """Any text that has none of these characters."""
    return Chars(chars, negated=True, repeats=True)


def glob(*parts: str | Chars) -> Glob:
    """The parts in sequence, in a form that equal globs share. Raises UndecidedError."""
    joined: list[str | Chars] = []
    for is_text, group in groupby(filter(None, parts), lambda part: isinstance(part, str)):
        if is_text:
            joined.append(text := "".join(map(str, group)))
            if OTHER in text:
                raise UndecidedError("the character U+10FFFD is not modelled")
        else:
            for part in group:
                if not (isinstance(part, Chars) and part.repeats and joined[-1:] == [part]):
                    joined.append(part)
    return tuple(joined)


def between(pieces: Iterable[str], wildcard: Chars = ANY) -> Glob:
    """The pieces with a wildcard between each two."""
    return glob(*[part for piece in pieces for part in (wildcard, piece)][1:])


def exact_text(pattern: Glob) -> str | None:
    """The one text that fits, if the glob has no wildcard."""
    if not pattern:
        return ""
    return pattern[0] if len(pattern) == 1 and isinstance(pattern[0], str) else None


def filled(pattern: Glob) -> Glob:
    """The glob with a character for each wildcard to match, unless the wildcard leads up to a slash."""
    parts: list[str | Chars] = []
    for part, following in zip(pattern, (*pattern[1:], ""), strict=False):
        is_gap = isinstance(part, Chars) and part.repeats
        leads = not parts and isinstance(following, str) and following.startswith("/")
        parts += (part, Chars(" /.", negated=True)) if is_gap and not leads else (part,)
    return glob(*parts)


def fits(pattern: Glob, text: str) -> bool:
    if (only := exact_text(pattern)) is not None:
        return text == only
    for part in pattern:
        if isinstance(part, str) and part not in text:
            return False
    automaton = _automaton((pattern,))
    state = automaton.start
    for char in text:
        if not (state := automaton.step(state, char)):
            return False
    return bool(state & automaton.ends)


@lru_cache(maxsize=20_000)
def find(required: frozenset[Glob], forbidden: frozenset[Glob]) -> str | None:
    """A shortest text that fits all that are required and none that are forbidden. None if there is none."""
    exact = next((text for text in map(exact_text, required) if text is not None), None)
    if exact is not None:
        is_found = all(fits(each, exact) for each in required) and not any(fits(f, exact) for f in forbidden)
        return exact if is_found else None
    wanted = tuple(sorted(required or {(ANY,)}, key=repr))
    # Most forbidden globs never get in the way, so each joins the search only once a text fits it.
    avoided: tuple[Glob, ...] = ()
    while (text := _search(wanted, avoided)) is not None:
        if not (hits := [each for each in forbidden if fits(each, text)]):
            return text
        avoided += tuple(sorted(hits, key=repr))
    return None


def _search(required: tuple[Glob, ...], forbidden: tuple[Glob, ...]) -> str | None:
    """Breadth first. It tries only the characters that a required glob names next or a wildcard excludes.

    That is complete, since `OTHER` can replace any other character without making a forbidden glob fit.
    """
    wanted, avoided = _automaton(required), _Automaton(forbidden)
    always = OTHER + wanted.excluded + avoided.excluded
    pending = deque([(wanted.start, avoided.start, "")])
    seen: dict[int, list[int]] = {wanted.start: [avoided.start]}
    work, cost = 0, 10 + len(required) + (wanted.ends | avoided.ends).bit_length() // 500
    while pending:
        if work > _MAX_WORK:
            raise UndecidedError("its patterns overlap in too many ways")
        state, others, text = pending.popleft()
        if state & wanted.ends == wanted.ends and not others & avoided.ends:
            return text
        for char in dict.fromkeys(wanted.named_next(state) + always):
            reached, work = wanted.step(state, char), work + cost
            if all(reached & span for span in wanted.spans):
                risks, known = avoided.step(others, char), seen.setdefault(reached, [])
                work += len(known)
                if not risks & avoided.certain and all(each & ~risks for each in known):
                    known.append(risks)
                    pending.append((reached, risks, text + char))
    return None


class _Automaton:
    """Several globs side by side. A state has a bit for each position that the text so far can reach."""

    def __init__(self, patterns: Sequence[Glob]) -> None:
        #: By position. Each glob ends in one that takes no character.
        self._tests: list[Chars] = []
        self._masks: dict[str, int] = {}
        self.spans: list[int] = []
        self.ends = starts = 0
        #: The positions from which a glob fits whatever follows.
        self.certain = 0
        for pattern in patterns:
            first = 1 << len(self._tests)
            self._tests += (*_tests_in(pattern), Chars(""))
            end = 1 << len(self._tests) - 1
            starts, self.ends = starts | first, self.ends | end
            self.certain |= (end >> 1) * (pattern[-1:] == (ANY,))
            self.spans.append(2 * end - first)
        self._repeating = _bits(test.repeats for test in self._tests)
        self.start = self._closed(starts)
        self.excluded = "".join(dict.fromkeys(test.chars for test in self._tests if test.negated))

    def step(self, state: int, char: str) -> int:
        if (mask := self._masks.get(char)) is None:
            mask = self._masks[char] = _bits((char in chars) != negated for chars, negated, _ in self._tests)
        state &= mask
        return self._closed(state & self._repeating | (state & ~self._repeating) << 1)

    def named_next(self, state: int) -> str:
        chars = ""
        while state:
            bit = state & -state
            state ^= bit
            if not (test := self._tests[bit.bit_length() - 1]).negated:
                chars += test.chars
        return chars

    def _closed(self, state: int) -> int:
        while (skipped := state | (state & self._repeating) << 1) != state:
            state = skipped
        return state


@lru_cache(maxsize=20_000)
def _automaton(patterns: tuple[Glob, ...]) -> _Automaton:
    return _Automaton(patterns)


def _bits(flags: Iterable[bool]) -> int:
    """The first is the lowest."""
    return int("".join(["01"[flag] for flag in flags])[::-1] or "0", 2)


def _tests_in(pattern: Glob) -> Iterator[Chars]:
    for part in pattern:
        yield from map(Chars, part) if isinstance(part, str) else (part,)
