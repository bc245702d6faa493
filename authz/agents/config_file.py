"""Reads a deployment's `config.json`. The backstop does so on every call, so it must import little."""

import json
from collections.abc import Callable

from authz.agents.config import CONFIG_FILE, SPARE_CONFIG_FILE, Config
from chain.errors import InputError, Place


def read_config(file: str, read: Callable[[str], bytes | None]) -> Config:
    """`cp` empties one file at a time, so the spare is whole while the other is empty."""
    if (content := read(file)) is None:
        raise _damaged("it is missing", file)
    spare = file.removesuffix(CONFIG_FILE) + SPARE_CONFIG_FILE
    return parse_config(content or read(spare) or read(file) or b"", file)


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
    return InputError(message, hint="Deploy, or install the bundle, again.", place=Place(file))
