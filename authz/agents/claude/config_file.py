"""Reads a deployment's `config.json`. Apart from `Config`, so that only its readers import pydantic."""

from typing import Literal

from pydantic import BaseModel, ValidationError

from authz.agents.claude.config import Config
from chain.errors import InputError, Place


class _ConfigFile(BaseModel, extra="forbid", strict=True):
    format: Literal[1]
    managed: bool
    strict: bool
    observe: bool
    baseline: bool


def parse_config(content: bytes, file: str) -> Config:
    """Anything but what `Config.text` writes is refused."""
    try:
        fields = _ConfigFile.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        message = ": ".join([*(f"`{key}`" for key in first["loc"]), first["msg"]])
        raise InputError(message, hint="Run `lastword deploy --apply` again.", place=Place(file)) from None
    return Config(**fields.model_dump(include=set(Config._fields)))
