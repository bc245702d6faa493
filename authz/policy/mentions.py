"""The subcommands, variables, targets and folders that a policy names, read from its JSON form."""

import re
from collections.abc import Iterable, Iterator

from authz.policy.preconditions import nodes_in
from chain.shell.facts import TARGET_KINDS
from chain.trace import Json

_FIELDS = {("resource", "subcommand"), ("resource", "env"), ("resource", "targets"), ("context", "cwd")}
_COMPARISONS = ("==", "!=", "contains", "containsAny", "containsAll", "like")


def mentions_in(conditions: list[Json]) -> tuple[tuple[str, str], ...]:
    """Each of those fields that it reads, with "" and with every text or pattern that it is compared to."""
    found = {(field, "") for field in _fields_in(conditions)}
    for operator, operands in nodes_in(conditions) if found else ():
        if operator in _COMPARISONS:
            sides = [operands[side] for side in ("left", "right") if side in operands]
            texts = [value for name, value in nodes_in(sides) if name == "Value" and isinstance(value, str)]
            if operator == "like":
                texts = [
                    "".join("*" if part == "Wildcard" else part["Literal"] for part in operands["pattern"])
                ]
            found.update((field, text) for field in _fields_in(sides) for text in texts)
    return tuple(sorted(found))


def mention_errors(mentions: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str, str]]:
    """Variables and targets that no program can have, each as the word to point at, a message and a hint."""
    for field, text in mentions:
        name, equals, _ = text.partition("=")
        if field == "targets" and text and not (equals and name in TARGET_KINDS):
            yield (
                text,
                f"`{text}` is no target",
                f"Write `kind=value`. The kinds are {', '.join(TARGET_KINDS)}.",
            )
        elif field == "env" and text and not re.match(r"[A-Za-z_]\w*=", text):
            yield text, f"`{text}` is no variable with a value", "Write `NAME=value`, or `NAME=*` for any."


def _fields_in(expressions: list[Json]) -> set[str]:
    reads = (operands for operator, operands in nodes_in(expressions) if operator == ".")
    return {read["attr"] for read in reads if (read["left"].get("Var"), read["attr"]) in _FIELDS}
