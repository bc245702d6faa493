"""The examples and tables on the pages about deploying and drift."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from chain.live.sandbox import observe

TOP = Path(__file__).parents[2]
PROGRAMS = {
    "/home/dev/bin/sudo": '#!/bin/sh\nexec "$@"\n',
    "/home/dev/bin/lastword": '#!/bin/sh\nexec "$PYTHON" -m authz "$@"\n',
}


def page(name):
    return (TOP / f"docs/{name}.md").read_text(encoding="utf-8")


def script(name):
    """The page's `sh` blocks as one script, which fails unless each line exits as the page says."""
    lines = "".join(re.findall(r"^```sh\n(.*?)^```", page(name), re.M | re.S))
    return "set -ex\n" + re.sub(r"^(.*?) +# exits 1.*", r"s=0; \1 || s=$?; [ $s = 1 ]", lines, flags=re.M)


@pytest.mark.live
def test_the_admin_guide_works_from_top_to_bottom(claude):
    scenario = {
        "files": PROGRAMS,
        "links": {"/home/dev/bin/claude": "/engine/claude"},
        "setup": [script("guides/admin")],
        "after": "cmp managed.json /etc/claude-code/managed-settings.json && ls /etc/claude-code /opt",
        "timeout": 300,
    }
    assert observe(scenario, claude).after.split() == ["/etc/claude-code:", "managed-settings.json", "/opt:"]


@pytest.mark.live
def test_the_drift_examples_run(claude, tmp_path):
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "CLAUDE": claude}
    done = subprocess.run(
        ["sh", "-c", script("reference/drift")], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("0 of 1 recorded scenarios changed") == 2
