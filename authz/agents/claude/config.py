"""How one deployment enforces. `deploy` writes it, and the authorizer and the backstop read it."""

import json
from typing import NamedTuple

SEAT_NAME = "lastword"
SEAT_ID = "lastword@lastword"
CONFIG_FILE = "config.json"
#: Read while a copy has emptied the other.
SPARE_CONFIG_FILE = "config.spare.json"


class Config(NamedTuple):
    """The choices made at `deploy`."""

    #: Installed by an admin, so the user cannot waive the baseline.
    managed: bool = False
    #: Log verdicts without imposing them.
    observe: bool = False
    baseline: bool = True

    def text(self) -> str:
        return json.dumps({"format": 1, **self._asdict()}, indent=2) + "\n"
