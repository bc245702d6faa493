"""Takes sessions from a mod's `claude plugin test` files, by running each test against a recorder."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from authz.analysis.calls import step_from
from authz.analysis.search.seeds import Seeds, plain_call
from authz.analysis.search.sessions import GivenSession
from chain.errors import InputError, Place
from chain.machine import Machine
from chain.mods import program
from chain.mods.hooks import HookError
from chain.mods.host import Host
from chain.mods.source.files import Files
from chain.mods.source.summary import ModSource
from chain.mods.stubs import Stub
from chain.plugins import Placement, Plugin
from chain.run.session import Session
from chain.steps import call_in
from chain.tools import BUILT_IN
from chain.trace import Json

_KIT, _RECORDER, _ENTRY = "claude-code/testing", "<recorder>", "<entry>"
_MOST_TESTS = 2_000


class FromTests(NamedTuple):
    sessions: list[GivenSession]
    #: Each file that gave nothing or not all that it holds, and why.
    problems: list[str]


def files_in(folder: Path) -> Iterator[Path]:
    """A mod's own files, without its packages and hidden folders."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(
            name
            for name in folders
            if name != "node_modules" and (name[0] != "." or name == ".claude-plugin")
        )
        yield from (Path(parent, name) for name in sorted(names))


def sessions_in_tests(plugin: Plugin, host: Host) -> FromTests:
    """The mod itself does not run, and what the tests expect is left to `claude plugin test`."""
    found = FromTests([], [])
    for path in files_in(plugin.folder) if plugin.folder else ():
        if plugin.folder and path.name.endswith((".test.ts", ".test.tsx")):
            entry = path.relative_to(plugin.folder).as_posix()
            try:
                for test in _recorded(plugin, plugin.folder, entry, host):
                    found.sessions.extend(_session(test, plugin, Place(str(path))))
            except (HookError, InputError, RecursionError) as error:
                found.problems.append(f"{plugin.name}/{entry}: {error}")
    return found


def _recorded(plugin: Plugin, folder: Path, entry: str, host: Host) -> Iterator[Json]:
    read = Files(entry, folder, plugin.root).by_key
    if entry not in read:
        raise InputError("it cannot be read")
    links = {
        key: {name: to.key for name, to in file.links.items()} | {_KIT: _RECORDER}
        for key, file in read.items()
    }
    files = program.files_of(
        plugin, ModSource(entry, {key: file.source for key, file in read.items()}, links)
    )
    files[_RECORDER] = {"source": Path(__file__).with_name("recorder.js").read_text("utf-8"), "imports": {}}
    files[_ENTRY] = {
        "source": 'import "tests"; export { register } from "recorder"',
        "imports": {"tests": entry, "recorder": _RECORDER},
    }
    recorder = Placement(host.embed_files(plugin, files, _ENTRY, {}), "user")
    session = Session(Machine.describe(empty=True), mods=[recorder], host=host)
    for left_out in session.lineup.excluded:
        raise InputError(left_out.reason)
    for number in range(_MOST_TESTS):
        # The recorder runs a test for each prompt, and drops the prompt with its findings.
        if not (reply := session.submit(str(number)).text):
            raise InputError(f"its test number {number + 1} does not end")
        if (test := json.loads(reply)) is None:
            return
        yield test


def _session(test: Json, plugin: Plugin, place: Place) -> Iterator[GivenSession]:
    steps = []
    for written in test["steps"]:
        # A test gives only the arguments that its mod reads, and Claude Code refuses a call without the rest.
        if (tool := str(written.get("tool"))) in BUILT_IN and isinstance(written.get("input"), dict):
            written["input"] = {**plain_call(tool, Seeds()).input, **written["input"]}
        if tool == "PowerShell":
            continue  # The machines of a test do not offer it.
        try:
            steps.append(step_from(written, place))
        except InputError:
            continue  # A test may well send what Claude Code never would.
    if any(map(call_in, steps)):
        yield GivenSession(tuple(steps), tuple(Stub(**each, mod=plugin.id) for each in test["stubs"]))
