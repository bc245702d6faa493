"""The state that is unknown because a `$` call went unanswered, and the hooks that depend on it."""

from collections.abc import Callable, Iterable, Sequence

from chain.mods.hooks import Hook, UnanswerableError
from chain.mods.source.footprints import COMMANDS, HOOKS, Footprint, Slot, overlaps
from chain.plugins.plugin import Plugin
from chain.trace import Json

#: These belong to the session. The rest is each mod's own.
_COMMON = ("state", "env", "fs", "command")
#: The field of each reading call that holds its key.
_READS = {"store.get": "key", "store.keys": None, "state.get": "key", "env.get": "name"}
#: Stands for all the variables of a mod whose source is not at hand.
_ANY = Slot("*")
_UNREAD = Footprint(frozenset({_ANY}), frozenset({_ANY}), frozenset({_ANY}))


class UnknownState:
    def __init__(self) -> None:
        #: None where the source does not say.
        self.footprint_of: Callable[[Plugin, Hook], Footprint | None] = lambda plugin, hook: None
        #: The cause of each unknown slot, by its mod's id. None holds the session's.
        self._causes: dict[str | None, dict[Slot, UnanswerableError]] = {}

    def cut_short(self, plugin: Plugin, hook: Hook, cause: UnanswerableError) -> None:
        """Some of this hook's work was never done."""
        footprint = self.footprint_of(plugin, hook)
        # A guard written in Python would otherwise be unknown for good after one question.
        if footprint or not hook.pattern.startswith(("tool.", "classic.P", "*")):
            self._mark(plugin, (footprint or _UNREAD).late_writes, cause.earlier_in(hook.pattern))

    def left_waiting(
        self, plugin: Plugin, hooks: Sequence[Hook], call: str, cause: UnanswerableError
    ) -> None:
        """Work that one of these hooks left running waits in vain for this call, or for a TIMER."""
        footprints = [self.footprint_of(plugin, hook) for hook in hooks]
        callers = [hook for hook, each in zip(hooks, footprints, strict=True) if each and call in each.calls]
        for hook in callers:
            self.cut_short(plugin, hook, cause)
        if not callers:
            self._mark(plugin, [_ANY], cause)

    def never_ran(self, plugin: Plugin, hook: Hook, cause: UnanswerableError) -> None:
        self._mark(plugin, (self.footprint_of(plugin, hook) or _UNREAD).writes, cause)

    def enter(self, plugin: Plugin, hook: Hook) -> UnanswerableError | None:
        """Why a hook that is about to run may go otherwise than it really would. What it writes follows."""
        if not (causes := self._causes.get(plugin.id)):
            return None
        footprint = self.footprint_of(plugin, hook)
        for slot, cause in causes.items():
            if footprint is None or slot == _ANY or overlaps([slot], footprint.reads):
                self._mark(plugin, (footprint or _UNREAD).writes - {HOOKS}, cause)
                return cause
        return None

    def check_read(self, plugin: Plugin, name: str, e: Json) -> None:
        """Raise the cause if a `$` call reads what is unknown."""
        noun = name.partition(".")[0]
        if self._causes and (name in _READS or noun == "fs"):
            read = Slot(noun, e.get(_READS.get(name)))
            for slot, cause in self._causes.get(None if noun in _COMMON else plugin.id, {}).items():
                if overlaps([slot], [read]):
                    raise cause.with_traceback(None)

    def missing_hooks(self) -> dict[str, UnanswerableError]:
        """The mods that may have meant to add hooks."""
        return {mod: causes[HOOKS] for mod, causes in self._causes.items() if mod and HOOKS in causes}

    def missing_command(self) -> UnanswerableError | None:
        """Why a slash command that nobody has registered may exist after all."""
        return self._causes.get(None, {}).get(COMMANDS)

    def _mark(self, plugin: Plugin, slots: Iterable[Slot], cause: UnanswerableError) -> None:
        for slot in slots:
            self._causes.setdefault(None if slot.owner in _COMMON else plugin.id, {}).setdefault(slot, cause)
