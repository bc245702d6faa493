import json

import pytest

from authz.analysis.calls import bash
from authz.policy import ModFacts
from chain.trace import Call, Effect
from tests.support.policies import HOME, PROJECT, forbid, no_program, said


def call(tool, **fields):
    return Call(tool, fields)


def matches(site, action, condition, *calls, **options):
    policies = site.load(forbid(action, condition), **options)
    votes = [policies.votes(bash(each) if isinstance(each, str) else each) for each in calls]
    assert all(vote.reason.startswith("Do not.") for each in votes for vote in each)
    return [bool(each) for each in votes]


def test_a_program_is_described_by_its_facts(site):
    condition = (
        'resource == Program::"git" && resource.subcommand == "push" && resource.flags.contains("--force")'
    )
    assert matches(site, "run", condition, "sudo git push -uf", "echo git push -f") == [True, False]
    assert matches(site, "run", 'resource.wrappers.contains("sudo")', "sudo ls", "ls") == [True, False]
    assert matches(site, "run", 'resource.fedBy.contains("cat")', "cat a | wc", "wc a") == [True, False]
    assert matches(site, "run", "context.remote", "ssh host ls", "ls") == [True, False]


def test_one_policy_covers_every_way_to_change_a_file(site):
    calls = [
        call("Write", file_path=f"{PROJECT}/db/a.sql"),
        call("Edit", file_path="src/../db/a.sql"),
        call("Write", file_path=" ~/project/db/a.sql "),
        call("NotebookEdit", notebook_path="db/a.ipynb"),
        call("Monitor", command="echo x > db/a.sql"),
        "cd db && sed -i s/a/b/ a.sql",
        "rm db/a.sql",
        "rm -r .",
    ]
    assert matches(site, "write", 'resource in Path::"./db"', *calls) == [True] * len(calls)
    others = [call("Read", file_path="db/a.sql"), call("Write", file_path="db2/a"), "cat db/a", "rm -r src"]
    assert matches(site, "write", 'resource in Path::"./db"', *others) == [False] * len(others)


def test_a_search_of_a_folder_reads_the_paths_beneath_it(site):
    calls = [call("Grep", pattern="x", path="~"), "grep -r x ~", call("Grep", pattern="x"), "ls ~"]
    assert matches(site, "read", 'resource in Path::"~/.ssh"', *calls) == [True, True, False, False]


def test_links_are_judged_at_both_ends(site):
    site.write(f"{HOME}/dotfiles/ssh/key")
    site.path(f"{HOME}/.ssh").symlink_to("dotfiles/ssh")
    site.path(f"{PROJECT}/key").symlink_to(f"{HOME}/.ssh/key")
    reads = [call("Read", file_path=path) for path in ("key", "~/dotfiles/ssh/key", "~/dotfiles/vimrc")]
    assert matches(site, "read", 'resource in Path::"~/.ssh"', *reads) == [True, True, False]
    assert matches(site, "read", '!(resource in Path::".")', reads[0]) == [True]


@pytest.mark.parametrize(("system", "expected"), [("linux", False), ("macos", True)])
def test_case_is_ignored_where_the_disk_ignores_it(site, system, expected):
    site.write(f"{PROJECT}/Dockerfile")
    write = call("Write", file_path="DOCKERFILE")
    for condition in ('resource in Path::"./Dockerfile"', 'resource.name == "Dockerfile"'):
        assert matches(site, "write", condition, write, system=system) == [expected]


