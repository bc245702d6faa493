"""Compares settings hooks with the mods that replace them, call by call."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from authz.analysis.calls import call_json, describe
from authz.analysis.search.hook_scripts import texts_sought
from authz.analysis.search.objections import objection_in
from authz.analysis.search.order_search import OrderSearch
from authz.analysis.search.results import Order, Probe
from authz.analysis.search.runner import ChainRunner
from authz.analysis.search.seeds import TOOLS, Seeds, distinct, interleaved, key_of, likely_calls
from authz.analysis.terminal import counted, listed, plain, styled
from chain.machine import Machine
from chain.permissions import Permissions
from chain.run.settings_hooks import BLOCKS_NOTHING, SettingsHooks, tool_fits
from chain.settings.documents import SettingsHook
from chain.trace import Call, Effect, Json, Trace

#: Each call starts a process for each hook.
_MOST_GENERATED = 300
_MOST_EXAMPLES = 5
_LOOSEST_FIRST = ("approve", "pass", "ask", "deny")


class Stance(NamedTuple):
    """What one side does about a call."""

    #: `deny`, `ask`, `approve`, `pass`, or `unknown`.
    does: str
    reason: str = ""
    #: The input that it hands on, if it changes that.
    rewrite: Json = None

    @property
    def word(self) -> str:
        return "rewrite" if self.does == "pass" and self.rewrite is not None else self.does


class Difference(NamedTuple):
    call: Call
    hook: Stance
    mod: Stance
    #: The mods' `$` calls that only a made-up answer met.
    rests_on: tuple[str, ...]

    @property
    def is_looser(self) -> bool:
        known = self.mod.does in _LOOSEST_FIRST and self.hook.does in _LOOSEST_FIRST
        return known and _LOOSEST_FIRST.index(self.mod.does) < _LOOSEST_FIRST.index(self.hook.does)


class Comparison(NamedTuple):
    calls: int
    #: The calls on which either side did anything.
    telling: int
    differences: tuple[Difference, ...]

    @property
    def passed(self) -> bool:
        return bool(self.telling) and not self.differences

    @property
    def summary(self) -> str:
        if self.differences:
            looser = sum(each.is_looser for each in self.differences)
            share = f"{len(self.differences):,} of {counted(self.calls, 'call')}"
            return f"They differ on {share}; the mod is looser on {looser:,}."
        if not self.telling:
            return (
                f"Nothing was compared: neither acts on any of {counted(self.calls, 'call')}. Give --calls."
            )
        return f"They agree on {counted(self.calls, 'call')}, and act on {self.telling:,} of them."

    def as_json(self) -> Json:
        differences = [
            {
                **each._asdict(),
                "call": call_json(each.call),
                "hook": each.hook._asdict(),
                "mod": each.mod._asdict(),
                "looser": each.is_looser,
            }
            for each in self.differences
        ]
        return {"passed": self.passed, "summary": self.summary, **self._asdict(), "differences": differences}

    def lines(self) -> Iterator[str]:
        groups: dict[tuple[str, str], list[Difference]] = {}
        for each in sorted(self.differences, key=lambda each: (not each.is_looser, len(key_of(each.call)))):
            groups.setdefault((each.hook.word, each.mod.word), []).append(each)
        for (hook, mod), group in groups.items():
            label = styled("LOOSER", "bold", "red") if group[0].is_looser else styled("differs", "yellow")
            yield f"{label} hook: {hook}, mod: {mod} ({counted(len(group), 'call')})"
            for each in group[:_MOST_EXAMPLES]:
                yield f"  {plain(describe(each.call), 200)}"
                for side, stance in (("hook", each.hook), ("mod", each.mod)):
                    if said := stance.reason or stance.rewrite:
                        yield f"    {side:<5}{plain(said, 200)}"
                if each.rests_on:
                    yield f"    with made-up answers to {plain(listed(each.rests_on))}; give --stubs"
            if more := group[_MOST_EXAMPLES:]:
                yield f"  and {len(more):,} more, which --format json lists"
            yield ""
        yield styled(self.summary, "bold")


def compare(
    hooks: Sequence[SettingsHook],
    machine: Machine,
    runner: ChainRunner,
    mods: Order,
    calls: Sequence[Call],
    *,
    generate: bool,
    wrapper: Sequence[str],
) -> Comparison:
    """The hooks really run on `machine`, under `wrapper`. Each call is the first of its session."""
    if generate:
        calls = distinct([*calls, *_generated(hooks, machine, runner, mods)])
    running = SettingsHooks(machine, Permissions(machine, runner.settings), hooks, run=True, wrapper=wrapper)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        by_hooks = list(pool.map(lambda call: _stance_of_hooks(running, call), calls))
    differences, telling = [], 0
    for call, hook in zip(calls, by_hooks, strict=True):
        trace = runner.run(mods, Probe(call)).trace
        mod = _stance_of_mods(trace, mods)
        telling += (hook.word, mod.word) != ("pass", "pass")
        if (
            hook.does != mod.does
            or hook.does == "unknown"
            or (hook.does != "deny" and hook.rewrite != mod.rewrite)
        ):
            guessed = (f"$.{each.name}" for each in trace.effects if _is_guessed(each, runner))
            differences.append(Difference(call, hook, mod, tuple(dict.fromkeys(guessed))))
    return Comparison(len(calls), telling, tuple(differences))


def _is_guessed(effect: Effect, runner: ChainRunner) -> bool:
    return not (effect.name.startswith(("fs.", "ui.")) or runner.is_stubbed(effect))


def _stance_of_hooks(hooks: SettingsHooks, call: Call) -> Stance:
    answer, rewrite, rulings = hooks.run("PreToolUse", call, "toolu_0001")
    rewrite = None if rewrite == call.input else rewrite
    unsure = [each for each in rulings if each.decision == "unknown" or each.reason.endswith(BLOCKS_NOTHING)]
    if unsure and not (answer and answer.decision == "deny"):
        return Stance("unknown", unsure[0].reason)
    if answer is None:
        return Stance("pass", rewrite=rewrite)
    return Stance("approve" if answer.decision == "allow" else answer.decision, answer.reason, rewrite)


def _stance_of_mods(trace: Trace, mods: Order) -> Stance:
    rewrite = None if trace.final == trace.call else trace.final.input
    if trace.unknowns:
        return Stance("unknown", trace.unknowns[0])
    for question in (effect for effect in trace.effects if effect.name == "ui.ask"):
        return Stance("ask", question.input["question"], rewrite)
    said = [found for mod in mods if (found := objection_in(trace, mod.plugin.id))]
    for objection in sorted(said, key=lambda each: each.decision != "deny"):
        if not trace.ran or (objection.decision == "ask" and trace.prompts):
            return Stance(objection.decision, objection.reason, rewrite)
    verdicts = (link for link in trace.links if link.event in ("tool.check", "classic.PreToolUse"))
    if any(link.said and link.said.decision == "allow" and link.said != link.heard for link in verdicts):
        return Stance("approve", rewrite=rewrite)
    failures = (link.failure for link in trace.links if link.failure)
    return Stance("pass", next((f"its hook {failure}" for failure in failures), ""), rewrite)


def _generated(
    hooks: Sequence[SettingsHook], machine: Machine, runner: ChainRunner, mods: Order
) -> list[Call]:
    """What the mods act on and what they narrowly pass, and calls made from the hooks' own scripts."""
    search = OrderSearch([runner], mods)
    search.generate_calls(lambda _guard: ())
    acted_on = [*(each.objections for each in search.profiles), *(each.acting for each in search.rivals)]
    own_tools = (tool for mod in search.loaded for tool in mod.seeds.tools)
    tools = [
        tool
        for tool in dict.fromkeys((*TOOLS, *own_tools))
        if any(tool_fits(each.matcher, tool) for each in hooks)
    ]
    texts = dict.fromkeys(text for hook in hooks for text in texts_sought(hook, machine))
    words = tuple(text for text in texts if " " not in text)
    groups = [
        likely_calls(Seeds(tuple(texts), words, tuple(tools))),
        [probe.call for probe in interleaved(acted_on) if not probe.before and not probe.answers],
        interleaved(each.passed for each in search.profiles),
    ]
    return distinct([*groups[0][: _MOST_GENERATED // 2], *interleaved(groups)])[:_MOST_GENERATED]
