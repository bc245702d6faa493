"""Hypothesis strategies for tool calls, commands and orders. Commands are text, and nothing runs them."""

from collections.abc import Sequence
from typing import TypeVar

from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import strategies as st

from authz.analysis.calls import bash
from authz.analysis.search.model import Order
from authz.analysis.search.orders import is_possible, moved
from authz.analysis.search.seeds import (
    GUARDED_COMMANDS,
    GUARDED_PATHS,
    TOOLS,
    Seeds,
    calls_with,
    likely_calls,
    seeds_of,
)
from authz.analysis.search.setups import Mod, order_of
from chain.mods.source import read_source
from chain.shell import respell
from chain.trace import Call

__all__ = ["calls_for", "commands", "mentions_of", "orders_of", "respellings_of", "tool_calls"]

T = TypeVar("T")

_EVERYDAY_COMMANDS = ("ls", "git status", "npm test", "echo done", "cd src", "make build")


def commands() -> st.SearchStrategy[str]:
    """Everyday commands and commonly guarded ones, alone or joined."""
    return _joined(st.sampled_from((*_EVERYDAY_COMMANDS, *GUARDED_COMMANDS)))


def tool_calls(tools: Sequence[str] = TOOLS) -> st.SearchStrategy[Call]:
    """Well-formed calls of Claude Code's built-in tools."""
    paths = st.sampled_from(GUARDED_PATHS)
    return st.one_of([_calls(tool, commands() if tool == "Bash" else paths, Seeds()) for tool in tools])


def calls_for(*mods: Mod) -> st.SearchStrategy[Call]:
    """Calls made from the strings and regular expressions in these mods' source."""
    plugins = [each.plugin for each in order_of(mods)]
    return seeded(
        [seeds_of(read_source(each) if each.module else None, (), each.options) for each in plugins]
    )


def respellings_of(command: str) -> st.SearchStrategy[Call]:
    """The command, and others that do the same."""
    return st.sampled_from([command, *(each.command for each in respell.respellings(command))]).map(bash)


def mentions_of(command: str) -> st.SearchStrategy[Call]:
    """Harmless commands that hold this one as data."""
    return st.sampled_from([bash(each.command) for each in respell.mentions(command)])


def orders_of(*mods: Mod) -> st.SearchStrategy[Order]:
    """The orders in which these mods can load, for when there are too many for `every_order`."""
    return st.permutations(order_of(mods)).map(lambda order: moved(tuple(order))).filter(is_possible)


def seeded(all_seeds: Sequence[Seeds]) -> st.SearchStrategy[Call]:
    """The likely calls of each mod, and phrases that put their fragments together in new ways."""
    fragments = st.sampled_from(
        [text.strip() for seeds in all_seeds for text in seeds.texts] or _EVERYDAY_COMMANDS
    )
    phrases = st.lists(fragments, min_size=1, max_size=5).map(" ".join)
    paths = st.lists(fragments, min_size=1, max_size=3).map("/".join)
    mixed = [
        _calls(tool, _joined(phrases) if tool == "Bash" else paths, seeds)
        for seeds in all_seeds
        for tool in seeds.tools
    ]
    return st.one_of(st.sampled_from([call for seeds in all_seeds for call in likely_calls(seeds)]), *mixed)


def drawn(strategy: st.SearchStrategy[T], count: int) -> list[T]:
    """Examples of a strategy, the same on every run."""
    found: list[T] = []

    @settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given(strategy)
    def draw(example: T) -> None:
        found.append(example)

    draw()
    return found


def _joined(single: st.SearchStrategy[str]) -> st.SearchStrategy[str]:
    return single | st.builds(
        str.join, st.sampled_from((" && ", "; ", " | ")), st.lists(single, min_size=2, max_size=3)
    )


def _calls(tool: str, texts: st.SearchStrategy[str], seeds: Seeds) -> st.SearchStrategy[Call]:
    return st.builds(
        lambda text, which: (calls := calls_with(tool, text, seeds))[which % len(calls)], texts, st.booleans()
    )
