"""Takes the bulk out of a call's input before it is masked and logged."""

import re
from collections.abc import Mapping

from authz.secrets import MARK
from authz.secrets.names import Hint, hint_of
from chain.trace import Json

#: The kind of a removal that was made for size. What is left cannot be judged again.
CUT = "cut"

MAX_TEXT = 32_768
_MAX_VALUE = 4 * MAX_TEXT
_MAX_DEPTH = 16
_ITEM_COST = 64
#: A file's content may hold any secret, and policies on paths do not need it.
_CONTENT = re.compile(r"contents?|base64|stdin|(?:old|new|file)_?(?:str|string|text|source|content)", re.I)
_CONTENT_BESIDE_PATH = ("text", "data", "body", "patch", "diff", "replacement", "repl")


class Trimmer:
    """Adds each field and kind of removal to `removed`."""

    __slots__ = ("_budget", "_removed")

    def __init__(self, removed: dict[tuple[str, str], None]) -> None:
        self._removed = removed
        self._budget = _MAX_VALUE

    def value(self, value: Json, field: str, depth: int = 0) -> Json:
        """A copy that is strict JSON of a bounded size."""
        self._budget -= _ITEM_COST
        if isinstance(value, float) and value - value != 0:  # JSON has no NaN or infinity.
            return None
        if not isinstance(value, Mapping | list | tuple):
            return value if value is None or isinstance(value, int | float) else self.text(str(value), field)
        copy = {}
        for key, member in value.items() if isinstance(value, Mapping) else enumerate(value):
            if self._budget <= 0 or depth >= _MAX_DEPTH:
                self._removed[field, CUT] = None
                break
            name = str(key)[:_ITEM_COST]
            if member and isinstance(value, Mapping) and (kind := _dropped_as(name, member, value)):
                self._budget -= _ITEM_COST
                self._removed[f"{field}.{name}", kind] = None
                # An Edit whose two strings were the same would be refused when it is replayed.
                copy[name] = f"{MARK}-OLD" if name == "old_string" else MARK
            else:
                copy[name] = self.value(member, f"{field}.{name}", depth + 1)
        return copy if isinstance(value, Mapping) else list(copy.values())

    def text(self, text: str, field: str, limit: int = MAX_TEXT) -> str:
        if len(text) > limit:
            self._removed[field, CUT] = None
            # A secret that is cut in two might not be recognised, so the last word goes too.
            text = text[:limit].rpartition(" ")[0]
        self._budget -= len(text)
        return text


def _dropped_as(name: str, member: Json, holder: Mapping[str, Json]) -> str | None:
    if isinstance(member, Mapping) and hint_of(name) is Hint.STRONG:
        return "named-value"
    return "content" if _is_content(name, holder) else None


def _is_content(name: str, holder: Mapping[str, Json]) -> bool:
    if name in _CONTENT_BESIDE_PATH:
        return "path" in holder or "file_path" in holder or "relative_path" in holder
    return bool(_CONTENT.fullmatch(name))
