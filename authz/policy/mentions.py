"""The subcommands, variables, targets and folders that a policy names, read from its JSON form."""

import re
from collections.abc import Iterable, Iterator

from authz.policy.preconditions import attributes_read, compared_in
from chain.shell.facts import TARGET_KINDS
from chain.trace import Json

_FIELDS = ("resource.subcommand", "resource.env", "resource.targets", "context.cwd")


def mentions_in(conditions: list[Json]) -> tuple[tuple[str, str], ...]:
    """Each of those fields that it reads, with "" and with every text or pattern that it is compared to."""
    found = [(subject, "") for subject in attributes_read(conditions)]
    found += ((subject, text) for _, subject, texts, _ in compared_in(conditions) for text in texts)
    return tuple(sorted({(subject.partition(".")[2], text) for subject, text in found if subject in _FIELDS}))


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
