"""Adds lastword's lines to Codex's `requirements.toml`, and takes them out. No other byte changes."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping

from chain.errors import InputError
from chain.trace import Json

_MARK = "  # lastword"
#: On the first added line where the file did not end in a newline.
_JOINED = ", after a line with no end"
#: A formatter may change the spaces around the mark.
_MARKED = rf"[ \t]+# lastword(?:{_JOINED})?[ \t]*"
_OWN_WORDS = "features?|hooks|allow_managed_hooks_only|unified_exec_tty|type|command|timeout|onFailure"
_OWN_LINE = re.compile(rf"(?<![^\n\ufeff])[ \t\[]*(?:{_OWN_WORDS}).*?(?<![ \t]){_MARKED}\r?(?:\n|\Z)")
#: Codex takes either name for the table, and does not start with both.
_FEATURES, _FEATURES_ALIAS = "features", "feature_requirements"
_EVENTS = ("PreToolUse", "SubagentStart", "SubagentStop")
_SECONDS = 30


def parse(text: str) -> dict[str, Json]:
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"this is not TOML: {error}", hint="Fix the file.") from None


def with_hook(text: str, command: str, *, observe: bool) -> str:
    """Raises InputError if the file turns off what the hook needs, or cannot be added to."""
    text = without_hook(text)
    before = parse(text)
    handler: Json = {"type": "command", "command": command, "timeout": _SECONDS}
    # Other hooks could rewrite an input that was passed, and no hook hears what is typed into a terminal.
    keys = {} if observe else {"allow_managed_hooks_only": True}
    features = {"hooks": True} if observe else {"hooks": True, "unified_exec_tty": False}
    table = _FEATURES_ALIAS if _FEATURES_ALIAS in before else _FEATURES
    pinned, hooks = before.get(table, {}), before.get("hooks", {})
    if not (isinstance(pinned, dict) and isinstance(hooks, dict)):
        raise InputError(f"`{table}` or `hooks` is not a table", hint="Fix the file.")
    if odd := next((event for event in _EVENTS if not isinstance(hooks.get(event, []), list)), None):
        raise InputError(f"`hooks.{odd}` is not a list", hint=f"Write it as `[[hooks.{odd}]]`.")
    keys, features = _missing(keys, before), _missing(features, pinned)

    hooks, tables = dict(hooks), []
    for event in _EVENTS:
        own = {**handler, "onFailure": "block"} if event == "PreToolUse" and not observe else handler
        hooks[event] = [*hooks.get(event, ()), {"hooks": [own]}]
        tables += [f"[[hooks.{event}]]", f"[[hooks.{event}.hooks]]", *_assignments(own)]
    expected = {**before, **keys, table: {**pinned, **features}, "hooks": hooks}
    for candidate in _layouts(text, table, _assignments(keys), _assignments(features), tables):
        try:
            if parse(candidate) == expected and without_hook(candidate) == text:
                return candidate
        except InputError:
            continue
    raise InputError(
        f"`{table}` or `hooks` is written inline, so nothing can be added to it",
        hint=f"Write it as `[{table}]` or `[[hooks.PreToolUse]]`.",
    )


def without_hook(text: str) -> str:
    """Keys that an admin has put in lastword's `[features]` keep that heading."""
    bare = _without_own_lines(text)
    headed = re.sub(rf"(?<=\[{_FEATURES}\]){_MARKED}", "", text)
    if headed != text and parse(kept := _without_own_lines(headed)).get(_FEATURES):
        return kept
    return bare


def _without_own_lines(text: str) -> str:
    bare = _OWN_LINE.sub("", text)
    # The newline that was added stays if an admin's lines have come to follow it.
    if _JOINED in text and _OWN_LINE.sub("", text[text.rfind("\n", 0, text.index(_JOINED)) + 1 :]) == "":
        return re.sub(r"\r?\n\Z", "", bare)
    return bare


def _missing(wanted: Mapping[str, bool], present: Mapping[str, Json]) -> dict[str, bool]:
    for key, value in wanted.items():
        if present.get(key, value) is not value:
            raise InputError(f"`{key}` must be {json.dumps(value)} for the hook to hold", hint="Take it out.")
    return {key: value for key, value in wanted.items() if key not in present}


def _assignments(values: Mapping[str, Json]) -> list[str]:
    return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items()]


def _layouts(text: str, table: str, keys: list[str], features: list[str], tables: list[str]) -> Iterator[str]:
    """The features go under a new heading, under the file's own, or among its dotted keys."""
    end = "\r\n" if "\r\n" in text else "\n"
    bom, body = ("\ufeff", text[1:]) if text.startswith("\ufeff") else ("", text)

    def marked(lines: list[str]) -> str:
        return "".join(f"{line}{_MARK}{end}" for line in lines)

    def whole(top: list[str], middle: str, bottom: list[str]) -> str:
        if middle and not middle.endswith("\n"):
            return f"{bom}{marked(top)}{middle}{end}{marked(bottom).replace(_MARK, _MARK + _JOINED, 1)}"
        return f"{bom}{marked(top)}{middle}{marked(bottom)}"

    yield whole(keys, body, [f"[{table}]", *features, *tables] if features else tables)
    yield whole(keys, body, [*features, *tables])
    for heading in re.finditer(rf"""(?m)^[ \t]*\[[ \t]*["']?{table}["']?[ \t]*\].*\n""", body):
        yield whole(keys, body[: heading.end()] + marked(features) + body[heading.end() :], tables)
    yield whole([*keys, *(f"{table}.{line}" for line in features)], body, tables)
