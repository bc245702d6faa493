"""`--save`: writes failures as cases or as pytest tests, which pass once the failures are fixed."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from authz.analysis.calls import step_json
from authz.analysis.search.configuration import started_with
from authz.analysis.search.results import Failure, name_of
from authz.testing.case_file import read_cases
from chain.errors import InputError
from chain.machine import Machine
from chain.mods.stubs import Stub, stub_json
from chain.mods.stubs_file import FORMAT
from chain.plugins import SEC_DEFAULT, Placement
from chain.plugins.folder import read_plugin
from chain.settings.layers import load_settings
from chain.trace import Json


def save_cases(
    failures: Sequence[Failure], path: Path, machines: Mapping[str, Machine], stubs: Sequence[Stub]
) -> int:
    """Add a case for each failure that the file does not hold yet, and say how many that was."""
    data: dict[str, Json] = {"format": FORMAT}
    if path.exists():
        read_cases(path)
        data = json.loads(path.read_text("utf-8-sig"))
    cases = data.setdefault("cases", [])
    known = [case | {"name": ""} for case in cases]
    found = (_case_of(failure, path.parent, machines, stubs) for failure in failures)
    if new := [case for case in found if case | {"name": ""} not in known]:
        cases += new
        _write(path, json.dumps(data, indent=2, ensure_ascii=False) + "\n")
    return len(new)


def save_tests(
    failures: Sequence[Failure], path: Path, machines: Mapping[str, Machine], stubs: Sequence[Stub]
) -> None:
    cases = [_case_of(failure, path.parent, machines, stubs) for failure in failures]
    seen, tests = Counter[str](), list[str]()
    for case in cases:
        name = re.sub(r"[^a-z0-9]+", "_", case["name"].lower()).strip("_")
        seen[name] += 1
        name += f"_{seen[name]}" if seen[name] > 1 else ""
        tests.append("\n    ".join((f"def test_{name}(lastword):", *_test_body(case))))
    mods = [each for case in cases for each in case["mods"] if isinstance(each, dict)]
    needed = {
        "QUIET": True,
        "Stub": any("stubs" in case for case in cases),
        "mod": any("path" in each for each in mods),
        "stock": any("stock" in each for each in mods),
    }
    head = (
        '"""Failures that `lastword test` found."""\n\nfrom pathlib import Path\n\n'
        f"from authz.testing import {', '.join(filter(needed.get, needed))}\n\nHERE = Path(__file__).parent"
    )
    _write(path, "\n\n\n".join((head, *tests)) + "\n")


def _write(path: Path, text: str) -> None:
    """All or nothing, so that a full disk costs no earlier case."""
    draft = path.resolve().with_name(f".{path.name}.{os.getpid()}")
    draft.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.write_text(text, "utf-8", "backslashreplace")
        draft.replace(path.resolve())
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise InputError(f"nothing was saved to `{path}`: {error.strerror}") from error


def _case_of(failure: Failure, folder: Path, machines: Mapping[str, Machine], stubs: Sequence[Stub]) -> Json:
    loss = failure.loss
    # As in the search, a fault comes before the user's stubs, and they before generated ones.
    in_force = sorted((*stubs, *failure.stubs), key=lambda stub: stub is not failure.probe.fault)
    expected = "stopped" if loss.decision == "deny" else "held"
    if loss.misread and loss.kind == "fails-open":
        # The guard throws on a call that it does not mean to stop.
        expected = "no-objection"
    by = f" by {name_of(loss.by)}" if loss.by not in (None, SEC_DEFAULT) else ""
    case = {
        "name": f"{failure.guard.plugin.name} {failure.kind}{by}",
        "mods": [_mod_json(each, folder) for each in failure.order],
        **_start_of(started_with(machines[failure.machines[0]], failure.probe.settings)),
        **({"stubs": list(map(stub_json, in_force))} if in_force else {}),
        "quiet": True,
        "approves": True,
        "steps": [*map(step_json, failure.probe.before), step_json(failure.call) | {"expect": expected}],
    }
    # As it would be read back, so that it can be compared with the file's cases.
    return json.loads(json.dumps(case))


def _start_of(machine: Machine) -> dict[str, Json]:
    """What `chain` needs to decide as this machine does. Of its settings, only permissions are copied."""
    settings = load_settings(machine)
    found: dict[str, Json] = {"managed": settings.is_managed}
    for scope in ("managed", "user", "project", "local"):
        if permissions := settings.layer(scope).get("permissions"):
            found[scope] = {"permissions": permissions}
    found |= {
        "mode": machine.permission_mode,
        "approver": machine.approver != "person" and machine.approver,
        "env": machine.root and dict(machine.env),
        "version": str(machine.version),
    }
    return {key: value for key, value in found.items() if value}


def _mod_json(placed: Placement, folder: Path) -> Json:
    plugin = placed.plugin
    defaults = read_plugin(plugin.folder).options if plugin.folder else {}
    options = {key: value for key, value in plugin.options.items() if defaults.get(key) != value}
    extras = {"tier": placed.tier != "user" and placed.tier, "options": options}
    extras = {key: value for key, value in extras.items() if value}
    if plugin.folder is None:
        return {"stock": plugin.name, **extras}
    path = Path(os.path.relpath(plugin.folder, folder.resolve())).as_posix()
    return {"path": path, **extras} if extras else path


def _test_body(case: Json) -> Iterator[str]:
    stubs = [f"Stub({_keywords(stub)})" for stub in case.get("stubs", ())]
    start = {key: case[key] for key in case if key not in ("name", "mods", "stubs", "quiet", "steps")}
    yield "chain = lastword.chain("
    yield from (f"    {_mod_code(each)}," for each in case["mods"])
    yield from (f"    {key}={value!r}," for key, value in start.items())
    yield f"    stubs=[{', '.join((*stubs, '*QUIET'))}]," if stubs else "    stubs=QUIET,"
    yield ")"
    yield from (_step_code(**step) for step in case["steps"])


def _mod_code(given: Json) -> str:
    if isinstance(given, str):
        return f"HERE / {given!r}"
    if "stock" in given:
        return f"stock.{given['stock'].replace('-', '_')}({_keywords(given.get('options', {}))})"
    return f"mod(HERE / {given['path']!r}, {_keywords({key: given[key] for key in given if key != 'path'})})"


def _step_code(tool: str = "", input: Json = None, expect: str = "", **rest: Json) -> str:
    if not tool:
        return f"chain.prompt({rest['prompt']!r})" if "prompt" in rest else f"chain.wait({rest['wait_ms']!r})"
    how = f", {_keywords(rest)}" if rest else ""
    is_command = tool == "Bash" and input.keys() == {"command"}
    call = f"bash({input['command']!r}{how})" if is_command else f"call({tool!r}, {input!r}{how})"
    return f"chain.{call}" + (f".assert_{expect.replace('-', '_')}()" if expect else "")


def _keywords(values: Mapping[str, Json]) -> str:
    return ", ".join(f"{key}={value!r}" for key, value in values.items())
