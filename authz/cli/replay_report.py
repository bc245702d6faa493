"""A replay's findings as text and as JSON, a line at a time, since the changes may be many."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from authz.analysis.replay import hooks
from authz.analysis.replay.inputs import Skipped
from authz.analysis.replay.tally import Cause, Change, Tally
from authz.analysis.terminal import COLOURS, json_text, plain, styled
from chain.trace import Decision, Json

_DECISIONS: tuple[Decision, ...] = ("allow", "ask", "deny", "unknown")
_WIDTH = 100


def as_json(tally: Tally, skipped: Sequence[Skipped], changes: Iterable[Change] | None) -> Iterator[str]:
    summary = json_text({**_summary(tally), "skipped": [each._asdict() for each in skipped]})
    if changes is None:
        yield summary
        return
    yield f'{summary[:-1]}, "changed": {tally.changed}, "masked": {tally.masked}, "changes": ['
    for number, (place, call, verdict, against, policies) in enumerate(changes):
        fields = {"call": call, "verdict": verdict, "against": against, "policies": policies}
        yield ("," if number else "") + json.dumps({"file": place.file, "line": place.line, **fields})
    yield "]}"


def as_text(tally: Tally, skipped: Sequence[Skipped], changes: Iterable[Change] | None) -> Iterator[str]:
    counts = (
        styled(f"{tally.verdicts[each]:,} {each}", COLOURS[each])
        for each in _DECISIONS
        if tally.verdicts[each]
    )
    yield f"Calls: {tally.calls:,}. Verdicts: {', '.join(counts) or 'none'}."
    if tally.damaged:
        first = f", first at {', '.join(map(plain, tally.first_damaged))}" if tally.first_damaged else ""
        yield styled(f"Damaged lines, not judged: {tally.damaged:,}", "yellow") + f"{first}."
    for file, reason in skipped:
        yield f"{styled('Skipped', 'yellow')} {plain(file)}: {plain(reason)}"
    yield from _causes(tally) if changes is None else _changes(tally, changes)
    if tally.hook_report is not None:
        yield from hooks.as_text(tally.hook_report)


def _summary(tally: Tally) -> Json:
    by_policy: Counter[str] = Counter()
    for cause, count in tally.ranked():
        if cause.kind == "policy" and cause.decision != "allow":
            by_policy[cause.source] += count
    return {
        "calls": tally.calls,
        "verdicts": {decision: tally.verdicts[decision] for decision in _DECISIONS},
        "damaged": tally.damaged,
        "by_policy": by_policy,
        "causes": [
            {
                **cause._asdict(),
                "calls": count,
                "samples": [
                    {"file": place.file, "line": place.line, "call": call, "reason": reason}
                    for place, call, reason in tally.samples[cause]
                ],
            }
            for cause, count in tally.ranked()
        ],
        "first_damaged": [{"file": place.file, "line": place.line} for place in tally.first_damaged],
        **({} if tally.hook_report is None else {"hooks": tally.hook_report}),
    }


def _causes(tally: Tally) -> Iterator[str]:
    for cause, count in tally.ranked():
        observed = any(sample.reason.startswith("observed:") for sample in tally.samples[cause])
        word = cause.decision if cause.decision != "allow" else "observed" if observed else "waived"
        yield f"\n{styled(word, COLOURS[cause.decision])} {count:,}  {styled(_name(cause), 'bold')}"
        for place, call, reason in tally.samples[cause]:
            yield f"  {styled(place, 'dim')}  {plain(call, _WIDTH)}"
            if cause.decision == "unknown" or cause.kind not in ("policy", "rule", "engine"):
                yield f"    {plain(reason)}"


def _name(cause: Cause) -> str:
    if cause.kind == "engine" and cause.decision == "ask":
        return "Claude Code's own prompt"
    return f"{cause.kind} {cause.source}"


def _changes(tally: Tally, changes: Iterable[Change]) -> Iterator[str]:
    yield f"Verdicts that differ under the other policies: {tally.changed:,}."
    if tally.masked:
        yield f"The policies differ on {tally.masked:,} more, where a prompt or another vote hides it."
    if tally.changed:
        yield "\n" + styled("these    other", "bold")
    for place, call, verdict, against, policies in changes:
        verdicts = " ".join(styled(f"{decision:<8}", COLOURS[decision]) for decision in (verdict, against))
        yield f"{verdicts} {styled(place, 'dim')}  {plain(call, _WIDTH)}  [{plain(', '.join(policies))}]"
