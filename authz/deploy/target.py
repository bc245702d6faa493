"""Where a deployment stands on a machine."""

import shlex
import sys
from pathlib import Path
from typing import Literal, NamedTuple

from authz.agents import NAMES
from authz.agents.claude.policies import ClaudeCode
from authz.agents.config import CONFIG_FILE, SEAT_ID, Config
from authz.deploy.runtime.versions import START, program_named
from authz.policy.deployed import OLD_RECEIPT
from chain.errors import InputError
from chain.machine import Machine

MARKETPLACE = SEAT_ID.partition("@")[2]
#: Beside the runtime, the folders in which a whole bundle and one of policies alone keep their steps.
STEPS, POLICY_STEPS = "bundle", "policy-bundle"
AS_ADMIN = "Run it as an administrator." if sys.platform == "win32" else "Run it with sudo."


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
        return f"{self.programs}/runtime"

    @property
    def programs(self) -> str:
        return f"{self._for_programs if self.is_managed else self.settings_dir}/lastword"

    @property
    def start(self) -> str:
        """The program that starts the runtime."""
        return f"{self.runtime}/{program_named(START, self.machine.os)}"

    @property
    def lock(self) -> str:
        """Outside every folder that a deployment makes or removes."""
        return f"{self._for_programs if self.is_managed else self.machine.home}/.lastword.lock"

    @property
    def repair(self) -> str:
        """The command that puts a damaged deployment right."""
        return Config(self.is_managed).repair(self.machine.os == "windows")

    @property
    def _for_programs(self) -> str:
        return "/c/Program Files" if self.machine.os == "windows" else "/opt"

    @property
    def policies(self) -> str:
        return ClaudeCode(self.machine).policy_folders()[self.scope]

    @property
    def receipt(self) -> str:
        return f"{self.settings_dir}/lastword/receipt.json"

    @property
    def old_receipt(self) -> str:
        """That of 0.1.0. A bundle leaves it alone, since it tells that release's policies from an admin's."""
        return f"{self.settings_dir}/lastword/{OLD_RECEIPT}"

    def shown(self, path: str) -> str:
        return self.machine.files.shown(path)

    def quoted(self, path: str) -> str:
        """The path as a word for the machine's shell, which on Windows is PowerShell."""
        if self.machine.os == "windows":
            return "'{}'".format(self.shown(path).replace("'", "''"))
        return shlex.quote(path)

    def on_host(self, path: str) -> Path:
        if (found := self.machine.files.host_path(path)) is None:
            raise InputError(f"{path} cannot be reached", hint="Look for a link that leads to itself.")
        return found


def deployed_scopes(machine: Machine) -> list[str]:
    """The scopes that have a runtime for Claude Code on this machine."""
    targets = (Target(machine, "managed"), Target(machine, "user"))
    return [
        target.scope
        for target in targets
        if machine.files.exists(target.runtime) and not _is_for_others(target)
    ]


def _is_for_others(target: Target) -> bool:
    names = set(target.machine.files.list(target.runtime))
    return CONFIG_FILE not in names and not names.isdisjoint(NAMES)


def deployed_target(machine: Machine) -> Target:
    """The deployment that counts: the managed one, unless there is only a personal one."""
    return Target(machine, "user" if deployed_scopes(machine) == ["user"] else "managed")
