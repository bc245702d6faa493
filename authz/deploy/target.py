"""Where a deployment stands on a machine."""

from typing import Literal, NamedTuple

from authz.agents.claude.config import SEAT_ID
from authz.agents.claude.policies import ClaudeCode
from chain.machine import Machine

MARKETPLACE = SEAT_ID.partition("@")[2]
LAUNCHER = "run.py"


class Target(NamedTuple):
    """A machine, and whether lastword goes into its managed settings or into one user's."""

    machine: Machine
    scope: Literal["managed", "user"]

    @property
    def is_managed(self) -> bool:
        return self.scope == "managed"

    @property
    def settings_dir(self) -> str:
        return self.machine.managed_dir if self.is_managed else self.machine.config_dir

    @property
    def settings_file(self) -> str:
        """The file that holds lastword's keys. The drop-in's name sorts early, as its mods must."""
        name = "managed-settings.d/00-lastword.json" if self.is_managed else "settings.json"
        return f"{self.settings_dir}/{name}"

    @property
    def runtime(self) -> str:
        """The folder with the seat and all the code that decides. It is also the seat's marketplace."""
        return "/opt/lastword/runtime" if self.is_managed else f"{self.settings_dir}/lastword/runtime"

    @property
    def policies(self) -> str:
        return ClaudeCode(self.machine).policy_folders()[self.scope]

    @property
    def receipt(self) -> str:
        return f"{self.settings_dir}/lastword/deployment.json"


def deployed_scopes(machine: Machine) -> list[str]:
    """The scopes that have a runtime on this machine."""
    targets = (Target(machine, "managed"), Target(machine, "user"))
    return [target.scope for target in targets if machine.files.exists(target.runtime)]