@pytest.mark.parametrize(
    ("path", "landmarks"),
    [
        ("~/.claude/settings.json", {"claude-settings"}),
        ("~/.claude.json", {"claude-settings"}),
        ("/srv/other/.claude/settings.local.json", {"claude-settings"}),
        ("/etc/claude-code/managed-settings.d/a.json", {"claude-settings"}),
        ("~/.claude/plugins/cache/a/hooks.js", {"mods"}),
        ("~/.claude/skills/a/hooks/hooks.json", {"mods"}),
        ("/opt/org/guard/hooks/a.js", {"mods"}),
        ("~/.claude/lastword/log/decisions-000001.jsonl", {"lastword"}),
        (".claude/lastword/policies/a.cedar", {"lastword"}),
        ("~/.claude/plugins/data/a/notes", set()),
        ("~/.claude/skills/a/SKILL.md", set()),
        ("~/.claude/CLAUDE.md", set()),
        ("settings.json", set()),
    ],
)
def test_landmarks(site, path, landmarks):
    market = {"org": {"source": {"source": "directory", "path": "/opt/org"}}}
    for name, content in {
        "/etc/claude-code/managed-settings.json": {
            "extraKnownMarketplaces": market,
            "enabledPlugins": {"guard@org": True},
        },
        "/opt/org/.claude-plugin/marketplace.json": {
            "name": "org",
            "owner": {"name": "org"},
            "plugins": [{"name": "guard", "source": "./guard"}],
        },
        "/opt/org/guard/.claude-plugin/plugin.json": {"name": "guard"},
        "/opt/org/guard/hooks/hooks.json": {"modules": ["./a.js"]},
    }.items():
        site.write(name, json.dumps(content))
    site.write("/opt/org/guard/hooks/a.js", "export function register() {}")
    names = ("claude-settings", "mods", "lastword")
    policies = site.load(*(forbid("write", f'resource.within.contains("{name}")', name) for name in names))
    assert set(said(policies.votes(call("Write", file_path=path)))) == landmarks


@pytest.mark.parametrize(
    ("url", "listed"),
    [
        ("https://example.com", True),
        ("HTTPS://Docs.Example.COM.:8443/a", True),
        ("https://ex%61mple.com/", True),
        ("\ufeffhttps://exam\u00adple\u3002com/", True),
        ("https://other.test\ud800@example.com/\ud800", True),
        ("https://notexample.com", False),
        ("https://example.com.other.test", False),
        ("https://example.com@other.test", False),
        ("https://other.test\\@example.com", False),
        ("https://other.test#.example.com", False),
        ("https://[", False),
        ("", False),
    ],
)
def test_a_host_is_read_as_a_browser_reads_it(site, url, listed):
    assert matches(site, "fetch", '!(resource in Host::"example.com")', call("WebFetch", url=url)) == [
        not listed
    ]


@pytest.mark.parametrize(
    "host", ["localhost", "127.0.0.1", "2130706433", "0x7f.1", "[::1]", "[::ffff:7f00:1]"]
)
def test_every_spelling_of_loopback_is_local(site, host):
    assert matches(site, "fetch", "resource.local", call("WebFetch", url=f"http://{host}:80/")) == [True]


def test_a_host_is_in_punycode_in_a_command_too(site):
    calls = [call("WebFetch", url="https://faß.example"), "curl faß.example", "curl fass.example"]
    assert matches(site, "fetch", 'resource in Host::"xn--fa-hia.example"', *calls) == [True, True, False]


def test_a_host_too_long_to_parse_is_refused(site):
    padded = call("WebFetch", url="https://a" + "\u00ad" * 10_000 + ".example")
    assert said(site.load(forbid("fetch", 'resource in Host::"a.example"')).votes(padded)) == {
        "refused-input": "deny"
    }


def test_commands_and_sockets_fetch_too(site):
    calls = ["curl https://a.test/x", call("Monitor", ws={"url": "wss://a.test/x"}), "echo https://a.test/x"]
    assert matches(site, "fetch", 'resource.url like "*a.test/x"', *calls) == [True, True, False]


def test_an_mcp_tool_is_judged_by_its_server_name_and_input(site):
    condition = 'resource.server == "db" && resource.hasTag("sql") && resource.getTag("sql") like "*DROP*"'
    odd = {"__entity": {"type": "Mod", "id": "x"}, "none": None, "ratio": 0.5, "quote": '"\\\0\ud800'}
    calls = [call("mcp__db__query", sql=sql, **odd) for sql in ("DROP x", ["DROP x"], "SELECT 1")]
    assert matches(site, "call", condition, *calls, call("mcp__db__query")) == [True, True, False, False]


