"""Spreads pieces over processes, and gives their tallies back in order."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ProcessPoolExecutor, wait
from itertools import islice
from multiprocessing.sharedctypes import Synchronized
from multiprocessing.synchronize import Event

from authz.analysis.replay.evaluator import Evaluator, Setup
from authz.analysis.replay.tally import Tally
from authz.analysis.replay.worker import Task, replay_together

_QUEUED_PER_PROCESS = 64
_SECONDS_PER_REPORT = 0.2


class _Worker:
    """What one child process keeps between pieces."""

    current: "_Worker"

    def __init__(self, setup: Setup, done: "Synchronized[int]", stop: Event) -> None:
        self.evaluator = Evaluator(setup)
        self._done, self._stop = done, stop
        _Worker.current = self
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        threading.Thread(target=_exit_with_parent, daemon=True).start()

    def advance(self, count: int) -> None:
        if self._stop.is_set():
            raise CancelledError
        with self._done.get_lock():
            self._done.value += count


def tallies(
    groups: Sequence[Sequence[Task]], setup: Setup, jobs: int, advance: Callable[[int], object]
) -> Iterator[list[Tally]]:
    """Each group's tallies, in the groups' order. `advance` is told of the bytes as they are done."""
    done, stop, reported = multiprocessing.Value("q", 0), multiprocessing.Event(), 0
    waiting = iter(groups)
    running: deque[Future[list[Tally]]] = deque()
    pool = ProcessPoolExecutor(jobs, initializer=_Worker, initargs=(setup, done, stop))
    try:
        for _ in groups:
            room = jobs * _QUEUED_PER_PROCESS - len(running)
            running.extend(pool.submit(_work, group) for group in islice(waiting, room))
            first, finished = running.popleft(), False
            while not finished:
                finished = bool(wait([first], timeout=_SECONDS_PER_REPORT).done)
                fresh = done.value - reported
                reported += fresh
                advance(fresh)
            yield first.result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def _work(tasks: Sequence[Task]) -> list[Tally]:
    return replay_together(tasks, _Worker.current.evaluator, _Worker.current.advance)


def _exit_with_parent() -> None:
    """A worker whose parent is killed would otherwise wait for work for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
