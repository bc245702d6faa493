"""Codex's hook does not say that a session is a fork. The first line of its transcript does."""

import glob
from contextlib import suppress
from pathlib import Path

from authz.log.records import object_in
from chain.jsontext import lookup


def ancestors(transcript: str | None) -> list[str]:
    """The sessions from which this one was forked, the nearest first."""
    found: list[str] = []
    file = Path(transcript) if transcript else None
    with suppress(OSError, IndexError):
        while file:
            with file.open("rb") as lines:
                parent = lookup(object_in(lines.readline()), "payload", "forked_from_id")
            if not isinstance(parent, str) or parent in found:
                break
            found.append(parent)
            # They are filed by year, month and day.
            file = next(file.parents[3].glob(f"*/*/*/rollout-*-{glob.escape(parent)}.jsonl"), None)
    return found
