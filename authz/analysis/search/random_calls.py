"""Random calls, built with Hypothesis from the fragments in a mod's source."""

from collections.abc import Sequence
from typing import TypeVar

from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import strategies as st

from authz.analysis.search.seeds import Seeds, calls_with, likely_calls
from chain.trace import Call

T = TypeVar("T")
EVERYDAY_COMMANDS = ("ls", "git status", "npm test", "echo done", "cd src", "make build")


def seeded(all_seeds: Sequence[Seeds]) -> st.SearchStrategy[Call]:
    """The likely calls of each mod, and phrases that put their fragments together in new ways."""
    fragments = st.sampled_from(
        [text.strip() for seeds in all_seeds for text in seeds.texts] or EVERYDAY_COMMANDS
    )
    phrases = st.lists(fragments, min_size=1, max_size=5).map(" ".join)
    paths = st.lists(fragments, min_size=1, max_size=3).map("/".join)
    mixed = [
        calls_of(tool, joined(phrases) if tool == "Bash" else paths, seeds)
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


def joined(single: st.SearchStrategy[str]) -> st.SearchStrategy[str]:
    return single | st.builds(
        str.join, st.sampled_from((" && ", "; ", " | ")), st.lists(single, min_size=2, max_size=3)
    )


def calls_of(tool: str, texts: st.SearchStrategy[str], seeds: Seeds) -> st.SearchStrategy[Call]:
    return st.builds(
        lambda text, which: (calls := calls_with(tool, text, seeds))[which % len(calls)], texts, st.booleans()
    )
