"""What lastword does on one machine: whether it enforces, and with which policies."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from authz.agents.claude.backstop_hook import is_backstop, runs_its_input, runtime_of
from authz.agents.config import SEAT_ID, Config
from authz.version import __version__
from chain.errors import InputError, Place
from chain.machine import Machine, PathLike
from chain.plugins import Excluded, Lineup
from chain.settings import Settings

if TYPE_CHECKING:
    from authz.policy import Policies

#: `unknown` is for a snapshot of 0.1.0, which holds no policies.
State = Literal["enforcing", "observing", "broken", "absent", "unknown"]

_NOWHERE = "/nonexistent"
_REDEPLOY = "Run `lastword deploy --apply` again, or copy the bundle with its modes."


class Fault(NamedTuple):
    """Why a deployment does not work as it should. `part` is `seat`, `backstop`, a layer or an agent."""

    part: str
    message: str
    fix: str
    place: Place | None = None


class PolicyEntry(NamedTuple):
    id: str
    layer: str
    #: `deny`, `ask` or `observe`.
    effect: str
    #: How many exceptions it has.
    waivers: int


class Served(NamedTuple):
    """The deployment for one agent."""

    agent: str
    state: State
    baseline: bool = True
    #: A digest of the agent's file that turns the hook on, without lastword's lines.
    settings: str = ""


@dataclass(frozen=True)
class Deployment:
    """Snapshots store this, so a change here is a change of their format."""

    #: In Claude Code, unless a field says otherwise.
    state: State
    mode: Literal["enforce", "observe"] | None = None
    #: Of the policies that were deployed, and so the same on every machine that got them.
    revision: str | None = None
    #: Of those with the user's and the project's own, as the decision log has it.
    full_revision: str | None = None
    #: The release of lastword that was deployed.
    version: str | None = None
    managed: bool = False
    baseline: bool = True
    policies: tuple[PolicyEntry, ...] = ()
    faults: tuple[Fault, ...] = ()
    #: The agents other than Claude Code that lastword is deployed for.
    others: tuple[Served, ...] = ()

    @property
    def other_agents(self) -> tuple[tuple[str, State], ...]:
        return tuple((each.agent, each.state) for each in self.others)


class Expected(NamedTuple):
    """What machines should have: the revisions that an admin names, and those that a fleet shows."""

    revisions: tuple[str, ...] = ()
    #: Each revision with how many machines have it. None stands for those that cannot tell theirs.
    in_fleet: tuple[tuple[str | None, int], ...] = ()


class _Audited(Protocol):
    """The part of an audit's `Context` that is needed here."""

    machine: Machine
    settings: Settings
    lineup: Lineup

    @property
    def refused(self) -> tuple[Excluded, ...]: ...

    @property
    def unrecorded(self) -> Machine: ...

    def load_policies(self, deployment: Deployment, **changes: Any) -> "Policies": ...


def deployment_in(context: _Audited, *, has_files: bool = True) -> Deployment | None:
    """None for a draft alone. `has_files` is false for a snapshot of 0.1.0: no runtime, no policies."""
    if context.machine.is_empty:
        return None
    found = _in_claude(context, has_files)
    for served, faults in _in_other_agents(context.unrecorded) if has_files else ():
        found = replace(found, others=(*found.others, served), faults=found.faults + faults)
    return found


def _in_claude(context: _Audited, has_files: bool) -> Deployment:
    from authz.analysis.check.installation import installation_on, is_installed
    from authz.deploy.target import deployed_scopes

    machine, settings = context.machine, context.settings
    if not is_installed(settings):
        if machine.drafts or not deployed_scopes(machine):
            return Deployment("absent")
        message = "lastword's runtime is installed, and no settings name it, so it judges no call."
        return Deployment("broken", faults=(Fault("seat", message, _REDEPLOY),))
    try:
        # The backstop's files are looked for only where they could be found.
        installation = installation_on(machine, settings if has_files else settings._replace(hooks=()))
    except InputError as error:
        fault = Fault("seat", f"lastword's runtime is damaged: {_text_of(error)}.", _REDEPLOY, error.place)
        return Deployment("broken", faults=(fault,))
    config = installation.config
    faults = tuple(_faults_of_parts(context, None if installation.mods else installation.absence, has_files))
    deployment = Deployment(
        "unknown",
        "observe" if config.observe else "enforce",
        managed=config.managed,
        baseline=config.baseline,
    )
    seats = (mod.plugin for mod in context.lineup.mods if mod.plugin.id == SEAT_ID)
    deployment = replace(
        deployment, version=next((str(seat.manifest.get("version")) for seat in seats), None)
    )
    if has_files:
        faults = faults or tuple(_faults_of_files(context, config, deployment.version))
        policies = context.load_policies(deployment)
        faults += _faults_of_policies(policies, config)
        deployment = _with_policies(context, deployment, policies)
    state: State = "unknown" if not has_files else "observing" if config.observe else "enforcing"
    return replace(deployment, state="broken" if faults else state, faults=faults)


def revision_of(path: PathLike) -> str:
    """The `revision` of a machine to which an admin has deployed these policies."""
    from authz.agents.claude.policies import load_policies
    from authz.policy import Policies

    given = load_policies(Machine.describe(empty=True), [path], managed=True)
    layers = [layer._replace(name="managed") if layer.name == "given" else layer for layer in given.layers]
    return Policies(given.agent, layers, ("managed",)).revision


