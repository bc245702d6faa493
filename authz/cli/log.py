"""`lastword log`: filter or sum up the decision log, or explain one decision."""

import argparse
import json
import sys
from collections import deque
from collections.abc import Iterable
from pathlib import Path

from authz.agents import NAMES
from authz.analysis.calls import describe
from authz.analysis.terminal import COLOURS, json_text, plain, styled
from authz.cli.options import add_format_option, add_machine_options, machine_from
from authz.decision import NOBODY_TO_ASK
from authz.log import log_folder, read_log
from authz.log.files import log_files
from authz.log.query import Query, parse_time
from authz.log.reader import files_under, read_gathered
from authz.log.records import Record
from authz.log.summary import FIELDS, summary_of
from authz.secrets import masked
from chain.errors import InputError, Place
from chain.trace import STRICTNESS, Call

_SHOWN_BY_DEFAULT = 50
_FACTS = (
    "time",
    "user",
    "host",
    "coding_agent",
    "session",
    "agent",
    "mod",
    "project",
    "cwd",
    "event",
    "revision",
)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "id", nargs="?", metavar="ID", help="explain the decision whose id starts so, or the `last` that fits"
    )
    add("--file", action="append", default=[], metavar="PATH", help="a file or folder of logs; repeatable")
    add("--summary", action="store_true", help="count the decisions by policy, by user and by project")
    add("--by", action="append", default=[], choices=FIELDS, help="count by this; repeat it to combine")
    add("--waiver", action="store_true", help="print the narrowest waiver for ID, or for the last objection")
    add("--for", dest="length", default="2h", metavar="AGE", help="how long that lasts (default: 2h)")
    add = parser.add_argument_group("filters").add_argument
    add("--verdict", action="append", default=[], choices=tuple(STRICTNESS), help="repeatable")
    add("--tool", action="append", default=[], metavar="NAME", help="repeatable")
    add("--agent", action="append", default=[], choices=NAMES, help="the coding agent; repeatable")
    add("--source", action="append", default=[], metavar="ID", help="a policy, mod or rule that voted")
    add("--session", default="", metavar="ID", help="a session's id, or its start")
    add("--since", metavar="TIME", help="an age like 2h, or a date")
    add("--until", metavar="TIME", help="the same")
    add("--grep", default="", metavar="TEXT", help="text in the input, in any case")
    add(
        "--last",
        type=int,
        metavar="N",
        help=f"the newest N; 0 for all (default: {_SHOWN_BY_DEFAULT}; JSON all)",
    )
    add_format_option(parser)
    add_machine_options(parser)


def run(args: argparse.Namespace) -> int:
    since, until = (parse_time(time) if time else "" for time in (args.since, args.until))
    query = Query(args.verdict, args.tool, args.source, args.session, since, until, args.grep, args.agent)
    damaged: list[Place] = []
    if (args.summary or args.by) and (args.id or args.waiver):
        raise InputError("a summary is of many decisions", hint="Leave out the id and --waiver.")
    if args.last is not None and args.last < 0:
        raise InputError(f"--last cannot be `{args.last}`", hint="Give a count, or 0 for all.")
    records = _records(args, query, damaged)
    if args.summary or args.by:
        _sum_up(records, args)
    elif args.waiver:
        from authz.agents.claude.waiver import waivable, waivers_for

        wanted = args.id or "last"
        record = _find(filter(waivable, records) if wanted == "last" else records, wanted)
        print(waivers_for(record, machine_from(args), args.length), end="")
    elif args.id:
        record = _find(records, args.id)
        print(json_text(record) if args.format == "json" else "\n".join(_explanation(record)))
    else:
        _list(records, args)
    if damaged:
        print(f"lastword: damaged lines skipped: {len(damaged)}, from {plain(damaged[0])}", file=sys.stderr)
    return 0


def _records(args: argparse.Namespace, query: Query, damaged: list[Place]) -> Iterable[Record]:
    machine = machine_from(args)
    files = []
    for name in args.file or [log_folder(machine.config_dir)]:
        path = Path(name) if args.file else machine.files.host_path(name)
        if path is None or not (found := files_under(path)):
            hint = "Decisions are logged once `lastword deploy --apply` has put the seat in place."
            raise InputError(f"there is no decision log at `{name}`", hint=hint)
        files += found
    if len(args.file) < 2 and (files == [path] or files == log_files(files[0].parent)):
        return filter(query.matches, (record for file in files for record in read_log(file, damaged.append)))
    records = filter(query.matches, read_gathered(files, damaged.append))
    return records if args.summary or args.by else sorted(records, key=lambda record: record["time"])


