"""Replaces secrets by a mark, and lists what it replaced."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar, cast

from authz.secrets.fields import Leaf, leaves
from authz.secrets.names import MARK, Span
from authz.secrets.search import NUMBER, Withheld, secrets_in, secrets_in_leaf
from chain.errors import Place
from chain.trace import Json

__all__ = ["MARK", "Known", "Masker", "masked"]

Known = Callable[[str], Iterable[Span]]
_Value = TypeVar("_Value")
_MAX_REMEMBERED = 64


def masked(value: _Value) -> _Value:
    """A copy without secrets of a text, or of JSON or tuples that hold texts. Lines stay where they were."""
    return Masker().value(value)


class Masker:
    """Masks the parts of one record or report. A secret found in one part is also taken out of later ones.

    `known` finds the secrets that were learnt elsewhere. Secrets that are short or plain words would also
    match harmless text, so they are looked for again only if it is `thorough`.
    """

    __slots__ = ("_known", "_seen", "_thorough", "removed")

    def __init__(self, known: Known | None = None, *, thorough: bool = False) -> None:
        #: Each field and kind of removal, once, in order.
        self.removed: dict[tuple[str, str], None] = {}
        self._seen: dict[str, None] = {}
        self._known, self._thorough = known, thorough

    def value(self, value: _Value, field: str = "") -> _Value:
        # All are found first, since a secret may also stand before the field in which it is recognised.
        found, searched = [], dict[object, list[Span]]()
        for leaf in leaves(value):
            # A large report repeats most of its keys and sentences.
            if (key := (leaf.value, leaf.path[-1:], leaf[2:])) not in searched:
                searched[key] = secrets_in_leaf(leaf)
            found.append((leaf, self._noted(str(leaf.value), [*searched[key]])))
        return cast("_Value", _rebuilt(value, (self._leaf(*each, field) for each in found)))

    def file(
        self, text: str, withheld: Withheld | None = None, keep: Callable[[Span], bool] | None = None
    ) -> str:
        """A file's text, less the `withheld` values if it is JSON. `keep` says which finds to leave."""
        spans = [span for span in secrets_in(text, withheld=withheld) if not (keep and keep(span))]
        return self._replaced(
            text, spans if withheld or keep else self._with_repeats(text, self._noted(text, spans)), ()
        )

    def _leaf(self, leaf: Leaf, spans: list[Span], field: str) -> Json:
        path = (field, *leaf.path)
        if isinstance(leaf.value, str):
            return self._replaced(leaf.value, self._with_repeats(leaf.value, spans), path)
        if spans:
            self._list(path, "named-value")
        return MARK if spans else leaf.value

    def _noted(self, text: str, spans: list[Span]) -> list[Span]:
        spans = [*spans, *self._known(text)] if self._known else spans
        for start, end, _ in spans:
            secret = text[start:end]
            is_distinctive = len(secret) >= 6 and not re.fullmatch(r"[a-z_ -]++|[A-Z_]++", secret)
            if MARK not in secret and (is_distinctive or (self._thorough and len(secret) > 2)):
                self._seen |= dict.fromkeys((secret, secret.lower()) if self._thorough else (secret,))
        while len(self._seen) > _MAX_REMEMBERED:
            del self._seen[next(iter(self._seen))]
        return spans

    def _with_repeats(self, text: str, spans: list[Span]) -> list[Span]:
        for secret in self._seen:
            at = text.find(secret)
            while at >= 0:
                spans.append(Span(at, at + len(secret), "repeated"))
                at = text.find(secret, at + len(secret))
            # A reason may quote the start of a long command, and end inside the secret.
            if (at := text.rfind(secret[:6])) >= 0 and len(secret) > 6:
                end = at + next(
                    (n for n, char in enumerate(secret) if text[at + n : at + n + 1] != char), len(secret)
                )
                if text[end : end + 3] in ("", "...") or text.startswith("`", end):
                    spans.append(Span(at, end, "repeated"))
        return spans

    def _replaced(self, text: str, spans: list[Span], path: tuple[str, ...]) -> str:
        pieces, done = [], 0
        for start, end, kind in sorted(spans, key=lambda span: (span.start, span.kind == "repeated")):
            if start >= done:
                pieces += [text[done:start], "0" if kind == NUMBER else MARK]
                self._list(path, "named-value" if kind == NUMBER else kind)
            if not path:
                pieces.append("\n" * text.count("\n", max(start, done), end))
            done = max(done, end)
        return "".join([*pieces, text[done:]]) if pieces else text

    def _list(self, path: tuple[str, ...], kind: str) -> None:
        # A key may be a secret too.
        names = (MARK if any(secret in name for secret in self._seen) else name for name in path)
        self.removed[".".join(names), kind] = None


def _rebuilt(value: Json, replacements: Iterator[Json]) -> Json:
    """A copy with each of its `leaves` replaced by the next."""
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        return next(replacements)
    if isinstance(value, Mapping):
        return {next(replacements): _rebuilt(member, replacements) for member in value.values()}
    if not isinstance(value, list | tuple) or isinstance(value, Place):
        return value
    members = [_rebuilt(member, replacements) for member in value]
    return getattr(value, "_make", type(value))(members)
