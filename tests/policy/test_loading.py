import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from authz.agents.claude.policies import load_policies
from authz.analysis.calls import bash
from authz.policy import shipped
from chain.errors import InputError
from tests.support.policies import FOLDERS, forbid, no_program, said, waive

HEAD = '@id("x")\n@reason("No.")\n'
RUN = HEAD + 'forbid (principal, action == Action::"run", resource)\n'


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (RUN + 'when { resource.name == "a" }\nwhen { resource.name == };', 5, "unexpected token `}`"),
        (RUN + 'when { resource.name == "a"\n&& resource.nme == "b" };', 5, "attribute `nme`"),
        (RUN + "when { true }\n", 4, "end of input"),
        (RUN + 'when { resource.name == "a };', 4, "never closed"),
        (HEAD + 'forbid (principal,\naction == Action::"rn", resource);', 4, "unrecognized action"),
        (HEAD + "permit (principal, action, resource);", 3, "only tighten"),
        (HEAD + "forbid (principal == ?principal, action, resource);", 3, "templates"),
        (HEAD + "@aks\nforbid (principal, action, resource);", 3, "unknown annotation `@aks`"),
        (HEAD + '@ask("false")\nforbid (principal, action, resource);', 3, "takes no value"),
        (HEAD + '@format("2")\nforbid (principal, action, resource);', 3, "has format 2"),
        ('@reason("No.")\nforbid (principal, action, resource);', 1, "needs an `@id`"),
        ('@id("x")\nforbid (principal, action, resource);', 1, "needs a `@reason`"),
        (no_program("a"), 1, "also used at"),
        (forbid("run", "(" * 5000 + "true" + ")" * 5000), 1, "past the limit"),
        (forbid("run", "true && " * 5000 + "true"), 1, "past the limit"),
        (forbid("read", 'resource in Path::"secrets"'), 2, "can never match"),
        (forbid("read", 'resource in Path::"./*.pem"'), 2, "can never match"),
        (forbid("read", 'resource == Path::"~/.netrc"'), 2, "equals no path"),
        (forbid("read", 'Path::"/etc" in resource'), 2, "on its left"),
        (forbid("fetch", 'resource in Host::"*.example.com"'), 2, "can never match"),
        (forbid("run", 'principal == Mod::"approver"'), 2, "can never match"),
        (forbid("run", 'resource == Program::"/bin/rm"'), 2, "can never match"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_bad_policy_is_refused_with_its_file_and_line(site, text, line, message):
    before = '// A comment; with "odd" marks.\n' + no_program("a") + "\n"
    site.layer("user", before + text)
    with pytest.raises(InputError, match=message) as caught:
        site.load()
    assert caught.value.place[:2] == (f"{FOLDERS['user']}/rules.cedar", line + before.count("\n"))
    assert caught.value.hint


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("\npacks = [", None, "not valid TOML"),
        ("\nformat = 2", 2, "has format 2"),
        ("\npack = []", 2, "unknown key `pack`"),
        ('packs = [\n"nope"]', 2, "no pack `nope`"),
        ('max_agents = "4"', 1, "cannot be `4`"),
        ("max_agents = -1", 1, "cannot be `-1`"),
        ('allowed_hosts = [\n"https://a.test"]', 2, "not a host name"),
        (waive("a") + '[[waive]]\npolicy = "b"', 4, "needs a `policy` and a `reason`"),
        (waive("a") + waive("b", pth="x"), 7, "unknown key `pth`"),
        (waive("a", reason=" "), 1, "`reason` cannot be"),
        (waive("a", path=""), 1, "`path` cannot be"),
        ("\nmax_agents = true", 2, "cannot be `True`"),
        ("packs = [\n7]", 2, "cannot hold `7`"),
        ('\n[waive]\npolicy = "a"', 2, "`waive` cannot be"),
        ('\nwaive = ["a"]', 2, "needs a `policy` and a `reason`"),
        (waive("a") + '[[waive]]\npolicy = "b"\nreson = "c"', 6, "unknown key `reson`"),
        (waive("a", path="{key}/*"), 1, "`path` cannot be `{key}/"),
        (waive("a", project="work"), 1, "not absolute"),
    ],
)
def test_a_bad_setting_is_refused_with_its_line(site, text, line, message):
    site.layer("user", toml=text)
    with pytest.raises(InputError, match=message) as caught:
        site.load()
    assert caught.value.place.line == line


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_as_editors_save_it_is_the_same_policy(site, ending, encoding):
    text = "// Café\n" + no_program("npm")
    site.layer("user", text, waive("no-npm", project="/elsewhere"))
    clean = site.load().revision
    saved = (
        each.replace("\n", ending).encode(encoding) for each in (text, waive("no-npm", project="/elsewhere"))
    )
    site.layer("user", *saved)
    assert site.load().revision == clean


