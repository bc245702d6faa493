"""An objection as a record for Claude Code's OpenTelemetry exporter. It holds ids, and no input."""

import re

from authz.agents.wording import objections
from authz.decision import Verdict
from chain.trace import Call, Json

_MOST_IDS = 16


def attributes_of(call: Call, verdict: Verdict, **facts: str | bool) -> dict[str, Json] | None:
    """None if nobody objects."""
    if not (votes := objections(verdict)):
        return None
    voters = [vote for vote in verdict.votes if vote.decision != "allow"]
    ids: dict[str, list[str]] = {
        "voters": [vote.kind for vote in votes],
        "policy_ids": [vote.source for vote in voters if vote.kind == "policy"],
        "mod_ids": [vote.source for vote in voters if vote.kind in ("mod", "failure", "unheard")],
    }
    return {
        "verdict": verdict.decision,
        "tool": _plain(call.tool),
        **{name: list(dict.fromkeys(map(_plain, each)))[:_MOST_IDS] for name, each in ids.items() if each},
        **{
            name: _plain(fact) if isinstance(fact, str) else fact
            for name, fact in facts.items()
            if fact != ""
        },
    }


def _plain(text: str) -> str:
    """The exporter redacts any other text, unless it is set to log all content."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", text)[:36]
