"""Checking a new release, or dropping an old one, changes nothing that is said of the others."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from chain import versions

#: Loads the table of versions from standard input, then prints what each release is said to know.
DESCRIBE = """
import sys, types
from pathlib import Path

table = sys.modules["chain.versions"] = types.ModuleType("chain.versions")
exec(sys.stdin.read(), vars(table))
from chain.mods.source import read_module
from chain.settings.schema import known_keys

source = read_module(Path(sys.argv[1], "register.js"), Path(sys.argv[1]))
print({name: str(since) for name, since in vars(table.Since).items() if name.isupper()})
for patch in range(280, 370):
    release = table.Version(2, 1, patch)
    keys = known_keys(release)
    print(release, sorted(keys), sorted(keys["permissions"].optional), source.refusals_on(release))
"""


def described(table, folder):
    command = [sys.executable, "-c", DESCRIBE, folder]
    return subprocess.run(command, input=table, text=True, capture_output=True, check=True).stdout.split("\n")


@pytest.mark.parametrize("bound", ["NEWEST", "OLDEST"])
def test_raising_a_bound_changes_what_no_release_knows(tmp_path, bound):
    hook = "on('session.teleport', ($, e, next) => next(e))"
    (tmp_path / "register.js").write_text(f"export function register(on) {{ {hook} }}")
    table = Path(versions.__file__).read_text(encoding="utf-8")
    raised, count = re.subn(rf"(?m)^{bound} = .*", f"{bound} = Version(9, 0, 0)", table)
    assert count == 1
    assert described(raised, tmp_path) == described(table, tmp_path)