def test_a_file_that_cannot_be_read_is_never_skipped(site):
    path = site.write(f"{FOLDERS['user']}/rules.cedar", no_program("npm").encode("utf-16"))
    with pytest.raises(InputError, match="not UTF-8"):
        site.load()
    for make, why in ((os.mkfifo, "not a regular file"), (lambda path: path.symlink_to("gone"), "nowhere")):
        path.unlink()
        make(path)
        with pytest.raises(InputError, match=why):
            site.load()


def test_a_layer_behind_a_broken_link_is_not_taken_for_an_empty_one(site):
    site.write("/etc/claude-code/lastword/README").with_name("policies").symlink_to("/mnt/share")
    with pytest.raises(InputError, match="policies: a link that leads nowhere"):
        site.load()


def test_a_given_path_must_hold_policies(site):
    for path, message in ((site.path("/missing"), "no policy file"), (site.path("/home"), "no policies")):
        with pytest.raises(InputError, match=message):
            load_policies(site.machine(), [path])


def test_folders_are_read_at_any_depth_once_and_without_hidden_files(site):
    file = site.write("/team/deep/a.cedar", no_program("npm"))
    site.write("/team/._a.cedar", b"\0\5\xff")
    site.path("/team/deep/up").symlink_to("..")
    policies = load_policies(site.machine(), [site.path("/team"), file], baseline=False)
    assert said(policies.votes(bash("npm i"))) == {"no-npm": "deny"}


def test_a_change_to_any_layer_is_noticed_and_changes_the_revision(site):
    revisions = set()
    for change in (
        lambda: site.layer("project", no_program("a")),
        lambda: site.layer("project", no_program("bb")),
        lambda: site.layer("project", toml=waive("no-bb")),
        lambda: site.layer("managed", no_program("c")),
    ):
        policies = site.load()
        assert not policies.stale()
        change()
        assert policies.stale()
        revisions.add(policies.revision)
    assert len(revisions) == 4


def test_the_compiled_packs_are_fresh():
    assert Path(shipped.COMPILED).read_text() == shipped.compile_all(), "run `python -m authz.policy`"


def test_a_compiled_pack_is_the_same_as_its_source():
    from authz.policy.compiler import compile_policies

    for name in shipped.names_in("baseline"):
        pack = shipped.pack("baseline", name)
        text = Path(shipped.FOLDER, "baseline", f"{name}.cedar").read_text()
        assert pack == compile_policies(text, pack[0].place.file)


def test_a_harmless_call_is_decided_without_importing_a_heavy_library(site):
    program = f"""
import sys
from authz.analysis.calls import bash
from authz.agents.claude.policies import load_policies
from chain.machine import Machine
policies = load_policies(Machine.describe(root={str(site.root)!r}))
votes = policies.votes(bash("git status && npm test > out.txt"))
print(votes, {{"cedarpy", "pydantic", "ada_url"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[] set()\n"


def test_check_passes_every_shipped_example(site, capsys):
    site.layer("user", toml=f"packs = {json.dumps(shipped.names_in('optional'))}\nmax_session_usd = 1")
    status, output, _ = site.lastword(capsys, "policy", "check", "--format", "json")
    assert (status, json.loads(output)["failures"]) == (0, [])
    assert json.loads(output)["examples"] > 20


@pytest.mark.parametrize(
    ("notes", "message"),
    [
        ('@match("yarn") @no_match("ls")', "it does not match `yarn`"),
        ('@match("npm") @no_match("ls\n sudo npm")', "it matches `sudo npm`"),
        ('@match("npm")', "no `@no_match` example"),
        ('@match("[exist=a] npm") @no_match("ls")', "is not an example"),
    ],
)
def test_check_names_a_wrong_example(site, capsys, notes, message):
    path = site.write("/draft.cedar", "\n" + no_program("npm", notes))
    status, output, _ = site.lastword(capsys, "policy", "check", path, "--no-baseline")
    assert status == 1
    assert output.startswith(f"{path}:2: no-npm: ")
    assert message in output


def test_an_error_does_not_count_as_a_match_of_an_example(site, capsys):
    text = forbid("run", "9223372036854775807 + 1 > 0", notes='@match("ls") @no_match("Read(a)")')
    status, output, _ = site.lastword(capsys, "policy", "check", site.write("/draft.cedar", text))
    assert status == 1
    assert "makes it fail" in output


def test_list_shows_layers_and_waivers(site, capsys):
    site.layer("user", no_program("npm", "@ask"), waive("no-npm", project="~/scratch"))
    listed = json.loads(site.lastword(capsys, "policy", "list", "--format", "json")[1])["policies"][-1]
    assert (listed["id"], listed["layer"], listed["decision"], listed["line"]) == ("no-npm", "user", "ask", 1)
    assert "waived in ~/scratch: agreed" in site.lastword(capsys, "policy", "list")[1]
