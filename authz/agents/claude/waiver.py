"""The narrowest waivers that would have let a logged call through."""

import re
from collections.abc import Iterator

from authz.agents.claude.policies import Supposed, load_policies
from authz.log.records import Record
from authz.policy import CANARY_ID, SessionFacts
from authz.policy.entities import Request
from authz.policy.policies import ERROR_ID, REFUSAL_ID
from authz.policy.times import parse_moment, shown_moment
from authz.secrets import MARK
from chain.errors import InputError
from chain.machine import Machine
from chain.trace import Call, Effect

_SECONDS = {"m": 60, "h": 3600, "d": 86_400}


def waivable(record: Record) -> list[str]:
    """The policies that objected to the call."""
    votes = (vote for vote in record["votes"] if vote["kind"] == "policy" and vote["decision"] != "allow")
    sources = dict.fromkeys(vote["source"] for vote in votes)
    return [source for source in sources if source not in (CANARY_ID, ERROR_ID, REFUSAL_ID)]


def waivers_for(record: Record, machine: Machine, length: str) -> str:
    """TOML for policies.toml. The call is judged again, to learn what in it each policy matched."""
    if not (lasts := re.fullmatch(r"([0-9]{1,6})([mhd])", length)):
        raise InputError(f"--for cannot be `{length}`", hint="Write it like 30m, 2h or 7d.")
    if not waivable(record):
        raise InputError(
            "no policy that can be waived objected to this call", hint="`lastword log ID` says who did."
        )
    machine = machine._replace(project=machine.files.absolute(record["project"] or machine.project))
    policies = load_policies(machine, keep_broken=True, suppose=Supposed(record.get("user")))
    session = SessionFacts(record["cwd"], time=parse_moment(record["time"]))
    mod, tool, fields = record.get("mod"), record["tool"], record.get("final_input") or record["input"]
    calls = [Call(tool, each, record.get("agent"), mod) for each in (record["input"], fields)]
    if mod and "." in tool and not tool.startswith("mcp__"):
        matches = policies.matches(Effect(mod, tool, fields), session)
    else:
        matches = [match for call in calls for match in policies.matches(call, session)]
    common = {"user": policies.agent.account.name, "project": machine.files.shown(machine.project)}
    until = shown_moment(policies.now() + int(lasts[1]) * _SECONDS[lasts[2]])
    tables = []
    for policy in waivable(record):
        limits = [_limit(request) for vote, request in matches if vote.source == policy]
        for limit in limits or [{}]:
            note = (
                ""
                if limit
                else "# What it matched could not be told here, so this covers all that it stops.\n"
            )
            keys = {"policy": policy, **common, **limit, "reason": f"Decision {record['id']}"}
            tables.append(f"{note}[[waive]]\n{''.join(_lines(keys))}until = {until}\n")
    return "\n".join(dict.fromkeys(tables))


def _limit(request: Request) -> dict[str, str]:
    resource = request.resource
    limits = {
        "Program": ("command", resource.attributes.get("line")),
        "Path": ("path", resource.id.startswith("/") and "*" not in resource.id and resource.id),
        "Host": ("host", resource.id),
    }
    key, value = limits.get(resource.type, ("tool", request.context["tool"]))
    # A waiver for text that the log has masked would never apply.
    return {key: value} if value and MARK not in value else {}


def _lines(keys: dict[str, str]) -> Iterator[str]:
    for key, value in keys.items():
        escaped = (f"\\{c}" if c in '"\\' else c if c.isprintable() else f"\\U{ord(c):08x}" for c in value)
        yield f'{key} = "{"".join(escaped)}"\n'
