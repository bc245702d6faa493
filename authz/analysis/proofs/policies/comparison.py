"""Finds each objection of one set of policies that another is not proved to make."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from authz.analysis.proofs.formulas import Formula, all_of, any_of, negated
from authz.analysis.proofs.globs import UndecidedError
from authz.analysis.proofs.policies import vocabulary
from authz.analysis.proofs.policies.claims import Claim, PolicySet, covering, is_enforced, premise
from authz.analysis.proofs.policies.marks import marks_that_matter
from authz.analysis.proofs.policies.named_paths import lost_requests
from authz.analysis.proofs.policies.translation import check_annotations, tree_of
from authz.analysis.proofs.policies.vocabulary import NAMED_SETS, Case
from authz.analysis.proofs.solver import Model, models
from authz.policy.definitions import Layer, Options, Policy, Waiver
from authz.policy.policies import InForce
from authz.policy.preconditions import conditions_of, nodes_in

_MAX_MODELS = 8
#: The fields that the proofs account for. A difference in any other is undecided.
_KNOWN_FIELDS: dict[type, str] = {
    Policy: """id decision reason text place actions principals preconditions paths excepted_paths must_match
        must_not_match reads members mentions observed mark""",
    Waiver: "policy reason path project user until host command tool observes place",
    Options: "allowed_hosts max_agents patterns max_agents_by_type max_agents_by_model spend_limits",
    Layer: "name policies waivers options errors contact root folder",
}
_OTHER_FIELDS = {
    kind: [name for name in vars(kind)["_fields"] if name not in known.split()]
    for kind, known in _KNOWN_FIELDS.items()
}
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
    yield from _unmodelled([before[key] for key in before if key not in after])
    yield from _unmodelled([after[key] for key in after if key not in before])
    renamed_sets = [name for name in NAMED_SETS if old.naming[name] != new.naming[name]]
    namesakes: dict[str, list[InForce]] = {}
    for entry in new.policies.in_force:
        namesakes.setdefault(entry.policy.id, []).append(entry)
    needed, feared = marks_that_matter(old, new)

    def matters(entry: InForce) -> bool:
        return not entry.policy.mark or entry.policy.mark in needed

    for key, entry in before.items():
        policy = entry.policy
        if unknown := next((name for name in policy.reads if name not in vocabulary.READABLE), None):
            yield Gap(entry, f"`{unknown}` is not modelled")
        elif (
            matters(entry)
            and (key not in after or _is_renamed(policy, renamed_sets))
            and (gap := gap_in(entry, old, new, likely=namesakes.get(policy.id, ())))
        ):
            yield gap
    yield from _lost_gaps(old, new, matters)
    for key, entry in after.items():
        is_changed = entry.policy.mark in feared and (
            key not in before or _is_renamed(entry.policy, renamed_sets)
        )
        if is_changed and (gap := gap_in(entry, new, old, likely=old.policies.in_force)):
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

    if not is_enforced(entry) or any(
        may_cover(each) and _is_reworded(entry, old, each, new) for each in likely
    ):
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
    reads_options = any(
        name.startswith(_OPTION_READS) or name not in vocabulary.READABLE for name in policy.reads
    )
    waivers = frozenset(waiver._replace(reason="", place=Waiver("", "").place) for waiver in entry.waivers)
    paths = (*policy.paths, *(waiver.path for waiver in waivers if waiver.path))
    return (
        policy.text,
        side.mark_layer(entry),
        layer.options if reads_options else _other_fields(layer.options),
        _other_fields(layer),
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


def _is_renamed(policy: Policy, renamed_sets: Sequence[str]) -> bool:
    """Whether an unchanged policy may see more or less, now that others look for other members."""
    return any(name in policy.reads for name in renamed_sets) and _tests_whole_set(policy)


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


def _other_fields(value: Policy | Waiver | Options | Layer) -> tuple[tuple[str, object], ...]:
    """The fields that are not accounted for, unless they have their defaults."""
    defaults = value._field_defaults
    others = ((name, getattr(value, name)) for name in _OTHER_FIELDS[type(value)])
    return tuple((name, repr(held)) for name, held in others if held != defaults.get(name) and held != ())


def _unmodelled(changed: Iterable[InForce]) -> Iterator[Gap]:
    for entry in changed:
        parts: tuple[Policy | Waiver | Options | Layer, ...] = (
            entry.policy,
            entry.layer,
            entry.layer.options,
            *entry.waivers,
        )
        names = [name for part in parts for name, _ in _other_fields(part)]
        names += [name for name in entry.policy.reads if name not in vocabulary.READABLE]
        try:
            check_annotations(entry.policy)
        except UndecidedError as error:
            yield Gap(entry, str(error))
        else:
            yield from [Gap(entry, f"`{names[0]}` is not modelled")] if names else ()
