"""Reads a deployment's `config.json`. The backstop does so on every call, so it must import little."""

import json

from authz.agents.claude.config import Config
from chain.errors import InputError, Place


def parse_config(content: bytes, file: str) -> Config:
    """Anything but what `Config.text` writes is refused, apart from the `strict` that 0.1.0 wrote."""
    try:
        fields = {**json.loads(content)}
    except (ValueError, TypeError, RecursionError):
        raise _damaged("it is no JSON object", file) from None
    config = Config(**{name: fields.get(name) is True for name in Config._fields})
    written = json.loads(config.text())
    for name in sorted({*fields, *written} - {"strict"}):
        if name not in written:
            raise _damaged(f"`{name}` is no known field", file)
        if repr(fields.get(name)) != repr(written[name]):
            raise _damaged(f"`{name}` must be {'1' if name == 'format' else 'true or false'}", file)
    return config


def _damaged(message: str, file: str) -> InputError:
    return InputError(message, hint="Run `lastword deploy --apply` again.", place=Place(file))
