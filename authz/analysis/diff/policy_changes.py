"""Compares two sides' policies."""

from collections.abc import Iterable, Iterator
from itertools import islice

from authz.agents import CLAUDE
from authz.analysis.diff.results import OUTCOMES, STATES, Change, Loosening, Undecided, comings_and_goings
from authz.analysis.diff.sides import Side
from authz.analysis.diff.user_scenarios import BYPASSING
from authz.analysis.proofs.policies.claims import PolicySet
from authz.analysis.proofs.policies.comparison import gaps_between
from authz.analysis.proofs.policies.scenes import Scene
from authz.analysis.proofs.policies.witnesses import Witnesses
from authz.policy import Policies
from authz.policy.definitions import SPEND_LIMITS, Options, Waiver
from authz.policy.times import shown_moment
from chain.errors import Place
from chain.permissions import Permissions
from chain.trace import STRICTNESS, Decision

#: How many calls that show a loosening are looked at for one that needs no circumstances.
_MAX_WITNESSES = 8


def policy_changes(old: Policies, new: Policies) -> Iterator[Change]:
    """What was edited. Whether that loosens is for `policy_findings`."""
    if "user" in new.owners and "user" not in old.owners:
        yield Change("lock", "baseline", "The user can now waive the baseline.", "looser")
    before, after = (
        {(e.layer.name, e.policy.id): e.policy.text for e in side.in_force} for side in (old, new)
    )
    edited = (("changed", key) for key in before if after.get(key, before[key]) != before[key])
    changed = [*comings_and_goings(before, after), *edited]
    for verb in {verb for verb, (layer, _) in changed if layer == "baseline"}:
        yield Change(f"policy-{verb}", "baseline", f"The baseline pack {STATES.get(verb, 'changed')}.")
    for verb, (layer, name) in (each for each in changed if each[1][0] != "baseline"):
        yield Change(
            f"policy-{verb}", name, f"The policy `{name}`{_in(layer)} {STATES.get(verb, 'changed')}."
        )
    waivers = (
        {(layer.name, w._replace(place=Place(""))): None for layer in side.layers for w in layer.waivers}
        for side in (old, new)
    )
    for verb, (layer, waiver) in comings_and_goings(*waivers):
        yield Change(f"waiver-{verb}", waiver.policy, f"{_described(waiver)}{_in(layer)} {STATES[verb]}.")
    was, now = (
        {(layer.name, *pair): None for layer in side.layers for pair in _keys_set(layer.options)}
        for side in (old, new)
    )
    for layer, key in dict.fromkeys(each[:2] for _, each in comings_and_goings(was, now)):
        yield Change("option-changed", key, f"`{key}` in `policies.toml`{_in(layer)} changed.")


def _keys_set(options: Options) -> Iterator[tuple[str, object]]:
    """Each key of `policies.toml` that does not have its default, with its value."""
    for key, value in options._replace(spend_limits=())._asdict().items():
        if value != options._field_defaults[key]:
            yield key, value
    cents = dict(options.spend_limits)
    yield from ((key, cents[name]) for key, name in SPEND_LIMITS.items() if name in cents)


def policy_findings(
    old: Policies, new: Policies, before: Side | None, after: Side, agent: str | None = None
) -> Iterator[Loosening | Undecided]:
    """Nothing at all is a proof. With no side `before`, the old policies are a boundary for the new.

    Calls are made by `agent`, or else by whichever shows a loosening.
    """
    was, now = ({str(error): error for layer in side.layers for error in layer.errors} for side in (old, new))
    if was.keys() != now.keys():
        if fresh := [error for text, error in now.items() if text not in was]:
            raise fresh[0]
        yield Undecided("policies", f"Calls were held while a policy file did not load: {next(iter(was))}")
    witnesses, engines = Witnesses(old, new, agent), _Engines(before or after, after)
    seen: set[object] = set()
    for gap in gaps_between(PolicySet(old), PolicySet(new)):
        name = f"The {'policy' if before else 'boundary'} `{gap.entry.policy.id}`"
        shown = list(islice(engines.loosenings(name, witnesses.showing(gap)), _MAX_WITNESSES))
        found = _best(shown) or Undecided(gap.entry.policy.id, f"{name}: {gap.why}.")
        if (key := repr(found)) not in seen:
            seen.add(key)
            yield found


def _best(shown: list[Loosening]) -> Loosening | None:
    return min(shown, key=lambda each: (not each.confirmed, len(each.given)), default=None)


class _Engines:
    """Claude Code's own verdicts, which a policy's is joined with."""

    def __init__(self, old: Side, new: Side) -> None:
        self._sides = old.context, new.context
        self._by_mode: dict[str | None, list[Permissions]] = {}

    def loosenings(
        self, cause: str, shown: Iterable[tuple[Scene, Decision, Decision]]
    ) -> Iterator[Loosening]:
        """Those that no permission rule hides. It ends at the first that needs no circumstances."""
        for scene, was, now in islice(shown, _MAX_WITNESSES * 8):
            conditions, options = list(scene.conditions()), tuple(scene.options())
            call = scene.call and scene.call._replace(agent=scene.agent)
            for mode, clause, flags in ((None, "", ()), ("bypassPermissions", *BYPASSING)):
                own = self._decisions(scene, mode)
                before, after = (
                    max(pair, key=STRICTNESS.__getitem__) for pair in zip((was, now), own, strict=True)
                )
                if STRICTNESS[after] < STRICTNESS[before] and "unknown" not in (before, after):
                    given = " and ".join(filter(None, (*conditions, clause)))
                    yield Loosening(
                        call,
                        OUTCOMES[before],
                        OUTCOMES[after],
                        cause,
                        given,
                        (*options, *flags),
                        scene.earlier,
                    )
                    if not given:
                        return
                    break
            else:
                if not self._is_ruled(scene):
                    given = " and ".join((*conditions, "a rule or a mod approves it"))
                    yield Loosening(call, OUTCOMES[was], OUTCOMES[now], cause, given, options, scene.earlier)

    def _decisions(self, scene: Scene, mode: str | None) -> list[Decision]:
        if scene.call is None or scene.mod or scene.coding_agent != CLAUDE:
            return ["allow", "allow"]
        engines = self._engines(mode)
        return [
            "deny" if (found := each.decision(scene.call)) == "ask" and each.never_prompts else found
            for each in engines
        ]

    def _is_ruled(self, scene: Scene) -> bool:
        """Whether Claude Code holds the call for a reason that no approval lifts."""
        engine, call = self._engines(None)[1], scene.call
        return call is not None and (engine.decision(call) == "deny" or bool(engine.check(call).rulings))

    def _engines(self, mode: str | None) -> list[Permissions]:
        if mode not in self._by_mode:
            machines = (
                side.machine._replace(permission_mode=mode or side.machine.permission_mode)
                for side in self._sides
            )
            self._by_mode[mode] = list(map(Permissions, machines, (side.settings for side in self._sides)))
        return self._by_mode[mode]


def _in(layer: str) -> str:
    return "" if layer == "given" else f" of the {layer} layer"


def _described(waiver: Waiver) -> str:
    if waiver.observes:
        return f"The entry that only observes `{waiver.policy}`"
    limits = [
        f"{key} `{value}`"
        for key in ("path", "project", "user", "host", "command", "tool")
        if (value := getattr(waiver, key))
    ]
    limits += [f"the time up to {shown_moment(waiver.until)}"] if waiver.until else []
    return f"A waiver of `{waiver.policy}`" + (f" for {' and '.join(limits)}" if limits else "")
