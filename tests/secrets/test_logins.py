"""Passwords that are plain words."""

import shlex
from pathlib import Path

import pytest

from authz.secrets import masked

LINES = Path(__file__).with_name("logins.txt").read_text(encoding="utf-8").splitlines()[1:]


@pytest.mark.parametrize("line", LINES)
def test_only_the_password_is_masked(line):
    written, shown = (line.replace("@@", each, 1) for each in ("sunshine", "REDACTED"))
    assert masked({"command": written})["command"] == shown


@pytest.mark.parametrize("line", [line.replace("@@", "sunshine", 1) for line in LINES if "@@" in line])
def test_it_is_masked_where_the_command_is_quoted(line):
    quoted = (f"Bash({line})", f"the rule matches `{line}`", {"command": f"ssh host {shlex.quote(line)}"})
    assert [each for each in map(masked, quoted) if "sunshine" in str(each)] == []
