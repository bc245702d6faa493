"""Finds each objection of one set of policies that another is not proved to make."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from authz.agents import CANNOT_ASK
from authz.analysis.proofs.formulas import Formula, all_of, any_of, like, negated
from authz.analysis.proofs.globs import UndecidedError
from authz.analysis.proofs.policies import vocabulary
from authz.analysis.proofs.policies.claims import Claim, PolicySet, covering, premise
from authz.analysis.proofs.policies.marks import marks_that_matter
from authz.analysis.proofs.policies.named_paths import lost_requests
from authz.analysis.proofs.policies.translation import does_arithmetic, hides_reads, tree_of
from authz.analysis.proofs.policies.vocabulary import NAMED_SETS, Case
from authz.analysis.proofs.solver import Model, models
from authz.policy.definitions import Policy, Waiver
from authz.policy.policies import InForce
from authz.policy.preconditions import conditions_of, nodes_in

_MAX_MODELS = 8
_OPTION_READS = ("context.allowedHosts", "context.max", "context.ask", "context.runningOf", "resource.m")


class Lead(NamedTuple):
    """A request on which the two sets may differ. `folder` is searched or deleted to make it, if given."""

    case: Case
    model: Model
    folder: str = ""


class Gap(NamedTuple):
    """A policy whose objections are not proved to remain. `why` is a clause."""

    entry: InForce
    why: str
    leads: Iterable[Lead] = ()


def gaps_between(old: PolicySet, new: PolicySet) -> Iterator[Gap]:
    """None at all is a proof that no call gets a weaker verdict from the new policies."""
    before, after = (
        {identity(entry, side): entry for entry in side.policies.in_force} for side in (old, new)
    )
    if before.keys() == after.keys():
        return
    changed_sets = [name for name in NAMED_SETS if old.naming[name] != new.naming[name]]
    namesakes: dict[str, list[InForce]] = {}
    for entry in new.policies.in_force:
        namesakes.setdefault(entry.policy.id, []).append(entry)
    needed, feared = marks_that_matter(old, new)

    def matters(entry: InForce) -> bool:
        return not entry.policy.mark or entry.policy.mark in needed

    for key, entry in before.items():
        policy = entry.policy
        if hides_reads(policy):
            yield Gap(entry, "it has a part of the request inside a record or an `if`, which is not modelled")
        elif (
            (matters(entry) or does_arithmetic(policy))
            and (key not in after or _sees_other_members(policy, changed_sets))
            and (gap := gap_in(entry, old, new, likely=namesakes.get(policy.id, ())))
        ):
            yield gap
    yield from _lost_gaps(old, new, matters)
    markers = [entry for entry in before.values() if entry.policy.mark]
    for key, entry in after.items():
        is_changed = entry.policy.mark in feared and (
            key not in before or _sees_other_members(entry.policy, changed_sets)
        )
        if is_changed and (gap := gap_in(entry, new, old, likely=markers)):
            yield gap._replace(
                why=f"it may leave a new mark, and a policy tests for the lack of `{entry.policy.mark}`"
            )
    if feared:
        for gap in _lost_gaps(new, old, lambda entry: entry.policy.mark in feared):
            yield gap._replace(why="it may now leave its mark when a folder above a named path is worked on")


def _lost_gaps(old: PolicySet, new: PolicySet, matters: Callable[[InForce], bool]) -> Iterator[Gap]:
    for entry, case, model, folder, path in lost_requests(old, new, matters):
        why = f"no policy names `{path}` any more, so work on a folder above it is not judged for that path"
        yield Gap(entry, why, [Lead(case, model, folder)] if model else ())


def gap_in(
    entry: InForce,
    old: PolicySet,
    new: PolicySet,
    likely: Sequence[InForce] = (),
    counts: Callable[[InForce], bool] = lambda entry: True,
    used: dict[int, Policy] | None = None,
) -> Gap | None:
    """Whether one of the old policies is covered by those of the new that count.

    `likely` are tried first. `used` gains each other policy that the proof takes up.
    """
    is_imposed = _is_imposed(entry, old)

    def may_cover(other: InForce) -> bool:
        # A yes settles an ask about spending for the session, so an earlier ask is no later one.
        if (
            "spend" in entry.policy.actions
            and other.policy.decision == "ask"
            and other.policy.id != entry.policy.id
        ):
            return False
        return counts(other) and (
            not is_imposed or _is_imposed(other, new) or other.layer.name == entry.layer.name
        )

    if any(may_cover(each) and _is_reworded(entry, old, each, new) for each in likely):
        return None
    try:
        found: list[Iterator[Lead]] = []
        for case in (case for action in entry.policy.actions for case in vocabulary.cases_of(action)):
            for level in old.levels_of(entry, case):
                leads = _uncovered(
                    old.claim(entry, case, level),
                    case,
                    new,
                    likely,
                    may_cover,
                    level,
                    {} if used is None else used,
                )
                if first := next(leads, None):
                    found.append(chain([first], leads))
    except UndecidedError as error:
        return Gap(entry, str(error))
    does = "mark calls that no other policy does" if entry.policy.mark else "hold calls that get through"
    why = f"it may {does}, though no call was found that shows it"
    return Gap(entry, why, chain.from_iterable(found)) if found else None


def _uncovered(
    claim: Claim,
    case: Case,
    new: PolicySet,
    likely: Sequence[InForce],
    may_cover: Callable[[InForce], bool],
    level: str,
    used: dict[int, Policy],
) -> Iterator[Lead]:
    if claim.formula is False:
        return
    goal = premise(claim, case, new.policies.now())
    if level == "deny":
        # Where nobody can be asked, the proof that the new policies at least ask is enough.
        goal = all_of(goal, *(negated(like("context.agent", name)) for name in CANNOT_ASK))
    if near := list(new.claims(filter(may_cover, likely), case, level)):
        if any((each.formula, each.subcommands) == (claim.formula, claim.subcommands) for each in near):
            return
        goal = all_of(goal, negated(any_of(*(covering(claim, each, level) for each in near))))

    def excluded(model: Model) -> Formula:
        for _, other in new.pool(case, level).holding(model):
            if may_cover(other.entry) and model.holds(cover := covering(claim, other, level)):
                used[id(other.entry)] = other.entry.policy
                return cover
        return False

    # The model's own calls are the ones that `check` can confirm, and other principals would crowd them out.
    for is_meant in (own := vocabulary.is_principal("Model"), negated(own)):
        yield from (
            Lead(case, model) for model in islice(models(all_of(goal, is_meant), excluded), _MAX_MODELS)
        )


def identity(entry: InForce, side: PolicySet) -> tuple[object, ...]:
    """Equal for two policies that vote alike. The policy's text comes first."""
    policy, layer = entry.policy, entry.layer
    reads_options = hides_reads(policy) or any(name.startswith(_OPTION_READS) for name in policy.reads)
    waivers = frozenset(waiver._replace(reason="", place=Waiver("", "").place) for waiver in entry.waivers)
    paths = (*policy.paths, *(waiver.path for waiver in waivers if waiver.path))
    return (
        policy.text,
        side.mark_layer(entry),
        reads_options and layer.options,
        waivers,
        side.places.bearing_on(paths, entry.roots),
    )


