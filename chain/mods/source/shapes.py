"""Classifies what a hook's answer tries to do, and whether its event accepts that shape."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from chain.mods.source.evaluator import Evaluator
from chain.mods.source.summary import Ability
from chain.mods.source.values import Value, Values

_REFUSAL, _DECISION = '{ deny: "reason" }', '{ decision: "deny", reason: "reason" }'
#: For each event of a call: the keys that it reads, and how a deny is written there.
_SHAPES = {
    "tool.call": (("deny", "result"), _REFUSAL),
    "tool.run": (("deny", "result"), _REFUSAL),
    "classic.PreToolUse": (("deny", "ask", "allow", "updatedInput"), _REFUSAL),
    "tool.check": (("decision",), _DECISION),
    "tool.judge": (("decision",), _DECISION),
    "classic.PermissionRequest": (
        ("decision.behavior", "decision.updatedInput"),
        '{ decision: { behavior: "deny" } }',
    ),
}
#: The events whose answer may be empty, and the keys of it that hold an object.
_NESTED_KEYS = {
    "classic.PreToolUse": ("updatedInput",),
    "classic.PermissionRequest": ("decision", "updatedInput"),
}
#: Keys that decide by their presence, keys whose value is a decision, and keys that nest others.
_KEYS: dict[str, Ability] = {
    **dict.fromkeys(("deny", "denied", "block", "blocked", "refuse", "reject", "drop", "cancel"), "deny"),
    "ask": "ask",
    "allow": "approve",
    "result": "answer",
    "value": "answer",
    "updatedInput": "rewrite",
}
_WORD_KEYS = ("decision", "permissionDecision", "behavior", "action", "verdict")
_NESTING_KEYS = ("decision", "hookSpecificOutput")
_WORDS: dict[object, Ability] = {
    **dict.fromkeys(("deny", "denied", "block", "blocked", "refuse", "reject"), "deny"),
    **dict.fromkeys(("allow", "approve"), "approve"),
    "ask": "ask",
}


class Attempt(NamedTuple):
    """`ability` is None if it cannot be known. `values` are the answer, then the part that decides."""

    ability: Ability | None
    values: tuple[Value, ...]
    expected_shape: str | None = None


def attempts(evaluator: Evaluator, pattern: str, answer: Value) -> Iterator[Attempt]:
    read, deny_shape = _SHAPES.get(pattern, ((), None))
    found = list(_attempts_in(evaluator, answer, ""))
    is_spread_read = "decision" not in read and answer.kind == "object" and bool(found)
    if is_spread_read and any(map(_is_unknown, evaluator.fields(answer).spread)):
        yield Attempt(None, (answer,))
    for ability, key, values in found:
        shape = _shape_of(pattern, ability) if deny_shape and ability != "deny" else deny_shape
        yield Attempt(ability, values, None if key in read else shape)
    if pattern in _NESTED_KEYS and answer.kind == "object" and not found:
        # Here `{}` is an answer, and takes the place of whatever the inner hooks said.
        own, spread = evaluator.fields(answer)
        if not _keeps_result(own, spread) and not any(map(_is_passed_on, own.get("deny", ()))):
            yield Attempt("answer", (answer,))


def possible_verdicts(pattern: str) -> tuple[Ability, ...]:
    """What an answer that could be anything can decide on this event."""
    if pattern in ("tool.check", "tool.judge", "classic.PreToolUse"):
        return ("deny", "ask", "approve")
    if pattern == "classic.PermissionRequest":
        return ("deny", "approve")
    return ("deny",) if pattern in _SHAPES else ()


def deciding_keys(pattern: str) -> tuple[frozenset[str], frozenset[str]]:
    """The keys of a result that decide a call, and those of them that hold more."""
    paths = _SHAPES[pattern][0] if pattern in _SHAPES else ("decision", "behavior", *_KEYS)
    keys = {key for path in paths for key in path.split(".")} - {"result", "value"}
    is_glob = pattern.startswith(("*", "!", "classic.*"))
    nested = ("decision", "updatedInput") if is_glob else _NESTED_KEYS.get(pattern, ())
    return frozenset({*keys, "then", "toJSON"}), frozenset(nested)


def _is_passed_on(value: Value) -> bool:
    return value.kind == "next-result"


def _keeps_result(own: Mapping[str, Values], spread: Values) -> bool:
    """Whether an object is what `next` gave, with any objection still in it."""
    objections = (own[key] for key in ("deny", "ask") if key in own)
    return any(map(_is_passed_on, spread)) and all(any(map(_is_passed_on, held)) for held in objections)


def _is_part(value: Value, prefix: str) -> bool:
    """Whether it is what `next` gave under the same keys."""
    return _is_passed_on(value) and "".join(f"{key}." for key in value.path) == prefix


def _is_unknown(value: Value) -> bool:
    """The event's input, a part of a result and `next.trace` hold what someone else chose."""
    return value.kind in ("unknown", "pending") or (
        value.kind in ("event", "next", "next-result") and bool(value.path)
    )


def _shape_of(pattern: str, ability: Ability | None) -> str:
    word = "ask" if ability == "ask" else "allow"
    if pattern == "classic.PreToolUse":
        return '{ ask: "reason" }' if ability == "ask" else "{ allow: true }"
    return f'{{ decision: "{word}" }}' + ("" if pattern in ("tool.check", "tool.judge") else " on tool.check")


_RawAttempt = tuple[Ability | None, str | None, tuple[Value, ...]]


def _attempts_in(evaluator: Evaluator, answer: Value, prefix: str) -> Iterator[_RawAttempt]:
    if _is_unknown(answer):
        yield None, None, (answer,)
    elif answer.kind == "constant" and (answer.constant is False or answer.constant in _WORDS):
        yield _WORDS.get(answer.constant, "deny"), None, (answer,)
    elif answer.kind == "object":
        own, spread = evaluator.fields(answer)
        # A decision written after the spread replaces any in it, and is classed below.
        if "decision" not in own and any(_is_unknown(each) and not _is_part(each, prefix) for each in spread):
            yield None, None, (answer,)
        if not (spread or prefix or own.keys() & {"result", "deny"}):
            # An MCP tool refuses this way. From a hook it is the wrong shape.
            errors = (each for each in own.get("isError", ()) if each.constant is True)
            yield from (("deny", None, (answer, each)) for each in errors)
        keeps_result = _keeps_result(own, spread)
        for key, values in own.items():
            if not (key == "result" and keeps_result):
                for ability, spelled, parts in _attempts_in_key(evaluator, key, values, prefix):
                    yield ability, spelled, (answer, *parts)


def _attempts_in_key(evaluator: Evaluator, key: str, values: Values, prefix: str) -> Iterator[_RawAttempt]:
    for value in values:
        is_constant, spelled = value.kind == "constant", prefix + key
        if _is_part(value, spelled + "."):
            continue
        if key in _NESTING_KEYS and value.kind == "object" and not prefix:
            yield from _attempts_in(evaluator, value, f"{key}.")
        elif key in ("allow", "allowed", "continue") and is_constant and value.constant is False:
            yield "deny", None, (value,)
        elif key in _WORD_KEYS and is_constant and value.constant in _WORDS:
            is_exact = value.constant in ("allow", "ask", "deny")
            yield _WORDS[value.constant], spelled if is_exact else None, (value,)
        elif key in _WORD_KEYS and not is_constant:
            yield None, None, (value,)
        elif key in _KEYS and not (is_constant and value.constant in (None, False)):
            needs_text = key in ("deny", "ask") and value.constant is True
            yield _KEYS[key], None if needs_text else spelled, (value,)
