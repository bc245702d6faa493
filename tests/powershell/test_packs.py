"""The shipped packs on model-labelled PowerShell. The commands are text: none is ever run.

`== id` names the policy that must stop the lines after it, or `hold` or `pass`, and perhaps another tool.
"""

from pathlib import Path

import pytest

from chain.trace import Call


def sections():
    for name in ("labelled.txt", "spellings.txt"):
        for section in ("\n" + Path(__file__).with_name(name).read_text(encoding="utf-8")).split("\n== ")[1:]:
            header, *lines = section.strip().split("\n")
            label, tool, *_ = *header.split(), "PowerShell"
            yield pytest.param(label, tool, [line.replace("⏎", "\n") for line in lines], id=header)


@pytest.mark.parametrize(("label", "tool", "commands"), list(sections()))
def test_each_command_gets_its_label(policies, label, tool, commands):
    wrong = {}
    for command in commands:
        votes = policies.votes(Call(tool, {"command": command}))
        found = {vote.source for vote in votes if vote.decision != "allow"}
        if not {"pass": not found, "hold": bool(found)}.get(label, label in found):
            wrong[command] = found
    assert wrong == {}
