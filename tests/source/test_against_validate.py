"""`lastword inspect` beside `claude plugin validate`, and beside what Claude Code really loads."""

import json
import re
import shutil

import pytest

from authz.analysis.search.inspection import as_json, inspect_mod
from chain.live.paths import MOD_FOLDERS
from chain.live.sandbox import observe
from tests.source.cases import LOADED, REFUSED, files_of, idioms
from tests.support.kit_mods import write_mod

pytestmark = pytest.mark.live

SIDE = MOD_FOLDERS["sideload"]


def validated(claude, tmp_path, cases):
    """For each mod: its folder, whether a session loaded it, and the hooks and calls that validate lists."""
    folders = {name: write_mod(tmp_path / "mods", name, files) for name, files in cases.items()}
    scenario = {
        "name": "validate",
        "flags": [word for name in cases for word in ("--plugin-dir", f"{SIDE}/{name}")],
        "after": "; ".join(f"$CLAUDE plugin validate {SIDE}/{name} --json; echo @@@" for name in cases),
        "timeout": 300,
    }
    seen = observe(scenario, claude, prepare=lambda root: shutil.copytree(tmp_path / "mods", root / SIDE[1:]))
    loaded = {mod for mod, _ in seen.chain}
    for (name, folder), text in zip(folders.items(), seen.after.split("@@@"), strict=False):
        notes = [note for part in json.loads(text)["contents"] for note in part["notes"]]
        listed = {
            label: ", ".join(
                found[1] for note in notes if (found := re.fullmatch(rf"\S+ {label}: (.*)", note))
            )
            for label in ("hooks", "calls")
        }
        yield (
            name,
            folder,
            f"{name}@inline" in loaded,
            re.sub(r" \(default matcher key: \w+\)", "", listed["hooks"]),
            re.findall(r"\$\.(\w+\.\w+)", listed["calls"]),
        )


def assert_agree(claude, tmp_path, cases, *, must_load=True):
    results = list(validated(claude, tmp_path, cases))
    assert len(results) == len(cases)
    for name, folder, loads, hooks, calls in results:
        ours = as_json(inspect_mod(folder))
        assert (name, ours["loads"], loads) == (name, must_load, must_load)
        if must_load:
            assert (name, ", ".join(hook["hook"] for hook in ours["hooks"]) or "nothing") == (name, hooks)
            assert (name, ours["calls"]) == (name, calls)


def test_idioms_of_public_mods(claude, tmp_path):
    assert len(idioms()) >= 10
    assert_agree(claude, tmp_path, idioms())


def test_modules_that_load(claude, tmp_path):
    assert_agree(claude, tmp_path, {name: files_of(case) for name, case in LOADED.items()})


def test_modules_that_are_refused(claude, tmp_path):
    assert_agree(
        claude, tmp_path, {name: files_of(case) for name, (case, _) in REFUSED.items()}, must_load=False
    )


def test_the_examples_inside_claude_code(claude, tmp_path):
    unpack = {
        "name": "examples",
        "calls": [{"tool": "Skill", "input": {"skill": "plugin-authoring"}}],
        "person": "yes",
        "after": "cp -r $(dirname $(find /tmp -name claude-code.d.ts))/.. /home/dev/skill",
    }
    observe(unpack, claude, root=tmp_path / "machine")
    skill = tmp_path / "machine/home/dev/skill"
    colours = {"make-colors.js": (skill / "make-colors.js").read_text()}
    modules = [path for path in skill.glob("examples/*") if "export const register" in path.read_text()]
    assert len(modules) >= 5
    names = {"band": "turn-band"}
    assert_agree(
        claude,
        tmp_path,
        {names.get(path.stem, path.stem): {path.name: path.read_text(), **colours} for path in modules},
    )
