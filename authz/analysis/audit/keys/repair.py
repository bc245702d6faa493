"""Suggests the value that an author clearly meant, where Claude Code rejects the one written."""

import copy
import json
from collections.abc import Iterator
from contextlib import suppress

from authz.analysis.audit.finding import Edit
from chain.jsontext import JsonPath, dotted, lookup, parse
from chain.plugins import SEC_DEFAULT
from chain.plugins.plugin import normalize_id
from chain.settings import Document, Problem
from chain.settings.accept import accept
from chain.settings.hooks import EVENTS
from chain.trace import Json
from chain.versions import Version

#: Making one of these take effect allows more, which only its author can decide.
GRANTS = frozenset(
    {"allow", "additionalDirectories", "defaultMode", "disableAllHooks", "allowModsToOverrideDenyRules"}
)


def repair(problem: Problem, version: Version) -> tuple[str, tuple[Edit, ...]]:
    """What to do about a problem with a value, and the edits that do it if that is safe."""
    document, path = problem.document, problem.path
    if not path or not isinstance(parent := lookup(document.written, *path[:-1]), dict):
        return problem.hint, ()
    written = parent.get(path[-1])
    if written is None and path[-1] in parent:
        return f"Remove `{dotted(path)}`.", (Edit(document, "remove", path),)
    if path[:-1] == ("hooks",) and (event := _event_meant(str(path[-1]))) and event not in parent:
        return f"Name it `{event}`.", (Edit(document, "rename", path, event),)
    if len(path) == 1 and path[0] in EVENTS and isinstance(hooks := parent.get("hooks", {}), dict):
        move = (Edit(document, "set", ("hooks", *path), written), Edit(document, "remove", path))
        return "Move it under `hooks`.", move if path[0] not in hooks else ()
    for meant in _likely_values(written, path):
        is_wanted = "must be a list" in problem.message or not isinstance(meant, list)
        if meant is not None and is_wanted and _is_accepted(document, path, meant, version):
            edits = () if path[-1] in GRANTS else (Edit(document, "set", path, meant),)
            return f"Write `{json.dumps(meant, ensure_ascii=False)}`.", edits
    return problem.hint, ()


def _event_meant(name: str) -> str | None:
    return next(
        (event for event in EVENTS if event != name and event.lower() == name.lower().replace("_", "")), None
    )


def _likely_values(written: Json, path: JsonPath) -> Iterator[Json]:
    if written is True or written in ("true", "disabled"):
        yield "disable"
    if isinstance(written, str):
        with suppress(ValueError):
            yield parse(written.lower() if written.lower() in ("true", "false") else written)
        # While it was dropped, sec-default was seated by default. A list would unseat it.
        if path == ("prependPlugins",) and normalize_id(written) != SEC_DEFAULT:
            yield [written, SEC_DEFAULT]
    if isinstance(written, str | dict) and "," not in written:
        yield [written]


def _is_accepted(document: Document, path: JsonPath, value: Json, version: Version) -> bool:
    written = {str(path[0]): copy.deepcopy(document.written[str(path[0])])}
    lookup(written, *path[:-1])[path[-1]] = value
    trial = accept(Document(document.scope, document.file), written, version)
    return not any(problem.path[: len(path)] == path for problem in trial.problems)
