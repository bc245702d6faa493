"""Claude Code's managed settings as a configuration profile and as registry keys."""

import json
import plistlib
import uuid
from collections.abc import Mapping

from chain.files import System
from chain.settings.plist import DOMAIN
from chain.settings.registry import KEY
from chain.trace import Json


def profiles(settings: Mapping[str, Json], system: System) -> dict[str, bytes]:
    """By file name. Either takes the place of every managed file, so it holds all the settings.

    Linux gets registry keys because Claude Code under WSL can read those of Windows.
    """
    if system == "macos":
        return {"lastword.mobileconfig": _mobileconfig(settings)}
    inherits = {"wslInheritsWindowsSettings": True} if system == "linux" else {}
    return {"lastword-wsl.reg" if inherits else "lastword.reg": _registry_file({**settings, **inherits})}


def _mobileconfig(settings: Mapping[str, Json]) -> bytes:
    def payload(kind: str, identifier: str) -> dict[str, Json]:
        return {
            "PayloadType": kind,
            "PayloadVersion": 1,
            "PayloadIdentifier": identifier,
            "PayloadUUID": str(uuid.uuid5(uuid.NAMESPACE_DNS, identifier)).upper(),
            "PayloadDisplayName": "Claude Code with lastword",
        }

    inner = {**_without_nulls(dict(settings)), **payload(DOMAIN, f"{DOMAIN}.lastword.settings")}
    outer = {**payload("Configuration", f"{DOMAIN}.lastword"), "PayloadScope": "System"}
    return plistlib.dumps({**outer, "PayloadContent": [inner]}, sort_keys=False)


def _without_nulls(value: Json) -> Json:
    """A property list has no null."""
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value if each is not None] if isinstance(value, list) else value


def _registry_file(settings: Mapping[str, Json]) -> bytes:
    value = json.dumps(settings).replace("\\", "\\\\").replace('"', '\\"')
    lines = [
        "\ufeffWindows Registry Editor Version 5.00",
        "",
        f"[HKEY_LOCAL_MACHINE\\{KEY}]",
        f'"Settings"="{value}"',
        "",
    ]
    return "\r\n".join(lines).encode("utf-16-le")
