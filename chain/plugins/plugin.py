"""The types for a plugin, its place in the chain, and the chain as a whole."""

import unicodedata
from collections.abc import Callable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Literal, NamedTuple

from chain.errors import InputError, Place
from chain.sec_default import SEC_DEFAULT, SEC_DEFAULT_CONFIG
from chain.settings.documents import SettingsHook
from chain.trace import Json, Tier

#: Why a plugin is left out. `switched-off` is what someone asked for. `unfetched` and `untrusted` may
#: load later; `unknown` and `unread` may load now, for all that the files show.
Cause = Literal[
    "switched-off",
    "policy",
    "missing",
    "invalid",
    "dependency",
    "displaced",
    "unfetched",
    "untrusted",
    "unknown",
    "unread",
]


def normalize_id(plugin_id: str) -> str:
    """Normalize an id as the tier lists do before comparing."""
    normalized = unicodedata.normalize("NFC", plugin_id).lower()
    return SEC_DEFAULT if normalized == SEC_DEFAULT_CONFIG else normalized


class UnavailableError(InputError):
    """Claude Code would not load a plugin. `reason` is the message without the place."""

    def __init__(self, reason: str, place: Place | None = None, cause: Cause = "invalid") -> None:
        super().__init__(reason, place=place, hint="`claude plugin validate` checks a plugin's folder.")
        self.reason = reason
        self.cause = cause


class Plugin(NamedTuple):
    """A plugin. It is a mod if it has a `module`, or a `register` written in Python."""

    id: str
    name: str
    #: Its folder as a machine path, then its folder and its hooks module on this host.
    root: str = ""
    folder: Path | None = None
    module: Path | None = None
    manifest: Mapping[str, Json] = MappingProxyType({})
    #: What `register` receives: the manifest's defaults under the values in `pluginConfigs`.
    options: Mapping[str, Json] = MappingProxyType({})
    #: As `plugin.register` hooks see it.
    provenance: str = ""
    register: Callable[..., object] | None = None
    #: The ordinary hooks that it declares, in force or not.
    hooks: tuple[SettingsHook, ...] = ()
    #: The options that a test set, and that its search leaves alone.
    chosen_options: tuple[str, ...] = ()

    @property
    def marketplace(self) -> str:
        """The part of its id after the `@`: a marketplace, `inline`, `skills-dir` or `builtin`."""
        return self.id.rpartition("@")[2]


class Placement(NamedTuple):
    """A mod in the chain. `why` says what put it there, and `place` where that is written."""

    plugin: Plugin
    tier: Tier
    why: str = ""
    place: Place | None = None


class Excluded(NamedTuple):
    """A plugin that is named or present, and whose mod does not load."""

    id: str
    reason: str
    cause: Cause = "invalid"
    place: Place | None = None
    plugin: Plugin | None = None


class Lineup(NamedTuple):
    """The mods that Claude Code would load, outermost first, before any of their code runs."""

    starts: bool
    #: Why it does not start, with the place at fault.
    refusal: str | None = None
    mods: tuple[Placement, ...] = ()
    excluded: tuple[Excluded, ...] = ()
    #: Plugins' ordinary hooks that are in force.
    hooks: tuple[SettingsHook, ...] = ()
    #: What cannot be known from files, the settings' own unknowns included.
    unknowns: tuple[str, ...] = ()
