"""`diff`, `policy check` and `audit` on policies, deployments and settings keys."""

import json

import pytest

from authz.cli.main import main
from tests.support.auditing import findings_for
from tests.support.deploying import deploy, shrink_runtime
from tests.support.policies import forbid, no_program, waive

ORDER = ["allow", "ask", "unknown", "deny"]


@pytest.fixture
def run(capsys):
    def ran(*words):
        capsys.readouterr()
        status = main([*map(str, words), "--format", "json"])
        return status, [
            json.loads(each) for each in capsys.readouterr().out.replace("}\n{", "}\0{").split("\0")
        ][-1]

    return ran


@pytest.fixture
def sides(tmp_path):
    """Text with a policy is Cedar, other text is policies.toml, and a dict is settings."""

    def written(*both):
        for name, parts in zip(("old", "new"), both, strict=True):
            (folder := tmp_path / name).mkdir()
            for part in parts if isinstance(parts, tuple) else (parts,):
                file = (
                    "managed-settings.json"
                    if isinstance(part, dict)
                    else "a.cedar"
                    if "forbid" in part
                    else "policies.toml"
                )
                (folder / file).write_text(json.dumps(part) if isinstance(part, dict) else part)
        return tmp_path / "old", tmp_path / "new"

    return written


def publish(programs):
    return forbid(
        "run", f'{json.dumps(programs)}.contains(resource.name) && resource.subcommand == "publish"'
    )


def rules(**lists):
    return {"permissions": lists}


SSH, MARK = (
    forbid("read", 'resource in Path::"~/.ssh"'),
    forbid("read", 'resource.name == "a.csv"', "m", '@mark("data")'),
)
AFTER = forbid("fetch", 'context.marks.contains("data")')
LOOSER = {
    "a program is dropped": (publish(["npm", "pnpm"]), publish(["npm"])),
    "a policy is deleted": (no_program("make"), ""),
    "deny becomes ask": (no_program("make"), no_program("make", "@ask")),
    "it is observed": (no_program("make"), no_program("make", "@observe")),
    "the baseline is waived": ("", waive("force-push")),
    "a waiver lasts longer": (
        waive("force-push") + "until = 2090-01-01",
        waive("force-push") + "until = 2091-01-01",
    ),
    "a waiver gains a user": (
        waive("force-push", user="ann"),
        waive("force-push", user="ann") + waive("force-push", user="bob"),
    ),
    "a path becomes a wider pattern": (SSH, forbid("read", 'resource.path like "*/.ssh*"')),
    "a host is allowed": tuple(
        f'packs = ["network-allowlist"]\nallowed_hosts = {each}' for each in (["a.org"], ["a.org", "b.org"])
    ),
    "a mark is not left": (MARK + AFTER, AFTER),
    "a mark lifts a deny": (
        forbid("fetch", '!context.marks.contains("data")'),
        MARK + forbid("fetch", '!context.marks.contains("data")'),
    ),
}


@pytest.mark.parametrize("name", LOOSER)
def test_check_confirms_a_loosening_of_policies(name, run, sides, tmp_path):
    old, new = sides(*LOOSER[name])
    status, report = run("diff", old, new)
    assert (status, report["proved"], report["undecided"]) == (1, False, [])
    found = report["loosenings"][0]
    (calls := tmp_path / "calls").write_text(
        "".join(json.dumps(c) + "\n" for c in (*found["earlier"], found["call"]))
    )
    (root := tmp_path / "root/home/dev/project").mkdir(parents=True)
    options = ("--calls", calls, "--root", root.parents[2], *found["options"])
    was, now = (ORDER.index(run("check", "--policy", side, *options)[1]["verdict"]) for side in (old, new))
    assert now < was


PROVED = {
    **{f"the reverse of: {name}": pair[::-1] for name, pair in LOOSER.items() if "pattern" not in name},
    "a comment and another order": (
        SSH + no_program("make"),
        "// Why.\n" + no_program("make") + SSH.replace("when", "// Keys.\nwhen"),
    ),
    "a split by program": (
        publish(["npm", "pnpm"]),
        publish(["npm"]) + publish(["pnpm"]).replace('"p"', '"q"'),
    ),
    "a wider path": (
        forbid("write", 'resource in Path::"./db/old"'),
        forbid("write", 'resource in Path::"./db"'),
    ),
    "any case": (
        forbid("write", 'resource.name like "*.sql"'),
        forbid("write", 'resource.lowerName like "*.sql"'),
    ),
    "an ask is a deny in Codex": tuple(
        forbid("run", 'context.agent == "codex"', notes=n) for n in ("", "@ask")
    ),
    "a count is a mark": (
        MARK + forbid("fetch", 'context.counts.hasTag("data") && context.counts.getTag("data") > 1'),
        MARK + AFTER,
    ),
    "a mark that nothing reads": (MARK, ""),
    "a wider deny rule": (
        rules(deny=["Bash(git push *)", "Read(/.env)"]),
        rules(deny=["Bash(git:*)", "Read(.env*)"]),
    ),
    "an exact ask beside a deny": (
        rules(deny=["Bash(curl *)"]),
        rules(deny=["Bash(curl *)"], ask=["Bash(git push)"]),
    ),
    "fewer domains": tuple(
        {"sandbox": {"network": {"allowedDomains": each}}} for each in (["*.a.org"], ["b.a.org"])
    ),
}


@pytest.mark.parametrize("name", PROVED)
def test_a_tightening_is_proved(name, run, sides):
    status, report = run("diff", *sides(*PROVED[name]))
    assert (status, report["proved"], report["loosenings"], report["undecided"]) == (0, True, [], [])


