import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import get_args

from authz.analysis.search.results import Kind

DOCS = Path(__file__).parents[2] / "docs"
STEP = re.compile(
    r"^`(?P<path>\S+)`:\n\n```\w+\n(?P<text>.*?)^```|^```console\n\$ (?P<command>.*?)\n(?P<shown>.*?)^```",
    re.M | re.S,
)
MODULES = {"lastword": "authz", "pytest": "pytest"}


def test_the_guide_goes_from_failing_to_passing(tmp_path):
    for name in ("guard", "approver"):
        shutil.copytree(DOCS / "examples" / name, tmp_path / name)
    statuses = []
    for step in STEP.finditer((DOCS / "guides/mod-author.md").read_text()):
        if step["path"]:
            (tmp_path / step["path"]).parent.mkdir(exist_ok=True)
            (tmp_path / step["path"]).write_text(step["text"])
            continue
        program, *words = shlex.split(step["command"])
        argv = [sys.executable, "-m", MODULES[program], *words]
        done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert re.fullmatch(".*".join(map(re.escape, step["shown"].split("..."))), done.stdout, re.S), (
            done.stdout
        )
        statuses.append(done.returncode)
    assert statuses == [0, 1, 0, 0, 0, 0, 0]


def test_the_reference_names_every_kind_of_failure():
    text = (DOCS / "reference/testing.md").read_text()
    assert [kind for kind in get_args(Kind) if f"| `{kind}` |" not in text] == []
