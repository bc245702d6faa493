"""Replays pieces of files, alone or together."""

import json
from collections.abc import Callable, Generator, Sequence
from contextlib import nullcontext
from functools import partial
from heapq import heappop, heappush
from pathlib import Path
from typing import NamedTuple

from authz.analysis.replay.costs import cost_in
from authz.analysis.replay.entries import entries_in
from authz.analysis.replay.evaluator import Evaluator
from authz.analysis.replay.inputs import Piece, lines_of
from authz.analysis.replay.tally import Tally
from chain.errors import Place

_LINES_PER_REPORT = 200
#: The links that were followed are forgotten after this many, so that memory does not grow.
_STEPS_PER_BURST = 5_000


class Task(NamedTuple):
    piece: Piece
    #: Where the file's calls were made, if its lines do not each say.
    project: str | None
    samples: int
    #: Where to write the changes, of which there may be too many to hold. None without a comparison.
    changes: Path | None


def replay_together(
    tasks: Sequence[Task], evaluator: Evaluator, advance: Callable[[int], object], *, with_costs: bool = False
) -> list[Tally]:
    """Each piece's tally, with all their lines taken in the order of time, since they share state.

    `advance` is told of the bytes as they are done.
    """
    tallies = [Tally(task.samples) for task in tasks]
    steps = [
        _steps(task, evaluator, tally, advance, with_costs=with_costs)
        for task, tally in zip(tasks, tallies, strict=True)
    ]
    # A file is opened only once its time has come.
    due = sorted((task.piece.input.first_time, number) for number, task in enumerate(tasks))
    try:
        while due:
            with evaluator.unchanging():
                for _ in range(_STEPS_PER_BURST):
                    if not due:
                        break
                    now, number = heappop(due)
                    if (time := next(steps[number], None)) is not None:
                        heappush(due, (max(now, time), number))
    finally:
        for each in steps:
            each.close()
        evaluator.end_sessions()
    return tallies


def _steps(
    task: Task, evaluator: Evaluator, tally: Tally, advance: Callable[[int], object], *, with_costs: bool
) -> Generator[float, None, None]:
    """Yields the time of each line that has one, before judging it, and 0 for other calls."""
    file, reported = task.piece.input, task.piece.start
    with task.changes.open("w", encoding="ascii") if task.changes else nullcontext() as changes:
        for line, position in lines_of(task.piece):
            tally.lines += 1
            place = Place(file.name, tally.lines)
            entries = None if line is None else entries_in(line, file)
            if entries is None:
                tally.count_damage(place)
            cost = cost_in(line, file) if with_costs and line else None
            if entries or (cost and cost.time):
                yield (entries[0].time if entries else cost and cost.time) or 0
            if cost:
                evaluator.charge(cost._replace(session=cost.session or file.name))
            if line and not entries:
                evaluator.take_results(line)
            for entry in entries or ():
                if task.project and not entry.project:
                    entry = entry._replace(project=task.project)
                verdict, *others = evaluator.verdicts(entry, file.name, is_alone=file.kind == "commands")
                call = partial(evaluator.shown, entry, file.name)
                tally.count(call, verdict, place)
                if others and (change := tally.compare(call, verdict, others[0], place)):
                    print(json.dumps(change), file=changes)
            if tally.lines % _LINES_PER_REPORT == 0:
                advance(position - reported)
                reported = position
    advance(task.piece.end - reported)
