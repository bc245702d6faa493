"""Where a disk ignores case, a path is judged in the case in which the policies write it."""

import re
from collections.abc import Iterable, Iterator

from authz.policy.definitions import Policy

_TEXT = re.compile(r'"((?:[^"\\]|\\.)*)"')
_ANNOTATION = re.compile(rf"@\w+\(\s*{_TEXT.pattern}\s*\)")


class LetterCase:
    """The texts and patterns of the policies that read `resource.name` or `resource.path`."""

    def __init__(self, policies: Iterable[Policy]) -> None:
        texts = {
            text
            for policy in policies
            if "resource.name" in policy.reads or "resource.path" in policy.reads
            if "read" in policy.actions or "write" in policy.actions
            for text in _TEXT.findall(_ANNOTATION.sub("", policy.text))
        }
        self._patterns = [(text.lower().split("*"), text.split("*")) for text in sorted(texts)]

    def spellings(self, path: str) -> list[str]:
        """One spelling that every fitting pattern matches exactly or, where they disagree, one for each."""
        fitting = list(self._fitting(path))
        merged = _respelled(path, [piece for pieces in fitting for piece in pieces])
        return list(dict.fromkeys([merged, *(_respelled(merged, pieces) for pieces in fitting)]))

    def _fitting(self, path: str) -> Iterator[list[tuple[int, str]]]:
        """For each pattern that fits the path or its name: its pieces, each after its place in the path."""
        lower = path.lower()
        starts = (0, lower.rfind("/") + 1) if len(lower) == len(path) else ()
        for lower_pieces, pieces in self._patterns:
            for start in starts:
                if places := _places(lower_pieces, lower, start):
                    yield list(zip(places, pieces, strict=True))
                    break


def _places(pieces: list[str], text: str, start: int) -> list[int] | None:
    """Where the pieces of a pattern lie, if it matches all of the text from `start` on."""
    if not text.startswith(pieces[0], start) or not text.endswith(pieces[-1]):
        return None
    places, end = [start], start + len(pieces[0])
    for number, piece in enumerate(pieces[1:], 2):
        place = text.find(piece, max(end, len(text) - len(piece)) if number == len(pieces) else end)
        if place < 0:
            return None
        places.append(place)
        end = place + len(piece)
    return places if end == len(text) else None


def _respelled(path: str, pieces: Iterable[tuple[int, str]]) -> str:
    for place, piece in pieces:
        path = path[:place] + piece + path[place + len(piece) :]
    return path
