"""One machine of a fleet, audited with as much as possible of the work that was done for the others."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from authz.agents.config import SEAT_ID
from authz.analysis.audit.context import Context
from authz.analysis.audit.deployment import Deployment, deployment_in
from authz.analysis.fleet.format import Snapshot
from authz.analysis.fleet.reuse import Results, rule_keys
from chain.files import is_within
from chain.machine import Machine
from chain.mods.host import Host
from chain.plugins import Excluded
from chain.run.settings_hooks import deciding_hooks
from chain.trace import Call

if TYPE_CHECKING:
    from authz.decision import Vote

_T = TypeVar("_T")

#: The settings, besides rules and hooks, that the model of a tool call reads.
_RELEVANT_KEYS = ("disableAllHooks", "disableAutoMode", "sandbox", "useAutoModeDuringPlan")
#: A mod that makes one of these calls may depend on any setting.
_READING_SETTINGS = ("settings.read", "env.get", "session.model")


class Shared(NamedTuple):
    host: Host
    results: Results


class FleetContext(Context):
    def __init__(self, machine: Machine, snapshot: Snapshot, fleet: Shared) -> None:
        self._checked: list[Call] = []
        super().__init__(machine._replace(checked_calls=self._checked))
        self._snapshot, self._fleet = snapshot, fleet
        self._own_rules = rule_keys(rule for rule in self.settings.rules if rule.scope != "managed")

    @cached_property
    def host(self) -> Host:
        return self._fleet.host

    @cached_property
    def deployment(self) -> Deployment:
        found = self._snapshot.deployment or deployment_in(self, has_files=False)
        assert found
        return found

    @cached_property
    def refused(self) -> tuple[Excluded, ...]:
        mods = [(mod.plugin.id, mod.tier, mod.plugin.module, mod.plugin.options) for mod in self.lineup.mods]
        key = ascii(("refused", mods, self.machine.version, self.settings.managed))
        return self._fleet.results.get(key, lambda: super(FleetContext, self).refused, (), [], "")

    def host_paths(self, files: Iterable[str]) -> dict[str, Path]:
        return {}

    def reused(self, key: Hashable, work: Callable[[], _T], *, mods: bool = True) -> _T:
        setting = self._with_mods if mods else self._without_mods
        return self._fleet.results.get((setting, key), work, self._own_rules, self._checked, self._ambient)

    def policy_votes(self, call: Call) -> "list[Vote]":
        """A snapshot does not say whose it is, so a policy that depends on that is not counted on."""
        personal = {
            each.policy.id
            for each in self.policies.in_force
            if "context.user" in each.policy.reads or any(waiver.user for waiver in each.waivers)
        }
        return [vote for vote in super().policy_votes(call) if vote.source not in personal]

    @cached_property
    def _links(self) -> list[tuple[str, str]]:
        return [
            (path, entry.target) for path, entry in self._snapshot.machine.entries.items() if entry.target
        ]

    @cached_property
    def _ambient(self) -> str:
        return ascii((self.machine.home, self.machine.project, self._links))

    @cached_property
    def _without_mods(self) -> int:
        """Stands for all that the rules' verdicts and the policies' depend on, but for the user's rules."""
        content, settings = self._snapshot.machine, self.settings
        permissions = settings.effective.get("permissions", {})
        in_project = [
            path
            for path in content.entries
            if is_within(path, content.project) and not is_within(path, f"{content.project}/.claude")
        ]
        described = (
            content.model_dump_json(exclude={"entries"}),
            self._links,
            in_project,
            settings.managed,
            [document.file for document in settings.applied("managed")],
            [settings.effective.get(key) for key in _RELEVANT_KEYS],
            {key: value for key, value in permissions.items() if key not in ("allow", "ask", "deny")},
            [(path, entry.text) for path, entry in content.entries.items() if entry.policy],
        )
        return self._fleet.results.number((ascii(described), self.deployment))

    @cached_property
    def _with_mods(self) -> int:
        # Settings hooks are not run, so only the calls that they fit matter.
        hooks = {
            ascii((hook.event, hook.matcher, hook.scope == "managed", hook.handler.get("if")))
            for hook in deciding_hooks(self.hooks)
        }
        plugins = [
            (mod.plugin.id, mod.tier, mod.plugin.module, mod.plugin.options) for mod in self.lineup.mods
        ]
        calls = (
            use.name for mod in self.mods if mod.plugin.id != SEAT_ID for use in self.source(mod.plugin).calls
        )
        documents = self.settings.documents if any(name in _READING_SETTINGS for name in calls) else ()
        described = (plugins, sorted(hooks), self.lineup.refusal, [document.data for document in documents])
        return self._fleet.results.number((self._without_mods, ascii(described)))
