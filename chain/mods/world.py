"""What lies beneath `$` in one session: memory, files, time, a screen that nobody watches, and stubs."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from chain.jsontext import lookup
from chain.machine import Machine
from chain.mods import calls, timing
from chain.mods.disk import Disk
from chain.mods.history import History
from chain.mods.hooks import RejectedError, UnanswerableError
from chain.mods.memory import Memory
from chain.mods.stubs import Stubs
from chain.mods.unknown_state import UnknownState
from chain.plugins.plugin import Plugin
from chain.settings.documents import Scope, Settings
from chain.trace import Effect, Json

SESSION_ID = "00000000-0000-4000-8000-000000000000"

_NO_SURFACE = "no-surface"
#: What these calls give in a session that has just begun and in which nothing is drawn.
_FIXED: Mapping[str, Json] = {
    **{name: [] for name in ("config.list", "tool.list", "ui.panes")},
    **{name: {} for name in ("ui.blit", "ui.focus", "ui.scroll", "ui.view")},
    **{name: {"isDrawn": False, "reason": _NO_SURFACE} for name in ("theme.clear", "theme.set")},
    **{name: {"isPlaced": False, "reason": _NO_SURFACE} for name in ("ui.open", "ui.place")},
    **{name: {"isSent": False, "reason": _NO_SURFACE} for name in ("ui.cancelNotify", "ui.notify")},
    "agent.limits": {"concurrent": 64, "depth": 3, "isBackgroundEnabled": True},
    "audio.speak": {"via": "system"},
    "prompt.fill": {"isFilled": False, "refusal": "no_composer", "text": "", "cursor": 0},
    "prompt.paint": {"isPainted": False, "text": "", "cursor": 0},
    "prompt.read": {"text": "", "cursor": 0},
    "prompt.suggest": {"isShown": False},
    "session.authorize": None,
    "session.id": SESSION_ID,
    "ui.copy": {"isCopied": False, "reason": _NO_SURFACE},
}
_WITHOUT_VALUE = frozenset(
    {
        *("audio.play", "session.waitUntil", "telemetry.log", "telemetry.mark", "turn.abort"),
        *("ui.close", "ui.invalidate", "ui.selection"),
    }
)
_SHOWN = ("ui.log", "ui.notice", "ui.status", "ui.toast")
_REGISTERED: Mapping[str, Callable[[str, Json], Json]] = {
    "agent.register": lambda mod, e: {"agent": f"{mod}:{e.get('name')}"},
    "command.register": lambda mod, e: {"command": e.get("name")},
    "tool.register": lambda mod, e: {"tool": f"mcp__{mod}__{e.get('name')}"},
}
_SCOPES: Mapping[str, Scope] = {
    "user": "user",
    "project": "project",
    "local": "local",
    "flag": "flag",
    "policy": "managed",
}


class Shown(NamedTuple):
    """A line that a mod put on the screen with a call such as `ui.log`."""

    mod: str
    name: str
    text: str


class World:
    """Nothing here changes the host. A call that would is an effect, for a stub or the disk to answer."""

    def __init__(self, machine: Machine, settings: Settings, stubs: Stubs | None = None) -> None:
        self._machine = machine
        self._settings = settings
        self._stubs = stubs or Stubs()
        self.memory = Memory()
        self.history = History()
        self._env: dict[str, Json] = {**session_variables(machine, settings)}
        self.clock = timing.Clock()
        self.disk = Disk(machine, self.clock)
        self.unknown = UnknownState()
        self.budgets = timing.Budgets.of(machine.version)
        #: The working folder, which follows `cd`.
        self.cwd: Callable[[], str] = lambda: machine.project
        self._started = self.clock.now
        self.effects: list[Effect] = []
        self.shown: list[Shown] = []

    @property
    def model(self) -> Json:
        return lookup(self._settings.effective, "model") or "claude"

    def completed(self, plugin: Plugin, name: str, e: dict[str, Json]) -> dict[str, Json]:
        """The event with what Claude Code adds to a call's arguments."""
        if name.startswith("fs."):
            files, project = self._machine.files, self._machine.project
            paths = {key: e[key] for key in ("path", "from", "to") if isinstance(e.get(key), str)}
            return e | {key: files.shown(files.absolute(path, project)) for key, path in paths.items()}
        if name == "state.set":
            return e | self.memory.previous(e)
        if name.startswith("prompt.") and name in calls.UNWRAPPED:
            return e | {"origin": {"kind": "plugin", "name": plugin.name}}
        return e

    def answer(self, plugin: Plugin, name: str, e: Json) -> Json:
        """The result of a `$` event beneath every hook. A stub comes before the world's own answer."""
        if not isinstance(e, Mapping):
            raise RejectedError(f"$.{name} was passed on without its input")
        own = self._own_answer(name)
        stub = self._stubs.find(plugin, name, e)
        if own is None:
            self.effects.append(effect := Effect(plugin.id, name, e, answered=True))
        if stub is None or stub.is_default:
            self.unknown.check_read(plugin, name, e)
            if name.startswith("fs.") and (found := self.disk.answer(plugin, name, e)) is not None:
                return found
        if stub:
            result = stub.play(name, e, self.clock)
        elif own:
            result = own(plugin.name, e)
        else:
            self.effects[-1] = effect = effect._replace(answered=False)
            raise UnanswerableError(f"no stub answers `$.{name}`", effect)
        return result.get("value") if name in calls.UNWRAPPED else result

    def _own_answer(self, name: str) -> Callable[[str, Json], Json] | None:
        noun, _, verb = name.partition(".")
        if noun in ("store", "state"):
            return getattr(self.memory, f"{noun}_{verb}", None)
        if name in _FIXED:
            return lambda mod, e: {"value": _FIXED[name]}
        if name in _WITHOUT_VALUE or (name in _REGISTERED and name not in _VALUES):
            return partial(output_result, name)
        if name in _SHOWN:
            return lambda mod, e: self._show(Shown(mod, name, str(e.get("text", ""))))
        if name in timing.SLEEPS:
            return self._sleep
        if name == "ui.ask":
            return _nobody_to_ask if self._machine.approver == "none" else None
        if name == "env.get":
            return lambda mod, e: {"value": v} if (v := self._env.get(str(e.get("name")))) is not None else {}
        if value := _VALUES.get(name):
            return lambda mod, e: {"value": value(self, mod, e)}
        return None

    def _show(self, line: Shown) -> Json:
        self.shown.append(line)
        return {}

    def _sleep(self, mod: str, e: Json) -> Json:
        self.clock.now += max(0, ms) if isinstance(ms := e.get("ms"), int | float) else 0
        return {}

    def _set_env(self, mod: str, e: Json) -> Json:
        self._env[str(e.get("name"))] = e.get("value")
        return {}

    def _read_settings(self, mod: str, e: Json) -> Json:
        if "source" not in e:
            return self._settings.effective
        return self._settings.layer(scope) if (scope := _SCOPES.get(str(e["source"]))) else {}

    def _project(self, mod: str, e: Json) -> str:
        return self._machine.files.shown(self._machine.project)

    def _surfaces(self, mod: str, e: Json) -> list[str]:
        return ["terminal"] if self._machine.approver == "person" else []

    def _repo(self, mod: str, e: Json) -> Json:
        files, folder = self._machine.files, self._machine.project
        while folder and not files.exists(f"{folder}/.git"):
            folder = folder.rpartition("/")[0]
        return (
            {"root": files.shown(folder), "remote": None, "internal": False, "name": None} if folder else None
        )

    def _info(self, mod: str, e: Json) -> Json:
        transcript = self._machine.files.shown(f"{self._machine.config_dir}/projects/{SESSION_ID}.jsonl")
        return {"transcriptPath": transcript, "platform": self._machine.os, "state": {"status": "busy"}}

    def _usage(self, mod: str, e: Json) -> Json:
        context = {"tokens": 0, "window": 200_000, "percent": 0}
        return {"startedAt": self._started, "context": context, "rateLimits": [], "cost": {"usd": 0}}


