import json

import pytest

from chain.trace import Call, Effect
from tests.support.policies import HOME, said

MARKET = f"{HOME}/market"
DENIED = {"change-installed-mods": "deny"}


@pytest.fixture
def policies(site):
    names = ("diary", "guard")
    for name in names:
        manifest = {"name": name, "mcpServers": "./config/servers.json"}
        site.write(f"{MARKET}/{name}/.claude-plugin/plugin.json", json.dumps(manifest))
        site.write(f"{MARKET}/{name}/hooks/hooks.json", '{"modules": ["./register.js"]}')
        for file in ("hooks/register.js", "lib/a.ts", "logs/a.log", "config/servers.json"):
            site.write(f"{MARKET}/{name}/{file}", "{}")
    site.path(f"{MARKET}/diary/link.txt").symlink_to("hooks/register.js")
    listed = [{"name": name, "source": f"./{name}"} for name in names]
    market = {"name": "market", "owner": {"name": "a"}, "plugins": listed}
    site.write(f"{MARKET}/.claude-plugin/marketplace.json", json.dumps(market))
    settings = {
        "extraKnownMarketplaces": {"market": {"source": {"source": "directory", "path": MARKET}}},
        "enabledPlugins": {f"{name}@market": True for name in names},
    }
    site.write(f"{HOME}/.claude/settings.json", json.dumps(settings))
    return site.load(baseline=True)


def votes_on(policies, path):
    path = f"{MARKET}/{path}"
    effects = (
        ("fs.write", {"path": path}),
        ("fs.remove", {"path": path}),
        ("fs.rename", {"from": "/tmp/a", "to": path}),
        ("process.run", {"argv": ["rm", "-rf", path]}),
    )
    return [said(policies.effect_votes(Effect("diary@market", *effect))) for effect in effects]


@pytest.mark.parametrize("name", ["last.txt", "logs", "logs/a.log", "state/new.json", "hooks/debug.log"])
def test_a_mod_may_change_its_own_working_files(policies, name):
    assert votes_on(policies, f"diary/{name}") == [{}] * 4
    assert votes_on(policies, f"guard/{name}") == [DENIED] * 4
    assert said(policies.votes(Call("Write", {"file_path": f"{MARKET}/diary/{name}"}))) == DENIED


@pytest.mark.parametrize(
    "name",
    [
        *(
            "",
            "hooks",
            "hooks/register.js",
            "hooks/hooks.json",
            ".claude-plugin/plugin.json",
            "lib",
            "new.mjs",
        ),
        *(".mcp.json", "skills/a/SKILL.md", "config/servers.json", "config", "../guard/last.txt"),
    ],
)
def test_a_mod_may_not_change_its_code_or_manifest(policies, name):
    assert votes_on(policies, f"diary/{name}") == [DENIED] * 4


def test_a_link_to_code_can_be_removed_and_not_written_through(policies):
    written, *_, removed = votes_on(policies, "diary/link.txt")
    assert (written, removed) == (DENIED, {})


def test_a_mod_may_make_only_its_own_script_executable(policies):
    runs = ({"argv": ["chmod", "+x", f"{MARKET}/{mod}/run.sh"]} for mod in ("diary", "guard"))
    assert [said(policies.effect_votes(Effect("diary@market", "process.run", run))) for run in runs] == [
        {},
        DENIED,
    ]
