"""The stubs file: `{"format": 1, "stubs": [...]}`."""

import json
import os
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from chain import jsontext
from chain.errors import InputError, Place
from chain.files import read_limited
from chain.jsontext import lookup
from chain.trace import Json

FORMAT = 1
_EXAMPLE = 'Write it like {"format": 1, "stubs": [{"call": "process.run", "value": "main"}]}.'


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    call: str = Field(pattern=r"^(\*|[a-zA-Z][\w-]*\.[\w*]+)$")
    when: dict[str, Json] | None = None
    value: Json = None
    reject: str | None = None
    never: bool = False
    after_ms: float = Field(default=0, ge=0, allow_inf_nan=False)
    mod: str | None = None

    @model_validator(mode="after")
    def _ends_one_way(self) -> Self:
        if (self.value is not None) + (self.reject is not None) + self.never > 1:
            raise ValueError("give only one of `value`, `reject` and `never`")
        return self


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    format: int = Field(default=FORMAT, ge=1)
    stubs: list[Entry]


def entries_in(path: str | os.PathLike[str]) -> list[Entry]:
    name = os.fspath(path)
    try:
        text = read_limited(Path(path)).decode("utf-8-sig")
        data = jsontext.parse(text)
    except OSError as error:
        raise InputError(f"cannot read the stubs file `{name}`: {error.strerror}", hint=_EXAMPLE) from error
    except UnicodeDecodeError as error:
        raise InputError(
            "the stubs file is not UTF-8", hint="Save it as UTF-8.", place=Place(name)
        ) from error
    except json.JSONDecodeError as error:
        place = Place(name, error.lineno, error.colno)
        raise InputError(f"the stubs file is not JSON: {error.msg}", hint=_EXAMPLE, place=place) from error
    if isinstance(version := lookup(data, "format"), int) and version > FORMAT:
        message = f"the stubs file has format {version}, and this lastword reads {FORMAT}"
        raise InputError(message, hint="Upgrade lastword.", place=Place(name))
    try:
        return _File.model_validate(data).stubs
    except ValidationError as error:
        fault, source = error.errors()[0], jsontext.JsonText(text)
        place = Place(name, *source.position(source.trail(fault["loc"])[-1].key_start))
        why = "Input should be an object" if fault["type"] == "model_type" else fault["msg"]
        where = jsontext.dotted(fault["loc"]) or "the stubs file"
        raise InputError(f"`{where}`: {why}", hint=_EXAMPLE, place=place) from error
