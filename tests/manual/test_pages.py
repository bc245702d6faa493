"""The README, and the pages on commands and the API, say what the product does."""

import re
import shlex

import pytest

from authz.cli.main import COMMANDS, main
from tests.manual.tables import PAGES, TOP, refreshed


@pytest.fixture(autouse=True)
def from_the_top(monkeypatch):
    monkeypatch.chdir(TOP)


def text(page):
    return (TOP / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(page), re.M | re.S)


def test_the_readmes_example_prints_what_it_shows(capsys):
    assert main(shlex.split(blocks("README.md", "sh")[0].partition("bin/lastword")[2])) == 1
    assert capsys.readouterr().out.strip() == blocks("README.md", "text")[1].strip()


def test_ci_runs_the_readmes_test_command():
    assert blocks("README.md", "sh")[1].strip() in text(".ci/run")


@pytest.mark.parametrize(
    "block", blocks("docs/reference/commands.md", "console"), ids=lambda block: block[11:16]
)
def test_a_command_prints_what_the_page_shows(block, capsys):
    command, _, shown = block.partition("\n")
    main(shlex.split(command)[2:])
    assert capsys.readouterr().out.strip() == shown.strip()


@pytest.mark.parametrize("block", blocks("docs/reference/api.md", "python"), ids=lambda block: block[:30])
def test_an_api_example_holds(block):
    exec(block, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_generated_parts_are_current(page):
    assert text(page) == refreshed(text(page)), "Run `python -m tests.manual`."


def test_the_manual_stays_short():
    assert sum(len(text(page).split()) for page in TOP.glob("docs/**/*.md")) < 23_500


@pytest.mark.parametrize("page", [*PAGES, TOP / "chain/shell/data/README.md"], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(linked), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings}


def test_the_completion_script_knows_every_command(capsys):
    assert main(["completion", "bash"]) == 0
    script = capsys.readouterr().out
    assert [name for name in (*COMMANDS, "--plugin-dir") if name not in script] == []
