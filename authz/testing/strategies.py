"""Hypothesis strategies for tool calls, commands and orders. Commands are text, and nothing runs them."""

from collections.abc import Sequence

from hypothesis import strategies as st

from authz.analysis.calls import bash
from authz.analysis.search.orders import is_possible, moved
from authz.analysis.search.random_calls import EVERYDAY_COMMANDS, calls_of, joined, seeded
from authz.analysis.search.results import Order
from authz.analysis.search.seeds import (
    GUARDED_COMMANDS,
    GUARDED_PATHS,
    TOOLS,
    Seeds,
    seeds_of,
)
from authz.analysis.search.setups import Mod, order_of
from chain.mods.source import read_source
from chain.shell import respell
from chain.trace import Call

__all__ = ["calls_for", "commands", "mentions_of", "orders_of", "respellings_of", "tool_calls"]


def commands() -> st.SearchStrategy[str]:
    """Everyday commands and commonly guarded ones, alone or joined."""
    return joined(st.sampled_from((*EVERYDAY_COMMANDS, *GUARDED_COMMANDS)))


def tool_calls(tools: Sequence[str] = TOOLS) -> st.SearchStrategy[Call]:
    """Well-formed calls of Claude Code's built-in tools."""
    paths = st.sampled_from(GUARDED_PATHS)
    return st.one_of([calls_of(tool, commands() if tool == "Bash" else paths, Seeds()) for tool in tools])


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
