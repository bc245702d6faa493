"""What every audit is given: one machine, read once."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar

from chain.machine import Machine
from chain.plugins import SEC_DEFAULT, Excluded, Placement, Plugin
from chain.plugins.lineup import line_up
from chain.settings import SettingsHook
from chain.settings.layers import load_settings
from chain.settings.managed import required_version

if TYPE_CHECKING:
    from chain.mods.host import Host
    from chain.mods.source import ModSource

_T = TypeVar("_T")


class Context:
    """A machine under audit. Use it in a `with` block, which stops whatever the audits started."""

    def __init__(self, machine: Machine) -> None:
        self.settings = load_settings(machine)
        ceiling = required_version(self.settings.managed, "requiredMaximumVersion")
        if machine.version_is_assumed and ceiling and not ceiling >= machine.version:
            # Where the policy applies, no newer release runs.
            machine = machine._replace(version=ceiling)
            self.settings = load_settings(machine)
        self.machine = machine
        self.lineup = line_up(machine, self.settings)
        self._stack = ExitStack()
        self._shared: dict[Callable[[Context], Any], Any] = {}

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
        from authz.agents.claude.config import SEAT_ID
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

    @cached_property
    def host(self) -> "Host":
        """The one host in which audits run mods. It starts when the first is loaded."""
        from chain.mods.host import Host

        return self._stack.enter_context(Host())

    def source(self, plugin: Plugin) -> "ModSource":
        """What a mod's source says that it does."""
        source = self.host.source(plugin)
        assert source, f"{plugin.id} has no hooks module"
        return source

    def shared(self, work: Callable[["Context"], _T]) -> _T:
        """`work(context)`, done once however many audits ask."""
        if work not in self._shared:
            self._shared[work] = work(self)
        result: _T = self._shared[work]
        return result
