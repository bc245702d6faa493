"""Notes on a hook's source: mistakes, and parts that could not be analysed."""

from collections.abc import Iterator
from typing import NamedTuple

from authz.analysis.search.seeds import handles_calls
from chain.errors import Place
from chain.mods.source import Capability, HookSource
from chain.run.tool_matchers import named_tools
from chain.tools import BUILT_IN, tool_meant


class Note(NamedTuple):
    place: Place
    text: str


def notes_on(hook: HookSource) -> Iterator[Note]:
    """Yields nothing for a hook that takes no part in a tool call."""
    if not handles_calls(hook.pattern):
        return
    yield from _misspelt_tools(hook)
    for behaviour in hook.behaviours:
        for wrote, meant, place in behaviour.misreads:
            yield Note(place, f"reads `{wrote}`, but this event has `{meant}`")
        yield from (
            Note(capability.place, text)
            for capability in behaviour.capabilities
            if (text := _mistake_in(capability))
        )
        for jump in behaviour.jumps:
            yield Note(jump.place, f"skips to the {jump.name} tier, which only an organization's mod may do")
        if computed := next((each for each in behaviour.capabilities if each.computed), None):
            yield Note(computed.place, "its verdict comes from outside the mod, so it may be any")
        elif place_lost := behaviour.opaque:
            yield Note(place_lost, "answers with something that cannot be read here, so it counts as a guard")


def _misspelt_tools(hook: HookSource) -> Iterator[Note]:
    names = named_tools(hook)
    for name in names:
        meant = tool_meant(name)
        if meant in BUILT_IN and meant not in names:
            yield Note(hook.place, f"no tool is named `{name}`; write `{meant}`")


def _mistake_in(capability: Capability) -> str | None:
    if capability.expected_shape:
        return f"Claude Code ignores this {capability.ability}; write {capability.expected_shape}"
    if capability.late and capability.ability == "deny":
        return "denies after `next`, when the tool has already run"
    if capability.ability == "approve" and not capability.checks_next:
        return (
            "approves without hearing the guards beneath"
            if capability.skips_next
            else "approves whatever was decided beneath"
        )
    return None
