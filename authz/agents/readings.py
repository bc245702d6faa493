"""The verdict on a call of pi's or Codex's, under each reading of it. Only the policies vote."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product

from authz.decision import Verdict, Vote, decide
from authz.policy import Policies, SessionFacts
from authz.policy.policies import REFUSAL_ID
from chain.trace import Call, Trace

#: Without this field, the policies cannot tell what the tool will do.
_MAIN_FIELDS = {
    **dict.fromkeys(("Bash", "PowerShell", "apply_patch"), "command"),
    **dict.fromkeys(("Read", "Write", "Edit"), "file_path"),
}


def verdict_on(
    readings: Sequence[Call], policies: Policies, facts: SessionFacts, *, can_ask: bool
) -> tuple[Trace, Verdict]:
    """The call itself comes first, and then whatever else the agent may take it for."""
    calls = [call for each in readings for call in _as_policies_spell(each, policies)]
    distinct = (call for at, call in enumerate(calls) if call not in calls[:at])
    votes = [vote for call in distinct for vote in policies.votes(call, facts)]
    if (field := _MAIN_FIELDS.get(calls[0].tool)) and not any(map(_has_main_field, calls)):
        reason = f"This cannot be judged: it has no {field.removeprefix('file_')}."
        votes.append(Vote("policy", REFUSAL_ID, "deny", reason))
    trace = trace_of(calls[0], can_ask=can_ask)
    return trace, decide(trace, votes)


def trace_of(call: Call, *, can_ask: bool) -> Trace:
    return Trace(call, call, "pending", approver="person" if can_ask else "none")


def _has_main_field(call: Call) -> bool:
    return isinstance(call.input.get(_MAIN_FIELDS[call.tool]), str)


def _as_policies_spell(call: Call, policies: Policies) -> Iterator[Call]:
    """Both agents write `_` for `-` in an MCP server's or tool's name. Policies may spell it either way."""
    if not call.tool.startswith("mcp__"):
        yield call
        return
    parts, spellings = call.tool.split("__"), _spellings(policies)
    named = sorted(spellings.keys() & parts)
    for chosen in product(*(spellings[part] for part in named)):
        spelled = dict(zip(named, chosen, strict=True))
        yield call._replace(tool="__".join(spelled.get(part, part) for part in parts))


@lru_cache(maxsize=16)
def _spellings(policies: Policies) -> dict[str, list[str]]:
    bodies = (entry.policy.text.partition("forbid")[2] for entry in policies.in_force)
    quoted = {
        part for body in bodies for text in re.findall(r'"([\w-]+)"', body) for part in text.split("__")
    }
    spellings: dict[str, list[str]] = {}
    for part in sorted(quoted):
        spellings.setdefault(part.replace("-", "_"), []).append(part)
    return spellings
