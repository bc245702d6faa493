"""A layer's `policies.toml`: the packs that it turns on, their options, and its waivers.

Import it late, since it imports pydantic.
"""

import re
import tomllib
from collections.abc import Callable, Iterator
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, Annotated, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from authz.policy import shipped
from authz.policy.definitions import FORMAT, Layer, LayerName, Options, Waiver
from chain.errors import InputError, Place

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

_HOST = re.compile(r"[\w-]+(\.[\w-]+)*|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*", re.ASCII)
_PACKS = shipped.names_in("optional")
#: By pydantic's error type.
_HINTS = {
    "int_type": "Make it a whole number.",
    "list_type": "Make it a list.",
    "string_type": "Make it text.",
    "greater_than_equal": "Use 0 or more.",
    "less_than": "Use a smaller number.",
}


def _require(test: Callable[[str], object], message: str, hint: str) -> AfterValidator:
    """A check on text, with its own message. That may name the `{key}` and the `{value}`."""

    def check(value: str) -> str:
        if not test(value):
            raise ValueError(message, hint)
        return value

    return AfterValidator(check)


_NOT_PLAIN = (
    "a waiver's `{key}` cannot be `{value}`",
    "Give plain text. A path covers all that is beneath it.",
)
_Text = Annotated[str, _require(str.strip, *_NOT_PLAIN)]
_Path = Annotated[_Text, _require(lambda path: "*" not in path, *_NOT_PLAIN)]
_Project = Annotated[
    _Path,
    _require(
        re.compile(r"[/~]|[A-Za-z]:").match,
        "the project `{value}` is not absolute",
        "Start it with `/` or `~/`.",
    ),
]
_Pack = Annotated[
    str, _require(_PACKS.__contains__, "there is no pack `{value}`", f"The packs are {', '.join(_PACKS)}.")
]
_Host = Annotated[
    str,
    _require(
        lambda host: _HOST.fullmatch(host.lower()),
        "`{value}` is not a host name",
        "Write it like `example.com`, which covers its subdomains.",
    ),
]


class _Table(BaseModel):
    # A misspelt key would otherwise do nothing, unnoticed.
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class WaiverTable(_Table):
    policy: _Text
    reason: _Text
    path: _Path | None = None
    project: _Project | None = None


class ConfigFile(_Table):
    format: int = FORMAT
    packs: list[_Pack] = []
    allowed_hosts: list[_Host] = []
    max_agents: int = Field(Options().max_agents, ge=0, lt=2**31)
    waive: list[WaiverTable] = []


class _Source(NamedTuple):
    """Finds lines, which tomllib does not give."""

    text: str
    file: str

    def place(self, word: str, start: int = 1) -> Place:
        """The first line from `start` on that has `word` outside a comment."""
        lines = enumerate(self.text.split("\n")[start - 1 :], start)
        return Place(self.file, next((n for n, line in lines if word in line.partition("#")[0]), start))

    def waiver_places(self) -> Iterator[Place]:
        """The place of each waiver in turn. Those that are written inline share their key's."""
        lines = enumerate(self.text.split("\n"), 1)
        headers = (Place(self.file, n) for n, line in lines if re.match(r"\s*\[\[\s*waive", line))
        return chain(headers, repeat(self.place("waive")))


def read_config(name: LayerName, text: str, file: str) -> Layer:
    """The layer as this file sets it up, with the policies of its packs. Raises InputError."""
    source = _Source(text, file)
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        place = Place(file, int(line[1]) if line else None)
        raise InputError(f"not valid TOML: {error}", hint="Fix the file.", place=place) from None
    if table.get("format", FORMAT) != FORMAT:
        message = f"this file has format `{table['format']}`, and this lastword reads {FORMAT}"
        raise InputError(message, hint="Upgrade lastword.", place=source.place("format"))
    try:
        config = ConfigFile.model_validate(table)
    except ValidationError as error:
        # A misspelt key is also a missing one, and its spelling says more.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise _input_error(first, source) from None
    return Layer(
        name,
        tuple(policy for pack in dict.fromkeys(config.packs) for policy in shipped.pack("optional", pack)),
        tuple(
            Waiver(**dict(waiver), place=place)
            for waiver, place in zip(config.waive, source.waiver_places(), strict=False)
        ),
        Options(tuple(host.lower() for host in config.allowed_hosts), config.max_agents),
    )


def _input_error(error: "ErrorDetails", source: _Source) -> InputError:
    kind, location, value = error["type"], error["loc"], error["input"]
    key = next(part for part in reversed(location) if isinstance(part, str))
    in_waiver = location[0] == "waive" and len(location) > 1
    table = next(islice(source.waiver_places(), int(location[1]), None)) if in_waiver else source.place(key)
    place = source.place(str(value) if isinstance(location[-1], int) else key, table.line or 1)
    if kind == "extra_forbidden":
        keys = (WaiverTable if in_waiver else ConfigFile).model_fields
        return InputError(f"unknown key `{key}`", hint=f"Use {', '.join(keys)}.", place=place)
    if kind in ("missing", "model_type"):
        hint = "The reason is logged with each call that the waiver lets through."
        return InputError("a waiver needs a `policy` and a `reason`", hint=hint, place=table)
    if kind == "value_error":
        message, hint = error["ctx"]["error"].args
        return InputError(
            message.format(key=key, value=value), hint=hint, place=table if in_waiver else place
        )
    hint = "Start each with `[[waive]]`." if key == "waive" else _HINTS.get(kind, f"{error['msg']}.")
    verb = "hold" if isinstance(location[-1], int) else "be"
    return InputError(f"`{key}` cannot {verb} `{value}`", hint=hint, place=place)
