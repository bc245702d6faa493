"""Findings for a terminal, each with the source that it points at."""

import shutil
import textwrap
from collections.abc import Iterator

from authz.analysis.audit.finding import Finding
from authz.analysis.audit.output.wording import example_of, state_of, tally
from authz.analysis.audit.report import Report
from authz.analysis.terminal import COLOURS, plain, styled
from chain.errors import Place

_MOST_RELATED = 4


def render(report: Report, *, everything: bool = False) -> str:
    """Findings at `info`, and ignored ones, are only counted unless `everything` is asked for."""
    lines = [
        line
        for finding in shown(report, everything=everything)
        for line in finding_lines(report, finding, everything=everything)
    ]
    return "\n".join((*lines, *closing_lines(report, everything=everything)))


def shown(report: Report, *, everything: bool) -> list[Finding]:
    return [finding for finding in report.findings if everything or finding.severity != "info"]


def closing_lines(report: Report, *, everything: bool) -> list[str]:
    lines: list[str] = []
    for finding, reason in report.ignored if everything else ():
        lines += finding_lines(report, finding, ignored_because=reason)
    if report.refusal:
        lines += [
            f"{styled('No mod was audited', 'bold')}, since Claude Code would not start.",
            f"  {plain(report.refusal)}",
        ]
    found = None if report.machines else report.deployment
    if found and (found.state != "absent" or found.other_agents):
        lines.append(f"lastword: {plain(state_of(found))}.")
    lines.append(f"{styled(tally(report), 'bold')} for {plain(report.subject)}.")
    if fixable := sum(bool(finding.edits) for finding in report.findings):
        lines.append(f"--fix can fix {fixable}.")
    hidden = {"those at info": report.counts["info"], "the ignored": len(report.ignored)}
    if not everything and any(hidden.values()):
        lines.append(f"--all shows {' and '.join(filter(hidden.get, hidden))}.")
    return lines


def heading(finding: Finding) -> str:
    mark = "" if finding.confirmed else " (unconfirmed)"
    return styled(f"{finding.severity}[{finding.id}]", "bold", COLOURS[finding.severity]) + styled(
        mark, "dim"
    )


def finding_lines(
    report: Report, finding: Finding, ignored_because: str | None = None, *, everything: bool = True
) -> Iterator[str]:
    yield heading(finding)
    yield from _wrapped("", finding.message)
    if finding.place:
        yield from _source(report, finding.place, "^", "", COLOURS[finding.severity])
    related = finding.related if everything else finding.related[:_MOST_RELATED]
    for place, label in related:
        yield from _source(report, place, "-", label, "cyan")
    if hidden := len(finding.related) - len(related):
        yield styled(f"  --> and {hidden:,} more, which --all shows", "dim")
    if finding.example:
        yield f"  call: {plain(example_of(finding.example), 400)}"
    yield from _wrapped("fix: ", finding.fix + " (--fix does this.)" * bool(finding.edits))
    if ignored_because:
        yield from _wrapped("ignored: ", ignored_because)
    yield ""


def _wrapped(label: str, text: str) -> list[str]:
    return textwrap.wrap(
        plain(text, 2000),
        width=min(max(shutil.get_terminal_size((110, 0)).columns, 60), 110),
        initial_indent=f"  {label}",
        subsequent_indent=" " * (2 + len(label)),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _source(report: Report, place: Place, underline: str, label: str, colour: str) -> Iterator[str]:
    excerpt = report.excerpts.get(place)
    yield styled("  --> ", "dim") + plain(place) + (f"  {plain(label)}" if label and not excerpt else "")
    if excerpt:
        before, marked, after = map(plain, excerpt)
        yield styled(f"{place.line:>5} | ", "dim") + before + marked + after
        pointer = f"{underline * max(len(marked), 1)} {plain(label)}".rstrip()
        yield styled("      | ", "dim") + " " * len(before) + styled(pointer, colour)
