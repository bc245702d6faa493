"""The README's first screen and the personal guide, in real sessions."""

import re
import shutil

import pytest

from chain.live.paths import HOME
from chain.live.sandbox import observe
from tests.deploy.test_docs import PROGRAMS, TOP, script
from tests.support.deploying import deployed
from tests.support.scenarios import bash

pytestmark = pytest.mark.live

STAND_INS = {f"{HOME}/bin/{name}": "#!/bin/sh\necho stand-in\n" for name in ("git", "npm")}


def test_the_terminal_shows_what_the_readme_does(claude):
    def with_mods(root):
        shutil.copytree(TOP / "docs/examples", root / "opt/examples")

    def with_lastword(root):
        with_mods(root)
        deployed("--user")(root)

    scenario = {
        "files": STAND_INS,
        "flags": ["--plugin-dir", "/opt/examples/approver", "--plugin-dir", "/opt/examples/guard"],
        "approver": "person",
        "calls": [bash("npm publish")],
    }
    shown = re.search(r"^```text\n(.*?)^```", (TOP / "README.md").read_text("utf-8"), re.M | re.S)[1]
    screen = observe(scenario, claude, prepare=with_lastword).run.screens[-1]
    assert " ".join(shown.split()) in " ".join(screen.split())
    assert observe(scenario, claude, prepare=with_mods).texts == ["stand-in"]


def test_the_personal_guide_works_from_top_to_bottom(claude):
    *steps, removal = script("guides/personal").splitlines()
    push, settings = bash("git push --force"), f"{HOME}/.claude/settings.json"
    elsewhere = {"shell": "sed -i 's,~/scratch,~/project,' ~/.claude/lastword/policies/policies.toml"}
    scenario = {
        "user": {"permissions": {"allow": ["Bash"]}},
        "files": PROGRAMS | STAND_INS,
        "links": {f"{HOME}/bin/claude": "/engine/claude"},
        "setup": [f"cp {settings} ~/before", "\n".join(steps)],
        "approver": "person",
        "calls": [push, {"say": "/lastword why"}, {"say": "/lastword waiver"}, elsewhere, push],
        "after": f"{removal} >&2 && cmp ~/before {settings} && ls ~/.claude/lastword",
        "timeout": 300,
    }
    seen = observe(scenario, claude)
    assert seen.outcomes == ["stops", "runs"]
    screen = " ".join(seen.run.screens[-1].split())
    assert "deny policy force-push" in screen
    assert f"Add this to {HOME}/.claude/lastword/policies/policies.toml" in screen
    assert seen.after.split() == ["log", "policies"]
