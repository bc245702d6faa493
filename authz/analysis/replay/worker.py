"""Replays one piece of a file."""

import json
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from authz.analysis.replay.entries import entries_in
from authz.analysis.replay.evaluator import Evaluator
from authz.analysis.replay.inputs import Piece, lines_of
from authz.analysis.replay.tally import Tally
from chain.errors import Place

_LINES_PER_REPORT = 200


class Task(NamedTuple):
    piece: Piece
    #: Where the file's calls were made, if its lines do not each say.
    project: str | None
    samples: int
    #: Where to write the changes, of which there may be too many to hold. None without a comparison.
    changes: Path | None


def replay_piece(task: Task, evaluator: Evaluator, advance: Callable[[int], object]) -> Tally:
    """The piece's tally. `advance` is told of the bytes as they are done."""
    file, reported = task.piece.input, task.piece.start
    tally = Tally(task.samples)
    try:
        with task.changes.open("w", encoding="ascii") if task.changes else nullcontext() as changes:
            for line, position in lines_of(task.piece):
                tally.lines += 1
                place = Place(file.name, tally.lines)
                entries = None if line is None else entries_in(line, file)
                if entries is None:
                    tally.count_damage(place)
                for entry in entries or ():
                    verdict, *others = evaluator.verdicts(
                        entry._replace(project=entry.project or task.project)
                    )
                    tally.count(entry.call, verdict, place)
                    if others and (change := tally.compare(entry.call, verdict, others[0], place)):
                        print(json.dumps(change), file=changes)
                if tally.lines % _LINES_PER_REPORT == 0:
                    advance(position - reported)
                    reported = position
    finally:
        evaluator.end_sessions()
    advance(task.piece.end - reported)
    return tally