def test_subagents_are_principals_and_resources(site):
    assert matches(site, "run", "principal is Agent", bash("ls")._replace(agent="a1"), "ls") == [True, False]
    agents = [call("Agent"), call("Agent", subagent_type="Explore")]
    assert matches(site, "spawn", 'resource == AgentType::"general-purpose"', *agents) == [True, False]


@pytest.mark.parametrize(
    "unreadable", [bash("$(cat x) y"), bash("echo 'x"), call("PowerShell", command="& $tool")]
)
def test_what_cannot_be_read_is_asked_about_if_a_policy_could_care(site, unreadable):
    assert said(site.load(no_program("npm")).votes(unreadable)) == {"unreadable-command": "ask"}
    assert site.load(forbid("spawn")).votes(unreadable) == []


@pytest.mark.parametrize(
    ("name", "fields", "expected"),
    [
        ("process.run", {"argv": ["npm", "i"]}, {"no-npm"}),
        ("process.run", {"argv": ["echo", "a; npm i"]}, set()),
        ("process.run", {"argv": ["sh", "-c", "npm i"]}, {"no-npm"}),
        ("process.run", {"argv": ["sh"], "init": {"stdin": "npm i"}}, {"no-npm"}),
        ("process.run", {"argv": ["cat"], "init": {"stdin": "x" * 5_000_000}}, set()),
        ("process.spawn", {"argv": ["touch", "a"], "cwd": "db"}, {"db"}),
        ("fs.write", {"path": "db/a", "text": ""}, {"db"}),
        ("fs.rename", {"from": "db", "to": "old"}, {"db"}),
        ("fs.copy", {"from": "db/a", "to": "b"}, set()),
        ("http.fetch", {"url": "https://a.test"}, {"net"}),
        ("model.complete", {"prompt": "npm i"}, set()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mods_own_calls_are_judged(site, name, fields, expected):
    db = forbid("write", 'principal is Mod && resource in Path::"./db"', "db")
    policies = site.load(no_program("npm"), db, forbid("fetch", 'principal == Mod::"m@org"', "net"))
    assert set(said(policies.effect_votes(Effect("m@org", name, fields)))) == expected


def test_a_load_is_judged_by_tier_source_hooks_and_calls(site):
    policies = site.load(
        forbid("load", 'resource.marketplace == "inline"', "sideloaded"),
        forbid("load", 'resource.tier == "user" && context.hooks.contains("tool.check")', "checks"),
        forbid("load", 'context.calls.contains("process.run")', "runs"),
    )
    mod = ModFacts("m@inline", "user", ["tool.check"], ["process.run"])
    assert set(said(policies.load_votes(mod))) == {"sideloaded", "checks", "runs"}
    assert policies.load_votes(ModFacts("m@org", "prepend", ["tool.check"], ["ui.log"])) == []


@pytest.mark.parametrize(
    ("pattern", "hooks_it"), [("*", True), ("tool.*", True), ("!ui.log", True), ("ui.*", False)]
)
def test_a_wildcard_hook_counts_as_each_event_that_it_fits(site, pattern, hooks_it):
    policies = site.load(forbid("load", 'context.hooks.contains("tool.check")'))
    assert bool(policies.load_votes(ModFacts("m@inline", hooks=[pattern]))) == hooks_it


@pytest.mark.parametrize(
    "host",
    ["ev\u200dil.example", "ev\u200cil.example", "%65vil.example", "a!b.evil.example", "$SUB.evil.example"],
)
def test_a_host_that_browsers_cannot_read_is_still_in_its_domain(site, host):
    command = f'curl "http://{host}/"'
    assert matches(site, "fetch", 'resource in Host::"evil.example"', command) == [True]
    assert matches(site, "fetch", '!(resource in Host::"evil.example")', command) == [True]


def test_a_command_reaches_both_hosts_that_programs_take_a_name_for(site):
    assert matches(site, "fetch", 'resource in Host::"fass.example"', "curl http://faß.example") == [True]
