"""What a Windows access list, written as SDDL, lets those who are not administrators do."""

import re
import sys
from collections.abc import Collection, Iterator

from chain.files import Files

#: Administrators, the system, the domain's admins, TrustedInstaller, and whoever owns or makes the file.
_ADMINS = {
    *("BA", "SY", "DA", "EA", "LA", "CO", "OW"),
    "S-1-5-80-956008885-3418522649-1831038044-1853292631-2271478464",
}
_EVERYONE = {"WD": "Everyone", "AU": "Authenticated Users", "BU": "Users", "IU": "Interactive users"}
_RIGHTS = {
    "FA": 0x1F01FF, "FR": 0x120089, "FW": 0x120116, "FX": 0x1200A0,
    "GA": 0x1F01FF, "GR": 0x120089, "GW": 0x120116, "GX": 0x1200A0,
    "CC": 0x1, "DC": 0x2, "LC": 0x4, "DT": 0x40, "SD": 0x10000, "WD": 0x40000, "WO": 0x80000,
}  # fmt: skip
_READ = 0x1 | 0x80000000 | 0x10000000
#: To delete it or what it holds, to change its list or its owner, or all of these.
_REPLACE = 0x10000 | 0x40 | 0x40000 | 0x80000 | 0x10000000
#: To write a file, or to add to a folder.
_WRITE = 0x2 | 0x4 | 0x40000000


def access_list(files: Files, path: str) -> str | None:
    """None for a missing file, and for any machine but this one: a copy loses its lists."""
    if sys.platform == "win32" and (host := files.host_path(path)):
        from chain.win32 import security_of

        if str(host).lower() == files.shown(path).lower():
            return security_of(host)
    return None


def own_admin_accounts() -> set[str]:
    """Whoever runs lastword, if an administrator."""
    if sys.platform == "win32":
        from chain.win32 import own_sids

        return set(sids[:1]) if "S-1-5-32-544" in (sids := own_sids()) else set()
    return set()


def why_open(sddl: str, admins: Collection[str] = (), *, holds_next: bool = False) -> str | None:
    """How a non-admin can change it. With `holds_next`, only what a folder holds already matters."""
    trusted = _ADMINS.union(admins)
    if (owner := re.match(r"O:(S-[\d-]+|[A-Z]{2})", sddl)) and owner[1] not in trusted:
        return f"belongs to {_EVERYONE.get(owner[1], owner[1])}"
    harmful = _REPLACE if holds_next else _REPLACE | _WRITE
    others = (who for who, rights in _grants(sddl) if rights & harmful and who not in trusted)
    return next((f"is writable by {_EVERYONE.get(who, who)}" for who in others), None)


def is_readable(sddl: str) -> bool:
    """Whether every user of the machine may read it."""
    return any(who in _EVERYONE and rights & _READ for who, rights in _grants(sddl))


def _grants(sddl: str) -> Iterator[tuple[str, int]]:
    """Each account with the rights that an entry gives it, less those that an earlier one denied it."""
    if "D:" not in sddl or "NO_ACCESS_CONTROL" in sddl:
        yield "WD", _RIGHTS["FA"]
    denied: dict[str, int] = {}
    for kind, flags, written, who in re.findall(r"\(X?([AD]);(\w*);(\w*);[^;]*;[^;]*;([^;)]*)", sddl):
        if "IO" in re.findall("..", flags):  # It is only for what is made inside.
            continue
        rights = int(written, 16) if written.startswith("0x") else 0
        for code in () if rights else re.findall("..", written):
            rights |= _RIGHTS.get(code, 0)
        if kind == "D":
            denied[who] = denied.get(who, 0) | rights
        else:
            yield who, rights & ~denied.get(who, 0) & ~denied.get("WD", 0)
