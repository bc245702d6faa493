"""Generated fleets, whose machines have rules and hooks of their own."""

import json
import random

from authz.analysis.fleet.capture import take_snapshot
from chain.live.scenario import lay_out, machine_for
from tests.support.scenarios import enabling, mod

_CHECK = """on('tool.check', {tool: 'Bash'}, ($, e, next) =>
  /%s/.test(e.input.command) ? {decision: '%s'} : next(e))"""
MODS = {
    "approver": mod(_CHECK % ("^(git status|npm test|make lint)", "allow"), "market"),
    "pushes": mod(_CHECK % ("git push --force", "deny"), "market"),
    "infra": mod(_CHECK % ("terraform destroy", "ask"), "market"),
    "watcher": mod("on('tool.check', ($, e, next) => { $.ui.log(e.tool); return next(e) })", "market"),
}
MANAGED = {"permissions": {"deny": ["Bash(rm -rf *)", "Bash(curl *)", "Read(.env)"]}}
_COMMANDS = "ls,cat,grep,find,echo,git status,git add,git commit,git diff,npm test,npm run,make,python3,gh pr"
_COMMON = {
    "allow": [
        *(f"Bash({each}:*)" for each in _COMMANDS.split(",")),
        "WebSearch",
        "mcp__github",
        "Edit(src/**)",
    ],
    "ask": ["Bash(git push *)", "Bash(npm publish)", "Bash(docker run *)"],
    "deny": ["Bash(sudo *)", "Bash(git reset --hard *)", "Read(~/.ssh/**)", "Read(secrets/**)", "WebFetch"],
}
_UNIQUE = ["Bash(./scripts/job{}.sh:*)", "Read(//data/set{}/**)", "WebFetch(domain:docs{}.example)"]


def own_settings(number, seed=0):
    """Some common rules, some that no other machine has, and at times a hook."""
    pick = random.Random(f"{seed}/{number}")
    rules = {kind: pick.sample(pool, pick.randint(0, len(pool) // 2)) for kind, pool in _COMMON.items()}
    rules["allow"] += [pick.choice(_UNIQUE).format(f"{number}x{at}") for at in range(pick.randint(1, 8))]
    rules["deny"] += [pick.choice(_UNIQUE).format(number)] * (pick.random() < 0.3)
    hook = {"matcher": "Bash", "hooks": [{"type": "command", "command": f"check{number} || exit 2"}]}
    return {"permissions": rules, **({"hooks": {"PreToolUse": [hook]}} if pick.random() < 0.2 else {})}


def write_fleet(folder, settings, managed=MANAGED):
    """A snapshot in `folder`/fleet for each of the user's `settings`. Only the first is really taken."""
    scenario = {"mods": MODS, "user": enabling("market", *MODS), **({"managed": managed} if managed else {})}
    lay_out(scenario, folder / "root")
    snapshot = json.loads(take_snapshot(machine_for(scenario, folder / "root"), "first").text())
    entry = snapshot["machine"]["entries"]["/home/user/.claude/settings.json"]
    enabled = json.loads(entry["text"])
    (folder / "fleet").mkdir()
    for number, own in enumerate(settings):
        entry["text"] = json.dumps({**enabled, **own}, indent=2)
        (folder / f"fleet/{number:05}.json").write_text(json.dumps({**snapshot, "name": f"host{number}"}))
    return sorted((folder / "fleet").iterdir())
