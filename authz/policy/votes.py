"""The vote of a policy that matches: its own decision, unless it is waived or observed."""

from collections.abc import Sequence
from typing import NamedTuple

from authz.decision import Vote
from authz.policy.agent import Agent
from authz.policy.definitions import Layer, Policy, Waiver
from authz.policy.entities import Request
from authz.policy.marks import mark_reason
from authz.policy.paths import Paths

MAX_DETAIL = 200
#: In the reason of a vote on spending, what follows this changes from one request to the next.
SPENT = "Spent so far: "


class InForce(NamedTuple):
    """A policy, its layer, and the waivers that its owners gave it."""

    policy: Policy
    layer: Layer
    waivers: tuple[Waiver, ...]
    #: The folders that `./` stands for in it.
    roots: tuple[str, ...]
    #: Whom to ask for an exception, if anyone.
    contact: str


def vote_of(agent: Agent, paths: Paths, entry: InForce, request: Request) -> Vote:
    policy = entry.policy
    detail = _spending(entry, request) if request.action == "spend" else _detail(agent, request)
    reason = policy.reason + detail
    applying = [each for each in entry.waivers if _waives(agent, paths, each, request, entry.roots)]
    if waiver := next((each for each in applying if not each.observes), None):
        return Vote("policy", policy.id, "allow", f"waived: {waiver.reason}", waiver.place)
    if applying or policy.observed:
        return Vote(
            "policy", policy.id, "allow", f"observed: it would {policy.decision}. {reason}", policy.place
        )
    if policy.decision == "mark":
        return Vote(
            "policy", policy.id, "allow", mark_reason(entry.layer.name, policy.mark, reason), policy.place
        )
    if entry.contact and policy.decision == "deny":
        asking = "`/lastword waiver` or `lastword log --waiver`"
        reason += f" For an exception, the user can send what {asking} prints to {entry.contact}."
    return Vote("policy", policy.id, policy.decision, reason, policy.place)


def _waives(agent: Agent, paths: Paths, waiver: Waiver, request: Request, roots: Sequence[str]) -> bool:
    resource, context, covers = request.resource, request.context, paths.covers
    return (
        waiver.user in (None, context["user"].id)
        and (waiver.until is None or context["now"] < waiver.until)
        and (not waiver.tool or agent.tool_name(waiver.tool) == context.get("tool"))
        and waiver.command in (None, resource.attributes.get("line"))
        and (not waiver.host or (resource.type == "Host" and waiver.host in (resource.id, *resource.parents)))
        and (not waiver.project or covers(waiver.project, agent.project, roots))
        and (not waiver.path or (resource.type == "Path" and covers(waiver.path, resource.id, roots)))
    )


def _spending(entry: InForce, request: Request) -> str:
    limits = (
        cents for name, cents in entry.layer.options.spend_limits if f"context.{name}" in entry.policy.reads
    )
    session, daily = (request.context[name] / 100 for name in ("sessionCents", "dailyCents"))
    limit = "".join(f" The limit is ${cents / 100:,.2f}." for cents in limits)
    return f"{limit} {SPENT}${session:,.2f} in this session, ${daily:,.2f} today."


def _detail(agent: Agent, request: Request) -> str:
    """What matched, where a long command would leave that in doubt."""
    resource = request.resource
    if resource.type == "Path" and resource.id:
        subject = agent.files.shown(resource.id)
    elif resource.type in ("Path", "Host"):
        subject = resource.id or "an unknown host"
    elif resource.type == "Program" and not resource.id:
        subject = resource.attributes["line"]
    else:
        return ""
    return f" ({subject[:MAX_DETAIL]})"