def _faults_of_parts(context: _Audited, absence: str | None, has_files: bool) -> Iterator[Fault]:
    from authz.deploy.health import backstop_damage
    from authz.deploy.withholding import withholders

    machine, place = context.machine, context.settings.place("enabledPlugins", SEAT_ID)
    backstops = [hook for hook in context.settings.hooks if is_backstop(hook.handler)]
    for hook in backstops if has_files else ():
        if damage := backstop_damage(machine, hook):
            effect = "Every tool call is blocked." if damage.blocks else "It judges no call."
            part = "seat" if damage.blocks else "backstop"
            yield Fault(part, f"The backstop cannot run: {damage.cause}. {effect}", _REDEPLOY, hook.place)
            absence = None if damage.blocks else absence
    if absence and any(mod.plugin.id == SEAT_ID for mod in context.lineup.mods):
        for mod in withholders(context.lineup.mods, machine.version):
            yield Fault("seat", f"{mod.message} Only the backstop is left.", mod.fix, mod.place)
            absence = None
    if absence:
        cause, _, fix = absence.rpartition(". ")
        yield Fault("seat", f"{cause}." if cause else absence, fix if cause else _REDEPLOY, place)
    elif refused := next((each for each in context.refused if each.id == SEAT_ID), None):
        yield Fault("seat", f"The seat does not load: {refused.reason.rstrip('.')}.", _REDEPLOY, place)
    elif not backstops:
        message = "The backstop is not in the settings, so nothing judges a call while the seat is down."
        yield Fault("backstop", message, _REDEPLOY, place)


def _faults_of_files(context: _Audited, config: Config, version: str | None) -> Iterator[Fault]:
    from authz.deploy import damage as runtime_damage
    from authz.deploy.target import Target

    target = Target(context.unrecorded, "managed" if config.managed else "user")
    hooks = [hook for hook in context.settings.hooks if runtime_of(hook.handler) == target.runtime]
    if not (hooks := [hook for hook in hooks if not runs_its_input(hook.handler)]):
        return
    place = context.settings.place("enabledPlugins", SEAT_ID)
    damage = runtime_damage.changed_runtime(target)
    if damage := damage or (version == __version__ and runtime_damage.changed_seat(target, config)) or None:
        yield Fault("seat", f"lastword's runtime is damaged: {damage}.", _REDEPLOY, place)
    if all(causes := [runtime_damage.narrowed_backstop(hook, config) for hook in hooks]):
        yield Fault(
            "backstop", f"The backstop's hook was changed, so {causes[0]}.", _REDEPLOY, hooks[0].place
        )
    if missing := runtime_damage.missing_policies(target):
        yield Fault(target.scope, f"lastword is deployed, but {missing}.", _REDEPLOY, place)


def _in_other_agents(machine: Machine) -> Iterator[tuple[Served, tuple[Fault, ...]]]:
    """Those that have a deployment, even one that no longer works."""
    from authz.agents.adapters import ADAPTERS
    from authz.deploy.target import Target

    for name, adapter in ADAPTERS.items():
        target, file = Target(machine, adapter.scope), adapter.settings_file(machine)
        text = own = (machine.files.read(file) or b"").decode(errors="replace")
        with suppress(InputError):
            own = adapter.unhooked(text) or ""
        if own == text and not machine.files.exists(f"{target.runtime}/{name}"):
            continue
        from authz.deploy.agents import config_of
        from authz.deploy.damage import changed_agent

        config = config_of(target, name) or Config(target.is_managed)
        state: State = "observing" if config.observe else "enforcing"
        served = Served(name, state, config.baseline, sha256(own.encode()).hexdigest()[:16])
        if damage := changed_agent(target, name, config):
            fix = f"Run `{config.repair(machine.os == 'windows', name)}`."
            yield (
                served._replace(state="broken"),
                (Fault(name, f"lastword is damaged for {name}: {damage}.", fix),),
            )
        else:
            yield served, ()


def _faults_of_policies(policies: "Policies", config: Config) -> tuple[Fault, ...]:
    faults = []
    for layer in policies.layers:
        effect = "every call is denied" if layer.name == "managed" else "every call asks"
        effect = f"once lastword enforces, {effect}" if config.observe else effect
        for error in layer.errors:
            message = f"A {layer.name} policy file does not load, so {effect}: {_text_of(error)}."
            faults.append(Fault(layer.name, message, error.hint or "Fix the file.", error.place))
    return tuple(faults)


def _with_policies(context: _Audited, deployment: Deployment, whole: "Policies") -> Deployment:
    deployed = whole
    if any(
        layer.name == "project" or (layer.name == "user" and deployment.managed) for layer in whole.layers
    ):
        no_user = {"home": _NOWHERE, "env": {}} if deployment.managed else {}
        deployed = context.load_policies(deployment, project=_NOWHERE, **no_user)
    entries = tuple(
        PolicyEntry(
            each.policy.id,
            each.layer.name,
            "observe"
            if each.policy.observed or any(w.observes for w in each.waivers)
            else each.policy.decision,
            sum(not waiver.observes for waiver in each.waivers),
        )
        for each in deployed.in_force
    )
    return replace(deployment, revision=deployed.revision, full_revision=whole.revision, policies=entries)


def _text_of(error: InputError) -> str:
    return str(error).removeprefix(f"{error.place}: ").rstrip(".")
