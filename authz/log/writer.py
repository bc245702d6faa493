"""Writes one record for each decision."""

import json
import os
import time
from functools import cache
from pathlib import Path

from authz.decision import Verdict, Vote
from authz.log.files import KEPT_FILES, MAX_FILE_BYTES, Appender
from authz.log.records import FIRST_AGENT, FORMAT, LoggedVote, Outcome, Record
from authz.log.trimming import Trimmer
from authz.secrets import Masker
from authz.secrets.masking import Known
from chain.trace import Call, Json

_MAX_REASON = 2_000


class DecisionLog:
    """A folder of JSON Lines files that only its owner can read."""

    def __init__(self, folder: Path, *, max_bytes: int = MAX_FILE_BYTES, kept: int = KEPT_FILES) -> None:
        self._appender = Appender(Path(folder), max_bytes, kept)
        #: Why the latest record was lost; None if it was written.
        self.failure: str | None = None
        self._lost = 0

    def record(
        self,
        call: Call,
        verdict: Verdict,
        *,
        revision: str,
        session: str = "",
        user: str = "",
        coding_agent: str = FIRST_AGENT,
        project: str = "",
        cwd: str = "",
        tool_use_id: str = "",
        final: Call | None = None,
        event: str = "tool.check",
        imposed: bool = True,
        outcome: Outcome = "unknown",
        known: Known | None = None,
    ) -> str | None:
        """Log a decision and give its id, or None if it was lost. A failure never reaches the caller.

        `known` finds the secrets that the session has read.
        """
        try:
            identifier = os.urandom(6).hex()
            masker = Masker(known)
            rewrite = final if final and final.input != call.input else None
            record: Record = {
                "lastword_log": FORMAT,
                "id": identifier,
                "time": _now(),
                "verdict": verdict.decision,
                "imposed": imposed,
                "outcome": outcome,
                "event": event,
                "session": session,
                "user": user,
                "host": _host(),
                "coding_agent": coding_agent,
                "agent": call.agent,
                "mod": call.mod,
                "tool_use_id": tool_use_id,
                "project": project,
                "cwd": cwd,
                "tool": call.tool,
                "input": _cleaned(call.input, "input", masker),
                "final_input": _cleaned(rewrite.input, "final_input", masker) if rewrite else None,
                "votes": [_vote(vote, f"votes.{n}", masker) for n, vote in enumerate(verdict.votes)],
                "redacted": [{"field": field, "kind": kind} for field, kind in masker.removed],
                "revision": revision,
                "lost_before": self._lost,
            }
            self._appender.append(json.dumps(record, separators=(",", ":")).encode() + b"\n")
        except Exception as error:
            cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
            self.failure = f"{self._appender.folder}: {cause}"
            self._lost += 1
            return None
        self.failure, self._lost = None, 0
        return identifier


def _cleaned(value: Json, field: str, masker: Masker) -> Json:
    return masker.value(Trimmer(masker.removed).value(value, field), field)


def _vote(vote: Vote, field: str, masker: Masker) -> LoggedVote:
    def cleaned(text: str, name: str) -> str:
        return masker.value(Trimmer(masker.removed).text(text, name, _MAX_REASON), name)

    # A rule's text and a hook's command line can hold a secret. Other sources are ids.
    written = vote.kind in ("rule", "hook")
    return {
        "kind": vote.kind,
        "source": cleaned(vote.source, f"{field}.source") if written else vote.source,
        "decision": vote.decision,
        "reason": cleaned(vote.reason, f"{field}.reason"),
        "place": str(vote.place) if vote.place else None,
    }


@cache
def _host() -> str:
    # Importing `socket` would add to the start of every session.
    if hasattr(os, "uname"):
        return os.uname().nodename
    import socket

    return socket.gethostname()


def _now() -> str:
    seconds, milliseconds = divmod(time.time_ns() // 10**6, 1000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{milliseconds:03}Z"
