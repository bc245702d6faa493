"""Which tier each mod sits in, and where within it."""

from chain.jsontext import lookup
from chain.machine import Machine
from chain.plugins.discovery import EnabledPlugin
from chain.plugins.plugin import Excluded, Placement, Plugin, normalize_id
from chain.sec_default import SEC_DEFAULT, SEC_DEFAULT_CONFIG, SEC_DEFAULT_NAME
from chain.settings.documents import Scope, Settings
from chain.trace import Tier
from chain.versions import Since

TIER_LISTS: dict[Tier, str] = {"prepend": "prependPlugins", "append": "appendPlugins"}

_ORDER: tuple[Tier, ...] = ("prepend", "user", "append")
#: Before every listed mod, and after every listed mod.
_FIRST, _LAST = -1, 2**31


class Tiers:
    def __init__(self, machine: Machine, settings: Settings) -> None:
        self._machine = machine
        self._settings = settings
        self._enabled_by_policy = {
            normalize_id(k) for k, on in settings.managed.get("enabledPlugins", {}).items() if on is True
        }
        #: The scope whose tier lists count: the user's only on an unmanaged machine.
        self.scope: Scope = "managed" if settings.is_managed or machine.team_login else "user"
        #: Each listed id with its tier and position. The first mention counts.
        self._listed: dict[str, tuple[Tier, int]] = {}
        for tier, key in TIER_LISTS.items():
            for index, listed in enumerate(settings.layer(self.scope).get(key, ())):
                self._listed.setdefault(normalize_id(listed), (tier, index))

    def is_enabled_by_policy(self, plugin: Plugin) -> bool:
        return normalize_id(plugin.id) in self._enabled_by_policy

    def why_user_owned(self, found: EnabledPlugin) -> str | None:
        """Why a plugin counts as the user's own, or None if it is the organization's."""
        if not self.is_enabled_by_policy(found.plugin) or found.location is None:
            return "managed `enabledPlugins` does not enable it"
        if not found.location.marketplace.is_organizations:
            return "managed `extraKnownMarketplaces` does not declare the source of its marketplace"
        if found.location.copy is None:
            return None
        if self._machine.version < Since.REMOTE_ORGANIZATION_MODS:
            return (
                f"before {Since.REMOTE_ORGANIZATION_MODS}, no copy from a remote source is the organization's"
            )
        if normalize_id(found.plugin.id) not in self._listed:
            return "it comes from a remote source, and neither `prependPlugins` nor `appendPlugins` lists it"
        return None

    def sec_default(self) -> Placement | Excluded | None:
        """sec-default's placement, or why a managed machine does not load it."""
        if self.scope != "managed":
            return None
        settings = self._settings
        plugin = Plugin(
            SEC_DEFAULT,
            SEC_DEFAULT_NAME,
            "builtin",
            options=settings.sec_default_options,
            provenance=SEC_DEFAULT_CONFIG,
        )
        for key in (SEC_DEFAULT_CONFIG, SEC_DEFAULT):
            if lookup(settings.managed, "enabledPlugins", key) is False:
                place = settings.place("enabledPlugins", key)
                return Excluded(
                    SEC_DEFAULT, "managed `enabledPlugins` switches it off", "switched-off", place, plugin
                )
        if "prependPlugins" not in settings.managed:
            why = (
                "the machine has managed settings"
                if settings.is_managed
                else "the login is an organization's"
            )
            return Placement(plugin, "prepend", f"seated first because {why}")
        if SEC_DEFAULT in map(normalize_id, settings.managed["prependPlugins"]):
            return self._as_listed(plugin)
        reason = "managed `prependPlugins` is set and does not list it"
        return Excluded(SEC_DEFAULT, reason, "policy", settings.place("prependPlugins"), plugin)

    def place(self, found: EnabledPlugin) -> Placement:
        plugin, user_owned_reason = found.plugin, self.why_user_owned(found)
        if normalize_id(plugin.id) in self._listed and (self.scope == "user" or user_owned_reason is None):
            return self._as_listed(plugin)
        if user_owned_reason is None:
            return Placement(plugin, "prepend", "the organization's, and on neither list", found.place)
        if self.is_enabled_by_policy(plugin) or normalize_id(plugin.id) in self._listed:
            return Placement(
                plugin, "user", f"{found.why}, but not the organization's: {user_owned_reason}", found.place
            )
        return Placement(plugin, "user", found.why, found.place)

    def rank(self, mod: Placement) -> tuple[int, int]:
        """A key that sorts mods outermost first, as far as the tiers and their lists decide."""
        tier, index = self._listed.get(normalize_id(mod.plugin.id), (None, 0))
        if tier != mod.tier:
            index = _FIRST if mod.plugin.id == SEC_DEFAULT else _LAST
        return _ORDER.index(mod.tier), index

    def _as_listed(self, plugin: Plugin) -> Placement:
        tier, index = self._listed[normalize_id(plugin.id)]
        key = TIER_LISTS[tier]
        written = self._settings.layer(self.scope)[key][index]
        document = next(doc for doc in self._settings.applied(self.scope) if written in doc.data.get(key, ()))
        place = document.place(key, document.data[key].index(written))
        return Placement(plugin, tier, f"number {index + 1} in {self.scope} `{key}`", place)
