"""A layer's `policies.toml`: the packs that it turns on, their options, its patterns and its waivers.

It is checked without pydantic, whose import would be a third of a command's time.
"""

import re
import tomllib
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime
from itertools import chain, repeat
from typing import NamedTuple

from authz.policy import shipped
from authz.policy.definitions import FORMAT, SPEND_LIMITS, Layer, LayerName, Options, Waiver
from authz.policy.layer_context import folded
from authz.policy.patterns import searcher
from chain.errors import InputError, Place, check_format
from chain.trace import Json

_HOST = re.compile(r"[\w-]+(\.[\w-]+)*|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*", re.ASCII)
_DAY = 86_400
#: Each key's type, and the hint for a value of another.
_Keys = Mapping[str, tuple[tuple[type, ...], str]]
_TEXT, _NUMBER, _LIST = (
    ((str,), "Make it text."),
    ((int,), "Make it a whole number."),
    ((list,), "Make it a list."),
)
_AGENT_CAPS = ("max_agents_by_type", "max_agents_by_model")
_KEYS: _Keys = {
    "format": _NUMBER,
    "packs": _LIST,
    "allowed_hosts": _LIST,
    "max_agents": _NUMBER,
    **dict.fromkeys(_AGENT_CAPS, ((dict,), "Write it like `{ opus = 2 }`.")),
    **dict.fromkeys(SPEND_LIMITS, ((int, float), "Make it a number of dollars, like 12.50.")),
    "observe": _LIST,
    "contact": _TEXT,
    "patterns": ((dict,), "Start them with `[patterns]`."),
    "waive": ((list,), "Start each with `[[waive]]`."),
}
_WAIVER_KEYS: _Keys = {
    **dict.fromkeys(("policy", "reason", "path", "project", "user", "host", "command", "tool"), _TEXT),
    "until": ((date, datetime), "Write it without quotes, like 2030-01-31 or 2030-01-31T17:00:00+01:00."),
}


class _Source(NamedTuple):
    """Finds lines, which tomllib does not give."""

    text: str
    file: str

    def place(self, word: object, after: Place | None = None) -> Place:
        """The first line, from `after` on, that has `word` outside a comment."""
        start = (after and after.line) or 1
        lines = enumerate(self.text.split("\n")[start - 1 :], start)
        return Place(self.file, next((n for n, line in lines if str(word) in line.partition("#")[0]), start))

    def waiver_places(self) -> Iterator[Place]:
        """The place of each waiver in turn. Those that are written inline share their key's."""
        lines = enumerate(self.text.split("\n"), 1)
        headers = (Place(self.file, n) for n, line in lines if re.match(r"\s*\[\[\s*waive", line))
        return chain(headers, repeat(self.place("waive")))

    def check_keys(self, table: Json, keys: _Keys, start: Place | None = None) -> None:
        for key, value in table.items():
            if key not in keys:
                hint = f"Use {', '.join(keys)}."
                raise InputError(f"unknown key `{key}`", hint=hint, place=self.place(key, start))
            if type(value) not in keys[key][0]:
                raise InputError(
                    f"`{key}` cannot be `{value}`", hint=keys[key][1], place=self.place(key, start)
                )

    def texts(self, table: Json, key: str) -> Iterator[tuple[str, Place]]:
        for value in table.get(key, ()):
            place = self.place(value, self.place(key))
            if not isinstance(value, str):
                raise InputError(f"`{key}` cannot hold `{value}`", hint=_TEXT[1], place=place)
            yield value, place


def read_config(name: LayerName, text: str, file: str) -> Layer:
    """The layer as this file sets it up, with the policies of its packs. Raises InputError."""
    source = _Source(text, file)
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        place = Place(file, int(line[1]) if line else None)
        raise InputError(f"not valid TOML: {error}", hint="Fix the file.", place=place) from None
    check_format(table.get("format", FORMAT), FORMAT, source.place("format"))
    source.check_keys(table, _KEYS)
    waivers = zip(table.get("waive", ()), source.waiver_places(), strict=False)
    return Layer(
        name,
        tuple(
            policy
            for pack in dict.fromkeys(_packs(table, source))
            for policy in shipped.pack("optional", pack)
        ),
        (
            *(_waiver(each, place, source) for each, place in waivers),
            *(
                Waiver(policy, "", observes=True, place=place)
                for policy, place in source.texts(table, "observe")
            ),
        ),
        Options(
            tuple(_host(host, place) for host, place in source.texts(table, "allowed_hosts")),
            _max_agents(table, source),
            tuple(_patterns(table, source)),
            _agent_caps(table, _AGENT_CAPS[0], source),
            _agent_caps(table, _AGENT_CAPS[1], source),
            tuple(_spend_limits(table, source)),
        ),
        contact=" ".join(table.get("contact", "").split()),
    )


