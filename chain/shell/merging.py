"""Bounds the values that a variable may have, which each branch can double."""

from collections.abc import Sequence
from itertools import takewhile

from chain.shell.scope import Choices, Elements, Value
from chain.shell.unknowns import COMPUTED, DROPPED, MERGED, Label, Origins, Unknowns

#: So many values are kept as they are.
MAX_EXACT = 32
#: So many are kept if none is part of another, and so many if some are.
_MAX_UNRELATED = 128
_MAX_KEPT = 48
#: So many are kept once values have been dropped.
_MAX_SAMPLES = 3

_Text = tuple[str, ...]


def merged(unknowns: Unknowns, name: str, choices: Choices) -> Choices:
    """Fewer values, and a placeholder that stands for the rest.

    Each word stays with as few others as it can have, with as many, and with all but any one of them. So a
    flag that one branch adds is still seen, also without the `--dry-run` of another. If that takes too many
    values, the placeholder is labelled `DROPPED`.
    """
    texts = [each for each in choices if each]
    labels = unknowns.origins(" ".join(map(" ".join, texts))).labels
    if len(choices) <= (_MAX_SAMPLES + 2 if DROPPED in labels else MAX_EXACT):
        return choices
    whole = [each for each in texts if MERGED not in unknowns.origins(" ".join(each)).labels] or texts
    words = {each: frozenset(" ".join(each).split()) for each in whole}
    ordered = sorted(whole, key=lambda each: len(words[each]))
    kept = None if DROPPED in labels else _representatives(ordered, words)
    if kept is not None and len(kept) == len(texts):
        return choices
    added = {MERGED} if kept else {MERGED, DROPPED, COMPUTED}
    rest = generalised(unknowns, name, texts, added)
    return (*(each for each in choices if not each), *(kept or _samples(ordered, words)), rest)


def generalised(unknowns: Unknowns, name: str, values: Sequence[Value], labels: set[Label]) -> _Text:
    """One value for all of these: the words that they start with, then a placeholder."""
    texts = [each or () for each in values]
    origins = unknowns.origins(" ".join(map(" ".join, texts)))
    rest = unknowns.new(name, Origins(origins.labels | labels, origins.programs))
    is_array = any(isinstance(each, Elements) for each in texts)
    rows = texts if is_array else [" ".join(each).split(" ") for each in texts]
    start = [
        column[0] for column in takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False))
    ]
    return Elements((*start, rest)) if is_array else (" ".join((*start, rest)),)


def _representatives(ordered: list[_Text], words: dict[_Text, frozenset[str]]) -> list[_Text] | None:
    largest: list[_Text] = []
    for each in reversed(ordered):
        if not any(words[each] < words[other] for other in largest):
            largest.append(each)
            if len(largest) > _MAX_UNRELATED:
                return None
    if len(largest) >= len(ordered) - 1:
        return ordered
    with_word = {word: each for each in reversed(ordered) for word in words[each]}
    kept = dict.fromkeys((ordered[0], *largest, *sorted(with_word.values())))
    if len(kept) > _MAX_KEPT:
        return None
    for word in sorted(with_word):
        kept.setdefault(next((each for each in reversed(ordered) if word not in words[each]), ordered[0]))
    return list(kept) if len(kept) <= _MAX_KEPT else None


def _samples(ordered: list[_Text], words: dict[_Text, frozenset[str]]) -> list[_Text]:
    """The smallest value, and large ones that hold as many of the words as they can."""
    kept, seen = ordered[:1], set(words[ordered[0]])
    for each in reversed(ordered):
        if len(kept) < _MAX_SAMPLES and not words[each] <= seen:
            kept.append(each)
            seen |= words[each]
    return kept
