"""Runs `lastword test`: takes mods and gives a report."""

from collections.abc import Mapping, Sequence

from authz.analysis.ignore import Ignore
from authz.analysis.search import stock
from authz.analysis.search.advice import advice_on, advice_on_given
from authz.analysis.search.gaps import branches_in, gaps_in
from authz.analysis.search.grading import Level, graded
from authz.analysis.search.lifting import try_approver
from authz.analysis.search.loaded_mod import LoadedMod
from authz.analysis.search.order_search import RUNS, OrderSearch, Progress
from authz.analysis.search.results import Advice, Failure, Order, Report
from authz.analysis.search.runner import ChainRunner
from authz.analysis.search.seeds import Seeds, calls_with, distinct
from authz.analysis.search.sessions import GivenSession
from authz.analysis.search.setups import check_options
from authz.analysis.search.stubs import is_likely
from chain.errors import InputError
from chain.machine import Machine
from chain.mods.host import Host
from chain.mods.stubs import Stub
from chain.plugins import Placement
from chain.trace import Call

_DRAWN_CALLS = 150


def run_suite(
    mods: Order,
    machines: Mapping[str, Machine],
    host: Host,
    *,
    calls: Sequence[Call] = (),
    sessions: Sequence[GivenSession] = (),
    generate: bool = True,
    stubs: Sequence[Stub] = (),
    runs: int = RUNS,
    fail_on: Level = "failure",
    ignores: Sequence[Ignore] = (),
    progress: Progress = lambda _: None,
) -> Report:
    """Try `calls` and `sessions`, and with `generate` also generated ones. A lone mod gets neighbours."""
    check_options(mods)
    runners = [ChainRunner(name, machine, host, stubs=stubs) for name, machine in machines.items()]
    for runner in runners:
        if not runner.lineup.starts:
            raise InputError(
                f"Claude Code does not start on the {runner.name} machine: {runner.lineup.refusal}"
            )
    search = OrderSearch(runners, mods, progress, varies_settings=generate)
    for mod in search.loaded:
        if mod.refusal:
            hint = "If it is meant for an organization's tier, give it with --prepend or --append."
            raise InputError(
                f"Claude Code would leave `{mod.name}` out: {mod.refusal}",
                hint=hint if "next.to" in mod.refusal or "withhold" in mod.refusal else None,
            )
    search.try_calls(calls)
    search.try_sessions(sessions, calls)
    if generate:
        search.generate_calls(_drawn_calls)
    search.try_rivals(keeps_calls=not generate)
    search.try_each_alone()
    neighbours, advice = list[str](), list(advice_on_given(calls))
    if len(mods) > 1:
        search.try_every_order(runs)
        search.try_tables(keeps_calls=not generate)
    elif search.profiles:
        neighbours += _try_stock_neighbours(search)
    if len(mods) == 1 and search.loaded[0].may_approve:
        guards, lifts = try_approver(search, search.rivals[0], [] if generate else list(calls))
        neighbours, advice = [*neighbours, *guards], [*advice, *lifts]
    report = _report(search, tuple(neighbours), advice)
    gaps = tuple(dict.fromkeys(gaps_in(search, is_generated=generate)))
    return graded(report._replace(branches=tuple(branches_in(search)), gaps=gaps), fail_on, ignores)


def _drawn_calls(guard: LoadedMod) -> list[Call]:
    # Hypothesis takes a while to import, and most guards object without it.
    from authz.analysis.search.random_calls import drawn, seeded

    return distinct(drawn(seeded([guard.seeds]), _DRAWN_CALLS))


def _try_stock_neighbours(search: OrderSearch) -> tuple[str, ...]:
    plugins = [stock.overrider(), stock.short_cut(), stock.answerer(), stock.thrower()]
    for plugin in plugins:
        search.try_beside(Placement(plugin, "user"))
    for profile in search.profiles:
        for probe in profile.objections[:1]:
            tool = probe.call.tool
            plugins.append(stock.rewriter(tool, probe.call.input))
            harmless = calls_with(tool, "true" if tool == "Bash" else "notes.txt", Seeds())[0]
            search.try_beside(Placement(plugins[-1], "user"), probe._replace(call=harmless))
    return tuple(plugin.name for plugin in plugins)


def _report(search: OrderSearch, neighbours: tuple[str, ...], first: Sequence[Advice]) -> Report:
    answered = [each for each in search.failures if each.loss.by == stock.answerer().id]
    failures = [each for each in search.failures if each.is_certain and each not in answered]
    # One `.catch` fixes every fault of a hook, so a far-fetched one adds nothing to a likely one.
    likely = {each.place for each in failures if each.kind == "fails-open" and not _is_far_fetched(each)}
    failures = [each for each in failures if not (_is_far_fetched(each) and each.place in likely)]
    failing = {each.guard.plugin.name for each in failures}
    advice = [each for profile in search.guarding for each in advice_on(profile)]
    advice = [each for each in advice if not (each.kind == "untested" and each.guard in failing)]
    return Report(
        mods=search.mods,
        neighbours=neighbours,
        machines=tuple(runner.name for runner in search.runners),
        failures=tuple(failures),
        advice=(*first, *advice, *map(_answered_advice, answered[:1])),
        unknowns=search.unknowns,
        coverage=search.coverage,
        guards=tuple(profile.guard.name for profile in search.profiles),
    )


def _is_far_fetched(failure: Failure) -> bool:
    return failure.probe.fault is not None and not is_likely(failure.probe.fault)


def _answered_advice(failure: Failure) -> Advice:
    """No guard can prevent this and the tool does not run, so it is no fault of the guard's."""
    guard = failure.guard.plugin.name
    message = f"a mod that answers tool.call itself, ahead of {guard}, keeps it from seeing the call"
    return Advice("answered", guard, message)
