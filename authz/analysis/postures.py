"""Managed settings for each stance that an organization can take on mods."""

import re
from collections.abc import Mapping, Sequence

from chain.errors import InputError
from chain.files import Files
from chain.plugins import SEC_DEFAULT
from chain.plugins.sources import Source
from chain.sec_default import SEC_DEFAULT_CONFIG
from chain.trace import Json
from chain.versions import NEWEST

#: Strictest first.
POSTURES = {
    "no-user-mods": "no mod of a user's runs",
    "organization-only": "only the organization's own mods run, in the order given",
    "approved-marketplaces": "users may install mods, but only from the marketplaces given",
    "lastword": "any mod runs, and once `lastword deploy` has run none can lift a deny",
}


def settings_for(posture: str, marketplaces: Mapping[str, Source], mods: Sequence[str]) -> dict[str, Json]:
    """The managed settings for a posture. `mods` are the organization's, by id, outermost first."""
    _check(posture, marketplaces, mods)
    # Older releases hold less, and nothing else keeps a user from installing one.
    settings: dict[str, Json] = {"requiredMinimumVersion": str(NEWEST)}
    if marketplaces:
        settings["extraKnownMarketplaces"] = {
            name: {"source": source} for name, source in marketplaces.items()
        }
    if mods:
        settings["enabledPlugins"] = dict.fromkeys(mods, True)
    settings["prependPlugins"] = [SEC_DEFAULT, *dict.fromkeys(mods)]
    if posture in ("no-user-mods", "organization-only"):
        settings["pluginConfigs"] = {SEC_DEFAULT_CONFIG: {"options": {"allowManagedModsOnly": True}}}
    elif posture == "approved-marketplaces":
        settings["strictKnownMarketplaces"] = list(marketplaces.values())
        settings["disableSideloadFlags"] = True
    return settings


def marketplace_from(text: str) -> tuple[str, Source]:
    """Read `NAME=SOURCE`, where the source is an absolute folder, `owner/repo` on GitHub, or a URL."""
    name, _, where = text.partition("=")
    if re.fullmatch(r"[\w.-]+", name):
        if where.startswith("/") or Files({}, "windows").is_absolute(where):
            return name, {"source": "directory", "path": where.rstrip("/\\") or where}
        if re.fullmatch(r"\w[\w-]*/[\w.-]+", where):
            return name, {"source": "github", "repo": where}
        if re.fullmatch(r"(https|ssh)://\S+|[\w.-]+@[\w.-]+:\S+", where):
            return name, {"source": "url" if where.endswith(".json") else "git", "url": where}
    raise InputError(
        f"`{text}` is not a marketplace",
        hint="Write NAME=/absolute/folder, NAME=owner/repo or NAME=https://host/repo.git, "
        "with the name that its marketplace.json gives.",
    )


def _check(posture: str, marketplaces: Mapping[str, Source], mods: Sequence[str]) -> None:
    for mod in mods:
        name, _, marketplace = mod.partition("@")
        if not name or marketplace not in marketplaces:
            raise InputError(
                f"`{mod}` names none of the marketplaces given",
                hint="Write NAME@MARKETPLACE, and add --marketplace.",
            )
    if posture == "organization-only" and not mods:
        hint = "Add --marketplace acme=/opt/acme --mod guard@acme, or choose no-user-mods."
        raise InputError("organization-only needs the organization's mods", hint=hint)
    if posture == "approved-marketplaces" and not marketplaces:
        raise InputError(
            "approved-marketplaces needs a marketplace", hint="Add --marketplace acme=acme/plugins."
        )
