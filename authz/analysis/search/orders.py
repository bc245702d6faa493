"""The orders in which some mods can load."""

import random
from collections.abc import Iterable, Iterator
from itertools import chain, permutations, product
from math import factorial, prod

from authz.analysis.search.loaded_mod import dependencies_of
from authz.analysis.search.results import Order
from chain.plugins import Placement

_TIERS = ("prepend", "user", "append", "builtin")


def count_orders(mods: Order) -> int:
    """At most this many: dependencies rule some out."""
    return prod(factorial(len(tier)) for tier in _by_tier(mods))


def every_order(mods: Order) -> Iterator[Order]:
    """Mods change places only within their tier, and each stays ahead of those that it depends on."""
    for tiers in product(*map(permutations, _by_tier(mods))):
        if is_possible(order := tuple(chain.from_iterable(tiers))):
            yield order


def boundary_orders(mods: Order, guards: Iterable[Placement]) -> list[Order]:
    """Each mod outermost and each innermost, and each guard just inside and just outside each other mod."""
    found = [order for mod in mods for order in (moved(mods, first=[mod]), moved(mods, last=[mod]))]
    for guard, other in product(guards, mods):
        if other is not guard:
            found += [moved(mods, first=[other, guard]), moved(mods, last=[guard, other])]
    return _distinct([mods, *found])


def shuffled_orders(mods: Order, count: int) -> list[Order]:
    """Random orders, from a fixed seed."""
    chance = random.Random(0)
    return _distinct(moved(tuple(chance.sample(mods, len(mods)))) for _ in range(count))


def moved(mods: Order, first: Iterable[Placement] = (), last: Iterable[Placement] = ()) -> Order:
    """The order with some mods at the ends of their tiers."""
    first, last = tuple(first), tuple(last)
    taken = {mod.plugin.id for mod in (*first, *last)}
    order = (*first, *(mod for mod in mods if mod.plugin.id not in taken), *last)
    return tuple(chain.from_iterable(_by_tier(order)))


def loadable(mods: Order) -> Order:
    """The same order, but with each mod moved ahead of those that it depends on."""
    order: list[Placement] = []
    placed: set[str] = set()

    def place(mod: Placement) -> None:
        if mod.plugin.id not in placed:
            placed.add(mod.plugin.id)
            for dependent in (other for other in mods if any(dependencies_of(other, (mod,)))):
                place(dependent)
            order.append(mod)

    for mod in mods:
        place(mod)
    return moved(tuple(order))


def is_possible(order: Order) -> bool:
    return not any(
        other.tier == mod.tier for at, mod in enumerate(order) for other in dependencies_of(mod, order[:at])
    )


def ids(order: Order) -> tuple[str, ...]:
    return tuple(mod.plugin.id for mod in order)


def _by_tier(mods: Order) -> list[list[Placement]]:
    return [[mod for mod in mods if mod.tier == tier] for tier in _TIERS]


def _distinct(orders: Iterable[Order]) -> list[Order]:
    return list({ids(order): order for order in orders if is_possible(order)}.values())
