"""One instance of a mod in the Deno host, driven by events as a live session reports them.

The model's dispatcher runs a hook to its end. Here a hook may wait, at `next` or at a `$` call, for
something that the session has yet to report.
"""

import copy
import heapq
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from chain.mods.hooks import Hook, HookError
from chain.mods.javascript import matcher_from
from chain.mods.realms import Realm
from chain.mods.registry import Registry
from chain.mods.timing import SLEEPS, Budgets, overran
from chain.run.matching import matcher_fits, pattern_fits
from chain.run.shapes import next_input, shape_fault
from chain.trace import Json
from chain.versions import NEWEST

#: `followed`: the real mod heard this too. `unheard`: it should have. `trial`: a question that leaves no
#: mark on what the mod has stored. `background`: its loading, and its timers.
Kind = Literal["followed", "unheard", "trial", "background"]
Continuation = Callable[[Json], None]

_BUDGET_MS = Budgets.of(NEWEST).hook_ms
#: A mod that takes this many steps at once is looping over `$` or `next`.
_MOST_STEPS = 20_000
#: A fast timer fires at most this often to make up for a long pause.
_MOST_TIMERS = 100


class Run:
    """One event's way through the mod's hooks. `beneath` is what lies under them, once that is known."""

    def __init__(self, kind: Kind, event: str = "", origin: Json = None, since: int = 0) -> None:
        self.kind, self.event, self.origin = kind, event, origin
        #: How many `$` answers the seat had seen when the event began. Earlier ones are not for this run.
        self.since = since
        self.beneath: Json = None
        #: `beneath` stands in for the result of a tool that has not run.
        self.is_imagined = False
        #: The mod's answer may depend on that result.
        self.judges_result = True
        #: The real mod has just heard this input, so its calls are these, even if a random id differs.
        self.is_repeat = False
        #: The age of the instance as the run began.
        self.began = 0
        #: When its hooks run out of time.
        self.deadline = 0.0
        self.frames: list[Frame] = []
        #: The inputs that the mod passed on.
        self.passed: list[Json] = []
        self.waiting: list[Continuation] = []
        self.result: Json = None
        #: The mod's input, and how the mod failed, whether or not a `.catch` then answers.
        self.e: Json = None
        self.failure: HookError | None = None
        self.is_skipped = self.failed_late = self.has_read = self.is_misshapen = False


class Frame:
    """One handler's part in a run. It gives its answer to `then`, or its error to `fail`."""

    def __init__(
        self, run: Run, index: int, e: Json, then: Continuation, fail: Callable[[HookError], None]
    ) -> None:
        self.run, self.index, self.e, self.then, self.fail = run, index, e, then, fail
        self.called = self.is_over = False
        self.heard: Json = None
        self.result: Json = None


class PendingCall(NamedTuple):
    """A `$` call that waits for its answer."""

    request: int
    name: str
    args: list[Json]
    run: Run


