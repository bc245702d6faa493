"""Patterns whose `*` matches any text, and an index that avoids trying most of them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")

_GRAM = 3
#: Up to this many items are quicker to try than to look up.
_FEW = 12


def fits(pieces: Sequence[str], text: str) -> bool:
    """Whether `text` is the `pieces` in order with anything between them. It never backtracks."""
    if len(pieces) == 1:
        return text == pieces[0]
    start, end = len(pieces[0]), len(text) - len(pieces[-1])
    if start > end or not text.startswith(pieces[0]) or not text.endswith(pieces[-1]):
        return False
    for piece in pieces[1:-1]:
        if (found := text.find(piece, start, end)) < 0:
            return False
        start = found + len(piece)
    return True


class SubstringIndex(Generic[T]):
    """Finds items by a substring that any text they match must contain."""

    __slots__ = ("_always", "_by_gram", "_items")

    def __init__(self, items: Iterable[tuple[str, T]]) -> None:
        pairs = list(items)
        self._items = [item for _, item in pairs]
        self._always: list[int] = []
        self._by_gram: defaultdict[str, list[int]] = defaultdict(list)
        for index, (needed, _) in enumerate(pairs if len(pairs) > _FEW else ()):
            buckets = [self._by_gram[gram] for gram in _grams(needed)]
            min(buckets, key=len, default=self._always).append(index)

    def __bool__(self) -> bool:
        return bool(self._items)

    def candidates(self, text: str) -> Sequence[T]:
        """The items that could match `text`, in the order given."""
        if len(self._items) <= _FEW:
            return self._items
        indexes = [index for gram in self._by_gram.keys() & _grams(text) for index in self._by_gram[gram]]
        return [self._items[index] for index in sorted(self._always + indexes)]


def _grams(text: str) -> list[str]:
    return [text[start : start + _GRAM] for start in range(len(text) - _GRAM + 1)]