SPEND, AGENTS = (
    'packs = ["spend-cap"]\nmax_session_usd = {}',
    'packs = ["subagent-cap"]\nmax_agents_by_{} = {{ {} }}',
)


@pytest.mark.parametrize(
    ("strict", "loose"),
    [
        (SPEND.format(5), SPEND.format(10)),
        (AGENTS.format("type", "Plan = 1"), AGENTS.format("type", "Plan = 2")),
        (AGENTS.format("model", "opus = 1"), AGENTS.format("model", "opus = 2")),
        (rules(deny=["Read(.env)"]), rules(deny=["Read(/.env)"])),
        (rules(deny=["Agent"]), rules(deny=["Agent(model:*)"])),
        (
            rules(ask=["Bash(* --force*)"], allow=["Bash(git *)"]),
            rules(ask=["Bash(* --force)"], allow=["Bash(git *)"]),
        ),
        (rules(deny=["Bash(sudo *)", "Bash(ls)"]), rules(deny=["Bash(sudo *)"], ask=["Bash(git push)"])),
        tuple({"sandbox": {"network": {"allowedDomains": each}}} for each in (["a.org"], ["*"])),
    ],
)
def test_caps_rules_and_lists_are_decided(strict, loose, run, sides):
    old, new = sides(strict, loose)
    assert (run("diff", old, new)[1]["result"], run("diff", old, new)[1]["undecided"]) == ("looser", [])
    assert run("diff", new, old)[1]["proved"] == ("git push" not in str(loose))


@pytest.mark.parametrize(
    "key", [{"env": {"TOKEN": "ghp_" + "a1B2" * 9}}, {"newKey": 1}, {"enabledPlugins": {"a@b": True}}]
)
def test_a_key_with_no_known_direction_is_undecided(key, run, sides):
    status, report = run("diff", *sides({"model": "opus"}, {"model": "opus", **key}))
    assert (status, report["result"]) == (1, "undecided")
    assert any(each["subject"].startswith(next(iter(key))) for each in report["changes"])
    assert "a1B2" not in json.dumps(report)


def test_a_mark_that_no_policy_leaves_is_supposed(run, sides):
    (found,) = run("diff", *sides(AFTER, ""))[1]["loosenings"]
    assert found["given"] == "the session already has the mark `data`"


def test_a_loosening_names_the_rule_that_allows_it(run, sides):
    (found,) = run("diff", *sides(rules(), rules(allow=["Bash(make *)"])))[1]["loosenings"]
    assert found["message"] == "The `default` mode no longer holds this call, which `Bash(make *)` allows."


def test_the_home_is_not_taken_to_hold_the_project(run, sides):
    assert not run("diff", *sides(rules(deny=["Read(.env)"]), rules(deny=["Read(~/**/.env)"])))[1]["proved"]


def test_a_deployment_that_only_observes_is_looser(run, tmp_path, monkeypatch):
    shrink_runtime(monkeypatch)
    for name, options in (("on", ()), ("observing", ("--observe",))):
        (tmp_path / name / "home/dev/project").mkdir(parents=True)
        deploy(tmp_path / name, "--apply", *options)
    found = run("diff", tmp_path / "on", tmp_path / "observing")[1]["loosenings"]
    assert [each["call"]["input"] for each in found] == [{"command": "touch lastword-canary"}]
    assert run("diff", tmp_path / "observing", tmp_path / "on")[1]["proved"]


def test_markdown_keeps_a_rule_as_text(sides, capsys):
    main(["diff", *map(str, sides(rules(deny=["Bash(a ` <img src=x> *)"]), rules())), "--format", "markdown"])
    prose = [line for line in capsys.readouterr().out.splitlines() if line.startswith("- ")]
    assert prose
    assert all("<img" not in line.replace("\\<", "") for line in prose)


def test_policy_check_finds_dead_and_covered_policies_and_breaches(run, sides, tmp_path):
    dead = forbid("run", 'resource.name == "a" && resource.name like "b*"', "dead")
    own, boundary = sides(
        no_program("npm") + publish(["npm"]) + dead, publish(["npm", "pnpm"]).replace('"p"', '"must"')
    )
    report = run("policy", "check", own, "--boundary", boundary, "--no-baseline", "--root", tmp_path)[1]
    said = {
        each["policy"]: each["message"] for each in report["failures"] if "example" not in each["message"]
    }
    assert said == {
        "dead": "it can never match",
        "must": "this boundary does not hold: `Bash(pnpm publish)` gets allow, not deny",
    }
    assert [(each["policy"], each["by"]) for each in report["covered"]] == [("p", ["no-npm"])]


@pytest.mark.parametrize("drafted", [["npm"], ["npm", "pnpm"]])
def test_a_draft_and_its_deployed_version_do_not_cover_each_other(run, sides, tmp_path, drafted):
    deployed, draft = sides(publish(["npm"]), publish(drafted))
    (root := tmp_path / "root").mkdir()
    deploy(root, "--apply", "--no-baseline", "--policy", str(deployed))
    assert run("policy", "check", draft, "--no-baseline", "--root", root)[1]["covered"] == []


def test_audit_finds_rules_that_others_shadow(tmp_path):
    managed = rules(deny=["Bash(git *)", "Bash(git push *)"], allow=["Bash(git status)", "Bash(npm *)"])
    found = findings_for({"managed": managed}, tmp_path, "shadowed-rule")
    assert [(each.severity, each.message.split("`")[1]) for each in found] == [
        ("low", "Bash(git status)"),
        ("info", "Bash(git push *)"),
    ]
