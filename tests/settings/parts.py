"""The pieces that the machines in these tests are made of."""

from tests.support.scenarios import bash, enabling, mod

HOME = "/home/dev"
STORE = f"{HOME}/.claude/plugins"
SEC_DEFAULT = "sec-default@builtin"
WATCH = "on('tool.call', ($, e, next) => next(e))"
DENY = {"permissions": {"deny": ["Bash(ls *)"]}}
BLOCK = {"type": "command", "command": "exit 2"}
HOOK = {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [BLOCK]}]}}
ORG = enabling("org", "alpha")
ORG_DIRECTORY = {"source": "directory", "path": "/opt/org"}
GITHUB = {"source": "github", "repo": "acme/mods"}
TRUSTED = {f"{HOME}/.claude.json": {"projects": {f"{HOME}/project": {"hasTrustDialogAccepted": True}}}}


def mods(**origins):
    """Name to origin, or to (origin, manifest)."""
    pairs = {name: (said, {}) if isinstance(said, str) else said for name, said in origins.items()}
    return {name: {**mod(WATCH, origin), "manifest": manifest} for name, (origin, manifest) in pairs.items()}


def folder(path, name, hooks=None, **manifest):
    return {
        f"{path}/.claude-plugin/plugin.json": {"name": name, "version": "1.0.0", **manifest},
        f"{path}/hooks/hooks.json": {"modules": ["./register.js"], **(hooks or {})},
        f"{path}/hooks/register.js": mod(WATCH)["source"],
    }


def catalog(path, name, *entries, **more):
    listed = [{"name": e, "source": f"./{e}"} if isinstance(e, str) else e for e in entries]
    content = {"name": name, "owner": {"name": name}, "plugins": listed, **more}
    return {f"{path}/.claude-plugin/marketplace.json": content}


def registered(name, source, location):
    record = {"source": source, "installLocation": location, "lastUpdated": "2026-12-01T00:00:00.000Z"}
    return {f"{STORE}/known_marketplaces.json": {name: record}}


def installed(plugin_id, path, **record):
    records = [{"scope": "user", "installPath": path, "version": "1.0.0", **record}]
    return {f"{STORE}/installed_plugins.json": {"version": 2, "plugins": {plugin_id: records}}}


def cached(source=GITHUB, entry="far", **record):
    """The mod `far`, installed from the remote marketplace `acme`."""
    copy = f"{STORE}/cache/acme/far/1.0.0"
    return {
        **registered("acme", source, f"{STORE}/marketplaces/acme"),
        **catalog(f"{STORE}/marketplaces/acme", "acme", entry),
        **folder(f"{STORE}/marketplaces/acme/far", "far"),
        **installed("far@acme", copy, **record),
        **folder(copy, "far"),
    }


def without(files, part):
    return {path: content for path, content in files.items() if part not in path}


def options(**values):
    return {"pluginConfigs": {"cc-plugin-sec-default@builtin": {"options": values}}}


def hooked(*handlers, event="PreToolUse", **group):
    return {"hooks": {event: [{**group, "hooks": list(handlers)}]}}


ODD_VALUES = {
    "unknown-key": {"noSuchKey": 1},
    "number-as-string": {"cleanupPeriodDays": "7"},
    "zero-days": {"cleanupPeriodDays": 0},
    "null-model": {"model": None},
    "null-lock": {"allowManagedHooksOnly": None},
    "lock-as-string": {"disableSideloadFlags": "true"},
    "env-number": {"env": {"A": 1}},
    "env-object": {"env": {"A": {}}},
    "env-list": {"env": ["A"]},
    "lenient-key": {"effortLevel": "huge", "theme": 5, "prependPlugins": "x"},
    "null-option": options(level=None),
    "bad-enabled-plugin": {"enabledPlugins": {"a@b": "yes"}},
    "bad-marketplace": {"extraKnownMarketplaces": {"m": {"source": {"source": "github"}}}},
    "marketplace-of-unknown-kind": {"extraKnownMarketplaces": {"m": {"source": {"source": "ftp"}}}},
    "marketplaces-as-list": {"extraKnownMarketplaces": []},
    "bad-allowlist": {"strictKnownMarketplaces": ["acme/mods"]},
    "bad-mcp-list": {"allowedMcpServers": "x"},
    "bad-status-line": {"statusLine": {"type": "command"}},
    "bad-sandbox": {"sandbox": {"network": {"allowedDomains": "x"}}},
    "hooks-as-string": {"hooks": "x"},
    "hooks-as-list": {"hooks": [{"matcher": "Bash", "hooks": [BLOCK]}]},
    "unknown-event": hooked(BLOCK, event="preToolUse"),
    "gate-of-unknown-type": hooked({"type": "script", "command": "true"}),
    "gate-with-bad-timeout": hooked({"type": "command", "command": "true", "timeout": "5"}),
    "gate-with-bad-on-failure": hooked({"type": "command", "command": "true", "onFailure": "deny"}),
    "gate-without-group": {"hooks": {"PreToolUse": [{"type": "command", "command": "true"}]}},
    "gate-at-top-level": hooked({"type": "command", "command": "true"})["hooks"],
    "other-hook-of-unknown-type": hooked({"type": "script"}, event="PostToolUse"),
    "bad-mode": {"permissions": {"deny": ["Bash(ls *)"], "defaultMode": "yolo"}},
    "bad-bypass-lock": {"permissions": {"deny": ["Bash(ls *)"], "disableBypassPermissionsMode": True}},
    "allow-as-string": {"permissions": {"deny": ["Bash(ls *)"], "allow": "Read"}},
    "number-among-rules": {"permissions": {"deny": [5, "Bash(ls *)"]}},
}
MODS_ONLY = options(allowManagedModsOnly=True)
MINE = f"{HOME}/side/mine"
FIELD = {"type": "number", "title": "Level", "description": "How strict"}
SKILLS = f"{HOME}/.claude/skills"
SKILL = folder(f"{SKILLS}/s", "skill")
LOOSE_MOD = folder(f"{HOME}/loose", "loose")
ABE = mods(abe="market")
MARKET = enabling("market", "abe")
MARKET_DIRECTORY = MARKET["extraKnownMarketplaces"]["market"]["source"]
ONLY_ENABLED = {"enabledPlugins": MARKET["enabledPlugins"]}
KNOWN = registered("market", MARKET_DIRECTORY, f"{HOME}/market")
ALPHA = mods(alpha="org")
FAR = {"enabledPlugins": {"far@acme": True}}


def adding_to(cases):
    def case(name, **scenario):
        assert name not in cases
        cases[name] = {"name": name, "calls": [bash("ls")], **scenario}

    return case
