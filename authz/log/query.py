"""Choosing records from the log."""

import json
import re
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from authz.log.records import FIRST_AGENT, Record
from chain.errors import InputError

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class Query(NamedTuple):
    """A record matches if it meets every part that is given. Times are in the records' own form."""

    verdicts: Collection[str] = ()
    tools: Collection[str] = ()
    #: Of any vote: a policy's or a mod's id, or a rule.
    sources: Collection[str] = ()
    session: str = ""
    since: str = ""
    until: str = ""
    text: str = ""
    agents: Collection[str] = ()

    def matches(self, record: Record) -> bool:
        return (
            (not self.verdicts or record["verdict"] in self.verdicts)
            and (not self.tools or record["tool"] in self.tools)
            and (not self.sources or any(vote["source"] in self.sources for vote in record["votes"]))
            and (not self.agents or record.get("coding_agent", FIRST_AGENT) in self.agents)
            and record["session"].startswith(self.session)
            and self.since <= record["time"]
            and (not self.until or record["time"] < self.until)
            and (not self.text or _as_text(self.text)[1:-1] in _as_text(_inputs_of(record)))
        )


def parse_time(text: str) -> str:
    """A time as records write it, from an age like `2h` or an ISO date, which is local without a zone."""
    try:
        if age := re.fullmatch(r"(\d+)([smhdw])", text):
            time = datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: int(age[1])})
        else:
            time = datetime.fromisoformat(text).astimezone(UTC)
    except (ValueError, OverflowError):
        hint = "Write an age like `30m`, `2h` or `7d`, or a date like `2027-01-31T09:00`."
        raise InputError(f"`{text}` is not a time", hint=hint) from None
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _inputs_of(record: Record) -> list[object]:
    return [*record["input"].values(), *(record.get("final_input") or {}).values()]


def _as_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).lower()
