"""Compares two sides' deployments, for each agent that they serve."""

from collections.abc import Iterator
from itertools import takewhile

from authz.agents import CLAUDE
from authz.agents.adapters import ADAPTERS
from authz.agents.claude.backstop_hook import is_backstop
from authz.agents.config import SEAT_ID, SEAT_NAME
from authz.analysis.audit.deployment import Served
from authz.analysis.calls import bash
from authz.analysis.diff.results import OUTCOMES, Change, Loosening
from authz.analysis.diff.settings_keys import listed_order
from authz.analysis.diff.sides import Side
from authz.policy import CANARY_FILE
from chain.jsontext import lookup
from chain.permissions import Permissions
from chain.plugins import SEC_DEFAULT
from chain.plugins.plugin import normalize_id
from chain.trace import Json

_STATES = {
    "enforcing": "enforcing",
    "observing": "observing",
    "broken": "broken",
    "absent": "not deployed",
    "unknown": "a state that its snapshot does not hold",
}


def deployment_changes(old: Side, new: Side) -> Iterator[Change | Loosening]:
    for agent in {**old.served, **new.served}:
        was, now = (side.served.get(agent, Served(agent, "absent")) for side in (old, new))
        yield from _of_agent(was, now, old, new)
    before, after = old.deployment, new.deployment
    if "absent" not in (before.state, after.state) and before.managed != after.managed:
        message = f"lastword is now deployed by {'an admin' if after.managed else 'the user'}."
        yield Change("deployment", "managed", message, "tighter" if after.managed else "looser")
    if before.state == after.state == "enforcing":
        yield from _of_seat(old, new)


def _of_agent(was: Served, now: Served, old: Side, new: Side) -> Iterator[Change | Loosening]:
    agent, machine = now.agent, new.context.machine
    name = "lastword" if agent == CLAUDE else f"lastword for {ADAPTERS[agent].title}"
    message = f"{name} goes from {_STATES[was.state]} to {_STATES[now.state]}."
    if {"broken", "unknown"}.intersection((was.state, now.state)):
        if old.deployment != new.deployment or old.context.machine.root != machine.root:
            faults = (*new.deployment.faults, *old.deployment.faults) if agent == CLAUDE else ()
            cause = next((fault.message for fault in faults), "")
            yield Change("deployment", now.state, f"{message} {cause}".strip(), "unknown")
    elif was.state == "enforcing" != now.state:
        yield Change("deployment", now.state, message)
        canary = bash(f"touch {CANARY_FILE}")
        own = Permissions(machine, new.context.settings).decision(canary) if agent == CLAUDE else "allow"
        yield Loosening(canary, "stops", OUTCOMES[own], name, options=("--agent", agent) * (agent != CLAUDE))
    elif was.state != now.state:
        # A deployment that observes stops nothing, and its log is lost with it.
        yield Change("deployment", now.state, message, "unknown" if now.state == "absent" else "tighter")
    if was.settings and now.settings and was.settings != now.settings:
        yield Change("file", agent, f"{ADAPTERS[agent].title}'s own managed settings changed.", "unknown")


def _of_seat(old: Side, new: Side) -> Iterator[Change]:
    """lastword's own keys, which the rest of the comparison leaves out."""
    was, now = old.deployment.version, new.deployment.version
    if was and now and was != now:
        yield Change("deployment", "version", f"lastword goes from {was} to {now}.", "unknown")
    before, after = _parts(old), _parts(new)
    for part in (part for part in before if before[part] != after[part]):
        yield Change("deployment", part, f"The settings for lastword's {part} changed.", "unknown")
    if passing := sorted(_above_seat(new) - _above_seat(old)):
        yield Change("deployment", "seat", f"lastword's seat now stands behind {passing[0]}.", "unknown")


def _parts(side: Side) -> dict[str, Json]:
    settings = side.written
    keys = (("enabledPlugins", SEAT_ID), ("extraKnownMarketplaces", SEAT_NAME))
    return {
        "seat": [lookup(layer, *key) for layer in (settings.effective, settings.managed) for key in keys],
        "backstop": [
            [hook.scope, hook.event, hook.matcher, hook.handler]
            for hook in settings.hooks
            if is_backstop(hook.handler)
        ],
    }


def _above_seat(side: Side) -> set[str]:
    managed = side.written.managed
    ids = {
        normalize_id(name) for key in ("prependPlugins", "enabledPlugins") for name in managed.get(key, ())
    }
    return set(takewhile(SEAT_ID.__ne__, listed_order(side.context, ids - {SEC_DEFAULT})))
