"""What every audit is given: one machine, read once."""

from collections.abc import Callable, Hashable, Iterable
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from authz.agents.config import SEAT_ID
from authz.analysis.audit.deployment import Deployment, Expected, deployment_in
from chain.errors import InputError
from chain.machine import Machine
from chain.plugins import SEC_DEFAULT, Excluded, Placement, Plugin
from chain.plugins.lineup import line_up
from chain.settings import SettingsHook
from chain.settings.layers import load_settings
from chain.settings.managed import required_version
from chain.trace import STRICTNESS, Call, Decision

if TYPE_CHECKING:
    from authz.decision import Vote
    from authz.policy import Policies
    from chain.mods.host import Host
    from chain.mods.source import ModSource

_T = TypeVar("_T")


class Context:
    """A machine under audit. Use it in a `with` block, which stops whatever the audits started."""

    def __init__(self, machine: Machine, expected: Expected | None = None) -> None:
        self.expected = expected or Expected()
        self.settings = load_settings(machine)
        ceiling = required_version(self.settings.managed, "requiredMaximumVersion")
        if machine.version_is_assumed and ceiling and not ceiling >= machine.version:
            # Where the policy applies, no newer release runs.
            machine = machine._replace(version=ceiling)
            self.settings = load_settings(machine)
        self.machine = machine
        self.lineup = line_up(machine, self.settings)
        self._stack = ExitStack()
        self._results: dict[Hashable, Any] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def hooks(self) -> tuple[SettingsHook, ...]:
        """The settings hooks in force, plugins' included."""
        return self.settings.hooks + self.lineup.hooks

    @cached_property
    def mods(self) -> tuple[Placement, ...]:
        """The installed mods that load, outermost first. sec-default is not among them."""
        refused = {each.id for each in self.refused}
        return tuple(mod for mod in self.lineup.mods if mod.plugin.module and mod.plugin.id not in refused)

    @cached_property
    def loaded(self) -> dict[str, Placement]:
        """The `mods` and sec-default by id, outermost first."""
        ids = {mod.plugin.id for mod in self.mods} | {SEC_DEFAULT}
        return {mod.plugin.id: mod for mod in self.lineup.mods if mod.plugin.id in ids}

    @cached_property
    def refused(self) -> tuple[Excluded, ...]:
        """The mods in the lineup that fail to load, or that another mod keeps out."""
        if not any(mod.plugin.module for mod in self.lineup.mods):
            return ()
        # Deno starts while the sources are read.
        self.host.start()
        from chain.run.session import Session

        # The source shows some faults, with their line. The rest show only when the module runs.
        refused, runnable = [], []
        for mod in self.lineup.mods:
            plugin = mod.plugin
            if plugin.module and (faults := self.source(plugin).refusals_on(self.machine.version)):
                refused.append(Excluded(plugin.id, faults[0].reason, "invalid", faults[0].place, plugin))
            elif plugin.id != SEAT_ID:
                # lastword's seat would ask its authorizer about each mod, and none runs here.
                runnable.append(mod)
        lineup = self.lineup._replace(mods=tuple(runnable), excluded=())
        with Session(self.machine, settings=self.settings, lineup=lineup, host=self.host) as session:
            # A mod that may well load is audited as if it did.
            return (*refused, *(each for each in session.lineup.excluded if each.cause != "unknown"))

    @property
    def excluded(self) -> tuple[Excluded, ...]:
        """Every plugin that is left out, whether by its settings or when its module is loaded."""
        return (*self.lineup.excluded, *self.refused)

    @property
    def has_no_config(self) -> bool:
        """Whether there is nothing to audit, which may mean that the wrong folder was given."""
        return not (self.settings.documents or self.lineup.mods or self.lineup.excluded)

    @property
    def unrecorded(self) -> Machine:
        """The machine, for reading what stays out of a snapshot: accounts, and other tools' settings."""
        return self.machine

    @cached_property
    def deployment(self) -> Deployment | None:
        """What lastword does here. None for a draft alone."""
        return deployment_in(self)

    @property
    def is_enforced(self) -> bool:
        """Whether lastword's seat loads here, and imposes its verdicts."""
        if (found := self.deployment) is None or found.mode != "enforce" or found.revision is None:
            return False
        return all(fault.part != "seat" for fault in found.faults)

    @property
    def counts_on_policies(self) -> bool:
        """Whether the seat imposes policies that all load. A broken file protects only until it is fixed."""
        return self.deployment.state == "enforcing" if self.deployment else self._drafted is not None

    @cached_property
    def _drafted(self) -> "Policies | None":
        """Those in a draft's `policies/`. If they do not load, none count, and `policy check` says why."""
        if folders := [
            path for draft in self.machine.drafts if any((path := draft / "policies").rglob("*.cedar"))
        ]:
            from authz.agents.claude.policies import load_policies

            with suppress(InputError):
                return load_policies(self.machine, folders, managed=True)
        return None

    def policy_verdict(self, call: Call) -> Decision:
        """What the deployed policies make of a call."""
        votes = self.policy_votes(call) if self.counts_on_policies else ()
        return max((vote.decision for vote in votes), key=STRICTNESS.__getitem__, default="allow")

    def policy_votes(self, call: Call) -> "list[Vote]":
        from authz.policy.policies import is_failure

        return [vote for vote in self.policies.votes(call) if not is_failure(vote)]

    @cached_property
    def policies(self) -> "Policies":
        """Those of the machine's deployment or of a draft alone, which it must have."""
        if not self.deployment and self._drafted:
            return self._drafted
        assert self.deployment
        return self.reused("policies", partial(self.load_policies, self.deployment), mods=False)

    def load_policies(self, deployment: Deployment, **changes: Any) -> "Policies":
        """As the deployment loads them, broken files included, on the machine with these `changes`."""
        from authz.agents.claude.policies import load_policies

        machine = self.unrecorded._replace(**changes)
        return load_policies(
            machine, baseline=deployment.baseline, managed=deployment.managed, keep_broken=True
        )

    @cached_property
    def host(self) -> "Host":
        """The one host in which audits run mods. It starts when the first is loaded."""
        from chain.mods.host import Host

        return self._stack.enter_context(Host(for_search=True))

    def host_paths(self, files: Iterable[str]) -> dict[str, Path]:
        """Where each of these files is on this host, if it is here."""
        own = {document.file: document.host_path for document in self.settings.documents}
        return {file: path for file in files if (path := own.get(file) or self.machine.files.host_path(file))}

    def source(self, plugin: Plugin) -> "ModSource":
        """What a mod's source says that it does."""
        source = self.host.source(plugin)
        assert source, f"{plugin.id} has no hooks module"
        return source

    def shared(self, work: Callable[["Context"], _T]) -> _T:
        """`work(context)`, done once however many audits ask."""
        return self._once(work, lambda: work(self))

    def reused(self, key: Hashable, work: Callable[[], _T], *, mods: bool = True) -> _T:
        """`work()`, done once. In a fleet, once for all machines whose own rules make no difference to it.

        The work must read rules only by asking about calls, and its result may hold no place in a user's
        settings. Without `mods`, it must not depend on mods or hooks either.
        """
        return self._once(key, work)

    def _once(self, key: Hashable, work: Callable[[], _T]) -> _T:
        if key not in self._results:
            self._results[key] = work()
        result: _T = self._results[key]
        return result