def _is_reworded(entry: InForce, old: PolicySet, other: InForce, new: PolicySet) -> bool:
    """Whether only comments, layout, reasons and examples differ, which needs no translation."""

    def meaning(each: InForce, side: PolicySet) -> object:
        tree = {**tree_of(each.policy.text), "annotations": None}
        naming = _tests_whole_set(each.policy) and side.naming
        return (
            tree,
            each.policy.decision,
            each.policy.mark,
            each.policy.observed,
            naming,
            identity(each, side)[1:],
        )

    return meaning(entry, old) == meaning(other, new)


def _sees_other_members(policy: Policy, changed_sets: Sequence[str]) -> bool:
    """Whether an unchanged policy may see more or less, now that others look for other members."""
    return any(name in policy.reads for name in changed_sets) and _tests_whole_set(policy)


def _tests_whole_set(policy: Policy) -> bool:
    """Whether it may do more with one of `NAMED_SETS` than look for constants in it."""
    if not any(name in policy.reads for name in NAMED_SETS):
        return False
    reads = lookups = 0
    for operator, operands in nodes_in(conditions_of(tree_of(policy.text))):
        reads += operator == "." and f"resource.{operands['attr']}" in NAMED_SETS
        if operator in ("contains", "containsAny", "containsAll"):
            sought = operands["right"].get("Set", [operands["right"]])
            is_named = f"resource.{operands['left'].get('.', {}).get('attr')}" in NAMED_SETS
            lookups += is_named and all("Value" in each for each in sought)
    return reads > lookups


def _is_imposed(entry: InForce, side: PolicySet) -> bool:
    """Whether it is out of the user's reach. One that the user can delete or waive does not replace it."""
    name = entry.layer.name
    return name not in ("user", "project") and (name != "baseline" or "user" not in side.policies.owners)
