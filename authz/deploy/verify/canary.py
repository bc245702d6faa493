"""The canary's call in any agent, and its records in the decision log."""

import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from authz.log import read_log
from authz.log.files import log_files
from chain.trace import Json

MAX_QUOTE = 400


class Canary(NamedTuple):
    ran: bool
    #: What the model was told. None if the call was never finished.
    told: str | None
    #: The end of what the agent printed.
    output: str
    #: The decision log's, on that session.
    records: list[Json]

    @property
    def quote(self) -> str:
        return (self.told or "")[:MAX_QUOTE]


def answer_job(send_canary: Callable[..., object]) -> None:
    """The main of a probe. It starts with no environment, so the job names the temporary folder."""
    job = json.load(sys.stdin)
    tempfile.tempdir = job.pop("temporary", None)
    json.dump(send_canary(**job), sys.stdout)


def newest_records(log_folder: str) -> list[Json]:
    """A log can be long, and it rotates at most once in so short a session."""
    newest = log_files(Path(log_folder))[-2:] if Path(log_folder).is_dir() else []
    return [record for file in newest for record in read_log(file)]


def deniers(record: Json) -> set[str]:
    return {vote["source"] for vote in record["votes"] if vote["decision"] == "deny"}
