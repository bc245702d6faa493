"""How one deployment enforces. `deploy` writes it, and the authorizer and the backstop read it."""

import json
from typing import NamedTuple

from authz.agents import CLAUDE

SEAT_NAME = "lastword"
SEAT_ID = "lastword@lastword"
CONFIG_FILE = "config.json"
#: Read while a copy has emptied the other.
SPARE_CONFIG_FILE = "config.spare.json"
#: How many characters of a tool's output are searched for secrets.
MAX_OUTPUT = 100_000


class Config(NamedTuple):
    """The choices made at `deploy`."""

    #: Installed by an admin, so the user cannot waive the baseline.
    managed: bool = False
    #: Log verdicts without imposing them.
    observe: bool = False
    baseline: bool = True

    def repair(self, on_windows: bool, agent: str = CLAUDE) -> str:
        """The command that puts a damaged deployment right, and keeps these choices."""
        command = f"{'sudo ' * (not on_windows)}lastword deploy" if self.managed else "lastword deploy --user"
        command += f" --agent {agent}" * (agent != CLAUDE)
        return f"{command}{' --observe' * self.observe}{' --no-baseline' * (not self.baseline)} --apply"

    def remedy(self, on_windows: bool, agent: str = CLAUDE) -> str:
        """What a message says to run. A machine that was given a bundle has no `lastword` command."""
        return f"`{self.repair(on_windows, agent)}`{' or the `install` of the bundle' * self.managed}"

    def text(self) -> str:
        # Sessions that began under 0.1.0 read this file too, and refuse it without `strict`.
        return json.dumps({"format": 1, **self._asdict(), "strict": False}, indent=2) + "\n"