def session_variables(machine: Machine, settings: Settings) -> dict[str, str]:
    """The environment that mods, and the processes that they start, begin with."""
    env = {"HOME": machine.files.shown(machine.home), **machine.env}
    if isinstance(variables := settings.effective.get("env"), Mapping):
        env |= {name: str(value) for name, value in variables.items()}
    return env


def output_result(name: str, mod: str, e: Json) -> Json:
    """The result of a call that only shows or registers something, were nobody there to see it. Else None."""
    if name in _WITHOUT_VALUE or name in _SHOWN:
        return {}
    if name in _FIXED and name.startswith(("ui.", "theme.", "audio.")):
        return {"value": _FIXED[name]}
    return {"value": _REGISTERED[name](mod, e)} if name in _REGISTERED else None


def _nobody_to_ask(mod: str, e: Json) -> Json:
    raise RejectedError("$.ui.ask: no answer (nobody can be asked)")


_VALUES: Mapping[str, Callable[[World, str, Json], Json]] = {
    "agent.list": lambda world, mod, e: list(world.history.agents.values()),
    "clock.now": lambda world, mod, e: int(world.clock.now),
    "command.list": lambda world, mod, e: world.history.list_commands(),
    "command.register": lambda world, mod, e: world.history.register_command(mod, e),
    "env.set": World._set_env,
    "session.cwd": lambda world, mod, e: world._machine.files.shown(world.cwd()),
    "session.info": World._info,
    "session.messages": lambda world, mod, e: world.history.messages(e),
    "session.model": lambda world, mod, e: world.model,
    "session.redact": lambda world, mod, e: e.get("text"),
    "session.repo": World._repo,
    "session.root": World._project,
    "session.surface": lambda world, mod, e: next(iter(world._surfaces(mod, e)), None),
    "session.surfaces": World._surfaces,
    "session.turns": lambda world, mod, e: world.history.turns,
    "session.usage": World._usage,
    "session.version": lambda world, mod, e: dict.fromkeys(("version", "base"), str(world._machine.version)),
    "settings.read": World._read_settings,
}
