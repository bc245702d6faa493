"""Which mods Claude Code would load: discovery, then restrictions. `lineup` puts them in order."""

from collections.abc import Iterator

from chain.jsontext import lookup
from chain.machine import Machine
from chain.plugins.dependencies import unmet
from chain.plugins.discovery import Discovery, EnabledPlugin, sideloads
from chain.plugins.options import first_invalid_option, options_for
from chain.plugins.plugin import Cause, Excluded, Lineup, Placement, Plugin, normalize_id
from chain.plugins.tiers import TIER_LISTS, Tiers
from chain.sec_default import SEC_DEFAULT, SEC_DEFAULT_CONFIG, SEC_DEFAULT_NAME
from chain.settings.documents import Settings, SettingsHook
from chain.settings.locks import Lock, hooks_lock
from chain.trace import Json
from chain.versions import Since


def what_loads(machine: Machine, settings: Settings) -> Lineup:
    """As `line_up`, with the mods in no particular order. A deployment holds no library to order them."""
    if refusal := _refusal(machine, settings):
        return Lineup(False, refusal, unknowns=settings.unknowns)
    with machine.files.unchanging():
        return _Loader(machine, settings).load()


def configured_options(plugin: Plugin, settings: Settings, flagged: Json = None) -> dict[str, Json]:
    """What the mod's `register` is given. `flagged` is the `pluginConfigs` of a `--settings`."""
    given: dict[str, Json] = {}
    for key in (plugin.name, plugin.id) if plugin.marketplace == "inline" else (plugin.id,):
        for configs in (
            settings.effective.get("pluginConfigs"),
            flagged,
            settings.managed.get("pluginConfigs"),
        ):
            given |= lookup(configs, key, "options") or {}
    return options_for(plugin.manifest.get("userConfig", {}), given)


def is_mods_only(settings: Settings) -> bool:
    """Whether `allowManagedModsOnly` is on. sec-default takes any value but `false` for yes."""
    return settings.sec_default_options.get("allowManagedModsOnly", False) is not False


def admits_users_mods(machine: Machine, settings: Settings) -> bool:
    """Whether the policy lets any mod of a user's own run."""
    if settings.managed.get("disableAllHooks") or settings.managed.get("allowManagedHooksOnly"):
        return False
    return not (is_mods_only(settings) and isinstance(Tiers(machine, settings).sec_default(), Placement))


def _refusal(machine: Machine, settings: Settings) -> str | None:
    if problem := settings.refusal:
        return f"{problem.place}: {problem.message}"
    if settings.managed.get("disableSideloadFlags") and (given := sideloads(machine, settings)):
        how = next(iter(given.values()))
        return f"{settings.place('disableSideloadFlags')}: `disableSideloadFlags` forbids {how}."
    return None