def _sum_up(records: Iterable[Record], args: argparse.Namespace) -> None:
    from authz.cli.log_summary import summary_lines

    groupings = [("policy",), ("user",), ("project",)] if args.summary else []
    summary = summary_of(records, [*groupings, *([list(dict.fromkeys(args.by))] if args.by else [])])
    rows = _SHOWN_BY_DEFAULT if args.last is None else args.last
    print(json_text(summary) if args.format == "json" else "\n".join(summary_lines(summary, rows)))


def _list(records: Iterable[Record], args: argparse.Namespace) -> None:
    last = args.last if args.last is not None else 0 if args.format == "json" else _SHOWN_BY_DEFAULT
    shown = 0
    for record in deque(records, maxlen=last) if last else records:
        print(json_text(record) if args.format == "json" else _line(record))
        shown += 1
    if args.format == "text" and not shown:
        print("No decision fits.")
    elif args.format == "text" and args.last is None and shown == last:
        print(styled(f"These are the newest {last}; --last 0 shows all.", "dim"))


def _find(records: Iterable[Record], wanted: str) -> Record:
    found = deque((r for r in records if wanted == "last" or r["id"].startswith(wanted)), maxlen=2)
    if not found:
        raise InputError(f"no decision fits `{wanted}`", hint="`lastword log` lists their ids.")
    if wanted != "last" and len(found) > 1:
        raise InputError(f"more than one id starts with `{wanted}`", hint="Give more of it.")
    # An older lastword may have left a secret in it.
    return masked(found[-1])


def _line(record: Record) -> str:
    verdict = record["verdict"]
    against = [vote for vote in record["votes"] if vote["decision"] != "allow"]
    deciding = [vote for vote in against if vote["decision"] == verdict]
    # An ask that nobody could answer is behind the deny that it became.
    if len(against) > len(deciding) and all(vote["reason"] == NOBODY_TO_ASK for vote in deciding):
        deciding = [vote for vote in against if vote not in deciding]
    deciders = [vote["source"] for vote in deciding]
    notes = [*dict.fromkeys(deciders), *([] if record.get("imposed", True) else ["not imposed"])]
    return "  ".join(
        (
            styled(record["id"], "dim"),
            plain(record["time"][:19] + "Z"),
            styled(f"{verdict:<5}", COLOURS[verdict]),
            plain(describe(Call(record["tool"], record["input"])), 80),
            styled(f"[{', '.join(notes)}]" if notes else "", "dim"),
        )
    ).rstrip()


def _explanation(record: Record) -> Iterable[str]:
    verdict = record["verdict"]
    observed = "" if record.get("imposed", True) else " (not imposed: only observed, or seen too late)"
    yield styled(verdict, "bold", COLOURS[verdict]) + plain(f"{observed}  {record['tool']}  {record['id']}")
    for label, given in (("sent", record["input"]), ("would run", record.get("final_input"))):
        for field, value in (given or {}).items():
            yield plain(f"  {label:<10}{field}: {value if isinstance(value, str) else json.dumps(value)}")
    yield from (f"  {fact:<9} {plain(record.get(fact))}" for fact in _FACTS if record.get(fact))
    if record["redacted"]:
        yield f"  {'removed':<10}" + plain(
            ", ".join(f"{r['field']} ({r['kind']})" for r in record["redacted"])
        )
    yield "\nVotes, of which the strictest wins:"
    for vote in sorted(record["votes"], key=lambda vote: -STRICTNESS.get(vote["decision"], 0)):
        decision = styled(f"{vote['decision']:<7}", COLOURS.get(vote["decision"], "dim"))
        place = styled(vote.get("place") or "", "dim")
        yield f"  {decision} {plain(vote['kind'])} {styled(vote['source'], 'bold')}  {place}".rstrip()
        if vote["reason"]:
            yield f"          {plain(vote['reason'])}"
