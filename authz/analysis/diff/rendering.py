"""A comparison as text, Markdown or JSON."""

import re
from collections.abc import Iterator

from authz.analysis.audit.finding import Example
from authz.analysis.audit.output.wording import example_of
from authz.analysis.calls import call_json, step_json
from authz.analysis.diff.results import Change, Comparison, Loosening
from authz.analysis.terminal import COLOURS, counted, json_text, plain, styled
from chain.trace import Json

_MAX_LINE = 400
#: A pull request's comment has room for about this many entries in a section.
_MAX_ENTRIES = 100


def as_json(found: Comparison) -> str:
    lifted = [{"message": change.message, "call": None, "confirmed": False} for change in found.lifted]
    return json_text(
        {
            "proved": found.result == "proved",
            "result": found.result,
            "changes": [
                {**change._asdict(), "loosens": change.direction == "looser"} for change in found.changes
            ],
            "loosenings": [*map(_loosening_json, found.loosenings), *lifted],
            "undecided": [each._asdict() for each in found.undecided],
            "searched": found.searched,
        }
    )


def as_text(found: Comparison) -> str:
    lines = []
    for title, entries in _sections(found):
        lines.append(styled(title, "bold", *{"Loosenings": ["red"], "Undecided": ["yellow"]}.get(title, [])))
        for entry in entries:
            lines.append(f"  {plain(entry if isinstance(entry, str) else entry.message, _MAX_LINE)}")
            if isinstance(entry, Loosening):
                before, after = (styled(outcome, COLOURS[outcome]) for outcome in (entry.before, entry.after))
                lines.append(f"    {before} -> {after}  {_call(entry)}".rstrip())
        lines.append("")
    return "\n".join((*lines, styled(_summary(found), "bold")))


def as_markdown(found: Comparison) -> str:
    """The verdict comes first, and the changes last."""
    lines = [f"## lastword diff: {_summary(found)}"]
    for title, entries in sorted(_sections(found), key=lambda section: section[0] == "Changes"):
        lines += ("", f"### {title}", "")
        for entry in entries[:_MAX_ENTRIES]:
            lines.append(f"- {_inert(entry if isinstance(entry, str) else entry.message)}")
            if isinstance(entry, Loosening):
                lines += ("", f"      {entry.before} -> {entry.after}  {_call(entry)}".rstrip(), "")
        lines += [f"- And {len(entries) - _MAX_ENTRIES:,} more."] * (len(entries) > _MAX_ENTRIES)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).rstrip()


def _sections(found: Comparison) -> Iterator[tuple[str, list[str | Loosening]]]:
    sections: dict[str, list[str | Loosening]] = {
        "Changes": [
            _with_direction(each) for each in found.changes if each.direction not in ("looser", "unknown")
        ],
        "Loosenings": [*(each.message for each in found.lifted), *found.loosenings],
        "Undecided": [each.message for each in found.undecided],
        "Searched": list(found.searched),
    }
    return ((title, entries) for title, entries in sections.items() if entries)


def _with_direction(change: Change) -> str:
    return f"{change.message} ({change.direction})" if change.direction else change.message


def _summary(found: Comparison) -> str:
    if found.result == "proved":
        return "No loosening found: proved."
    count = len(found.lifted) + len(found.loosenings)
    parts = [counted(count, "loosening")] * bool(count) + [f"{len(found.undecided):,} undecided"] * bool(
        found.undecided
    )
    return f"{', '.join(parts)}."


def _call(loosening: Loosening) -> str:
    return plain(example_of(Example(loosening.call)), 200) if loosening.call else ""


def _inert(message: str) -> str:
    """Users' text cannot become markup, whichever backticks it pairs with: all but plain spans is escaped."""
    parts = plain(message, _MAX_LINE).split("`")
    if len(parts) % 2 == 0 or not all(parts[1::2]) or not all(parts[2:-1:2]):
        parts = ["`".join(parts)]
    escaped = (re.sub(r"[\\`*_\[\]<>&|~#@!$]|(?<=\w):(?=//)|(?<=www)\.", r"\\\g<0>", part) for part in parts)
    return "".join(
        f"`{part}`" if at % 2 else safe for at, (part, safe) in enumerate(zip(parts, escaped, strict=True))
    )


def _loosening_json(loosening: Loosening) -> dict[str, Json]:
    return {
        "message": loosening.message,
        "call": step_json(loosening.call) if loosening.call else None,
        "confirmed": loosening.confirmed,
        "before": loosening.before,
        "after": loosening.after,
        "given": loosening.given or None,
        "options": list(loosening.options),
        "earlier": list(map(call_json, loosening.earlier)),
    }
