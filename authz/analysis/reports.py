"""The text output of `lastword check`, and warnings about the machine."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, TextIO

from authz.analysis.calls import describe
from authz.analysis.terminal import COLOURS, plain, shortened, styled
from chain.mods.stubs import stubs_for
from chain.run.session import Session
from chain.trace import STRICTNESS, Trace
from chain.versions import NEWEST, Since

if TYPE_CHECKING:
    from authz.analysis.check.checker import Report
    from authz.decision import Vote

_WIDEST_SOURCE = 40


def print_report(report: "Report") -> None:
    trace = report.trace
    print(styled(plain(describe(trace.call), 200), "bold"))
    if trace.final != trace.call:
        rewriters = ", ".join(dict.fromkeys(link.mod for link in trace.links if link.rewrote)) or "a hook"
        print(f"  rewritten by {plain(rewriters)} to {plain(describe(trace.final), 200)}")
    print()
    for label, word in (
        ("Claude Code alone", trace.outcome),
        ("lastword's verdict", report.verdict.decision),
        ("with lastword deployed", report.enforced),
    ):
        if word != "pending":
            print(f"  {label:<24}{styled(word, 'bold', COLOURS[word])}")
    if report.gap:
        print(f"  {'gap':<24}{plain(report.gap)}")
    votes = [vote for vote in report.verdict.votes if vote.kind != "engine" or vote.reason in trace.unknowns]
    print("\n  Votes (the strictest wins)" if votes else f"\n  No votes. {plain(_default_of(trace))}")
    sources = [plain(_source_of(vote), _WIDEST_SOURCE) for vote in votes]
    width = max(map(len, sources), default=0)
    for vote, source in zip(votes, sources, strict=True):
        reason = plain(vote.reason or _lift_by(vote, trace), 400)
        decision = styled(f"{vote.decision:<7}", COLOURS[vote.decision])
        print(f"    {decision} {source:<{width}}  {reason}".rstrip())
        if vote.place and vote.kind != "policy":
            print(f"    {'':<7} {'':<{width}}  {styled(shortened(vote.place), 'dim')}")
    if votes and trace.outcome == "asks" and (default := _default_of(trace)):
        print(f"\n  {plain(default)}")
    if stubs := stubs_for(trace):
        print("\n  For `stubs` in a --stubs file, with the real values filled in:")
        print(",\n".join(f"    {plain(json.dumps(stub, ensure_ascii=False))}" for stub in stubs))
    for note in report.notes:
        print(f"\n  note: {plain(note)}")
    print()


def print_step(described: str, reply: str) -> None:
    """A step that is no call, and what the person is told of it."""
    print(styled(plain(described, 200), "bold"))
    for line in reply.splitlines():
        print(f"  {plain(line, 400)}")
    print()


def _source_of(vote: "Vote") -> str:
    kind = {"failure": "mod", "unheard": "mod", "engine": ""}.get(vote.kind, vote.kind)
    return f"{kind} {vote.source}".strip()


def _lift_by(vote: "Vote", trace: Trace) -> str:
    """What an approver that gave no reason did."""
    for link in trace.links:
        if link.mod == vote.source and link.said and link.said.decision == vote.decision:
            if link.heard is None:
                return f"answered {link.event} without hearing the rest"
            if STRICTNESS[link.heard.decision] > STRICTNESS[vote.decision]:
                return f"lifted the {link.heard.decision} from beneath it"
    return ""


def _default_of(trace: Trace) -> str:
    modes = (ruling for ruling in trace.rulings if ruling.kind == "mode" and ruling.reason)
    return next((f"In {ruling.name} mode: {ruling.reason}" for ruling in modes), "")


def caveats(session: Session) -> Iterator[str]:
    """Warnings: settings that Claude Code rejects, and a release that is not modelled."""
    for problem in session.settings.problems:
        yield f"{problem.place}: {problem.message} {problem.hint}"
    version = session.machine.version
    if version > NEWEST:
        yield f"Claude Code {version} is newer than {NEWEST}, the last checked: run `lastword drift`."
    elif version < Since.MODS:
        yield f"Claude Code {version} is older than {Since.MODS}, the oldest modelled."


def print_caveats(session: Session, file: TextIO) -> None:
    """The `caveats`, and the mods that were meant to load and do not."""
    absent = (mod for mod in session.lineup.excluded if mod.cause != "switched-off")
    for text in (*caveats(session), *(f"{mod.id} is not in the chain: {mod.reason}" for mod in absent)):
        print(f"warning: {plain(text)}", file=file)
