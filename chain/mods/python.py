"""Mods written in Python: `register(on)` or `register(on, options)`, with handlers `(api, e, next)`."""

import re
from collections.abc import Callable, Mapping, Sequence
from types import CoroutineType
from typing import NamedTuple

from chain.mods.api import Api
from chain.mods.hooks import Handler, HookError, Next, Regex, RejectedError, UnanswerableError
from chain.mods.registry import Registry
from chain.mods.values import copied
from chain.plugins.plugin import Plugin
from chain.trace import Json

_REGEX_FLAGS = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL}


class Registration(NamedTuple):
    """What `on` gives back."""

    #: Sets the handler that answers when the hook fails.
    catch: Callable[[Handler], None]


class On:
    """`on(pattern, handler)` or `on(pattern, matcher, handler)`."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    def __call__(self, pattern: str, *rest: Json, gating: bool = True) -> Registration:
        """Add a hook. There is no source to read, so say `gating=False` of one that never objects."""
        if len(rest) not in (1, 2) or not callable(rest[-1]):
            raise TypeError("on() takes an event's name, perhaps a matcher, and a function")
        matcher = rest[0] if len(rest) == 2 else None
        if not isinstance(matcher, Mapping | None):
            raise TypeError(f'the matcher of on("{pattern}") must be a dict')
        index = self._registry.add(pattern, _matcher(matcher), _isolated(rest[-1]), gating=gating)
        return Registration(lambda rescue: self._registry.rescue(index, _isolated(rescue)))


def register(plugin: Plugin, registry: Registry) -> None:
    """Run the plugin's `register`. Raises HookError."""
    import inspect

    assert plugin.register
    try:
        takes_options = len(inspect.signature(plugin.register).parameters) > 1
        _settled(plugin.register(On(registry), *([copied(plugin.options)] if takes_options else [])))
    except Exception as error:
        raise _thrown(error) from error


class _Next:
    """A `next` that shares no value with the other hooks, and tells their errors from the mod's own."""

    def __init__(self, next: Next) -> None:
        self._next = next
        self.event, self.origin, self.error, self.called = next.event, next.origin, next.error, next.called
        self.raised: Exception | None = None
        self.heard: Json = None

    @property
    def trace(self) -> Sequence[Json]:
        trace: list[Json] = copied(list(self._next.trace))
        return trace

    def __call__(self, e: Json) -> Json:
        return self._beneath(self._next, copied(e))

    def to(self, e: Json, tier: str) -> Json:
        return self._beneath(self._next.to, copied(e), tier)

    def _beneath(self, go: Callable[..., Json], *arguments: Json) -> Json:
        try:
            self.heard = go(*arguments)
            return copied(self.heard)
        except RejectedError:
            raise
        except Exception as error:
            self.raised = error
            raise


def _isolated(handler: Handler) -> Handler:
    def run(api: Api, e: Json, next: Next) -> Json:
        own_next = _Next(next)
        if next.error:
            api.budget_ms = api.world.budgets.catch_ms
        try:
            result = copied(_settled(handler(api, copied(e), own_next)))
        except Exception as error:
            if cut_short := own_next.raised or api.raised:
                raise cut_short from None
            raise error if isinstance(error, HookError | UnanswerableError) else _thrown(error) from error
        # A JavaScript mod cannot catch these, and a broad `except` must not turn them into an answer.
        if cut_short := own_next.raised or api.raised:
            raise cut_short
        # Values are copied in and out, so an equal result is all that shows it to be handed on.
        return own_next.heard if result == own_next.heard else result

    return run


def _settled(result: Json) -> Json:
    if isinstance(result, CoroutineType):
        result.close()
        raise TypeError("a Python mod is synchronous: write `def`, not `async def`")
    return result


def _thrown(error: Exception) -> HookError:
    return HookError("throw", f"{type(error).__name__}: {error}")


def _matcher(value: Json) -> Json:
    if isinstance(value, re.Pattern):
        return Regex(value.pattern, "".join(flag for flag, bit in _REGEX_FLAGS.items() if value.flags & bit))
    if isinstance(value, Mapping):
        return {key: _matcher(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and not isinstance(value, Regex):
        return [_matcher(item) for item in value]
    return value
