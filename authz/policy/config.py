"""A layer's `policies.toml`: the packs that it turns on, their options, and its waivers."""

import re
import tomllib
from collections.abc import Mapping
from typing import NamedTuple

from authz.policy import shipped
from authz.policy.definitions import FORMAT, Options, Waiver
from chain.errors import InputError, Place
from chain.trace import Json

_KEYS = {"format": int, "packs": list, "allowed_hosts": list, "max_agents": int, "waive": list}
_WAIVER_KEYS = {"policy": str, "reason": str, "path": str, "project": str}
_KINDS = {int: "a whole number", list: "a list", str: "text"}
_HOST = re.compile(r"[\w-]+(\.[\w-]+)*|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*", re.ASCII)


class Config(NamedTuple):
    packs: tuple[str, ...] = ()
    options: Options = Options()
    waivers: tuple[Waiver, ...] = ()


class _Source(NamedTuple):
    text: str
    file: str

    def place(self, word: str, after: int = 0) -> Place:
        """The first line past line `after` that has `word` outside a comment."""
        lines = enumerate(self.text.split("\n")[after:], after + 1)
        return Place(self.file, next((n for n, line in lines if word in line.partition("#")[0]), after or 1))


def read_config(text: str, file: str) -> Config:
    """Raises InputError for anything that it does not know, since a misspelt key would do nothing."""
    source = _Source(text, file)
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        place = Place(file, int(line[1]) if line else None)
        raise InputError(f"not valid TOML: {error}", hint="Mend the file.", place=place) from None
    if table.get("format", FORMAT) != FORMAT:
        message = f"this file has format `{table['format']}`, and this lastword reads {FORMAT}"
        raise InputError(message, hint="Upgrade lastword.", place=source.place("format"))
    _check_keys(table, _KEYS, source)
    return Config(_packs(table, source), _options(table, source), _waivers(table, source))


def _check_keys(
    table: Mapping[str, Json], kinds: Mapping[str, type], source: _Source, after: int = 0
) -> None:
    for key, value in table.items():
        if key not in kinds:
            hint = f"Use {', '.join(kinds)}."
            raise InputError(f"unknown key `{key}`", hint=hint, place=source.place(key, after))
        if type(value) is not kinds[key]:
            hint = f"Make it {_KINDS[kinds[key]]}." if key != "waive" else "Start each with `[[waive]]`."
            raise InputError(f"`{key}` cannot be `{value}`", hint=hint, place=source.place(key, after))


def _packs(table: Mapping[str, Json], source: _Source) -> tuple[str, ...]:
    known = shipped.names_in("optional")
    for name in table.get("packs", ()):
        if name not in known:
            hint = f"The packs are {', '.join(known)}."
            raise InputError(f"there is no pack `{name}`", hint=hint, place=source.place(str(name)))
    return tuple(dict.fromkeys(table.get("packs", ())))


def _options(table: Mapping[str, Json], source: _Source) -> Options:
    hosts = table.get("allowed_hosts", ())
    for host in hosts:
        if not isinstance(host, str) or not _HOST.fullmatch(host.lower()):
            hint = "Write it like `example.com`, which covers its subdomains."
            raise InputError(f"`{host}` is not a host name", hint=hint, place=source.place(str(host)))
    most = table.get("max_agents", Options().max_agents)
    if not 0 <= most < 2**31:
        raise InputError(
            f"`max_agents` cannot be `{most}`", hint="Use 0 or more.", place=source.place("max_")
        )
    return Options(tuple(host.lower() for host in hosts), most)


def _waivers(table: Mapping[str, Json], source: _Source) -> tuple[Waiver, ...]:
    waivers = []
    lines = [n for n, line in enumerate(source.text.split("\n"), 1) if re.match(r"\s*\[\[\s*waive", line)]
    for number, entry in enumerate(table.get("waive", ())):
        place = Place(source.file, lines[number]) if number < len(lines) else source.place("waive")
        if isinstance(entry, dict):
            _check_keys(entry, _WAIVER_KEYS, source, after=(place.line or 1) - 1)
        if not isinstance(entry, dict) or not entry.keys() >= {"policy", "reason"}:
            hint = "The reason is logged with each call that the waiver lets through."
            raise InputError("a waiver needs a `policy` and a `reason`", hint=hint, place=place)
        for key, value in entry.items():
            if not value.strip() or (key in ("path", "project") and "*" in value):
                hint = "Give plain text. A path covers all that is beneath it."
                raise InputError(f"a waiver's `{key}` cannot be `{value}`", hint=hint, place=place)
        if not re.match(r"[/~]|[A-Za-z]:", entry.get("project", "/")):
            hint = "Start it with `/` or `~/`."
            raise InputError(f"the project `{entry['project']}` is not absolute", hint=hint, place=place)
        waivers.append(
            Waiver(entry["policy"], entry["reason"], entry.get("path"), entry.get("project"), place)
        )
    return tuple(waivers)