class _Loader:
    def __init__(self, machine: Machine, settings: Settings) -> None:
        self.machine = machine
        self.settings = settings
        self.tiers = Tiers(machine, settings)
        self.lock = hooks_lock(machine, settings)
        self.discovery = Discovery(machine, settings)
        self.excluded = list(self.discovery.excluded)
        self.hooks: list[SettingsHook] = []

    def load(self) -> Lineup:
        sec_default = self.tiers.sec_default() if self.machine.version >= Since.MODS else None
        builtin = [sec_default] if isinstance(sec_default, Placement) else []
        self.excluded += [sec_default] if isinstance(sec_default, Excluded) else []
        mods_only = bool(builtin) and is_mods_only(self.settings)
        placed = (self._place(found, mods_only) for found in self._with_modules(bool(builtin)))
        mods = (*builtin, *filter(None, placed))
        self.excluded += self._listed_but_missing(mods)
        excluded = tuple(
            item for item in self.excluded if item.plugin is None or item.plugin.module or item is sec_default
        )
        unread = tuple(f"`{item.id}` may load: {item.reason}." for item in excluded if item.cause == "unread")
        return Lineup(True, None, mods, excluded, tuple(self.hooks), self.settings.unknowns + unread)

    def _with_modules(self, has_sec_default: bool) -> Iterator[EnabledPlugin]:
        """The plugins whose modules get as far as loading. Their ordinary hooks are gathered on the way."""
        unmet_reasons = {
            plugin.id: why for plugin, why in unmet([found.plugin for found in self.discovery.found])
        }
        names = dict.fromkeys(("sec-default", SEC_DEFAULT_NAME) if has_sec_default else (), SEC_DEFAULT)
        for found in sorted(self.discovery.found, key=lambda found: bool(self.tiers.why_user_owned(found))):
            plugin = found.plugin
            if plugin.id in unmet_reasons:
                self._exclude(found, unmet_reasons[plugin.id], "dependency")
            elif plugin.name in names:
                self._exclude(found, f"`{names[plugin.name]}` has its name and loads first", "displaced")
            else:
                names[plugin.name] = plugin.id
                self.hooks += plugin.hooks if self._hooks_run(plugin) else ()
                if self.machine.version < Since.MODS:
                    self._exclude(found, f"mods need Claude Code {Since.MODS}", "policy")
                elif self.lock and not self._is_exempt(found, self.lock):
                    cause: Cause = "switched-off" if self.lock.kind == "personal" else "policy"
                    reason = f"{self.lock.name} turns it off"
                    self.excluded.append(Excluded(plugin.id, reason, cause, self.lock.place, plugin))
                elif plugin.module:
                    yield found

    def _hooks_run(self, plugin: Plugin) -> bool:
        if self.lock is None:
            return True
        is_recent = self.machine.version >= Since.SAFE_MODE_KEEPS_ORGANIZATION_MODS
        exempt = is_recent or self.lock.kind in ("managed", "personal")
        return self.lock.kind != "total" and exempt and self.tiers.is_enabled_by_policy(plugin)

    def _is_exempt(self, found: EnabledPlugin, lock: Lock) -> bool:
        exempt = self.machine.version >= Since.SAFE_MODE_KEEPS_ORGANIZATION_MODS or lock.kind != "safe-mode"
        return lock.kind != "total" and exempt and self.tiers.why_user_owned(found) is None

    def _place(self, found: EnabledPlugin, mods_only: bool) -> Placement | None:
        placement = self.tiers.place(found)
        copy = found.location and found.location.copy
        if placement.tier == "user" and mods_only:
            place = self.settings.place(
                "pluginConfigs", SEC_DEFAULT_CONFIG, "options", "allowManagedModsOnly", scope="managed"
            )
            reason = "sec-default refuses users' mods under `allowManagedModsOnly`"
            self.excluded.append(Excluded(found.plugin.id, reason, "policy", place, found.plugin))
        elif copy and "copyHash" not in copy and self.tiers.why_user_owned(found) is None:
            self._exclude(
                found, "its install record has no hash, so it loads only once fetched afresh", "unfetched"
            )
        elif plugin := self._with_options(found):
            return placement._replace(plugin=plugin)
        return None

    def _with_options(self, found: EnabledPlugin) -> Plugin | None:
        plugin = found.plugin
        fields, options = plugin.manifest.get("userConfig", {}), configured_options(plugin, self.settings)
        if fault := first_invalid_option(fields, options):
            place = self.settings.place("pluginConfigs", plugin.id, "options", *fault.path) or found.place
            self.excluded.append(Excluded(plugin.id, f"its option {fault}", "invalid", place, plugin))
            return None
        return plugin._replace(options=options)

    def _listed_but_missing(self, mods: tuple[Placement, ...]) -> list[Excluded]:
        """The ids on the tier lists that are neither loaded nor excluded."""
        known = {SEC_DEFAULT, *(normalize_id(each.id) for each in self.excluded)}
        known |= {normalize_id(mod.plugin.id) for mod in mods}
        causes = {normalize_id(found.plugin.id): "it has no hooks module" for found in self.discovery.found}
        missing = {}
        for document in self.settings.applied(self.tiers.scope):
            for key in TIER_LISTS.values():
                for index, listed in enumerate(document.data.get(key, ())):
                    if normalize_id(listed) not in known:
                        cause = causes.get(normalize_id(listed), "no enabled plugin has that id")
                        reason = f"`{key}` lists it, but {cause}"
                        missing[listed] = Excluded(listed, reason, "missing", document.place(key, index))
        return list(missing.values())

    def _exclude(self, found: EnabledPlugin, reason: str, cause: Cause) -> None:
        self.excluded.append(Excluded(found.plugin.id, reason, cause, found.place, found.plugin))
