"""A JavaScript mod as synchronous handlers.

The mod is asynchronous and the dispatcher is not. So each thing that the mod asks for is done at once
and to the end, the clock is put back, and the reply is queued for the virtual time at which it would
have come. Replies are then delivered in order of time, which is what `Promise.race` and the budgets see.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from chain.mods import timing
from chain.mods.api import Api
from chain.mods.hooks import Handler, HookError, Next, Regex, RejectedError, UnanswerableError
from chain.mods.realms import Realm
from chain.mods.registry import Registry
from chain.mods.source.footprints import TIMER
from chain.mods.timing import Clock, NeverSettledError
from chain.trace import Json

#: A hook that takes this many steps is looping over `$` or `next`.
_MAX_STEPS = 20_000
#: After this many, timers slow down, so that a fast one does not fill a long wait with steps.
_UNTHROTTLED_STEPS = 5_000
_SLOW_TIMER_MS = 1_000
#: Work that a mod left running may never end, so it gets only so many steps between hooks.
_CATCH_UP_STEPS = 500
_LOADING = 0

PrivateCalls = Mapping[str, Callable[..., Json]]


class _Run:
    """One run of a handler, and the time that it has used."""

    def __init__(self, api: Api | None, e: Json, next: Next | None, clock: Clock, budget: int) -> None:
        self.api, self.e, self.next, self.clock, self.budget = api, e, next, clock, budget
        self.own = self.waited = 0.0
        #: Until when `next` or an untimed call is in flight, and until when any other call is.
        self.free_until = self.calls_until = clock.now
        self.end: tuple[str, Json] | None = None
        #: The latest result of `next` that the mod was given.
        self.heard: Json = None

    def request(self, name: str, args: list[Json]) -> dict[str, Json]:
        if self.api is None:
            raise RejectedError(f"$.{name} cannot be called while the mod loads")
        return self.api.request(name, args)

    def wait_until(self, moment: float) -> None:
        """Move the clock on, or raise the timeout that comes first."""
        start = max(self.clock.now, self.free_until)
        calls_end = max(start, self.calls_until)
        limit = timing.WAITING_MS_ON.get(self.next.event if self.next else "", timing.WAITING_MS)
        if (waited := self.waited + max(0, min(moment, calls_end) - start)) > limit:
            self.clock.now = start + limit - self.waited
            raise HookError("timeout", timing.waited_too_long(limit))
        if (own := self.own + max(0, moment - calls_end)) > self.budget:
            self.clock.now = max(self.clock.now, calls_end + self.budget - self.own)
            raise HookError("timeout", timing.overran(self.budget))
        self.waited, self.own, self.clock.now = waited, own, max(moment, self.clock.now)


class _Reply(NamedTuple):
    due: float
    request: int
    outcome: str
    content: dict[str, Json]
    #: The run whose `next` this answers.
    run: _Run | None = None


class JavaScriptMod:
    """One instance of a mod. `load` registers its hooks in `registry`.

    `private_calls` are `$` methods, by name, that only this mod has and that no hook hears.
    """

    def __init__(
        self, realm: Realm, registry: Registry, private_calls: PrivateCalls, *, reads_trace: bool
    ) -> None:
        self._private_calls = private_calls
        self._realm = realm
        self._registry = registry
        #: A trace grows with the chain, so it is sent only to a mod that could read it.
        self._reads_trace = reads_trace
        self._runs: dict[int, _Run] = {}
        self._count_run = itertools.count(_LOADING + 1).__next__
        self._replies: list[_Reply] = []
        #: Calls that nothing answered, by their request, and whose value nothing waits for yet.
        self._unawaited: dict[int, UnanswerableError] = {}
        #: A call that nothing answered and that some of the mod's code does wait for.
        self._unanswered: UnanswerableError | None = None
        #: Such a call, if the hook that made it went on without it: its value may have changed the mod.
        self._unknown_since: UnanswerableError | None = None
        #: Such a call, the mod's own or one beneath it, for which a hook was left waiting for good.
        self._abandoned: UnanswerableError | None = None
        #: The `$` of its latest hook, through which its timers make their calls.
        self._api: Api | None = None

    @property
    def due(self) -> float:
        return self._replies[0].due if self._replies else math.inf

    def wake(self, clock: Clock, *, gives_up: bool) -> None:
        if gives_up:
            heapq.heappop(self._replies)
            self._leave_waiting(
                UnanswerableError(f"timers fire over {timing.MAX_WAKINGS:,} times in one wait")
            )
            return
        run = _Run(self._api, None, None, clock, timing.WAITING_MS)
        try:
            self._step(run, self._earliest_reply(run), throttled=False)
        except HookError:
            self._replies.clear()
        self._leave_waiting(self._unanswered)
        self._unanswered = None

    def load(self, program: Json) -> None:
        self._drive(_LOADING, _Run(None, None, None, Clock(), timing.LOADING_MS), program)

    def _handler(self, role: str, index: int) -> Handler:
        name = f"{role} {index}"

        def handler(api: Api, e: Json, next: Next) -> Json:
            budget = api.world.budgets.catch_ms if next.error else api.world.budgets.hook_ms
            about = {"event": next.event, "origin": next.origin, "budget": budget}
            if next.error:
                about |= {"error": next.error, "called": next.called}
            number, clock = self._count_run(), api.world.clock
            run = _Run(api, e, next, clock, budget)
            self._api, clock.sleepers[self] = api, None
            if self._replies and not self._runs:
                self._catch_up(run)
            # Catching up may have left more unknown than the dispatcher saw.
            cause = self._unknown_since and api.world.unknown.enter(api.plugin, self._registry.hooks[index])
            if cause and not self._registry.only_watches(index):
                raise cause.with_traceback(None)
            return self._drive(number, run, [clock.now, "run", number, name, e, about])

        return handler

    def _catch_up(self, run: _Run) -> None:
        """Fire the timers that fell due while none of the mod's hooks ran."""
        for _ in range(_CATCH_UP_STEPS):
            if not self._replies or self._replies[0].due > run.clock.now:
                break
            self._step(run, self._earliest_reply(run), throttled=False)
        self._leave_waiting(self._unanswered)
        self._unanswered = None

    def _leave_waiting(self, cause: UnanswerableError | None) -> None:
        """What the mod would have done once it had an answer is unknown."""
        if cause and self._api:
            self._unknown_since, call = (
                self._unknown_since or cause,
                cause.effect.name if cause.effect else TIMER,
            )
            self._api.world.unknown.left_waiting(self._api.plugin, self._registry.hooks, call, cause)

    def _drive(self, number: int, run: _Run, message: Json) -> Json:
        self._runs[number] = run
        outer, self._unanswered = self._unanswered, None
        try:
            for steps in range(_MAX_STEPS):
                self._step(run, message, throttled=steps >= _UNTHROTTLED_STEPS)
                if run.end:
                    break
                message = self._next_reply(number, run)
            else:
                raise self._realm.stop(f"one hook made {_MAX_STEPS:,} calls without answering")
            self._leave_waiting(self._unanswered)
        except UnanswerableError as error:
            self._abandoned = error
            raise
        finally:
            del self._runs[number]
            self._unanswered = outer
        outcome, result = run.end
        if outcome == "fail":
            raise HookError("throw", result)
        return run.heard if outcome == "handed-on" else result

    def _next_reply(self, number: int, run: _Run) -> Json:
        if (due := self.due) > run.clock.now:
            # Whether the missing answer would have come first cannot be known.
            if self._unanswered and due > run.free_until:
                raise self._unanswered
            try:
                run.wait_until(due)
            except HookError:
                self._step(run, [run.clock.now, "abort", number], throttled=True)
                # It may be waiting for an earlier hook, which was abandoned.
                if unanswered := self._abandoned or self._unknown_since:
                    raise unanswered from None
                raise
        if run.own:
            self._replies[0].content["own"] = [number, run.own]
        return self._earliest_reply(run)

    def _earliest_reply(self, run: _Run) -> Json:
        reply = heapq.heappop(self._replies)
        if reply.run and reply.outcome == "resolve":
            reply.run.heard = reply.content["value"]
        return [run.clock.now, reply.outcome, reply.request, reply.content]

    def _step(self, run: _Run, message: Json, *, throttled: bool) -> None:
        """Run the mod until it waits. The time that it spent passes before what it asked for is done."""
        said = self._realm.send(message)
        for each in said:
            self._take_note(each)
        if said and said[-1][0] == "spent":
            run.wait_until(run.clock.now + said[-1][1])
        for each in said:
            match each:
                case ["next", request, number, content]:
                    self._call_next(request, self._runs.get(number), content)
                case ["call", request, name, args]:
                    self._call_engine(request, run, name, args, throttled=throttled)
                case ["awaited", request] if request in self._unawaited:
                    self._unanswered = self._unawaited.pop(request)

    def _take_note(self, said: list[Json]) -> None:
        match said:
            case ["done" | "handed-on" | "fail" as outcome, number, result] if number in self._runs:
                self._runs[number].end = (outcome, result)
            case ["on", pattern, matcher]:
                self._registry.add(
                    pattern, matcher_from(matcher), self._handler("hook", len(self._registry.hooks))
                )
            case ["withholds", nouns]:
                self._registry.withheld = nouns
            case ["catch", index]:
                self._registry.rescue(index, self._handler("catch", index))

    def _call_next(self, request: int, run: _Run | None, content: dict[str, Json]) -> None:
        # Claude Code abandons what is beneath a hook as soon as the hook has answered.
        if run is None or run.next is None or run.end:
            return
        next, e = run.next, content.get("e", run.e)
        tier = content.get("tier")
        reply = self._queue(
            request, run.clock, lambda: {"value": next(e) if tier is None else next.to(e, tier)}, run
        )
        run.free_until = max(run.free_until, reply.due)
        if self._reads_trace:
            reply.content["trace"] = list(next.trace)

    def _call_engine(self, request: int, run: _Run, name: str, args: list[Json], *, throttled: bool) -> None:
        if throttled and (name == "timer" or name in timing.SLEEPS):
            args = [_SLOW_TIMER_MS]
        if name == "timer":
            due = run.clock.now + max(1, args[0] or 0)
            heapq.heappush(self._replies, _Reply(due, request, "resolve", {}))
            return
        if private := self._private_calls.get(name):
            self._queue(request, run.clock, lambda: {"value": private(*args)})
            return
        try:
            due = self._queue(request, run.clock, lambda: run.request(name, args)).due
        except NeverSettledError:
            due = math.inf
        except UnanswerableError as error:
            self._unawaited[request] = error.with_traceback(None)
            return
        if name in timing.UNTIMED and due < math.inf:
            run.free_until = max(run.free_until, due)
        elif name not in timing.SLEEPS:
            run.calls_until = max(run.calls_until, due)

    def _queue(
        self, request: int, clock: Clock, work: Callable[[], dict[str, Json]], run: _Run | None = None
    ) -> _Reply:
        start = clock.now
        try:
            outcome, content = "resolve", work()
        except RejectedError as error:
            outcome, content = "reject", {"value": str(error)}
        finally:
            due, clock.now = clock.now, start
        heapq.heappush(self._replies, reply := _Reply(due, request, outcome, content, run))
        return reply


def matcher_from(sent: Json) -> Json:
    """A matcher as a realm sends it, with its regular expressions restored."""
    match sent:
        case {"regex": [source, flags]}:
            return Regex(source, flags)
        case {"fields": fields}:
            return {key: matcher_from(value) for key, value in fields}
        case list():
            return [matcher_from(item) for item in sent]
    return sent
