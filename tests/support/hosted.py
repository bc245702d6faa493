"""Runs a mod's handlers in the host with no chain around them."""

import itertools

import pytest

from chain.machine import Machine
from chain.mods.api import Api
from chain.mods.host import Host
from chain.mods.stubs import Stubs
from chain.mods.world import World
from chain.plugins.plugin import Plugin
from chain.settings.layers import load_settings

CALL = {"tool": "Bash", "tool_use_id": "toolu_1", "command": "ls"}
_numbers = itertools.count()


def write_mod(folder, files, name="mod", **fields):
    """A plugin whose hooks module is the first of `files`, or the text `files`."""
    files = {"hooks/register.js": files} if isinstance(files, str) else files
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Plugin(f"{name}@inline", name, f"/mods/{name}", folder, folder / next(iter(files)), **fields)


def module_of(body, before=""):
    return f"{before}\nexport function register(on) {{ on('tool.call', async ($, e, next) => {{ {body} }}) }}"


class Beneath:
    """A `next` that keeps what it was given."""

    event, origin, error, called, trace = "tool.call", {"plugin": "engine", "tier": "core"}, None, False, ()

    def __init__(self, answer=lambda e: {"result": "ran"}):
        self.answer, self.given = answer, []

    def __call__(self, e):
        self.given.append(e)
        return self.answer(e)

    def to(self, e, tier):
        return self((e, tier))


class Rig:
    def __init__(self, host, folder):
        self.host, self.folder, self.sent = host, folder, []
        self.use()

    def use(self, *stubs, version="2.1.287", **machine):
        machine = Machine.describe(empty=True, version=version, **machine)
        self.world = World(machine, load_settings(machine), Stubs(stubs))
        self.started = self.world.clock.now

    @property
    def elapsed(self):
        return self.world.clock.now - self.started

    def plugin(self, files, **fields):
        return write_mod(self.folder / str(next(_numbers)), files, **fields)

    def api(self, plugin):
        def send(event, e, core):
            self.sent.append((event, e))
            return core(e) if core else {"decision": "allow"}

        return Api(self.world, plugin, send)

    def handler(self, plugin):
        """The first handler of a fresh instance, as a function of `next` and `e`."""
        handler = self.host.load(plugin)[0].handler
        return lambda next=None, e=CALL: handler(self.api(plugin), e, next or Beneath())

    def hook(self, body, before=""):
        return self.handler(self.plugin(module_of(body, before)))

    def run(self, body, next=None):
        return self.hook(body)(next)

    def python(self, handler):
        return self.handler(Plugin("mod@inline", "mod", register=lambda on: on("tool.call", handler)))


@pytest.fixture(scope="session")
def host():
    with Host() as host:
        yield host


@pytest.fixture
def rig(host, tmp_path):
    return Rig(host, tmp_path)
