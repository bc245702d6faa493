"""Takes secrets and bulk out of a record before it is written, and lists what it took."""

from collections.abc import Mapping

from authz.log.secrets import names_a_secret, secrets_in
from chain.trace import Json

#: A plain word, so that a redacted command still parses as it did.
MARK = "REDACTED"
#: The kind of a removal that was made for size. What is left cannot be judged again.
CUT = "cut"

MAX_TEXT = 32_768
_MAX_VALUE = 4 * MAX_TEXT
_MAX_DEPTH = 16
_ITEM_COST = 64
_MAX_REMEMBERED = 64
#: A file's content may hold any secret, and policies on paths do not need it.
_CONTENT_FIELDS = frozenset(("content", "old_string", "new_string", "new_source", "base64", "stdin"))


class Redactor:
    """Cleans the parts of one record. A secret found in one part is also taken out of later ones."""

    __slots__ = ("_budget", "_seen", "removed")

    def __init__(self) -> None:
        #: Each field and kind of removal, once, in order.
        self.removed: dict[tuple[str, str], None] = {}
        self._seen: list[str] = []
        self._budget = _MAX_VALUE

    def value(self, value: Json, field: str) -> Json:
        """A cleaned copy of a JSON value."""
        known = len(self._seen)
        self._budget = _MAX_VALUE
        copy = self._copy(value, field, 0)
        # A secret may also stand in a field before the one in which it was recognised.
        return copy if len(self._seen) == known else self.value(value, field)

    def _copy(self, value: Json, field: str, depth: int) -> Json:
        self._budget -= _ITEM_COST
        if isinstance(value, str):
            self._budget -= min(len(value), MAX_TEXT)
            return self.text(value, field)
        if isinstance(value, float) and value - value != 0:  # JSON has no NaN or infinity.
            return None
        if not isinstance(value, Mapping | list | tuple):
            return value if value is None or isinstance(value, int | float) else self.text(str(value), field)
        copy = {}
        for key, member in value.items() if isinstance(value, Mapping) else enumerate(value):
            if self._budget <= 0 or depth >= _MAX_DEPTH:
                self.removed[field, CUT] = None
                break
            name = self.text(str(key)[:_ITEM_COST], field) if isinstance(value, Mapping) else str(key)
            copy[name] = self._member(_member_name(value, key), member, f"{field}.{name}", depth + 1)
        return copy if isinstance(value, Mapping) else list(copy.values())

    def text(self, text: str, field: str, limit: int = MAX_TEXT) -> str:
        """`text` with each secret replaced by the mark."""
        if len(text) > limit:
            self.removed[field, CUT] = None
            # A secret that is cut in two might not be recognised, so the last word goes too.
            text = text[:limit].rpartition(" ")[0]
        pieces, done = [], 0
        for start, end, kind in sorted(secrets_in(text)):
            if start >= done:
                pieces += [text[done:start], MARK]
                self.removed[field, kind] = None
                self._remember(text[start:end])
            done = max(done, end)
        text = "".join([*pieces, text[done:]])
        for secret in self._seen:
            if secret in text:
                text = text.replace(secret, MARK)
                self.removed[field, "repeated"] = None
        return text

    def _member(self, name: str, value: Json, field: str, depth: int) -> Json:
        if value and name in _CONTENT_FIELDS:
            kind = "content"
        elif value and value is not True and names_a_secret(name) and not _is_count(name, value):
            kind = "named-value"
            self._remember(value)
        else:
            return self._copy(value, field, depth)
        self._budget -= _ITEM_COST
        self.removed[field, kind] = None
        # An Edit whose two strings were the same would be refused when it is replayed.
        return f"{MARK}-OLD" if name == "old_string" else MARK

    def _remember(self, secret: Json) -> None:
        # Short or plain words would also match harmless text.
        distinctive = (
            isinstance(secret, str) and len(secret) >= 6 and not (secret.isalpha() and secret.islower())
        )
        if distinctive and secret not in (MARK, *self._seen) and len(self._seen) < _MAX_REMEMBERED:
            self._seen.append(secret)


def _member_name(holder: Json, key: Json) -> str:
    """What a member is called: by its key, by the flag before it, or by the `name` beside its `value`."""
    if not isinstance(holder, Mapping):
        before = holder[key - 1] if key else ""
        return before if isinstance(before, str) and before.startswith("-") and "=" not in before else ""
    if key == "value":
        return str(holder.get("name") or holder.get("key") or key)
    return "content" if key == "text" and "path" in holder else str(key)


def _is_count(name: str, value: Json) -> bool:
    return isinstance(value, int) and name.lower().endswith("tokens")
