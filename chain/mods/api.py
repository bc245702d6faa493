"""`$`, as one run of a hook has it. Every call is an event that other mods may see, change or refuse."""

from collections.abc import Callable
from functools import partial

from chain.mods import calls, timing
from chain.mods.hooks import HookError, RejectedError
from chain.mods.timing import NeverSettledError
from chain.mods.values import copied
from chain.mods.world import World
from chain.plugins.plugin import Plugin
from chain.trace import Json

#: `send(event, e, core)` runs the hooks on an event, with `core(e)` beneath them, and gives the result.
Send = Callable[[str, Json, Callable[[Json], Json] | None], Json]

#: The session knows what these do; the world does not.
_OF_THE_SESSION = ("tool.call", "tool.check")


class Api:
    """A Python mod writes `api.store.get("key")`: the arguments of JavaScript, and no `await`."""

    __slots__ = ("_send", "_slept_ms", "budget_ms", "plugin", "raised", "world")

    def __init__(self, world: World, plugin: Plugin, send: Send) -> None:
        self.world = world
        self.plugin = plugin
        self._send = send
        self.budget_ms = world.budgets.hook_ms
        self._slept_ms = 0.0
        #: What ended a Python hook in a `$` call, even if the hook caught it.
        self.raised: Exception | None = None

    def __getattr__(self, noun: str) -> "_Noun":
        if noun.startswith("_"):
            raise AttributeError(noun)
        return _Noun(self, noun)

    def call(self, name: str, *arguments: Json) -> Json:
        """Make a call such as `process.run` and wait for its value. Raises RejectedError if it fails."""
        given, start = copied(arguments), self.world.clock.now
        try:
            value = self.request(name, given).get("value")
            self._slept_ms += self.world.clock.now - start if name in timing.SLEEPS else 0
            if self._slept_ms > self.budget_ms:
                raise HookError("timeout", timing.overran(self.budget_ms))
        except RejectedError:
            raise
        except NeverSettledError:
            self.raised = HookError("timeout", timing.waited_too_long(timing.WAITING_MS))
            raise self.raised from None
        except Exception as error:
            self.raised = error
            raise
        return copied(value)

    def request(self, name: str, arguments: list[Json]) -> dict[str, Json]:
        """`{"value": ...}` for a call, or `{}` where JavaScript would get `undefined`."""
        event = calls.STREAMS.get(name, name)
        e = self.world.completed(self.plugin, event, calls.event_of(event, arguments))
        if event == "ui.ask":
            return calls.value_of(name, e, self._ask(e))
        core = None if event in _OF_THE_SESSION else partial(self.world.answer, self.plugin, event)
        return calls.value_of(name, e, self._send(event, e, core))

    def _ask(self, e: Json) -> Json:
        def person(asked: Json) -> Json:
            answer = self.world.answer(self.plugin, "ui.ask", e).get("value")
            return {"result": {"questions": asked.get("questions"), "answers": {e["question"]: answer}}}

        return self._send("tool.call", calls.question_of(e), person)


class _Noun:
    def __init__(self, api: Api, name: str) -> None:
        self._api, self._name = api, name

    def __getattr__(self, verb: str) -> Callable[..., Json]:
        if verb.startswith("_"):
            raise AttributeError(verb)
        return partial(self._api.call, f"{self._name}.{verb}")