class Instance:
    """Its methods raise ModStoppedError if the mod spins, or the host ends and cannot rebuild it."""

    def __init__(self, realm: Realm, registry: Registry, now: float) -> None:
        self.realm, self._registry, self.now = realm, registry, now
        self.calls: list[PendingCall] = []
        #: Why the module did not load.
        self.error: str | None = None
        self._frames: dict[int, Frame] = {}
        self._count = 0
        self._inbox: deque[tuple[Json, Run]] = deque()
        self._timers: list[tuple[float, int, Run]] = []

    @property
    def hooks(self) -> list[Hook]:
        return self._registry.hooks

    def load(self, program: Json) -> None:
        self._inbox.append((program, Run("background")))
        self._drain()

    def fork(self, before: Run | None = None) -> "Instance | None":
        """A second instance as it is now, or was before a run, without the runs and timers under way."""
        if (realm := self.realm.fork(before.began if before else None)) is None:
            return None
        registry = copy.copy(self._registry)
        registry.hooks = [*self.hooks]
        fork = Instance(realm, registry, self.now)
        fork._count = self._count
        return fork

    def start(self, run: Run, e: Json) -> None:
        """The mod's hooks nest like plain functions, and fail or answer as one."""
        run.e, run.began, run.deadline = e, self.realm.age, self.now + _BUDGET_MS
        self._descend(run, 0, e, partial(self._finish, run), partial(self._fail, run))
        self._drain()

    def resume(self, run: Run, beneath: Json) -> None:
        """Give the hooks that wait at `next` their result."""
        run.beneath = beneath
        while run.waiting:
            run.waiting.pop()(beneath)
        self._drain()

    def answer(self, call: PendingCall, outcome: Literal["resolve", "reject"], content: Json) -> None:
        self.calls.remove(call)
        self._post(call.run, outcome, call.request, content)
        self._drain()

    def advance(self, now: float) -> None:
        """Fire the timers that are due."""
        for _ in range(_MOST_TIMERS):
            if not self._timers or self._timers[0][0] > now:
                break
            self._fire(heapq.heappop(self._timers))
        self.now = max(self.now, now)

    def wait(self, run: Run) -> bool:
        """Move a hook on that waits for nothing but time. False if there is none."""
        active = [f for f in run.frames if not f.is_over and (not f.called or f.heard is not None)]
        if not active or any(call.run is run or call.run.kind == "followed" for call in self.calls):
            return False
        if timer := min((t for t in self._timers if t[2] is run and t[0] <= run.deadline), default=None):
            self._timers.remove(timer)
            heapq.heapify(self._timers)
            self._fire(timer)
        else:
            number = next(number for number, frame in self._frames.items() if frame is active[-1])
            self._end(number).fail(HookError("timeout", overran(_BUDGET_MS)))
            self._drain()
        return True

    def abandon(self, run: Run) -> None:
        """Drop what a run still waits for."""
        self.calls = [call for call in self.calls if call.run is not run]
        self._frames = {number: frame for number, frame in self._frames.items() if frame.run is not run}

    def _fire(self, timer: tuple[float, int, Run]) -> None:
        due, request, run = timer
        self.now = max(self.now, due)
        self._post(run if run.result is None else Run("background"), "resolve", request, {})
        self._drain()

    def _post(self, run: Run, *message: Json) -> None:
        self._inbox.append(([self.now, *message], run))

    def _drain(self) -> None:
        """Deliver the queued messages. What the mod says in reply belongs to the run that prompted it."""
        for _ in range(_MOST_STEPS):
            if not self._inbox:
                return
            message, run = self._inbox.popleft()
            for said in self.realm.send(message):
                self._handle(said, run)
        raise self.realm.stop(f"it made {_MOST_STEPS:,} calls without answering")

    def _handle(self, said: list[Json], run: Run) -> None:
        match said:
            case ["on", pattern, matcher]:
                self._registry.add(pattern, matcher_from(matcher), _in_the_realm)
            case ["catch", index]:
                self._registry.rescue(index, _in_the_realm)
            case ["fail", 0, message]:
                self.error = message
            case ["call", request, name, args] if name == "timer" or name in SLEEPS:
                ms = args[0] if args and isinstance(args[0], int | float) else 0
                heapq.heappush(self._timers, (self.now + max(1, ms), request, run))
            case ["call", request, name, args]:
                self.calls.append(PendingCall(request, name, args, run))
            case ["next", request, number, content] if number in self._frames:
                self._next(self._frames[number], request, content)
            case ["read", number] if number in self._frames:
                self._frames[number].run.has_read = True
            case ["fail", number, message] if number in self._frames:
                self._end(number).fail(HookError("throw", message))
            case ["done" | "handed-on" as how, number, result] if number in self._frames:
                frame = self._end(number)
                frame.result = frame.heard if how == "handed-on" else result
                frame.then(frame.result)

    def _end(self, number: int) -> Frame:
        frame = self._frames.pop(number)
        frame.is_over = True
        return frame

    def _descend(
        self, run: Run, start: int, e: Json, then: Continuation, fail: Callable[[HookError], None]
    ) -> None:
        """Enter the next hook that fits, or after a failure the first `.catch`, or else leave the mod."""
        for index, hook in enumerate(self.hooks[start:], start):
            is_due = not run.failure or (hook.catch and start == 0 and not run.is_skipped)
            if is_due and pattern_fits(hook.pattern, run.event) and matcher_fits(hook.matcher, e):
                return self._enter(Frame(run, index, e, then, fail))
        if not (run.failure and run.passed):
            run.passed.append(e)
        return run.waiting.append(then) if run.beneath is None else then(run.beneath)

    def _enter(self, frame: Frame) -> None:
        run = frame.run
        run.frames.append(frame)
        self._count += 1
        self._frames[self._count] = frame
        about = {"event": run.event, "origin": run.origin, "budget": _BUDGET_MS}
        if run.failure:
            about |= {
                "error": {"kind": run.failure.kind, "message": str(run.failure)},
                "called": run.failed_late,
            }
        self._post(
            run, "run", self._count, f"{'catch' if run.failure else 'hook'} {frame.index}", frame.e, about
        )

    def _next(self, frame: Frame, request: int, content: Json) -> None:
        def resolve(result: Json) -> None:
            frame.heard = result
            is_imagined = frame.run.is_imagined and result is frame.run.beneath
            self._post(frame.run, "resolve", request, {"value": result, "tracked": is_imagined})

        def reject(error: Exception) -> None:
            frame.heard = {}
            self._post(frame.run, "reject", request, {"value": str(error)})

        frame.called, frame.heard = True, None
        try:
            passed = next_input(frame.run.event, frame.e, content.get("e", frame.e))
        except ValueError as error:
            return reject(error)
        return self._descend(frame.run, frame.index + 1, passed, resolve, reject)

    def _finish(self, run: Run, result: Json) -> None:
        if not run.is_skipped and (fault := shape_fault(run.event, result)):
            run.is_misshapen = True
            self._fail(run, HookError("throw", f"answered in the wrong shape ({fault})"))
        else:
            run.result = result

    def _fail(self, run: Run, failure: HookError) -> None:
        """The mod's `.catch` answers, or else it is skipped."""
        fitting = (hook for hook in self.hooks if pattern_fits(hook.pattern, run.event))
        can_catch = any(hook.catch and matcher_fits(hook.matcher, run.e) for hook in fitting)
        if run.failure or not can_catch:
            run.is_skipped = True
        if not run.failure:
            run.failure, run.failed_late = failure, bool(run.passed)
        self._descend(run, 0, run.e, partial(self._finish, run), partial(self._fail, run))


def _in_the_realm(*_: Json) -> Json:
    raise NotImplementedError("an instance runs its handlers by name")
