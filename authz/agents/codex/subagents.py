"""The subagents that run in one Codex process, told from a list of events in the session's state."""

import time

from authz.agents.judge import storable
from authz.session import Session

#: How long an agent may take to start once that is allowed. One that has not has failed to.
_SECONDS_TO_START = 10


class Subagents:
    def __init__(self, session: Session, process: str) -> None:
        self._session, self._kind = session, f"codex {process}"

    def note(self, event: str, id: str, type: str = "", model: str = "") -> None:
        """`event` is `allowed`, `started` or `ended`."""
        self._session.add(self._kind, [storable("\n".join((f"{time.time():.6f}", event, id, model, type)))])

    def running(self) -> list[tuple[str, str]]:
        """The type and model of each. Raises StateError."""
        allowed: list[tuple[str, str]] = []
        started: dict[str, tuple[str, str]] = {}
        for line in sorted(self._session.members(self._kind)):
            when, event, id, model, type = line.split("\n", 4)
            if event == "allowed" and time.time() - float(when) < _SECONDS_TO_START:
                allowed.append((type, model))
            elif event == "started":
                started[id] = type, model
                del allowed[:1]
            elif event == "ended":
                started.pop(id, None)
        return [*started.values(), *allowed]
