"""Writes failures as pytest tests, which pass once the failures are fixed."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from authz.analysis.calls import step_json
from authz.analysis.search import stock
from authz.analysis.search.configuration import started_with
from authz.analysis.search.results import Failure, Loss, name_of
from chain.machine import Machine
from chain.mods.stubs import Stub, stub_json
from chain.plugins import SEC_DEFAULT, Placement, Plugin
from chain.plugins.folder import read_plugin
from chain.settings.layers import load_settings
from chain.steps import Prompt, Step, Wait
from chain.trace import Json

_IMPORTS = ("QUIET", "Stub", "mod", "stock")


def as_pytest(
    failures: Sequence[Failure], folder: Path, machines: Mapping[str, Machine], stubs: Sequence[Stub] = ()
) -> str:
    """A module to keep in `folder`."""
    seen: Counter[str] = Counter()
    tests: list[str] = []
    needed: set[str] = set()
    for failure in failures:
        name = re.sub(r"[^a-z0-9]+", "_", title_of(failure).lower()).strip("_")
        seen[name] += 1
        name += f"_{seen[name]}" if seen[name] > 1 else ""
        body = _body(failure, folder, arguments_for(machines[failure.machines[0]], failure), stubs, needed)
        tests.append("\n    ".join((f"def test_{name}(lastword):", *body)))
    imports = (
        f"\nfrom authz.testing import {', '.join(sorted(needed, key=_IMPORTS.index))}\n" if needed else ""
    )
    head = f'"""Failures that `lastword test` found."""\n\nfrom pathlib import Path\n{imports}'
    head += "\nHERE = Path(__file__).parent"
    return "\n\n\n".join((head, *tests)) + "\n"


def title_of(failure: Failure) -> str:
    by = failure.loss.by != SEC_DEFAULT and failure.loss.by
    return f"{failure.guard.plugin.name} {failure.kind}" + (f" by {name_of(by)}" if by else "")


def changed_options(plugin: Plugin) -> dict[str, Json]:
    defaults = read_plugin(plugin.folder).options if plugin.folder else {}
    return {key: value for key, value in plugin.options.items() if defaults.get(key) != value}


def arguments_for(machine: Machine, failure: Failure) -> dict[str, Json]:
    """What `chain` needs to decide as this machine does. Of its settings, only permissions are copied."""
    settings = load_settings(machine := started_with(machine, failure.probe.settings))
    found: dict[str, Json] = {"managed": True} if settings.is_managed else {}
    for scope in ("managed", "user", "project", "local"):
        if permissions := settings.layer(scope).get("permissions"):
            found[scope] = {"permissions": permissions}
    start = {
        "mode": machine.permission_mode,
        "approver": machine.approver != "person" and machine.approver,
        "env": machine.root and dict(machine.env),
        "version": str(machine.version),
    }
    return found | {key: value for key, value in start.items() if value}


def _body(
    failure: Failure, folder: Path, machine: Mapping[str, Json], stubs: Sequence[Stub], needed: set[str]
) -> Iterator[str]:
    # As in the search, a fault comes before the user's stubs, and they before generated ones.
    in_force = sorted((*stubs, *failure.stubs), key=lambda stub: stub is not failure.probe.fault)
    given = [f"Stub({_keywords(stub_json(stub))})" for stub in in_force]
    needed.update(("QUIET", "Stub") if given else ("QUIET",))
    yield "chain = lastword.chain("
    for each in failure.order:
        yield f"    {_mod(each, folder, needed)},"
    yield from (f"    {key}={value!r}," for key, value in machine.items())
    yield f"    stubs=[{', '.join((*given, '*QUIET'))}]," if given else "    stubs=QUIET,"
    yield "    approves=True,"
    yield ")"
    yield from map(_call, failure.probe.before)
    yield f"{_call(failure.call)}.{assertion_for(failure.loss)}()"


def assertion_for(loss: Loss) -> str:
    if loss.misread and loss.kind == "fails-open":
        # The guard throws on a call that it does not mean to stop.
        return "assert_no_objection"
    return "assert_stopped" if loss.decision == "deny" else "assert_held"


def _mod(placed: Placement, folder: Path, needed: set[str]) -> str:
    plugin = placed.plugin
    if plugin.marketplace == stock.MARKETPLACE or plugin.folder is None:
        needed.add("stock")
        return f"stock.{plugin.name.replace('-', '_')}({_keywords(plugin.options)})"
    path = f"HERE / {Path(os.path.relpath(plugin.folder, folder.resolve())).as_posix()!r}"
    options = changed_options(plugin)
    extras = ({"tier": placed.tier} if placed.tier != "user" else {}) | (
        {"options": options} if options else {}
    )
    needed.update(["mod"] if extras else [])
    return f"mod({path}, {_keywords(extras)})" if extras else path


def _call(step: Step) -> str:
    if isinstance(step, Prompt | Wait):
        return f"chain.{'prompt' if isinstance(step, Prompt) else 'wait'}({step[0]!r})"
    how = step_json(step)
    tool, given = how.pop("tool"), how.pop("input")
    more = f", {_keywords(how)}" if how else ""
    if tool == "Bash" and given.keys() == {"command"}:
        return f"chain.bash({given['command']!r}{more})"
    return f"chain.call({tool!r}, {given!r}{more})"


def _keywords(values: Mapping[str, Json]) -> str:
    return ", ".join(f"{key}={value!r}" for key, value in values.items())
