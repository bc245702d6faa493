"""The replica of one guard: it follows the real one, and says what that would answer."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from authz.agents.claude.dependencies import Dependencies
from authz.agents.claude.events import READS
from authz.agents.claude.replicas.answers import Answers
from authz.agents.claude.replicas.instance import Instance, Kind, PendingCall, Run
from authz.agents.claude.roster import Member
from chain.errors import InputError
from chain.jsontext import lookup
from chain.mods.hooks import HookError
from chain.mods.registry import Registry
from chain.mods.source import CALL_EVENTS, ModSource
from chain.mods.source.events import RUNNING_EVENTS
from chain.mods.timing import UNTIMED
from chain.run.matching import pattern_fits
from chain.run.record import link_of
from chain.run.shapes import shape_fault
from chain.trace import Answer, Json, Link

if TYPE_CHECKING:
    from authz.agents.claude.messages import Perform, Performed

_T = TypeVar("_T")
#: Work that may need the seat to make `$` calls. It yields each, and is sent its outcome or None.
Steps = Generator["Perform", "Performed | None", _T]

#: A fork is rebuilt from every message so far. Past this many bytes they are not kept.
_MOST_KEPT = 4 << 20
_MOST_CALLS = 200
_MOST_DENIED = 32
_PAUSE_MS = 50
_RUN_SUBAGENTS = ("Agent", "Skill", "Workflow")


class SharedState:
    """What all mods share, and no file holds."""

    def __init__(self, env: Mapping[str, str]) -> None:
        #: The variables, as mods have changed them.
        self.env = dict(env)
        #: The `pluginConfigs` that `--settings` gave. False if they could not be read.
        self.plugin_configs: Json = None


class Question(NamedTuple):
    """An event to put to a replica."""

    event: str
    e: Json
    origin: Json
    since: int
    #: What `next` gives. On `tool.call` and `tool.run` it is imagined, since the tool has not run.
    beneath: Json
    #: Whether the seat may make a `$` call, by its name and arguments, for the replica.
    may_perform: Callable[[str, list[Json]], bool]
    #: The real mod has just heard the same input.
    is_repeat: bool = False
    #: The run in which the replica has already followed this event of the call, with another input.
    followed: Run | None = None
    #: The guard has denied this very call before.
    is_retry: bool = False


class Opinion(NamedTuple):
    """What a replica made of an event."""

    #: Its hooks' denies, asks and failures.
    links: tuple[Link, ...] = ()
    #: It came to an answer, or else it passed the call on and then turned to the tool's result.
    is_complete: bool = False
    passed: tuple[Json, ...] = ()
    result: Json = None
    #: Those of the links that stand for a question to the person.
    dialogs: tuple[Link, ...] = ()


class Replica:
    def __init__(self, mod: Member, source: ModSource, deps: Dependencies, session: SharedState) -> None:
        self.mod, self._source, self._deps, self._session = mod, source, deps, session
        self.answers = Answers(mod.name, session.env, deps.machine.files, lambda: deps.store_of(mod))
        #: It will hear all that the real mod hears.
        self.is_in_step = True
        #: sec-default skips its `classic.*` guard, so it must hear the classic events in the mod's place.
        self.has_classic_guard = any(h.gating and h.pattern == "classic.PreToolUse" for h in source.hooks)
        adds_hooks = "session.start" in mod.events and any(hook.conditional for hook in source.hooks)
        self.keeps_state = source.keeps_state or adds_hooks
        running = [
            hook for hook in source.hooks if any(pattern_fits(hook.pattern, e) for e in RUNNING_EVENTS)
        ]
        self.reads_results = any(part.reads_result for hook in running for part in hook.behaviours)
        self.remembers = self.keeps_state or any(call.startswith(("store.", "state.")) for call in mod.calls)
        self._reads_late = self.remembers and any(h.gating and h.handler.reads_state_late for h in running)
        self._hears_steps = any(
            e in CALL_EVENTS[1:] or e.startswith("classic.PostToolUse") for e in mod.events
        )
        #: It has heard a call that the real mod missed, so the two may now count differently.
        self.has_stood_in = False
        #: It has stopped, or has objected where the real mod did not.
        self.is_broken = False
        self.now = 0.0
        self._main: Instance | None = None
        #: Takes the trials of a mod that keeps state, so that they leave no mark on the main instance.
        self._scratch: Instance | None = None
        #: The scratch instance imagined a call otherwise than the mod then heard it.
        self._has_drifted = False
        #: The questions under way. Calls that the model makes together are judged together.
        self._asked: list[Run] = []
        #: The latest calls that the guard denied, as they were sent.
        self.denied: deque[str] = deque(maxlen=_MOST_DENIED)

    @property
    def is_trusted(self) -> bool:
        """Whether its answer can stand for the real mod's."""
        calls = [call for call in self._main.calls if call.run not in self._asked] if self._main else []
        waits = any(call.run.kind != "background" and not self.answers.is_awaited(call) for call in calls)
        return self.is_in_step and not self.is_broken and not waits

    def catch_up(self, now: float) -> None:
        """Let time pass, and hand out the answers that have come in."""
        self.now = now
        with self._running():
            for instance in filter(None, (self._main, self._scratch)):
                instance.advance(now)
                self._answer_calls(instance)

    def follow(
        self, event: str, e: Json, origin: Json, since: int, beneath: Json = None, kind: Kind = "followed"
    ) -> Run:
        """Hear what the real mod heard, or should have. With no `beneath` yet, `resume` gives it later."""
        run = Run(kind, event, origin, since)
        run.is_repeat = kind == "followed"
        with self._running():
            # The scratch instance hears each tool call as a trial.
            scratch = None if event == "tool.call" else self._scratch
            self._has_drifted |= event == "tool.call" and beneath is not None
            for instance, each in ((self._instance(), run), (scratch, copy.deepcopy(run))):
                if instance:
                    each.beneath = beneath
                    instance.start(each, e)
                    self._answer_calls(instance)
        return run

    def resume(self, run: Run, beneath: Json) -> None:
        self._has_drifted |= self.reads_results or bool(beneath.get("isError") or beneath.get("deny"))
        with self._running():
            main = self._instance()
            main.resume(run, beneath)
            self._answer_calls(main)

    def ask(self, question: Question, kind: Kind) -> Steps[Opinion]:
        with self._running():
            main = self._instance()
            if kind == "unheard" or not self.keeps_state:
                opinion = yield from self._run(main, question, kind)
                # From now on it must follow the real mod, to keep what it has stored up to date.
                self.keeps_state |= self.answers.has_own_memory
                self.has_stood_in |= kind == "unheard" and self.keeps_state
                return opinion
            # Earlier trials may have changed the scratch instance, so only a fresh one may object.
            if self._scratch and (question.is_repeat or not self._has_drifted or not main.realm.age):
                opinion = yield from self._run(self._scratch, question._replace(is_retry=False), kind)
                if not opinion.links:
                    return opinion
            if fork := main.fork(question.followed):
                self._scratch, self._has_drifted = fork, False
                return (yield from self._run(fork, question, kind))
        return Opinion()

    def opinion_of(self, run: Run, instance: Instance | None = None) -> Opinion:
        if (instance := instance or self._main) is None:
            return Opinion()
        passed_on = run.event in RUNNING_EVENTS and bool(run.passed)
        dialogs = tuple(self._dialogs(run, instance))
        links = (*self._links(run, instance), *dialogs)
        is_complete = run.result is not None or passed_on or any(link.said for link in links)
        return Opinion(links, is_complete, tuple(run.passed), run.result, dialogs)

    def _links(self, run: Run, instance: Instance) -> Iterator[Link]:
        mod, is_running = self.mod, run.event in RUNNING_EVENTS
        # What a hook makes of an imagined result says nothing about the real one.
        is_guessed = run.is_imagined and (self._may_learn_during(run) or (run.has_read and run.judges_result))
        if run.failed_late and (is_guessed or (run.has_read and not run.is_misshapen)):
            return
        if run.failure:
            hooks = [instance.hooks[frame.index] for frame in run.frames]
            hook = next((hook for hook in reversed(hooks) if hook.gating), hooks[0])
            link = link_of(mod.id, mod.tier, run.event, hook, None, None, run.failure)
            late, caught = is_running and run.failed_late, not run.is_skipped
            yield link._replace(gating=True, late=late, caught=caught, is_organizations=mod.is_organizations)
        for frame in run.frames:
            late = is_running and frame.called
            if shape_fault(run.event, frame.result) or (late and is_guessed):
                continue
            heard = None if shape_fault(run.event, frame.heard) else frame.heard
            link = link_of(
                mod.id, mod.tier, run.event, instance.hooks[frame.index], frame.result, heard, None
            )
            objects = (
                link.said and link.said.decision != "allow" and (link.said != link.heard or link.restated)
            )
            if objects or link.failure:
                yield link._replace(late=late)

    def _may_learn_during(self, run: Run) -> bool:
        """Whether its answer after `next` may hang on what its hooks hear while the call goes on."""
        return self._reads_late and (self._hears_steps or lookup(run.e, "tool") in _RUN_SUBAGENTS)

    def _dialogs(self, run: Run, instance: Instance) -> Iterator[Link]:
        for call in instance.calls:
            if call.run is run and call.name == "ui.ask" and run.kind != "followed" and not run.passed:
                asked = Answer("ask", str(call.args[0]))
                yield Link(self.mod.id, self.mod.tier, run.event, asked, gating=True)

    def _run(self, instance: Instance, question: Question, kind: Kind) -> Steps[Opinion]:
        run = Run(kind, question.event, question.origin, question.since)
        opinion = yield from self._drive(instance, run, question)
        if not (
            question.is_retry and opinion.links and (self.keeps_state or self.answers.writes.has_written(run))
        ):
            return opinion
        # A guard that lets a repeated call pass would have heard this version the first time too.
        again, may_perform = Run(kind, run.event, run.origin, run.since), question.may_perform
        self.answers.writes.continue_trial(run, again)
        silent = question._replace(
            may_perform=lambda name, args: name != "ui.ask" and may_perform(name, args)
        )
        second = yield from self._drive(instance, again, silent)
        return second if second.is_complete and not second.links else opinion

    def _drive(self, instance: Instance, run: Run, question: Question) -> Steps[Opinion]:
        run.beneath, run.is_imagined = question.beneath, question.event in RUNNING_EVENTS
        run.is_repeat = question.is_repeat
        hooks = (hook for hook in self._source.hooks if pattern_fits(hook.pattern, run.event))
        run.judges_result = any(hook.handler.judges_result for hook in hooks)
        yield from self._perform(instance, None, question)
        self._asked.append(run)
        try:
            instance.start(run, question.e)
            for _ in range(_MOST_CALLS):
                yield from self._perform(instance, run, question)
                if run.result is not None:
                    break
                waiting = {call.run for call in instance.calls}
                if run not in waiting and not waiting.isdisjoint(self._asked):
                    # It may wait for a promise that another question's call will settle.
                    if not (yield from self._through_the_seat(instance, "pause", [_PAUSE_MS])):
                        break
                elif not instance.wait(run):
                    break
            return self.opinion_of(run, instance)
        finally:
            self._asked.remove(run)
            instance.abandon(run)

    def _through_the_seat(self, instance: Instance, name: str, args: list[Json]) -> Steps[Performed | None]:
        began = instance.now
        if done := (yield {"name": name, "args": args}):
            # A guard may race its call against a timer.
            instance.advance(began + done["ms"])
        return done

    def _perform(self, instance: Instance, run: Run | None, question: Question) -> Steps[None]:
        """Have the seat make the run's calls, or with no run the reads whose answers it did not see."""
        for _ in range(_MOST_CALLS):
            self._answer_calls(instance)
            wanted = (call for call in instance.calls if _is_due(call, run))
            call = next((call for call in wanted if question.may_perform(call.name, call.args)), None)
            if not call:
                return
            for file in self.answers.files.take_inputs(call):
                write: Perform = {"name": "fs.write", "args": file}
                if not question.may_perform("fs.write", file) or "error" in ((yield write) or {}):
                    return
            if not (done := (yield from self._through_the_seat(instance, call.name, call.args))):
                return
            if call.name in UNTIMED:
                call.run.deadline += done["ms"]
            if call not in instance.calls:
                continue
            if "error" in done:
                instance.answer(call, "reject", {"value": done["error"]})
            else:
                instance.answer(call, "resolve", {"value": done["value"]} if "value" in done else {})

    def _answer_calls(self, instance: Instance) -> None:
        for _ in range(_MOST_CALLS * 10):
            outcomes = ((call, self.answers.to(call, instance, instance.now)) for call in instance.calls)
            call, outcome = next((pair for pair in outcomes if pair[1]), (None, None))
            if not (call and outcome):
                break
            instance.answer(call, *outcome)
        if len(instance.calls) > _MOST_CALLS:
            raise instance.realm.stop("too many of its calls have no answer")

    def _instance(self) -> Instance:
        for instance in filter(None, (self._main, self._scratch)):
            if instance.realm.size > _MOST_KEPT:
                instance.realm.forget()
        if self._main is None or (not self.keeps_state and self._main.realm.size > _MOST_KEPT):
            if self.is_broken:
                raise HookError("throw", "it has stopped")
            plugin = self._deps.plugin_of(self.mod)
            options = self._deps.options_of(plugin, self._session.plugin_configs)
            self.is_in_step &= options is not None
            realm, program = self._deps.host.realm_for(plugin._replace(options=options or {}), self._source)
            main = Instance(realm, Registry(self._source), self.now)
            main.load(program)
            if main.error:
                raise HookError("throw", main.error)
            self._main = main
        return self._main

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            yield
        except (HookError, InputError):
            self.is_broken, self._main, self._scratch = True, None, None


def without_the_seat(steps: Steps[_T]) -> _T:
    """Do the work with none of the `$` calls that it asks for."""
    while True:
        try:
            steps.send(None)
        except StopIteration as end:
            result: _T = end.value
            return result


def _is_due(call: PendingCall, run: Run | None) -> bool:
    if run is None:
        return call.name in READS
    return call.run is run and not (run.is_imagined and run.passed)
