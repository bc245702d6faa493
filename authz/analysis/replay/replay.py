"""A whole replay: plans the pieces, runs them, and adds up what they found."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

from authz.analysis.replay.evaluator import Evaluator, Setup
from authz.analysis.replay.inputs import Input, Piece, logged_projects, pieces_of, project_of
from authz.analysis.replay.tally import Change, Tally, moved
from authz.analysis.replay.worker import Task, replay_together
from chain.errors import Place

#: For less input than this, starting processes costs more than it saves.
_WORTH_A_POOL = 2**15


class Replay:
    """One run over some files. `scratch` is a private folder that lasts until its changes are read."""

    def __init__(self, inputs: Sequence[Input], setup: Setup, scratch: Path, samples: int = 3) -> None:
        self.tally = Tally(samples)
        self._setup = setup
        self._keeps_state = cache(self._has_stateful_session)
        self._lines_before: list[int] = []
        projects = {self._project_of(file) for file in inputs}.union(*map(logged_projects, inputs))
        #: Whether marks or spend pass from call to call, and from file to file.
        self._is_serial = any(each.keeps_state for project in projects for each in setup.policies_in(project))
        self._tasks = [
            Task(piece, project, samples, scratch / f"changes-{number}" if setup.against else None)
            for number, (piece, project) in enumerate(each for file in inputs for each in self._plan(file))
        ]

    def run(self, jobs: int | None = None, advance: Callable[[int], object] = lambda count: None) -> Tally:
        """Judge every call, on `jobs` processes or on every core. The result is the same on any number."""
        lines = 0
        for task, tally in zip(self._tasks, self._tallies(jobs or _cores(), advance), strict=True):
            lines = lines if task.piece.start else 0
            self._lines_before.append(lines)
            self.tally.add(tally, lines)
            lines += tally.lines
        if self._setup.run_hooks:
            with self._setup.session_in(None) as session:
                self.tally.hook_report = self.tally.hooks.report(
                    (*session.settings.hooks, *session.lineup.hooks)
                )
        return self.tally

    def changes(self) -> Iterator[Change]:
        """After `run`, each call whose verdict differs under the other policies."""
        for task, lines_before in zip(self._tasks, self._lines_before, strict=True):
            if task.changes:
                with task.changes.open("rb") as lines:
                    for place, *rest in map(json.loads, lines):
                        yield Change(moved(Place(*place), lines_before), *rest)

    def _plan(self, file: Input) -> list[tuple[Piece, str | None]]:
        project, pieces = self._project_of(file), pieces_of(file)
        if len(pieces) > 1 and (self._is_serial or file.session or self._keeps_state(project)):
            pieces = [Piece(file, 0, file.size)]
        return [(piece, project) for piece in pieces]

    def _project_of(self, file: Input) -> str | None:
        return file.first_cwd and project_of(file, self._setup.machine.files.absolute(file.first_cwd))

    def _has_stateful_session(self, project: str | None) -> bool:
        with self._setup.session_in(project) as session:
            return self._setup.keeps_state(session)

    def _tallies(self, jobs: int, advance: Callable[[int], object]) -> Iterator[Tally]:
        if self._is_serial:
            yield from replay_together(self._tasks, Evaluator(self._setup), advance, with_costs=True)
            return
        # A session and its subagents share the secrets that they have read.
        numbers: dict[object, list[int]] = {}
        for number, task in enumerate(self._tasks):
            numbers.setdefault(task.piece.input.session or number, []).append(number)
        groups = [[self._tasks[number] for number in group] for group in numbers.values()]
        done: dict[int, Tally] = {}
        results = zip(numbers.values(), self._replayed(groups, min(jobs, len(groups)), advance), strict=True)
        due = 0
        for group, tallies in results:
            done.update(zip(group, tallies, strict=True))
            while due in done:
                yield done.pop(due)
                due += 1

    def _replayed(
        self, groups: list[list[Task]], jobs: int, advance: Callable[[int], object]
    ) -> Iterator[list[Tally]]:
        if jobs > 1 and sum(task.piece.end - task.piece.start for task in self._tasks) > _WORTH_A_POOL:
            from authz.analysis.replay.pool import tallies

            return tallies(groups, self._setup, jobs, advance)
        evaluator = Evaluator(self._setup)
        return (replay_together(group, evaluator, advance) for group in groups)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
