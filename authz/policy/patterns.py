"""A layer's named regular expressions. RE2 runs them, in time linear in the text."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

from authz.policy.entities import Entity
from authz.policy.fields import leaves

#: The attributes that hold patterns' names: those that fit some value, and those that some value misses.
ATTRIBUTES = ("matches", "mismatches")
#: What a pattern can be tried on, beside a tool's input.
FIELDS = ("name", "line", "flags", "options", "operands", "wrappers", "path", "url")
_MAIN_TEXTS = {"Program": ("line",), "Path": ("path",), "Host": ("name", "url")}


@lru_cache(maxsize=1024)
def searcher(pattern: str) -> Callable[[bytes], object]:
    """Raises ValueError for a pattern that RE2 refuses."""
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.case_sensitive, options.log_errors, options.never_capture = False, False, True
    options.dot_nl = True
    try:
        search: Callable[[bytes], object] = re2.compile(pattern.encode(), options).search
    except re2.error as error:
        raise ValueError(error.args[0].decode(errors="replace")) from None
    return search


def tried_on(resource: Entity, keys: Iterable[str], patterns: Mapping[str, str]) -> dict[str, set[str]]:
    """The resource's `ATTRIBUTES`. A key is a pattern's name, perhaps with `:` and the field to try."""
    found: dict[str, set[str]] = {name: set() for name in ATTRIBUTES}
    values = list(leaves(resource.tags))
    for key in keys:
        name, _, field = key.partition(":")
        if name in patterns:
            search = searcher(patterns[name])
            for text in _texts(resource, values, field):
                found["matches" if search(text.encode(errors="replace")) else "mismatches"].add(key)
    return found


def _texts(resource: Entity, values: list[tuple[str, str]], field: str) -> list[str]:
    if resource.type == "Tool":
        return [text for path, text in values if not field or f"{path}.".startswith(f"{field}.")]
    names = [field] if field else _MAIN_TEXTS.get(resource.type, ())
    held = (resource.attributes.get(name, ()) for name in names)
    return [text for each in held if each for text in ([each] if isinstance(each, str) else each)]
