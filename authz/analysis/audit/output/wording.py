"""Phrases that several formats share."""

import json

from authz.analysis.audit.finding import Example
from authz.analysis.audit.report import Report
from authz.secrets import masked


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
    found = f"{total} finding{'s' * (total != 1)} ({severities})" if total else "No findings"
    return f"{found}, {len(report.ignored)} ignored" if report.ignored else found
