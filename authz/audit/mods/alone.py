"""Calls that show a guard failing with no other mod about."""

from authz.audit.context import Context
from authz.audit.finding import Example
from authz.audit.mods.cast import Cast, Gate
from authz.audit.mods.over_guards import example_of, search
from authz.testing.model import Failure, Kind

_MOST_SEARCHES = 8


def failure_alone(cast: Cast, guard: Gate, *kinds: Kind) -> Failure | None:
    """None if the kit's search finds none, or if too many guards have been searched already."""
    searched = cast.context.shared(_searched)
    if guard.id not in searched and len(searched) < _MOST_SEARCHES:
        searched[guard.id] = search(cast, guard.mod)
    own = (each for each in searched.get(guard.id, ()) if each.guard.plugin.id == guard.id)
    return next((each for each in own if each.kind in kinds and each.loss.event == guard.event), None)


def example_alone(cast: Cast, guard: Gate, *kinds: Kind) -> Example | None:
    failure = failure_alone(cast, guard, *kinds)
    return failure and example_of(cast, failure)


def _searched(_context: Context) -> dict[str, list[Failure]]:
    return {}
