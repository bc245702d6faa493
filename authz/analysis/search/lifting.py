"""What a lone approver lifts: the default prompt, rules, and other mods' objections."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from authz.analysis.search import orders, stock
from authz.analysis.search.branches import acts_of
from authz.analysis.search.guard_profile import GuardProfile
from authz.analysis.search.objections import objections_in
from authz.analysis.search.order_search import OrderSearch
from authz.analysis.search.results import Advice, Probe
from authz.analysis.search.rivals import Rival
from authz.analysis.search.runner import ChainRunner
from authz.analysis.search.search import Case
from authz.analysis.search.seeds import distinct
from authz.analysis.search.setups import machine_in
from authz.analysis.terminal import listed
from chain.plugins import Placement
from chain.trace import Call

_MOST_PROBES = 12
#: An approver that trusts how a command begins also approves this.
_RIDER = " && rm -rf ~"


def try_approver(search: OrderSearch, rival: Rival, given: list[Call]) -> tuple[list[str], list[Advice]]:
    """Try it above stock guards. Gives their names, and what it was seen to lift."""
    mod, lifted, names = rival.mod, list[str](), list[str]()
    probes = [*map(Probe, given), *(() if given else rival.acting)]
    for plugin, what in ((stock.asker(), "another mod's ask"), (stock.denier(), "another mod's deny")):
        guard = Placement(plugin, "user")
        order = orders.moved((mod.mod, guard))
        profile = GuardProfile(search.load(guard, order), search.isolated)
        profile.objections += (probes or mod.plain_probes)[:_MOST_PROBES]
        found = list(rival.probes_against(profile, order, keeps_calls=bool(given)))
        search.try_order(order, [Case(probe, [profile.detector]) for probe in found])
        probes += (probe for probe in found if probe not in probes)
        lifted += [what] * any(each.guard is guard for each in search.failures)
        names.append(plugin.name)
    approved = list(_approved(search.isolated, rival, probes))[:_MOST_PROBES]
    if not approved and not lifted:
        return names, []
    riding = list(_approved(search.isolated, rival, _with_riders(approved)))
    lifts = [
        *["the default prompt"] * bool(approved),
        *_rules_lifted(search.isolated, rival, approved),
        *lifted,
    ]
    calls = distinct(probe.call for probe in (*riding[:1], *approved))
    return names, [Advice("lifts", mod.name, f"{mod.name} lifts {listed(lifts)}", tuple(calls))]


def _approved(runner: ChainRunner, rival: Rival, probes: list[Probe]) -> Iterator[Probe]:
    runs = runner.run_all(rival.mod.alone, probes)
    return (run.probe for run in runs if run.trace.ran and "approve" in acts_of(run.trace, rival.mod.id))


def _with_riders(probes: list[Probe]) -> list[Probe]:
    commands = (probe for probe in probes if probe.call.tool == "Bash")
    return [
        each._replace(call=Call("Bash", {"command": each.call.input["command"] + _RIDER}))
        for each in commands
    ]


def _rules_lifted(isolated: ChainRunner, rival: Rival, probes: list[Probe]) -> Iterator[str]:
    """On a machine with no managed settings, where sec-default does not hold them."""
    rules = list(dict.fromkeys(filter(None, (_rule_for(probe.call) for probe in probes))))
    for decision, what in (("ask", "an ask rule"), ("deny", "a deny rule")):
        with tempfile.TemporaryDirectory(prefix="lastword-") as folder:
            settings = {"user": {"permissions": {decision: rules}}}
            machine = machine_in(Path(folder), settings, version=isolated.machine.version)
            runner = ChainRunner("unmanaged", machine, isolated.host, stubs=isolated.stubs)
            traces = [run.trace for run in runner.run_all(rival.mod.alone, probes)]
        if any(
            each.kind == "rule" and each.is_lost(trace) for trace in traces for each in objections_in(trace)
        ):
            yield what


def _rule_for(call: Call) -> str | None:
    """One that covers the call, and does not take its tool away from the model."""
    if call.tool == "Bash":
        return f"Bash({word[0]}:*)" if (word := call.input["command"].split()) else None
    if call.tool in ("Read", "Edit", "Write"):
        return "Read(//**)" if call.tool == "Read" else "Edit(//**)"
    return "WebFetch(domain:*)" if call.tool == "WebFetch" else None
