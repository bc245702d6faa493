"""Counts decisions by policy, user, project and the like."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from authz.log.records import FIRST_AGENT, LoggedVote, Record
from chain.trace import Json

FIELDS = ("policy", "user", "project", "host", "tool", "coding_agent")
#: `would_deny` and `would_ask` were only observed, by the deployment or by the policy, or came too late.
RESULTS = ("deny", "ask", "would_deny", "would_ask", "waived")
_SPREAD = ("user", "host", "session")
_OBSERVED = "observed: it would "


class _Group:
    __slots__ = ("calls", "example", "first", "last", "results", "seen")

    def __init__(self) -> None:
        self.calls = 0
        self.results: Counter[str | None] = Counter()
        self.seen: dict[str, set[str]] = {field: set() for field in _SPREAD}
        self.first = self.last = ""
        #: The time and the id of its latest call that met an objection.
        self.example = ("", "")

    def add(self, record: Record, result: str | None) -> None:
        time = record["time"]
        self.calls += 1
        self.results[result] += 1
        for field, values in self.seen.items():
            values.add(_value(record, field))
        self.first, self.last = min(self.first or time, time), max(self.last, time)
        if result:
            self.example = max(self.example, (time, record["id"]))

    def as_json(self) -> dict[str, Json]:
        return {
            "calls": self.calls,
            **{result: self.results[result] for result in RESULTS},
            **{f"{field}s": len(values - {""}) for field, values in self.seen.items()},
            "first": self.first or None,
            "last": self.last or None,
            "example": self.example[1] or None,
        }


def summary_of(records: Iterable[Record], groupings: Sequence[Sequence[str]]) -> dict[str, Json]:
    """The totals, and a table for each list of fields, with the most objections first."""
    total = _Group()
    tables: list[dict[tuple[str, ...], _Group]] = [{} for _ in groupings]
    for record in records:
        by_policy = dict(_policy_results(record))
        overall = _strictest([_imposed(record["verdict"], record), *by_policy.values()])
        total.add(record, overall)
        for fields, table in zip(groupings, tables, strict=True):
            for policy, result in by_policy.items() if "policy" in fields else [("", overall)]:
                key = tuple(policy if field == "policy" else _value(record, field) for field in fields)
                (table.get(key) or table.setdefault(key, _Group())).add(record, result)
    return {
        "total": total.as_json(),
        "tables": [
            {"by": list(fields), "rows": _rows(fields, table)}
            for fields, table in zip(groupings, tables, strict=True)
        ],
    }


def _rows(fields: Sequence[str], table: dict[tuple[str, ...], _Group]) -> list[Json]:
    ranked = sorted(
        table.items(), key=lambda row: (row[1].results[None] - row[1].calls, -row[1].calls, row[0])
    )
    return [
        {**{field: value or None for field, value in zip(fields, key, strict=True)}, **group.as_json()}
        for key, group in ranked
    ]


def _policy_results(record: Record) -> Iterator[tuple[str, str | None]]:
    """A policy may vote twice on a call, as when one part of it is waived."""
    results: dict[str, list[str | None]] = {}
    for vote in record["votes"]:
        if vote["kind"] == "policy" and (result := _result(vote, record)):
            results.setdefault(vote["source"], []).append(result)
    return ((policy, _strictest(found)) for policy, found in results.items())


def _result(vote: LoggedVote, record: Record) -> str | None:
    if vote["reason"].startswith(_OBSERVED) and vote["decision"] == "allow":
        return _strictest([f"would_{vote['reason'].removeprefix(_OBSERVED).partition('.')[0]}"])
    if vote["reason"].startswith("waived:") and vote["decision"] == "allow":
        return "waived"
    return _imposed(vote["decision"], record)


def _imposed(decision: str, record: Record) -> str | None:
    return _strictest([decision if record.get("imposed", True) else f"would_{decision}"])


def _strictest(results: Sequence[str | None]) -> str | None:
    return next(filter(results.__contains__, RESULTS), None)


def _value(record: Record, field: str) -> str:
    """Empty where an older record has no such field."""
    return value if isinstance(value := record.get(field), str) else FIRST_AGENT * (field == "coding_agent")
