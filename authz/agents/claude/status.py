"""What `/lastword` shows."""

import json
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress

from authz.agents.claude.dependencies import Dependencies
from authz.agents.claude.policies import ClaudeCode
from authz.agents.claude.waiver import waivable, waivers_for
from authz.log.files import log_files, log_folder
from authz.log.records import LoggedVote, Record, is_record, object_in
from authz.policy import Policies
from authz.policy.definitions import SPEND_LIMITS
from authz.policy.marks import MARKS, seen_by
from authz.session import Session, StateError
from authz.version import __version__
from chain.errors import InputError, Place
from chain.tools import SUMMARY_FIELDS
from chain.trace import STRICTNESS

_SHOWN = 8
_SEARCHED_FILES = 2
_HELP = "`/lastword ID` explains a decision, and `/lastword why` the last objection."


def status(deps: Dependencies, session: Session, ids: Iterable[str], args: str) -> str:
    """`ids` are those that the session has had. `args` may start a decision's id, or be `why` or `waiver`."""
    try:
        records = _records(deps, ids if (wanted := args.strip()) in ("", "why", "waiver") else [wanted])
        if wanted == "waiver":
            return _waiver(deps, records)
        lines = list(_explanation(records, wanted) if wanted else _summary(deps, session, records))
    except (InputError, OSError) as error:
        lines = [f"The decision log cannot be read: {error}"]
    return "\n".join("".join(char if char.isprintable() else " " for char in line) for line in lines)


def _summary(deps: Dependencies, session: Session, records: Iterable[Record]) -> Iterator[str]:
    policies, config = deps.policies.now(), deps.config
    mode = "only observes" if config.observe else "enforces"
    yield f"Version {__version__} {mode}, installed by {'an admin' if config.managed else 'you'}."
    layers = Counter(entry.layer.name for entry in policies.in_force)
    counted = ", ".join(f"{count} {layer}" for layer, count in layers.items())
    yield f"Policies: {counted}. Revision {policies.revision}."
    for layer in policies.layers:
        if layer.name not in ("builtin", "baseline") and layer.policies:
            names = [policy.id for policy in layer.policies]
            yield f"  {layer.name}: {', '.join(names[:20])}{', ...' * (len(names) > 20)}"
        yield from (f"  {layer.name} does not load: {error}" for error in layer.errors)
    try:
        yield from _remembered(policies, session)
    except StateError as error:
        yield f"The spend and the marks are not known, since {error}."
    last = deque(records, _SHOWN)
    yield f"{_HELP} The last decisions:" if last else "The log has no decision of this session."
    for record in last:
        voters = ", ".join(dict.fromkeys(vote["source"] for vote in record["votes"] if _objects(vote)))
        yield f"  {_line(record, 70)}{f'  [{voters}]' if voters else ''}"


def _remembered(policies: Policies, session: Session) -> Iterator[str]:
    if policies.reads_spend:
        spend = session.spend(time.time())
        yield f"Spent: ${spend.session / 1e6:,.2f} in this session, ${spend.daily / 1e6:,.2f} today (UTC)."
        keys = {attribute: key for key, attribute in SPEND_LIMITS.items()}
        for layer in (layer for layer in policies.layers if layer.options.spend_limits):
            limits = (f"{keys[name]} ${cents / 100:,.2f}" for name, cents in layer.options.spend_limits)
            yield f"  {layer.name}: {', '.join(limits)}"
    else:
        yield "Spent: not counted, since no policy limits it. /cost shows it."
    marks = sorted(seen_by("project", session.members(MARKS)).items())
    yield f"Marks: {', '.join(f'{name} ({count})' for name, count in marks) or 'none'}."


def _explanation(records: Iterable[Record], wanted: str) -> Iterator[str]:
    if wanted == "why":
        found = list(deque((each for each in records if any(map(_objects, each["votes"]))), 1))
    else:
        found = [each for each in records if each["id"].startswith(wanted)]
    if len(found) != 1:
        yield (
            "Nobody has objected to anything in this session."
            if wanted == "why"
            else f"{len(found) or 'No'} recent decisions have an id that starts with `{wanted[:40]}`. {_HELP}"
        )
        return
    (record,) = found
    yield _line(record, 500)
    yield f"{record['time']}, outcome: {record.get('outcome', 'unknown')}. The strictest vote wins:"
    # Beside an objection, the engine's own vote only repeats what the chain answered.
    is_opposed = any(map(_objects, record["votes"]))
    votes = [vote for vote in record["votes"] if not (is_opposed and vote["source"] == "claude-code")]
    for vote in sorted(votes, key=lambda vote: -STRICTNESS.get(vote["decision"], 0)):
        yield f"  {vote['decision']:<5} {vote['kind']} {vote['source']}  {vote.get('place') or ''}".rstrip()
        yield from [f"        {vote['reason']}"] if vote["reason"] else ()
    if wanted == "why" and waivable(record):
        yield "`/lastword waiver` shows how to allow it."


def _waiver(deps: Dependencies, records: Iterable[Record]) -> str:
    for record in deque(filter(waivable, records), 1):
        folder = deps.machine.files.shown(ClaudeCode(deps.machine).policy_folders()["user"])
        step = "Send this with your reason" if deps.config.managed else f"Add this to {folder}/policies.toml"
        return f"{step}:\n\n```toml\n{waivers_for(record, deps.machine, '2h')}```"
    return "No policy that can be waived has objected to anything in this session."


def _objects(vote: LoggedVote) -> bool:
    return vote["decision"] != "allow" and vote["kind"] not in ("engine", "mode")


def _line(record: Record, width: int) -> str:
    given = record["input"]
    main = next((given[key] for key in SUMMARY_FIELDS if isinstance(given.get(key), str)), None)
    shown = main or (json.dumps(given, ensure_ascii=False) if given else "")
    return f"{record['id']}  {record['verdict']:<5} {record['tool']}({shown[:width]})"


def _records(deps: Dependencies, texts: Iterable[str]) -> Iterator[Record]:
    """The newest files' records that have a field which starts with one of these. The log has no secrets."""
    sought = [json.dumps(text)[:-1].encode() for text in texts]
    folder = deps.machine.files.host_path(log_folder(deps.machine.config_dir))
    for file in log_files(folder)[-_SEARCHED_FILES:] if folder and folder.is_dir() else ():
        with suppress(FileNotFoundError), file.open("rb") as lines:
            for line in (line for line in lines if any(text in line for text in sought)):
                if is_record(record := object_in(line), Place(str(file))):
                    yield record