def _packs(table: Json, source: _Source) -> Iterator[str]:
    packs = shipped.names_in("optional")
    for pack, place in source.texts(table, "packs"):
        if pack not in packs:
            raise InputError(
                f"there is no pack `{pack}`", hint=f"The packs are {', '.join(packs)}.", place=place
            )
        yield pack


def _host(host: str, place: Place) -> str:
    if not _HOST.fullmatch(host.lower()):
        hint = "Write it like `example.com`, which covers its subdomains, and in punycode."
        raise InputError(f"`{host}` is not a host name", hint=hint, place=place)
    return host.lower()


def _max_agents(table: Json, source: _Source) -> int:
    count: int = table.get("max_agents", Options().max_agents)
    if not 0 <= count < 2**31:
        hint = "Use 0 or more." if count < 0 else "Use a smaller number."
        raise InputError(f"`max_agents` cannot be `{count}`", hint=hint, place=source.place("max_agents"))
    return count


def _agent_caps(table: Json, key: str, source: _Source) -> tuple[tuple[str, int], ...]:
    _check_pack("subagent-cap", table, key, source)
    caps: dict[str, int] = {}
    for name, count in table.get(key, {}).items():
        if type(count) is not int or not 0 <= count < 2**31 or not folded(name):
            place = source.place(name, source.place(key))
            raise InputError(f"`{name}` cannot have the cap `{count}`", hint="Use 0 or more.", place=place)
        caps[folded(name)] = min(count, caps.get(folded(name), count))
    return tuple(caps.items())


def _spend_limits(table: Json, source: _Source) -> Iterator[tuple[str, int]]:
    if "spend-cap" in table.get("packs", ()) and not table.keys() & SPEND_LIMITS:
        hint = "Set `max_session_usd`, `max_daily_usd` or both, above any `[table]`."
        raise InputError("the pack `spend-cap` has no cap", hint=hint, place=source.place("spend-cap"))
    for key in (key for key in SPEND_LIMITS if key in table):
        _check_pack("spend-cap", table, key, source)
        if not 0 <= (usd := table[key]) <= 10**9 or round(usd, 2) != usd:
            hint = "Use dollars and whole cents, from 0 to a billion."
            raise InputError(f"`{key}` cannot be `{usd}`", hint=hint, place=source.place(key))
        yield SPEND_LIMITS[key], round(usd * 100)


def _check_pack(pack: str, table: Json, key: str, source: _Source) -> None:
    if key in table and pack not in table.get("packs", ()):
        hint = f'Add "{pack}" to `packs` in this file.'
        raise InputError(f"`{key}` limits nothing without its pack", hint=hint, place=source.place(key))


def _patterns(table: Json, source: _Source) -> Iterator[tuple[str, str]]:
    for name, pattern in table.get("patterns", {}).items():
        place = source.place(name, source.place("patterns"))
        if not re.fullmatch(r"[\w-]+", name) or not isinstance(pattern, str) or not pattern:
            hint = r"Write it like `drop = 'drop\s+table'`."
            raise InputError(f"`{name}` is not a name with a pattern", hint=hint, place=place)
        try:
            searcher(pattern)
        except ValueError as error:
            hint = "Patterns are in RE2's syntax, which has no lookaround or backreferences."
            raise InputError(f"the pattern `{name}` is not valid: {error}", hint=hint, place=place) from None
        yield name, pattern


def _waiver(table: Json, place: Place, source: _Source) -> Waiver:
    table = table if isinstance(table, dict) else {}
    source.check_keys(table, _WAIVER_KEYS, place)
    if not {"policy", "reason"} <= table.keys():
        hint = "The reason is logged with each call that the waiver lets through."
        raise InputError("a waiver needs a `policy` and a `reason`", hint=hint, place=place)
    for key, value in table.items():
        if isinstance(value, str) and (not value.strip() or (key in ("path", "project") and "*" in value)):
            hint = "Give plain text. A path covers all that is beneath it."
            raise InputError(f"a waiver's `{key}` cannot be `{value}`", hint=hint, place=place)
    if not re.match(r"[/~]|[A-Za-z]:", project := table.get("project", "/")):
        raise InputError(
            f"the project `{project}` is not absolute", hint="Start it with `/` or `~/`.", place=place
        )
    if "host" in table:
        table["host"] = _host(table["host"], place)
    if "until" in table:
        table["until"] = _end_of(table["until"])
    return Waiver(**table, place=place)


def _end_of(until: date) -> float:
    """A date lasts through its day. With no offset it is in UTC: the local zone is the user's to choose."""
    if isinstance(until, datetime):
        return until.replace(tzinfo=until.tzinfo or UTC).timestamp()
    return datetime(until.year, until.month, until.day, tzinfo=UTC).timestamp() + _DAY
