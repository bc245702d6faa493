"""Loads the mods. Each one must pass the `plugin.register` hooks of those loaded before it."""

from collections.abc import Callable, Sequence

from chain.mods.hooks import Hook
from chain.mods.host import Host, ModLoadError
from chain.plugins import SEC_DEFAULT, Excluded, Placement
from chain.plugins.plugin import Cause
from chain.run.dispatch import Dispatcher, jump_error
from chain.run.record import Record
from chain.trace import Json
from chain.versions import Since, Version

Loaded = tuple[Placement, tuple[Hook, ...]]

#: The organization's appended mods are admitted ahead of the user's, so that they can judge them.
_ADMISSION_ORDER = {"prepend": 0, "append": 1, "user": 2, "builtin": 3, "core": 4}
_PLUGIN_PARTS = (
    "hooks mcpServers lspServers monitors skills commands agents outputStyles themes workflows bin"
)


class Admission:
    """Fills a dispatcher with the mods that load, and says why the others do not."""

    def __init__(self, host: Host, dispatcher: Dispatcher, version: Version) -> None:
        self._host, self._dispatcher, self._version = host, dispatcher, version
        #: By position in the chain.
        self.loaded: dict[int, Loaded] = {}
        self.excluded: list[Excluded] = []
        self.unknowns: list[str] = []

    def admit(self, mods: Sequence[Placement], sec_default: Callable[[], tuple[Hook, ...]]) -> None:
        for position, placement in sorted(enumerate(mods), key=lambda pair: _ADMISSION_ORDER[pair[1].tier]):
            plugin = placement.plugin
            try:
                hooks = sec_default() if plugin.id == SEC_DEFAULT else self._load(placement)
            except ModLoadError as error:
                reason = f"its module does not load: {error.reason}"
                cause: Cause = "invalid" if error.certain else "unknown"
                self.excluded.append(Excluded(plugin.id, reason, cause, placement.place, plugin))
                if not error.certain:
                    self.unknowns.append(f"whether {plugin.id} loads cannot be told: {error.reason}")
                continue
            is_judged = plugin.id != SEC_DEFAULT and self._dispatcher.steps("plugin.register")
            if is_judged and (refusal := self._refusal(placement, hooks)):
                self.excluded.append(Excluded(plugin.id, refusal, "policy", placement.place, plugin))
                continue
            self.loaded[position] = placement, hooks
            self._dispatcher.place(position, placement, hooks)
        self.loaded = dict(sorted(self.loaded.items()))

    def _load(self, placement: Placement) -> tuple[Hook, ...]:
        source = self._host.source(placement.plugin)
        for jump in source.jumps if source else ():
            if jump.name == "user" and self._version < Since.NEXT_TO_USER:
                raise ModLoadError(f"{jump.place}: `next.to` can name `user` only from {Since.NEXT_TO_USER}")
            if fault := jump_error(placement.tier, jump.name):
                raise ModLoadError(f"{jump.place}: {fault}")
        hooks = self._host.load(placement.plugin, self._version)
        if placement.tier == "user" and hooks.registry.withheld:
            raise ModLoadError(f"a user's mod may not withhold `$.{hooks.registry.withheld[0]}`")
        for hook in hooks:
            if hook.pattern in ("tool.judge", "tool.run") and self._version < Since.TOOL_JUDGE_AND_RUN:
                raise ModLoadError(f"`{hook.pattern}` is an event only from {Since.TOOL_JUDGE_AND_RUN}")
        return hooks

    def _refusal(self, placement: Placement, hooks: tuple[Hook, ...]) -> str | None:
        """Why a `plugin.register` hook keeps this mod out, if one does."""
        record, stripped = Record(), []

        def core(e: Json) -> Json:
            stripped.append(isinstance(e.get("provides"), dict) and not e["provides"].get("modules"))
            return {"allow": True}

        result = self._dispatcher.send(
            "plugin.register", self._register_input(placement, hooks), core, record=record
        )
        self.unknowns += (
            f"whether {placement.plugin.id} loads depends on {unknown.text}" for unknown in record.unknowns
        )
        if "refuse" in result:
            return f"refused at plugin.register: {result['refuse']}"
        return "a plugin.register hook left its module out" if any(stripped) else None

    def _register_input(self, placement: Placement, hooks: tuple[Hook, ...]) -> Json:
        plugin, source = placement.plugin, self._host.source(placement.plugin)
        patterns = [hook.pattern for hook in source.hooks] if source else [hook.pattern for hook in hooks]
        uses: dict[str, Json] = {
            "events": list(dict.fromkeys(patterns)),
            "calls": sorted({call.name for call in source.calls}) if source else [],
        }
        if source and (source.env_reads or source.env_writes):
            uses["env"] = {"reads": sorted(source.env_reads), "writes": sorted(source.env_writes)}
        e = {
            "name": plugin.name,
            "tier": placement.tier,
            "root": plugin.root,
            "provenance": plugin.provenance or plugin.id,
            "uses": uses,
        }
        if "version" in plugin.manifest:
            e["version"] = plugin.manifest["version"]
        if self._version >= Since.TOOL_JUDGE_AND_RUN:
            module = (
                plugin.module.relative_to(plugin.folder).as_posix() if plugin.module and plugin.folder else ""
            )
            e |= {
                "provides": {"modules": [{"path": module}], **{part: [] for part in _PLUGIN_PARTS.split()}},
                "unread": [],
            }
        return e
