"""The stubs file: `{"format": 1, "stubs": [...]}`."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from chain import jsontext
from chain.errors import InputError, Place, check_format
from chain.files import read_limited
from chain.jsontext import JsonPath
from chain.trace import Json

FORMAT = 1
_EXAMPLE = 'Write it like {"format": 1, "stubs": [{"call": "process.run", "value": "main"}]}.'


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


Model = TypeVar("Model", bound=Strict)


class Entry(Strict):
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


class _File(Strict):
    format: int = Field(default=FORMAT, ge=1)
    stubs: list[Entry]


def entries_in(path: str | os.PathLike[str]) -> list[Entry]:
    return read_checked(path, _File, "stubs file", _EXAMPLE)[0].stubs


def read_checked(
    path: str | os.PathLike[str], model: type[Model], kind: str, example: str
) -> tuple[Model, Callable[[JsonPath], Place]]:
    """One of our JSON files, and a way to find the place of a value in it. Raises InputError."""
    name = os.fspath(path)
    try:
        text = read_limited(Path(path)).decode("utf-8-sig")
        data = jsontext.parse(text)
    except OSError as error:
        raise InputError(f"cannot read the {kind} `{name}`: {error.strerror}", hint=example) from error
    except UnicodeDecodeError as error:
        raise InputError(f"the {kind} is not UTF-8", hint="Save it as UTF-8.", place=Place(name)) from error
    except json.JSONDecodeError as error:
        place = Place(name, error.lineno, error.colno)
        raise InputError(f"the {kind} is not JSON: {error.msg}", hint=example, place=place) from error
    source = jsontext.JsonText(text)

    def place_of(at: JsonPath) -> Place:
        return Place(name, *source.position(source.trail(at)[-1].key_start))

    if isinstance(data, dict) and "format" in data:
        check_format(data["format"], FORMAT, place_of(("format",)))
    try:
        return model.model_validate(data), place_of
    except ValidationError as error:
        fault = error.errors()[0]
        place = place_of(fault["loc"])
        why = "Input should be an object" if fault["type"] == "model_type" else fault["msg"]
        where = jsontext.dotted(fault["loc"]) or f"the {kind}"
        raise InputError(f"`{where}`: {why}", hint=example, place=place) from error
