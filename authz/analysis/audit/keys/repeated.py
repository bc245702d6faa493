"""Keys given twice in one object, of which only the last counts."""

from collections import defaultdict
from collections.abc import Iterator

from authz.analysis.audit.finding import Edit, Finding, Related
from authz.analysis.audit.keys.misplaced import affects_security
from authz.analysis.audit.keys.repair import GRANTS
from chain.errors import Place
from chain.jsontext import JsonPath, JsonText, Span, dotted, parse
from chain.settings import Document
from chain.settings.merge import merge
from chain.trace import Json

#: No setting lies deeper.
_MAX_DEPTH = 7


def repeated_keys(document: Document) -> Iterator[Finding]:
    if (source := document.json) is None:
        return
    for path, spans in _repeats(source, source.top, ()):
        *lost, kept = (parse(source.text[span.start : span.end]) for span in spans)
        first, last = (
            Place(document.file, *source.position(span.key_start)) for span in (spans[0], spans[-1])
        )
        united = merge({"": value} for value in (*lost, kept))[""]
        is_safe = all(_is_contained(value, united) and not _grants({path[-1]: value}) for value in lost)
        loses_nothing = united == kept and all(_is_contained(value, kept) for value in lost)
        yield Finding(
            "low" if loses_nothing else "high" if affects_security(path) else "medium",
            f"`{dotted(path)}` is given twice, and Claude Code takes only the last.",
            first,
            "Give it once, with all that it should hold.",
            related=(Related(last, "this replaces it"),),
            edits=(Edit(document, "unite", path, united),) if is_safe or loses_nothing else (),
        )


def _repeats(source: JsonText, container: Span, path: JsonPath) -> Iterator[tuple[JsonPath, list[Span]]]:
    if len(path) > _MAX_DEPTH or source.text.find("{", container.start, container.end) < 0:
        return
    by_key = defaultdict(list)
    for member in source.members(container):
        by_key[member.key].append(member)
    for key, spans in by_key.items():
        if len(spans) == 1:
            yield from _repeats(source, spans[0], (*path, key))
        elif str(key)[:1].isalpha():  # Repeated keys such as `//` serve as comments.
            yield (*path, key), spans


def _is_contained(part: Json, whole: Json) -> bool:
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(_is_contained(value, whole.get(key)) for key, value in part.items())
    return part == whole or (isinstance(part, list) and isinstance(whole, list))


def _grants(value: Json) -> bool:
    return isinstance(value, dict) and any(key in GRANTS or _grants(inner) for key, inner in value.items())
