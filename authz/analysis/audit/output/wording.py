"""Phrases that several formats share."""

import json
from collections import Counter
from collections.abc import Iterable

from authz.analysis.audit.deployment import Deployment
from authz.analysis.audit.finding import Example
from authz.analysis.audit.report import Report
from authz.analysis.terminal import counted
from authz.secrets import masked

_STATES = {"absent": "not deployed", "unknown": "of unknown health"}


def example_of(example: Example) -> str:
    call = masked(example.call)
    is_command = call.tool == "Bash" and call.input.keys() == {"command"}
    shown = call.input["command"] if is_command else json.dumps(dict(call.input), ensure_ascii=False)
    order = f" in the order {' > '.join(example.order)}" if len(example.order) > 1 else ""
    return f"{call.tool} `{shown}`{order}"


def tally(report: Report) -> str:
    """Like `2 findings (1 high, 1 low), 3 ignored`."""
    total = len(report.findings)
    severities = ", ".join(f"{count} {severity}" for severity, count in report.counts.items() if count)
    found = f"{counted(total, 'finding')} ({severities})" if total else "No findings"
    return f"{found}, {len(report.ignored)} ignored" if report.ignored else found


def state_name(deployment: Deployment) -> str:
    return _STATES.get(deployment.state, deployment.state)


def state_of(deployment: Deployment) -> str:
    """Like `enforcing, policy revision 0123abcd`."""
    state = state_name(deployment)
    if deployment.state in ("broken", "unknown") and deployment.mode:
        state += f", set to {deployment.mode}"
    state += f", policy revision {deployment.revision}" if deployment.revision else ""
    others = "".join(f"; {other} for {name}" for name, other in deployment.other_agents)
    return f"for Claude Code, {state}{others}" if others else state


def states_of(groups: Iterable[Report]) -> str:
    """Like `40 enforcing, 2 broken`."""
    counts: Counter[str] = Counter()
    for group in groups:
        counts[state_name(group.deployment or Deployment("unknown"))] += len(group.machines)
    return ", ".join(f"{count:,} {state}" for state, count in counts.most_common())
