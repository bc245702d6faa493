"""Records what mods' `$` calls really give, as stubs: the mods run on a binary, on copies, in the sandbox."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from chain.errors import InputError
from chain.live.paths import HOME, MOD_FOLDERS, PROJECT
from chain.live.sandbox import SandboxError, observe
from chain.machine import Machine
from chain.mods.stubs import Stub, stub_to_fill
from chain.plugins import Plugin
from chain.run import results
from chain.steps import Finished, Prompt, Step, Wait
from chain.trace import Call, Effect, Json

_LOG = f"{HOME}/recorded-calls.json"
_MOST_BYTES = 2 << 30
_LONGEST_WAIT_MS = 60_000
#: The sandbox has no network, and a scripted model, so its answers to those calls would mislead.
_RECORDED = ("process.run", "fs.read", "fs.exists", "fs.stat", "fs.list", "fs.ancestors", "vcs.*")
_LEFT_OUT = ("http.fetch", "model.*", "mcp.call")

#: Innermost of the mods. It answers in the place of every tool, so that no call runs.
_RECORDER = """
const log = []
async function note($, e, next) {
  if (next.origin.tier !== 'user' || next.origin.plugin === $.plugin.name) return next(e)
  const entry = { mod: next.origin.plugin, call: next.event, e }
  log.push(entry)
  try {
    return entry.result = await next(e)
  } catch (error) {
    entry.error = error.message
    throw error
  } finally {
    await $.fs.write(LOG, JSON.stringify(log))
  }
}
export function register(on) {
  HOOKS
  on('tool.check', () => ({ decision: 'allow' }))
  on('tool.run', ($, e) => RESULTS[e.tool_use_id] ?? { deny: 'not run' })
    .catch(() => ({ deny: 'not run' }))
}
"""


class Recording(NamedTuple):
    stubs: list[Stub]
    #: What could not be recorded, a sentence each.
    notes: list[str]


def record_stubs(machine: Machine, mods: Sequence[Plugin], steps: Sequence[Step], claude: str) -> Recording:
    """The sandbox holds the mods and a copy of the project, and nothing else of the machine."""
    folders = {f"{MOD_FOLDERS['sideload']}/{mod.name}": mod for mod in mods}
    inward = {machine.project: PROJECT, **{mod.root: folder for folder, mod in folders.items()}}
    calls = [_step_in_scenario(step, inward) for step in steps]
    scenario = {
        "user": {"pluginConfigs": {f"{mod.name}@inline": {"options": mod.options} for mod in mods}},
        "files": _recorder_files(steps),
        "flags": [word for folder in (*folders, "/opt/recorder") for word in ("--plugin-dir", folder)],
        "calls": calls,
        "after": f"cat {_LOG} || true",
        "timeout": 90 + len(calls) + int(sum(step.ms for step in steps if isinstance(step, Wait)) / 1000),
    }

    def copy_in(root: Path) -> None:
        sources = {PROJECT: machine.files.host_path(machine.project)}
        for folder, source in (sources | {folder: mod.folder for folder, mod in folders.items()}).items():
            if source and source.is_dir():
                _copy(source, root / folder[1:])

    seen = observe(scenario, claude, prepare=copy_in)
    loaded = {mod.partition("@")[0] for mod, _ in seen.chain}
    if missing := [name for name in ("recorder", *(mod.name for mod in mods)) if name not in loaded]:
        raise SandboxError(
            f"Claude Code did not load `{missing[0]}` in the sandbox",
            hint="Recording needs Claude Code 2.1.326 or later, and mods that load in the user's tier.",
        )
    outward = {inner: machine.files.shown(outer) for outer, inner in inward.items()}
    return _as_stubs(json.loads(seen.after or "[]"), outward)


def _step_in_scenario(step: Step, paths: Mapping[str, str]) -> Json:
    if isinstance(step, Prompt):
        return {"say": step.text}
    if isinstance(step, Wait):
        if step.ms > _LONGEST_WAIT_MS:
            raise InputError("a recording waits in real time, and for at most a minute a step")
        return {"shell": f"sleep {step.ms / 1000}"}
    call = step.call if isinstance(step, Finished) else step
    return {"tool": call.tool, "input": _with_paths(call.input, paths)}


def _recorder_files(steps: Sequence[Step]) -> dict[str, Json]:
    answers = {}
    for number, step in enumerate(step for step in steps if isinstance(step, Call | Finished)):
        given = step if isinstance(step, Finished) else Finished(step)
        result = {"result": results.ran(given.call.tool, given.returns)["result"]}
        answers[f"toolu_{number:04}"] = result if given.fails is None else {"deny": given.fails}
    hooks = "; ".join(f"on('{event}', note)" for event in (*_RECORDED, *_LEFT_OUT))
    constants = f"const LOG = '{_LOG}', RESULTS = {json.dumps(answers)}"
    return {
        "/opt/recorder/.claude-plugin/plugin.json": {"name": "recorder"},
        "/opt/recorder/hooks/hooks.json": {"modules": ["./register.js"]},
        "/opt/recorder/hooks/register.js": constants + _RECORDER.replace("HOOKS", hooks),
    }


def _copy(source: Path, target: Path) -> None:
    size = 0

    def left_out(folder: str, names: list[str]) -> Iterator[str]:
        nonlocal size
        for name in names:
            path = Path(folder, name)
            # Claude Code would obey the project's own settings, hooks and servers.
            if name in ("node_modules", ".claude", ".mcp.json") and (name[0] != "." or folder == str(source)):
                yield name
            elif path.is_symlink() or path.is_dir():
                continue
            elif not (path.is_file() and os.access(path, os.R_OK)):
                yield name
            elif (size := size + path.stat().st_size) > _MOST_BYTES:
                raise InputError(
                    f"`{source}` is over 2 GiB", hint="Record on a smaller project, with --project."
                )

    shutil.copytree(source, target, symlinks=True, ignore=lambda *at: list(left_out(*at)), dirs_exist_ok=True)


def _as_stubs(log: list[Json], paths: Mapping[str, str]) -> Recording:
    stubs: dict[str, Stub] = {}
    notes: dict[str, None] = {}
    for entry in log:
        name, mod = entry["call"], entry["mod"]
        if name.partition(".")[0] in ("http", "model", "mcp"):
            notes[f"{mod} calls `$.{name}`, which needs the network. Write that stub by hand."] = None
            continue
        if "result" not in entry and "error" not in entry:
            continue
        # A wildcard, so that the stub fits wherever the project and the mod are.
        anywhere = dict.fromkeys((*paths, HOME), "*")
        stub = stub_to_fill(Effect(mod, name, _with_paths(entry["e"], anywhere)))._replace(mod=mod)
        result = _with_paths(entry.get("result") or {}, paths)
        if refusal := entry.get("error") or result.get("deny"):
            stub = stub._replace(value=None, reject=_with_paths(refusal, paths))
        else:
            stub = stub._replace(value=result if name.startswith("vcs.") else result.get("value"))
        if stubs.setdefault(repr(stub._replace(value=None, reject=None)), stub) != stub:
            notes[f"{mod} got several answers to one `$.{name}` call. The first is kept."] = None
    # A list in `when` fits any that starts with it, so the longest go first.
    ordered = sorted(stubs.values(), key=lambda stub: -len((stub.when or {}).get("argv", ())))
    return Recording(ordered, list(notes))


def _with_paths(value: Json, paths: Mapping[str, str]) -> Json:
    if isinstance(value, Mapping):
        return {key: _with_paths(item, paths) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_paths(item, paths) for item in value]
    if isinstance(value, str):
        pattern = "|".join(map(re.escape, sorted(paths, key=len, reverse=True)))
        return re.sub(rf"(?<![\w./-])(?:{pattern})(?![\w.-])", lambda found: paths[found[0]], value)
    return value
