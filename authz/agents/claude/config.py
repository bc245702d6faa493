"""How one deployment enforces. `deploy` writes it, and the authorizer and the backstop read it."""

import json
from typing import NamedTuple

from chain.errors import InputError, Place

FORMAT = 1
SEAT_NAME = "lastword"
SEAT_ID = "lastword@lastword"
CONFIG_FILE = "config.json"


class Config(NamedTuple):
    """The choices made at `deploy`."""

    #: Installed by an admin, so the user cannot waive the baseline.
    managed: bool = False
    #: Rehearse `tool.call` guards from the first call, and not only once one has failed.
    strict: bool = False
    #: Log verdicts without imposing them.
    observe: bool = False
    baseline: bool = True

    @classmethod
    def parse(cls, content: bytes, file: str) -> "Config":
        """Read the content of `file`. Anything but what `text` writes is refused."""
        place, hint = Place(file), "Run `lastword deploy --apply` again."
        try:
            fields = json.loads(content)
        except ValueError as error:
            raise InputError(f"not JSON: {error}", hint=hint, place=place) from None
        if not isinstance(fields, dict) or fields.pop("format", None) != FORMAT:
            raise InputError(f"this lastword reads only format {FORMAT}", hint=hint, place=place)
        if set(fields) != set(cls._fields) or not all(isinstance(value, bool) for value in fields.values()):
            raise InputError(f"expected true or false for {', '.join(cls._fields)}", hint=hint, place=place)
        return cls(**fields)

    def text(self) -> str:
        return json.dumps({"format": FORMAT, **self._asdict()}, indent=2) + "\n"
