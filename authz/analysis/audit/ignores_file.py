"""The file given to `--ignore-file`."""

import tomllib
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from authz.analysis.audit.ignores import Ignore, checked
from chain.errors import InputError, Place, check_format
from chain.files import read_limited
from chain.jsontext import dotted

FORMAT = 1

_HINT = f"Write `version = {FORMAT}`, then an `[[ignore]]` table with `id` and `reason` for each."


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    id: str
    reason: str
    file: str = "*"
    containing: str = ""


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    version: int
    ignore: tuple[_Entry, ...] = ()


def read_ignores(path: Path, kinds: Sequence[str] = ()) -> list[Ignore]:
    place = Place(str(path))
    try:
        written = tomllib.loads(read_limited(path).decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"not UTF-8 TOML: {error}", hint=_HINT, place=place) from None
    check_format(written.get("version", FORMAT), FORMAT, place, "version")
    try:
        entries = _File.model_validate(written).ignore
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"`{dotted(fault['loc'])}`: {fault['msg']}", hint=_HINT, place=place) from None
    return [checked(Ignore(**entry.model_dump()), place, kinds) for entry in entries]
