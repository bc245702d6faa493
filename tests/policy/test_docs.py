"""The examples on the pages about policies, the log and replay."""

import re
import shlex
from pathlib import Path

import pytest

from authz.log import read_log
from authz.policy import shipped
from tests.support.policies import FOLDERS

TOP = Path(__file__).parents[2]
PAGES = {
    name: (TOP / f"docs/reference/{name}.md").read_text(encoding="utf-8")
    for name in ("policies", "log", "replay")
}


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", "".join(PAGES.values()), re.M | re.S)


@pytest.mark.parametrize("block", blocks("console"), ids=lambda block: block[11:50])
def test_a_command_prints_what_the_page_shows(site, capsys, monkeypatch, block):
    monkeypatch.chdir(TOP)
    command, _, shown = block.partition("\n")
    assert site.lastword(capsys, *shlex.split(command)[2:])[1:] == (shown, "")


def test_the_policies_and_settings_shown_pass_the_check(site, capsys):
    site.layer("managed", "".join(blocks("cedar")), *blocks("toml"))
    status, output, error = site.lastword(capsys, "policy", "check")
    assert (status, error) == (0, ""), output


def test_the_page_names_each_action_and_the_managed_folder():
    actions = re.findall(r"^action (\w+)", Path(shipped.SCHEMA).read_text(encoding="utf-8"), re.M)
    assert [name for name in actions if f"`{name}`" not in PAGES["policies"]] == []
    assert f"`{FOLDERS['managed']}/`" in PAGES["policies"]


def test_the_page_names_each_field_of_a_record():
    record = next(read_log(TOP / "docs/examples/decisions.jsonl"))
    assert [field for field in record if f"`{field}`" not in PAGES["log"]] == []


def test_the_schema_explains_each_attribute():
    schema = Path(shipped.SCHEMA).read_text(encoding="utf-8")
    comments = "\n".join(re.findall(r"//.*", schema))
    explained = {
        *re.findall(r"(?m)^// (\w+)  ", schema),
        *re.findall(r"`(\w+)`", comments),
        *re.findall(r"(?m)^  (\w+): .*//", schema),
        *re.findall(r"(?m)^  //.*\n  (\w+): ", schema),
    }
    attributes = set(re.findall(r"(\w+): ", re.sub(r"//.*", "", schema)))
    assert attributes - explained <= {"principal", "resource", "context"}
