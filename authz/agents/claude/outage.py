"""What the backstop can tell of a live session whose seat is not answering."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from authz.agents.config import SEAT_ID, Config
from chain.machine import Machine, is_set
from chain.settings import Settings
from chain.versions import NEWEST, Since, Version

#: Names the last dead authorizer past which a call was let through.
_MARKER = "lastword/restarting"
#: Names the latest sessions whose person has been told why the seat is down.
_TOLD, _MOST_TOLD = "lastword/told", 100


class Outage:
    """`claude_pid` is the process that runs the hook, and `machine.env` the hook's environment."""

    def __init__(self, machine: Machine, settings: Settings, claude_pid: str) -> None:
        self._machine, self._settings, self._pid = machine, settings, claude_pid
        self._seat = machine.env.get("LASTWORD_SEAT", "")
        self._marker = Path(machine.files.shown(machine.config_dir), _MARKER)
        self._has_worker = self._find_worker()
        stood_down = f"{claude_pid}:down "
        #: What a seat that stood down has said.
        self._stand_down_reason = (
            self._seat.removeprefix(stood_down) if self._seat.startswith(stood_down) else ""
        )
        was_seated = (
            self._seat.startswith(f"{claude_pid}:") and not self._stand_down_reason and self._seat_can_load()
        )
        did_not_restart = was_seated and self._marked() == self._seat
        #: Only the authorizer died, and the seat starts another when this call reaches it.
        self.seat_restarts = was_seated and not did_not_restart and self._has_worker is not False
        #: Where threads cannot be listed, a sound seat that did not restart has lost its worker.
        self.worker_is_down = did_not_restart if self._has_worker is None else not self._has_worker

    @property
    def cause(self) -> str:
        """What the release has to do with the outage, if anything."""
        version = self._machine.version
        if self._stand_down_reason:
            return f"The seat stood down: {self._stand_down_reason}."
        if self.seat_restarts:
            return ""
        if self._machine.version_is_assumed:
            return f"The seat is down, and Claude Code does not say which release it is. {NEWEST} is assumed."
        if version > NEWEST:
            return (
                f"The seat is down on Claude Code {version}, which is newer than {NEWEST}, the last checked."
            )
        if version < Since.ENFORCEABLE:
            return f"The seat does not run on Claude Code {version}, which is older than {Since.ENFORCEABLE}."
        return ""

    def notice(self, session: str, config: Config) -> str:
        """The cause with its repair, once a session. A seat that stood down has said it already."""
        if self._stand_down_reason or not self.cause:
            return ""
        file = self._marker.parents[1] / _TOLD
        with suppress(OSError):
            if session in (told := file.read_text(errors="replace").split() if file.exists() else []):
                return ""
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("\n".join([*told[-_MOST_TOLD:], session]), errors="replace")
        repair = "Run `claude update`"
        if self._machine.version > NEWEST:
            repair = f"Upgrade lastword, then run {config.remedy(self._machine.os == 'windows')}"
        elif self._machine.version_is_assumed:
            repair = "`lastword verify` says why"
        return f"{self.cause} Only the policies are enforced. {repair}."

    def leave_to_the_seat(self) -> bool:
        """Note that a call goes on to the seat. False if that cannot be noted."""
        try:
            self._marker.parent.mkdir(parents=True, exist_ok=True)
            self._marker.write_text(self._seat)
        except OSError:
            return False
        return True

    def _marked(self) -> str | None:
        with suppress(OSError, ValueError):
            return self._marker.read_text()
        return None

    def _find_worker(self) -> bool | None:
        """Whether Claude Code has the thread in which all mods run. None if that cannot be told."""
        machine = self._machine
        is_known = Since.MODS <= machine.version <= NEWEST and not machine.version_is_assumed
        if not is_known or is_set(machine.env.get("CLAUDE_CODE_HOOKS_SAME_THREAD")):
            return None
        threads = Path("/proc", self._pid, "task")
        try:
            names = [(threads / thread / "comm").read_bytes() for thread in os.listdir(threads)]
        except OSError:
            return None
        # A wrapper such as a shell has one thread, and says nothing of Claude Code's.
        return any(name.startswith(b"hooks") for name in names) if len(names) > 1 else None

    def _seat_can_load(self) -> bool:
        from chain.mods.source import read_source
        from chain.plugins.loader import what_loads

        mods = what_loads(self._machine, self._settings).mods
        sources = (read_source(mod.plugin) for mod in mods if mod.plugin.id == SEAT_ID)
        return any(not (source.refusals or source.unparsed) for source in sources)


def running_version(env: Mapping[str, str]) -> Version | None:
    """The release that started this hook."""
    found = re.match(r"claude-code_(\d{1,6})-(\d{1,6})-(\d{1,6})_", env.get("AI_AGENT", ""))
    return Version(*map(int, found.groups())) if found else None
