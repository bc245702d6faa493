"""Finds the secrets in any text: JSON, a command, or anything else."""

import json
import re
import shlex
from collections.abc import Callable, Iterator
from functools import partial

from authz.secrets import patterns
from authz.secrets.fields import REPEAT, Leaf, leaves
from authz.secrets.names import KEYWORDS, Span, is_secret, looks_like_password
from authz.secrets.programs import LOGIN_HINTS, TRIGGERS
from chain.trace import Json

#: The kind of a secret that is a number in JSON text, where the mark could not stand.
NUMBER = "number"
#: How deep commands and JSON are followed inside one another's strings.
_MAX_DEPTH = 4
_JSON_LEAF = r'"((?>[^"\\]|\\.)*+)"|(-?\d[\d.eE+-]*+)'
_JSON_CHARACTER = r"(?is)\\ud[89ab]..\\ud[c-f]..|\\u....|\\.|.|$"

#: Says which other values of a JSON text to take for secrets.
Withheld = Callable[[Leaf], bool]


def secrets_in(
    text: str, depth: int = 0, *, is_command: bool = False, withheld: Withheld | None = None
) -> list[Span]:
    """They may overlap."""
    if len(text) < 4:
        return []
    is_like_json = bool(re.match(r'\ufeff?\s*+(?:\{\s*+["/}]|\[\s*+["{\[])', text)) and depth <= _MAX_DEPTH
    if is_like_json and (spans := _in_json(text, depth, withheld)) is not None:
        return spans
    spans, was_parsed = list(patterns.shaped(text)), False
    if is_command:
        spans += patterns.passwords(text)
    elif rule := re.search(r"\b(?:Bash|PowerShell)\(", text):
        spans += (span for span in patterns.passwords(text) if span.start >= rule.end())
    if depth <= _MAX_DEPTH and (is_like_json or _may_hold_one(text, depth, is_command)):
        from authz.secrets.commands import secrets_in_command

        inside = partial(secrets_in, depth=depth + 1)
        found, was_parsed = secrets_in_command(text, inside, strict=is_command or is_like_json)
        spans += found
    return spans if is_command and was_parsed else [*spans, *patterns.named(text)]


def _may_hold_one(text: str, depth: int, is_command: bool) -> bool:
    """Whether the text is worth parsing as a command."""
    lowered = text.lower()
    if not (is_command or re.search(r"\s", text) or (not depth and "=" in text)):
        return False
    if (is_command or "`" in text or text.endswith(")")) and re.search(LOGIN_HINTS, lowered):
        return True
    return bool(re.search(KEYWORDS, lowered)) or not TRIGGERS.isdisjoint(re.findall(r"[\w-]++", lowered))


def secrets_in_leaf(leaf: Leaf, depth: int = 0) -> list[Span]:
    """A number counts as its text."""
    text = str(leaf.value)
    if not isinstance(leaf.value, str):
        # Under other names, like `tokens` or a policy's id, a number is a count.
        is_pin = (
            leaf.hint and len(text) > 3 and re.search(r"(?i)^\w*(?:pass\w*|pwd?|pin|otp)$", leaf.path[-1])
        )
        return [Span(0, len(text), NUMBER)] if is_pin else []
    is_flag = leaf.after and re.match(r"-|\w++=", text)
    if is_secret(text, leaf.hint) and not is_flag:
        return [Span(0, len(text), "named-value")]
    spans = secrets_in(text, depth, is_command=leaf.is_command)
    if leaf.is_command and leaf.path[-1].endswith(("Helper", "Export")):
        # What such a command prints is a secret.
        printed = re.finditer(r"""\b(?:echo|printf) (?:-n |\S*%s\S* )?["']?([^\s"'`$|;&{]++)""", text)
        spans += (Span(*found.span(1), "password") for found in printed)
    if leaf.after and not re.search(r"[\s']", text):
        before = shlex.join(word[:200] for word in leaf.after) + " '"
        found = secrets_in(f"{before}{text}'", depth + 1, is_command=True)
        at = len(before)
        spans += (Span(start - at, end - at, kind) for start, end, kind in found if start >= at)
    elif leaf.hint and not leaf.is_key:
        words = re.finditer(r"(?<=[=:])[^\s,;=]++", text) if not looks_like_password(text) else ()
        spans += (Span(*each.span(), "named-value") for each in words if looks_like_password(each[0]))
    return spans


def _in_json(text: str, depth: int, withheld: Withheld | None) -> list[Span] | None:
    """Values are found in place, so that lines and a repeated key's first value are kept."""
    try:
        value = json.loads(
            text.removeprefix("\ufeff"), object_pairs_hook=_with_repeats, parse_constant=lambda _: None
        )
        found = list(zip(leaves(value), re.finditer(_JSON_LEAF, text, re.DOTALL), strict=True))
    except (ValueError, RecursionError):
        return None
    return [span for leaf, token in found for span in _in_token(leaf, token, depth, withheld)]


def _with_repeats(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    """A key that is given again gets a suffix, which `leaves` takes off."""
    members: dict[str, Json] = {}
    for key, value in pairs:
        members[f"{key}{REPEAT}{len(members)}" if key in members else key] = value
    return members


def _in_token(leaf: Leaf, token: re.Match[str], depth: int, withheld: Withheld | None) -> Iterator[Span]:
    is_number, at = token[1] is None, token.start(1)
    if withheld and not leaf.is_key and withheld(leaf):
        yield Span(*token.span(), NUMBER) if is_number else Span(*token.span(1), "named-value")
    elif (spans := secrets_in_leaf(leaf, depth + 1)) and is_number:
        yield Span(*token.span(), NUMBER)
    elif spans:
        places = [each.start() for each in re.finditer(_JSON_CHARACTER, token[1])]
        yield from (Span(at + places[start], at + places[end], kind) for start, end, kind in spans)
