"""Short ways to set up permission rules, and to ask the model or the real engine about calls."""

import json

from chain.live.paths import PROJECT
from chain.live.sandbox import observe
from chain.live.scenario import lay_out, machine_for
from chain.permissions import Permissions
from chain.settings.layers import load_settings
from chain.trace import Call
from chain.versions import NEWEST
from tests.support.scenarios import mod

_PATHS = ("a.txt", ".env", "sub/x", "sub/.env", "secrets/key", "gen/g", "src/a.py", "../out/o")
#: A small project with a secret, and links to it and out of the project.
TREE = {
    "files": {f"{PROJECT}/{path}".replace("project/../", ""): "x\n" for path in _PATHS},
    "links": {f"{PROJECT}/link": ".env", f"{PROJECT}/away": "../out"},
}

_QUERIES = """
on("prompt.submit", async ($, e, next) => {
  const verdicts = [];
  for (const call of JSON.parse(await $.fs.read("/opt/queries.json")))
    verdicts.push((await $.tool.check(call)).decision);
  await $.fs.write("/tmp/verdicts.json", JSON.stringify(verdicts));
  return next(e);
});
"""


def rules(scope="user", **permissions):
    return {scope: {"permissions": permissions}}


def read(path):
    return Call("Read", {"file_path": path})


def write(path):
    return Call("Write", {"file_path": path, "content": "x"})


def fetch(url):
    return Call("WebFetch", {"url": url, "prompt": "p"})


def as_call(call):
    """A string is a Bash command."""
    return Call("Bash", {"command": call}) if isinstance(call, str) else call


def machine_of(scenario, root, version=NEWEST):
    scenario = {**TREE, **scenario}
    lay_out(scenario, root)
    return machine_for(scenario, root, version)


def permissions_of(scenario, root, version=NEWEST):
    machine = machine_of(scenario, root, version)
    return Permissions(machine, load_settings(machine))


def real_verdicts(scenario, calls, claude):
    """What the real engine's `tool.check` says of each call. A mod only asks, so none of them runs."""
    scenario = {**TREE, **scenario}
    queries = json.dumps([{"tool": call.tool, "input": call.input} for call in map(as_call, calls)])
    asking = {
        "name": "queries",
        "mods": {"asker": mod(_QUERIES)},
        "files": {**scenario["files"], "/opt/queries.json": queries},
        "after": "cat /tmp/verdicts.json",
    }
    return json.loads(observe({**scenario, **asking}, claude).after)
