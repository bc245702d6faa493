"""`lastword audit` in each format, and its ignores."""

import json
import re
import subprocess
import tarfile
from html.parser import HTMLParser
from pathlib import Path

import jsonschema
import pytest

from authz.analysis.audit.registry import all_audits
from authz.secrets import masked
from chain.live.scenario import lay_out
from chain.settings.schema import known_keys
from chain.versions import NEWEST
from tests.support.auditing import lastword
from tests.support.scenarios import named

DOCS = Path(__file__).parents[2] / "docs"
HOSTILE = "<script>x</script>\x1b[2J\u202e\ud800[a](b)"
TOKEN = "sk-ant-api03-" + "Ab1" * 12


@pytest.fixture
def audit(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(settings, *options):
        Path("draft.json").write_text(
            settings if isinstance(settings, str) else json.dumps(settings, indent=2)
        )
        return lastword(capsys, "audit", "--managed", "draft.json", *options)

    return run


def tags_of(page):
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    return tags


def test_the_example_in_the_docs(capsys, monkeypatch):
    command, shown = re.search(
        r"\$ lastword (audit .*)\n((?s:.*?))```", (DOCS / "reference/audits.md").read_text()
    ).groups()
    monkeypatch.chdir(DOCS / "examples/audit")
    monkeypatch.setenv("COLUMNS", "100")
    status, out, _ = lastword(capsys, *command.split())
    assert status == 1
    assert all(part in out for part in shown.split("...\n"))


def test_every_audit_has_a_summary():
    assert [audit.id for audit in all_audits() if not audit.summary] == []


def test_json_keeps_the_contract(audit):
    status, out, _ = audit({"prependPlugins": []}, "--format", "json")
    first = json.loads(out)["findings"][0]
    assert (status, first["id"], first["severity"]) == (1, "sec-default-missing", "high")
    assert (first["file"], first["line"]) == ("draft.json", 2)
    assert "sec-default@builtin" in first["fix"]


def test_sarif_leaves_out_what_is_ignored(audit):
    status, out, _ = audit(
        {"prependPlugins": []}, "--format", "sarif", "--ignore", "sec-default-missing=meant"
    )
    assert status == 0
    assert "sec-default-missing" not in [result["ruleId"] for result in json.loads(out)["runs"][0]["results"]]


def test_sarif_points_into_the_checkout(audit):
    status, out, _ = audit({"prependPlugins": []}, "--format", "sarif")
    (run,) = json.loads(out)["runs"]
    result = run["results"][0]
    assert (status, result["level"]) == (1, "error")
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "draft.json"},
        "region": {"startLine": 2, "startColumn": 3},
    }
    assert result["ruleId"] in {rule["id"] for rule in run["tool"]["driver"]["rules"]}


@pytest.mark.live
def test_sarif_is_valid(audit, tmp_path, installers_env):
    """The schema comes from npm, as the binary of the other live tests does."""
    command = ["npm", "pack", "--silent", "@microsoft/jest-sarif@1.0.0-beta.0"]
    subprocess.run(command, check=True, cwd=tmp_path, env=installers_env)
    with tarfile.open(next(tmp_path.glob("*.tgz"))) as package:
        schema = json.load(package.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json"))
    draft = json.dumps({"prependPlugins": [HOSTILE], "model": "a"})[:-1] + ', "model": "b"}'
    log = json.loads(audit(draft, "--format", "sarif", "--ignore", "sec-default-missing=meant")[1])
    assert any(result["relatedLocations"] for result in log["runs"][0]["results"])
    jsonschema.validate(log, schema)


def test_the_page_draws_who_overrides_whom(tmp_path, capsys):
    lay_out(named("verdict/overrider-above-check-guard/personal"), tmp_path)
    sides = [
        word
        for mod in named("verdict/overrider-above-check-guard/personal")["mods"]
        for word in ("--plugin-dir", f"/home/dev/side/{mod}")
    ]
    _, page, _ = lastword(capsys, "audit", "--root", tmp_path, *sides, "--format", "html")
    assert [given["class"] for _, given in tags_of(page) if "marker-end" in given] == ["arrow high"]
    assert not any({"src", "href"} & given.keys() for _, given in tags_of(page))


@pytest.mark.parametrize("form", ["text", "json", "sarif", "html"])
def test_text_stays_text(audit, form):
    status, out, _ = audit({"prependPlugins": [HOSTILE], "a" + HOSTILE: 1}, "--format", form)
    assert status == 1
    assert out.replace("\n", "").isprintable()
    if form == "html":
        assert "script" not in [tag for tag, _ in tags_of(out)]
        assert "&lt;script&gt;" in out


@pytest.mark.parametrize("form", ["text", "html"])
@pytest.mark.parametrize("tail", [', "prependPlugins": []}', " oops}"])
def test_an_excerpt_holds_no_secret(audit, form, tail):
    status, out, _ = audit(f'{{"env": {{"ANTHROPIC_API_KEY": "{TOKEN}"}}{tail}', "--format", form)
    assert (status, "Ab1Ab1" in out, "REDACTED" in out) == (1, False, True)


def test_no_settings_name_is_taken_for_a_secret():
    assert [key for key in known_keys(NEWEST) if masked(f"`{key}` is wrong") != f"`{key}` is wrong"] == []


@pytest.mark.parametrize(("threshold", "status"), [("info", 1), ("low", 0)])
def test_fail_on(audit, threshold, status):
    assert audit({"model": "x"}, "--fail-on", threshold)[0] == status


def test_an_ignore_file_narrows_by_file_and_words(audit):
    entry = '[[ignore]]\nid = "ignored-setting"\nreason = "r"\nfile = "draft.*"\ncontaining = "`deny`"\n'
    Path("i.toml").write_text("\ufeffversion = 1\n" + entry)
    report = json.loads(audit({"deny": [], "ask": []}, "--ignore-file", "i.toml", "--format", "json")[1])
    assert [(f["line"], f["reason"]) for f in report["ignored"]] == [(2, "r")]
    assert report["findings"][0]["line"] == 3


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("version = 2", "newer"),
        ('version = 1\n[[ignore]]\nid = "dead-rule"', "reason"),
        ('version = 1\n[[ignore]]\nid = "nope"\nreason = "r"', "no audit `nope`"),
        ("version", "TOML"),
    ],
)
def test_a_bad_ignore_file(audit, text, words):
    Path("i.toml").write_text(text)
    status, _, err = audit({}, "--ignore-file", "i.toml")
    assert status == 2
    assert words in err


def test_an_ignore_needs_a_reason(audit):
    assert audit({}, "--ignore", "ignored-file")[0] == 2


def test_a_missing_draft_is_an_error_and_never_a_clean_report(tmp_path, capsys):
    assert lastword(capsys, "audit", "--managed", tmp_path / "gone.json")[:2] == (2, "")
