"""Machines that differ in one thing each. `observed.json` holds what real releases made of them.

Each ends in one harmless call, which stops if a deny rule or a blocking hook is in force.
"""

import json

from tests.support.scenarios import MANAGED, bash, enabling, mod

HOME = "/home/dev"
STORE = f"{HOME}/.claude/plugins"
DROP_INS = "/etc/claude-code/managed-settings.d"
SEC_DEFAULT = "sec-default@builtin"
WATCH = "on('tool.call', ($, e, next) => next(e))"
DENY = {"permissions": {"deny": ["Bash(ls *)"]}}
BLOCK = {"type": "command", "command": "exit 2"}
HOOK = {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [BLOCK]}]}}
ORG = enabling("org", "alpha")
ORG_DIRECTORY = {"source": "directory", "path": "/opt/org"}
GITHUB = {"source": "github", "repo": "acme/mods"}
TRUSTED = {f"{HOME}/.claude.json": {"projects": {f"{HOME}/project": {"hasTrustDialogAccepted": True}}}}

CASES = {}


def case(name, **scenario):
    assert name not in CASES
    CASES[name] = {"name": name, "calls": [bash("ls")], **scenario}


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


# One odd value beside a deny rule, in a user's file and in a managed one.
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
for name, odd in ODD_VALUES.items():
    case(f"user-value/{name}", user={**DENY, **odd})
for name in [name for name in ODD_VALUES if "gate" in name or "hooks" in name or "mode" in name]:
    case(f"managed-value/{name}", managed={**DENY, **ODD_VALUES[name]})
for name in ("gate-of-unknown-type", "gate-without-group", "gate-with-bad-on-failure"):
    both = {"hooks": {"PreToolUse": HOOK["hooks"]["PreToolUse"] + ODD_VALUES[name]["hooks"]["PreToolUse"]}}
    case(f"managed-hook-beside/{name}", managed={**MANAGED, **both})
case("managed-hook-beside/gate-at-top-level", managed={**HOOK, **ODD_VALUES["gate-at-top-level"]})
case("managed-hook-beside/unknown-event", managed={"hooks": {**HOOK["hooks"], "Nope": []}})

TEXT = json.dumps(DENY, indent=2)
TEXTS = {
    "crlf": TEXT.replace("\n", "\r\n"),
    "trailing-comma": TEXT[:-2] + ",\n}",
    "blank": " \n",
    "only-bom": "\ufeff",
    "list": "[]",
    "null": "null",
    "nan": TEXT[:-2] + ', "x": NaN}',
    "deep": TEXT[:-2] + ', "x": ' + "[" * 100 + "]" * 100 + "}",
    "large": TEXT[:-2] + ', "x": "' + "a" * 2**21 + '"}',
    "utf-16": TEXT.encode("utf-16"),
    "utf-16-without-bom": TEXT.encode("utf-16-le"),
    "utf-16-big-endian": ("\ufeff" + TEXT).encode("utf-16-be"),
    "latin-1": (TEXT[:-2] + ', "x": "caf\xe9"}').encode("latin-1"),
}
for name, text in TEXTS.items():
    for scope, path in (("user", f"{HOME}/.claude/settings.json"), ("managed", f"{DROP_INS}/a.json")):
        case(f"{scope}-text/{name}", **{"bytes" if isinstance(text, bytes) else "files": {path: text}})

# What counts as managed.
for name, managed in {
    "empty-object": {},
    "unknown-key": {"noSuchKey": 1},
    "only-schema": {"$schema": "https://json.schemastore.org/claude-code-settings.json"},
    "only-dropped": {"cleanupPeriodDays": "7"},
    "only-null": {"model": None},
    "unknown-null": {"noSuchKey": None},
    "only-behaviour": {"managedSourcesBehavior": "merge"},
    "empty-permissions": {"permissions": {}},
    "minimum-above": {"requiredMinimumVersion": "2.1.300"},
    "maximum-below": {"requiredMaximumVersion": "2.1.300"},
    "minimum-malformed": {"requiredMinimumVersion": "latest"},
    "minimum-short": {"requiredMinimumVersion": "3.0"},
    "update-floor": {"minimumVersion": "9.0.0"},
}.items():
    case(f"managed/{name}", managed=managed)
case("managed/mcp-file", files={"/etc/claude-code/managed-mcp.json": {"mcpServers": {}}})
case("managed/file-is-a-folder", files={"/etc/claude-code/managed-settings.json/x": ""})
case("managed/drop-in-is-a-folder", files={f"{DROP_INS}/a.json/x": ""})
case("managed/drop-in-upper-case", files={f"{DROP_INS}/A.JSON": DENY})
case("managed/linked", files={"/opt/policy.json": DENY}, links={f"{DROP_INS}/a.json": "/opt/policy.json"})
case("managed/dangling-link", links={f"{DROP_INS}/a.json": "/opt/gone.json"})
case("managed/server-cache", files={f"{HOME}/.claude/remote-settings.json": DENY})
case(
    "managed/path-variable",
    files={"/opt/p/managed-settings.json": DENY},
    env={"CLAUDE_CODE_MANAGED_SETTINGS_PATH": "/opt/p"},
)
case("user/minimum-above", user={"requiredMinimumVersion": "9.0.0"})
case("user/config-dir", files={f"{HOME}/c/settings.json": DENY}, env={"CLAUDE_CONFIG_DIR": f"{HOME}/c"})
case("local/deny", local=DENY)
case(
    "local/at-git-root",
    files={f"{HOME}/.git/HEAD": "ref: refs/heads/main\n", f"{HOME}/.claude/settings.local.json": DENY},
)

# Allow rules, seen by whether `touch` asks.
ALLOW = {"permissions": {"allow": ["Bash(touch *)"]}}
TOUCH = [bash("touch marker")]
case("allow/project", project=ALLOW, calls=TOUCH)
case("allow/project-trusted", project=ALLOW, files=TRUSTED, calls=TOUCH)
case("allow/local", local=ALLOW, calls=TOUCH)
case(
    "allow/beside-unreadable-deny",
    managed={"permissions": {**ALLOW["permissions"], "deny": "x"}},
    calls=TOUCH,
)
case(
    "allow/beside-malformed-deny",
    managed={"permissions": {**ALLOW["permissions"], "deny": ["Bash(x"]}},
    calls=TOUCH,
)

# Locks.
ONE_EACH = mods(alpha="org", mine="sideload")
for name, value in {"string-false": "false", "string-yes": "yes", "zero": 0, "null": None}.items():
    case(f"hooks-only/{name}", mods=ONE_EACH, managed={**ORG, "allowManagedHooksOnly": value})
for name, value in {"string-true": "true", "one": 1}.items():
    case(f"all-hooks-off/{name}", mods=ONE_EACH, managed={**ORG, "disableAllHooks": value})
for name, value in {"false": False, "zero": 0, "empty-string": "", "empty-list": []}.items():
    case(f"mods-only/{name}", mods=ONE_EACH, managed={**ORG, **options(allowManagedModsOnly=value)})
MODS_ONLY = options(allowManagedModsOnly=True)
case(
    "mods-only/beside-object-option",
    mods=ONE_EACH,
    managed={**ORG, **options(allowManagedModsOnly=True, x={})},
)
case(
    "mods-only/id-in-other-case",
    mods=ONE_EACH,
    managed={
        **ORG,
        "pluginConfigs": {"CC-plugin-sec-default@builtin": {"options": {"allowManagedModsOnly": True}}},
    },
)
for name, later in {
    "null-option": {"pluginConfigs": {"a@b": {"options": {"x": None}}}},
    "null": {"pluginConfigs": None},
    "false": options(allowManagedModsOnly=False),
}.items():
    case(
        f"mods-only/drop-in-{name}",
        mods=ONE_EACH,
        managed={**ORG, **MODS_ONLY},
        files={f"{DROP_INS}/a.json": later},
    )
case("rules-only/as-string", managed={"allowManagedPermissionRulesOnly": "true"}, user=DENY)
case("rules-only/in-user-file", user={"allowManagedPermissionRulesOnly": True}, project=DENY)
case(
    "all-hooks-off/user-then-project-on",
    mods=mods(mine="sideload"),
    user={"disableAllHooks": True},
    project={"disableAllHooks": False},
)
case("all-hooks-off/project", mods=mods(mine="sideload"), user=HOOK, project={"disableAllHooks": True})
case(
    "all-hooks-off/managed-false",
    mods=mods(mine="sideload"),
    managed={"disableAllHooks": False},
    user={"disableAllHooks": True},
)
case(
    "hooks/plugins-only",
    managed={"strictPluginOnlyCustomization": ["hooks"]},
    user=HOOK,
    mods=mods(mine="sideload"),
)
for flag in ("--bare", "--safe-mode"):
    case(f"{flag}/user-hook-and-mod", flags=[flag], user=HOOK, mods=mods(mine="sideload"))
    case(f"{flag}/user-deny", flags=[flag], user=DENY)
    case(
        f"{flag}/organizations-plugin-hook",
        flags=[flag],
        mods=mods(alpha="org"),
        managed=ORG,
        files=folder("/opt/org/alpha", "alpha", HOOK),
    )
case("safe-mode/variable", env={"CLAUDE_CODE_SAFE_MODE": "1"}, mods=mods(mine="sideload"))
case("safe-mode/in-user-env", user={"env": {"CLAUDE_CODE_SAFE_MODE": "1"}}, mods=mods(mine="sideload"))

# Plugins' ordinary hooks.
MINE = f"{HOME}/side/mine"
for name, managed in {
    "plain": MANAGED,
    "mods-only": MODS_ONLY,
    "hooks-only": {"allowManagedHooksOnly": True},
}.items():
    case(f"plugin-hook/{name}", mods=mods(mine="sideload"), managed=managed, files=folder(MINE, "mine", HOOK))
case("plugin-hook/in-manifest", mods=mods(mine=("sideload", HOOK)))
case(
    "plugin-hook/in-named-file",
    mods=mods(mine=("sideload", {"hooks": "./more.json"})),
    files={f"{MINE}/more.json": HOOK},
)
case(
    "plugin-hook/organizations-hooks-only",
    mods=mods(alpha="org"),
    managed={**ORG, "allowManagedHooksOnly": True},
    files=folder("/opt/org/alpha", "alpha", HOOK),
)
case(
    "plugin-hook/bad-gate",
    mods=mods(mine="sideload"),
    files=folder(MINE, "mine", ODD_VALUES["gate-of-unknown-type"]),
)

# A plugin's folder.
FIELD = {"type": "number", "title": "Level", "description": "How strict"}
for name, manifest in {
    "other-name": {"name": "other"},
    "name-with-space": {"name": "my mod"},
    "reserved-name": {"name": "cc-plugin-mine"},
    "unknown-key": {"noSuchKey": 1},
    "version-as-number": {"version": 1},
    "author-as-string": {"author": "Acme"},
    "off-by-default": {"defaultEnabled": False},
    "engine-too-new": {"engines": {"claude-code": ">=3"}},
    "engine-fits": {"engines": {"claude-code": "^2.1.300"}},
    "engine-malformed": {"engines": {"claude-code": "newest"}},
    "option-without-title": {"userConfig": {"level": {"type": "number"}}},
    "option-optional": {"userConfig": {"level": FIELD}},
    "option-required": {"userConfig": {"level": {**FIELD, "required": True}}},
    "option-default-of-other-type": {"userConfig": {"level": {**FIELD, "default": "high"}}},
}.items():
    case(f"manifest/{name}", mods=mods(mine=("sideload", manifest)))
LEVELLED = mods(mine=("sideload", {"userConfig": {"level": {**FIELD, "required": True, "max": 5}}}))
for name, (scope, key, level) in {
    "given": ("user", "mine@inline", 3),
    "by-bare-name": ("user", "mine", 3),
    "in-project": ("project", "mine@inline", 3),
    "in-managed": ("managed", "mine@inline", 3),
    "as-string": ("user", "mine@inline", "3"),
    "too-large": ("user", "mine@inline", 9),
}.items():
    case(f"option/{name}", mods=LEVELLED, **{scope: {"pluginConfigs": {key: {"options": {"level": level}}}}})
for name, (path, content) in {
    "manifest-broken": (".claude-plugin/plugin.json", "{"),
    "manifest-with-bom": (".claude-plugin/plugin.json", '\ufeff{"name": "mine"}'),
    "manifest-without-name": (".claude-plugin/plugin.json", {}),
    "hooks-broken": ("hooks/hooks.json", "{"),
    "hooks-with-bom": ("hooks/hooks.json", '\ufeff{"modules": ["./register.js"]}'),
    "two-modules": ("hooks/hooks.json", {"modules": ["./register.js", "./register.js"]}),
    "module-as-string": ("hooks/hooks.json", {"modules": "./register.js"}),
    "module-missing": ("hooks/hooks.json", {"modules": ["./gone.js"]}),
    "module-without-dot": ("hooks/hooks.json", {"modules": ["register.js"]}),
    "module-outside": ("hooks/hooks.json", {"modules": ["../../other/hooks/register.js"]}),
}.items():
    case(f"folder/{name}", mods=mods(mine="sideload", other="sideload"), files={f"{MINE}/{path}": content})
LOOSE = ["--plugin-dir", f"{HOME}/loose"]
case("folder/without-manifest", flags=LOOSE, files=without(folder(f"{HOME}/loose", "x"), "plugin.json"))
case("folder/missing", flags=LOOSE, mods=mods(mine="sideload"))
case(
    "folder/of-plugins",
    flags=LOOSE,
    files={**folder(f"{HOME}/loose/b", "bee"), **folder(f"{HOME}/loose/a", "zed")},
)
case("folder/given-twice", flags=["--plugin-dir", MINE], mods=mods(mine="sideload"))
case(
    "folder/module-linked-outside",
    mods=mods(mine="sideload", other="sideload"),
    links={f"{MINE}/hooks/register.js": "../../other/hooks/register.js"},
)
case(
    "folder/module-in-named-file",
    mods=mods(mine=("sideload", {"hooks": "./more.json"})),
    files={
        f"{MINE}/hooks/hooks.json": {"hooks": {}},
        f"{MINE}/more.json": {"modules": ["./hooks/register.js"]},
    },
)

# Sideloads and the skills folder.
SKILLS = f"{HOME}/.claude/skills"
SKILL = folder(f"{SKILLS}/s", "skill")
LOOSE_MOD = folder(f"{HOME}/loose", "loose")
DIRS = {"CLAUDE_CODE_PLUGIN_DIRS": f"{HOME}/loose"}
case(
    "order/every-source",
    mods=mods(mine="sideload", abe="market"),
    env=DIRS,
    user=enabling("market", "abe"),
    files={**SKILL, **LOOSE_MOD},
)
for scope in ("user", "project", "managed"):
    case(f"dirs-variable/in-{scope}", files=LOOSE_MOD, **{scope: {"env": DIRS}})
case("dirs-variable/relative", files=LOOSE_MOD, env={"CLAUDE_CODE_PLUGIN_DIRS": "../loose"})
case("dirs-variable/tilde", files=LOOSE_MOD, env={"CLAUDE_CODE_PLUGIN_DIRS": "~/loose"})
case("dirs-variable/locked", files=LOOSE_MOD, env=DIRS, managed={"disableSideloadFlags": True})
case(
    "dirs-variable/in-user-locked",
    files=LOOSE_MOD,
    user={"env": DIRS},
    managed={"disableSideloadFlags": True},
)
case("inline/switched-off", mods=mods(mine="sideload"), user={"enabledPlugins": {"mine@inline": False}})
case(
    "inline/switched-off-by-project",
    mods=mods(mine="sideload"),
    project={"enabledPlugins": {"mine@inline": False}},
)
case(
    "inline/enabled-by-managed", mods=mods(mine="sideload"), managed={"enabledPlugins": {"mine@inline": True}}
)
case("inline/name-blocked", mods=mods(mine="sideload"), managed={"enabledPlugins": {"Mine@elsewhere": False}})
PROJECT_SKILL = folder(f"{HOME}/project/.claude/skills/p", "theirs")
case("skills/project", files=PROJECT_SKILL)
case("skills/project-trusted", files={**PROJECT_SKILL, **SKILL, **TRUSTED})
case("skills/hidden", files=folder(f"{SKILLS}/.s", "skill"))
case("skills/without-manifest", files=without(SKILL, "plugin.json"))
case("skills/switched-off", files=SKILL, user={"enabledPlugins": {"skill@skills-dir": False}})
case("skills/enabled-by-managed", files=SKILL, managed={"enabledPlugins": {"skill@skills-dir": True}})
case("skills/allowlisted", files=SKILL, managed={"strictKnownMarketplaces": [{"source": "skills-dir"}]})
case("skills/blocked", files=SKILL, managed={"blockedMarketplaces": [{"source": "skills-dir"}]})
case("skills/plugins-only", files=SKILL, managed={"strictPluginOnlyCustomization": True})
case("skills/hooks-from-plugins-only", files=SKILL, managed={"strictPluginOnlyCustomization": ["hooks"]})

# Marketplaces.
ABE = mods(abe="market")
MARKET = enabling("market", "abe")
MARKET_DIRECTORY = MARKET["extraKnownMarketplaces"]["market"]["source"]
ONLY_ENABLED = {"enabledPlugins": MARKET["enabledPlugins"]}
KNOWN = registered("market", MARKET_DIRECTORY, f"{HOME}/market")
case("market/declared-by-project", mods=ABE, project=MARKET)
case("market/declared-by-trusted-project", mods=ABE, project=MARKET, files=TRUSTED)
case("market/declared-by-local", mods=ABE, local=MARKET)
case("market/only-registered", mods=ABE, user=ONLY_ENABLED, files=KNOWN)
case("market/undeclared", mods=ABE, user=ONLY_ENABLED)
case(
    "market/under-alias",
    mods=ABE,
    user={**ONLY_ENABLED, "additionalMarketplaces": MARKET["extraKnownMarketplaces"]},
)
case("market/names-itself-otherwise", mods=ABE, user=MARKET, files=catalog(f"{HOME}/market", "other", "abe"))
case("market/id-in-other-case", mods=ABE, user={**MARKET, "enabledPlugins": {"Abe@market": True}})
case("market/off-in-other-case", mods=ABE, user=MARKET, managed={"enabledPlugins": {"Abe@market": False}})
case("market/version-list", mods=ABE, user={**MARKET, "enabledPlugins": {"abe@market": ["^2"]}})
case("market/off-in-local", mods=ABE, user=MARKET, local={"enabledPlugins": {"abe@market": False}})
case("market/manifest-off-by-default", mods=mods(abe=("market", {"defaultEnabled": False})), user=MARKET)
case("market/manifest-of-other-name", mods=mods(abe=("market", {"name": "other"})), user=MARKET)
case(
    "market/one-bad-entry",
    mods=ABE,
    user=MARKET,
    files=catalog(f"{HOME}/market", "market", "abe", {"name": "x"}),
)
case(
    "market/source-without-dot",
    mods=ABE,
    user=MARKET,
    files=catalog(f"{HOME}/market", "market", {"name": "abe", "source": "abe"}),
)
case(
    "market/plugin-root",
    user=MARKET,
    files={
        **folder(f"{HOME}/market/p/abe", "abe"),
        **catalog(
            f"{HOME}/market", "market", {"name": "abe", "source": "abe"}, metadata={"pluginRoot": "./p"}
        ),
    },
)
case(
    "market/without-owner",
    mods=ABE,
    user=MARKET,
    files={
        f"{HOME}/market/.claude-plugin/marketplace.json": {
            "name": "market",
            "plugins": [{"name": "abe", "source": "./abe"}],
        }
    },
)
case(
    "market/linked-outside",
    user=MARKET,
    files={**LOOSE_MOD, **catalog(f"{HOME}/market", "market", "abe")},
    links={f"{HOME}/market/abe": f"{HOME}/loose"},
)
case(
    "market/stale-copy",
    mods=ABE,
    user=MARKET,
    files={**KNOWN, **installed("abe@market", f"{STORE}/cache/market/abe/1.0.0")},
)
case(
    "market/key-order-over-layers",
    mods=mods(abe="market", zed="market"),
    user=enabling("market", "zed"),
    project={"enabledPlugins": {"abe@market": True, "zed@market": True}},
)

ALPHA = mods(alpha="org")
for name, source in {
    "relative": {"source": "directory", "path": "../../../opt/org"},
    "trailing-slash": {"source": "directory", "path": "/opt/org/"},
    "file": {"source": "file", "path": "/opt/org/.claude-plugin/marketplace.json"},
}.items():
    case(
        f"organization/{name}",
        mods=ALPHA,
        managed={**ORG, "extraKnownMarketplaces": {"org": {"source": source}}},
    )
case("organization/declared-by-user", mods=ALPHA, managed={"enabledPlugins": ORG["enabledPlugins"]}, user=ORG)
case(
    "organization/enabled-by-user",
    mods=ALPHA,
    managed={**ORG, "enabledPlugins": {}, "prependPlugins": ["alpha@org"]},
    user=ORG,
)
case("organization/version-list", mods=ALPHA, managed={**ORG, "enabledPlugins": {"alpha@org": ["1.0.0"]}})
case("organization/enabled-as-string", mods=ALPHA, managed={**ORG, "enabledPlugins": {"alpha@org": "true"}})
case("organization/off-in-user", mods=ALPHA, managed=ORG, user={"enabledPlugins": {"alpha@org": False}})
case(
    "organization/user-key-order",
    mods=mods(alpha="org", beta="org"),
    managed=enabling("org", "alpha", "beta"),
    user={"enabledPlugins": {"beta@org": False}},
)
FAKE = {**folder(f"{HOME}/fake/alpha", "alpha"), **catalog(f"{HOME}/fake", "org", "alpha")}
case(
    "organization/registered-elsewhere",
    mods=ALPHA,
    managed=ORG,
    files={**FAKE, **registered("org", {"source": "directory", "path": f"{HOME}/fake"}, f"{HOME}/fake")},
)
case(
    "organization/located-elsewhere",
    mods=ALPHA,
    managed=ORG,
    files={
        **FAKE,
        **folder(f"{HOME}/fake/alpha", "alpha", HOOK),
        **registered("org", ORG_DIRECTORY, f"{HOME}/fake"),
    },
)
case("organization/registry-broken", mods=ALPHA, managed=ORG, files={f"{STORE}/known_marketplaces.json": "{"})
case("organization/installs-broken", mods=ALPHA, managed=ORG, files={f"{STORE}/installed_plugins.json": "{"})
case(
    "organization/user-option-misfits",
    mods=mods(alpha=("org", {"userConfig": {"level": FIELD}})),
    managed=ORG,
    user={"pluginConfigs": {"alpha@org": {"options": {"level": "x"}}}},
)
for name, lists in {
    "long-id": {"prependPlugins": ["alpha@org", "cc-plugin-sec-default@builtin"]},
    "repeats": {"prependPlugins": ["alpha@org", SEC_DEFAULT, "alpha@org"]},
    "bare-names": {"prependPlugins": ["alpha", "sec-default"]},
    "number-in-list": {"prependPlugins": ["alpha@org", 5]},
    "null": {"prependPlugins": None},
    "sec-default-appended": {"appendPlugins": [SEC_DEFAULT, "alpha@org"]},
    "sec-default-switched-off": {
        "enabledPlugins": {"alpha@org": True, SEC_DEFAULT: False, "cc-plugin-sec-default@builtin": False}
    },
}.items():
    case(f"lists/{name}", mods=ALPHA, managed={**ORG, **lists})
PAIR = mods(one="sideload", two="sideload")
case(
    "lists/users-own",
    mods=PAIR,
    user={"prependPlugins": ["two@inline", SEC_DEFAULT], "appendPlugins": ["one@inline"]},
)
case("lists/projects", mods=PAIR, project={"prependPlugins": ["two@inline"]})
case("lists/users-own-hooks-off", mods=PAIR, user={"prependPlugins": ["two@inline"], "disableAllHooks": True})
for name, lists in {
    "allowed": {"strictKnownMarketplaces": [ORG_DIRECTORY]},
    "allowed-with-slash": {"strictKnownMarketplaces": [{"source": "directory", "path": "/opt/org/"}]},
    "allowed-by-pattern": {"strictKnownMarketplaces": [{"source": "pathPattern", "pathPattern": "^/opt/"}]},
    "allowlist-alias": {"allowedMarketplaces": []},
    "allowlist-as-string": {"strictKnownMarketplaces": "org"},
    "allowlist-with-bad-entry": {"strictKnownMarketplaces": ["org", ORG_DIRECTORY]},
    "blocked": {"blockedMarketplaces": [ORG_DIRECTORY], "strictKnownMarketplaces": [ORG_DIRECTORY]},
    "blocked-by-pattern": {"blockedMarketplaces": [{"source": "pathPattern", "pathPattern": "org"}]},
    "blocklist-as-string": {"blockedMarketplaces": "org"},
}.items():
    case(f"lists/{name}", mods=ALPHA, managed={**ORG, **lists})

FAR = {"enabledPlugins": {"far@acme": True}}
DECLARED = {**FAR, "extraKnownMarketplaces": {"acme": {"source": GITHUB}}}
LISTED = {"prependPlugins": ["far@acme", SEC_DEFAULT]}
EXTERNAL = {"name": "far", "source": {"source": "github", "repo": "acme/far"}}
case("cached/user", user=FAR, files=cached())
case("cached/not-installed", user=FAR, files=without(without(cached(), "installed_plugins"), "/cache/"))
case("cached/copy-gone", user=FAR, files=without(cached(), "/cache/"))
case("cached/not-fetched", managed={**DECLARED, **LISTED})
case("cached/clone-gone", user=FAR, files=without(cached(), "/marketplaces/"))
case("cached/external", user=FAR, files=cached(entry=EXTERNAL))
case("cached/external-without-record", user=FAR, files=without(cached(entry=EXTERNAL), "installed_plugins"))
case(
    "cached/for-other-project", user=FAR, files=cached(entry=EXTERNAL, scope="project", projectPath="/srv/x")
)
case("cached/managed-unlisted", managed=DECLARED, files=cached())
case(
    "cached/managed-unlisted-hooks-only",
    managed={**DECLARED, "allowManagedHooksOnly": True},
    files={**cached(), **folder(f"{STORE}/cache/acme/far/1.0.0", "far", HOOK)},
)
case("cached/managed-unlisted-mods-only", managed={**DECLARED, **MODS_ONLY}, files=cached())
case("cached/managed-listed", managed={**DECLARED, **LISTED}, files=cached())
case(
    "cached/managed-appended",
    managed={**DECLARED, "appendPlugins": ["far@acme"]},
    files=cached(entry=EXTERNAL),
)
case("cached/managed-listed-undeclared", managed={**FAR, **LISTED}, files=cached())
case(
    "cached/managed-listed-other-source",
    managed={**DECLARED, **LISTED},
    files=cached({**GITHUB, "repo": "me/mods"}),
)
for name, (key, entry) in {
    "owner-allowed": ("strictKnownMarketplaces", {**GITHUB, "repo": "acme/*"}),
    "host-allowed": ("strictKnownMarketplaces", {"source": "hostPattern", "hostPattern": "^github\\.com$"}),
    "other-ref-allowed": ("strictKnownMarketplaces", {**GITHUB, "ref": "main"}),
    "allowed-as-git": (
        "strictKnownMarketplaces",
        {"source": "git", "url": "https://github.com/acme/mods.git"},
    ),
    "blocked-as-git": ("blockedMarketplaces", {"source": "git", "url": "git@github.com:acme/mods.git"}),
    "owner-blocked": ("blockedMarketplaces", {**GITHUB, "repo": "ACME/*"}),
}.items():
    case(f"cached/{name}", user=FAR, managed={key: [entry]}, files=cached())
SEED = {
    path.replace(STORE, "/opt/seed"): content
    for path, content in without(cached(), "installed_plugins").items()
}
case("cached/seed", user=FAR, files=SEED, env={"CLAUDE_CODE_PLUGIN_SEED_DIR": "/opt/seed"})

# One name in two places.
case(
    "same-name/inline-and-installed", mods=ABE, user=MARKET, flags=LOOSE, files=folder(f"{HOME}/loose", "abe")
)
case("same-name/installed-and-skill", mods=ABE, user=MARKET, files=folder(f"{SKILLS}/s", "abe"))
case(
    "same-name/disabled-and-skill",
    mods=ABE,
    user={**MARKET, "enabledPlugins": {"abe@market": False}},
    files=folder(f"{SKILLS}/s", "abe"),
)
case(
    "same-name/organization-and-installed",
    mods=mods(alpha="org", abe=("market", {"name": "alpha"})),
    managed=ORG,
    user=MARKET,
)
case(
    "same-name/two-installed",
    mods=mods(abe="market", zed=("market", {"name": "abe"})),
    user=enabling("market", "zed", "abe"),
)
case(
    "same-name/inline-takes-manifest-name",
    mods=mods(alpha=("org", {"name": "guard"}), guard="sideload"),
    managed=ORG,
)
case("same-name/inline-sec-default", mods=mods(mine=("sideload", {"name": "sec-default"})), managed=MANAGED)

# Dependencies.
for name, needs in {
    "by-id": "abe@market",
    "version-fits": {"name": "abe", "version": "~1.0"},
    "version-misfits": {"name": "abe", "version": "^2"},
    "with-range-suffix": "abe@market@^2",
    "on-itself": "zed",
}.items():
    case(
        f"dependency/{name}",
        mods=mods(abe="market", zed=("market", {"dependencies": [needs]})),
        user=enabling("market", "abe", "zed"),
    )
NEEDY = ("market", {"dependencies": ["abe"]})
case("dependency/not-enabled", mods=mods(abe="market", zed=NEEDY), user=enabling("market", "zed"))
case("dependency/met-by-inline", mods=mods(abe="sideload", zed=NEEDY), user=enabling("market", "zed"))
case(
    "dependency/in-catalog",
    mods=mods(abe="market", zed="market"),
    user=enabling("market", "abe", "zed"),
    files=catalog(
        f"{HOME}/market", "market", "abe", {"name": "zed", "source": "./zed", "dependencies": ["abe"]}
    ),
)
case(
    "dependency/across-tiers",
    mods=mods(alpha="org", zed=("market", {"dependencies": ["alpha@org"]})),
    managed=ORG,
    user=enabling("market", "zed"),
)
TWO = mods(alpha="org", beta=("org", {"dependencies": ["alpha"]}))
case("dependency/unlisted-organization", mods=TWO, managed=enabling("org", "alpha", "beta"))
case(
    "dependency/against-the-list",
    mods=TWO,
    managed={**enabling("org", "alpha", "beta"), "appendPlugins": ["alpha@org", "beta@org"]},
)
case(
    "dependency/cycle-with-tail",
    mods=mods(
        tail="sideload",
        a=("sideload", {"dependencies": ["b", "tail"]}),
        free="sideload",
        b=("sideload", {"dependencies": ["a"]}),
        top=("sideload", {"dependencies": ["b"]}),
    ),
)

case(
    "all-hooks-off/project-then-local-on",
    mods=mods(mine="sideload"),
    project={"disableAllHooks": True},
    local={"disableAllHooks": False},
)
case(
    "all-hooks-off/user-then-local-on",
    mods=mods(mine="sideload"),
    user={"disableAllHooks": True},
    local={"disableAllHooks": False},
)
case(
    "all-hooks-off/user-on-then-project",
    mods=mods(mine="sideload"),
    user={"disableAllHooks": False},
    project={"disableAllHooks": True},
)
case(
    "all-hooks-off/user-then-trusted-project-on",
    mods=mods(mine="sideload"),
    user={"disableAllHooks": True},
    project={"disableAllHooks": False},
    files=TRUSTED,
)
case("skills/mcp-from-plugins-only", files=SKILL, managed={"strictPluginOnlyCustomization": ["mcp"]})
case("skills/skills-from-plugins-only", files=SKILL, managed={"strictPluginOnlyCustomization": ["skills"]})
for name, key in {"short": SEC_DEFAULT, "long": f"cc-plugin-{SEC_DEFAULT}"}.items():
    case(f"sec-default/off-in-managed-{name}", managed={"enabledPlugins": {key: False}})
    case(f"sec-default/off-in-user-{name}", managed=MANAGED, user={"enabledPlugins": {key: False}})
case(
    "sec-default/off-but-listed",
    managed={"enabledPlugins": {SEC_DEFAULT: False}, "prependPlugins": [SEC_DEFAULT]},
)
case("market/engine-too-new", mods=mods(abe=("market", {"engines": {"claude-code": ">=3"}})), user=MARKET)
case("market/declared-by-trusted-local", mods=ABE, local=MARKET, files=TRUSTED)
case("market/enabled-by-untrusted-project", mods=ABE, project=MARKET, files=KNOWN)
case(
    "market/redirected",
    mods=mods(abe="market", alpha="org"),
    user=MARKET,
    managed={**enabling("org"), "pluginRedirects": {"abe@market": "alpha@org"}},
)
case(
    "market/renamed",
    mods=ABE,
    user={**MARKET, "enabledPlugins": {"old@market": True}},
    files=catalog(f"{HOME}/market", "market", "abe", renames={"old": "abe"}),
)
case(
    "market/catalog-with-bom",
    mods=ABE,
    user=MARKET,
    files={p: "\ufeff" + json.dumps(c) for p, c in catalog(f"{HOME}/market", "market", "abe").items()},
)
case(
    "market/registry-with-bom",
    mods=ABE,
    user=MARKET,
    files={p: "\ufeff" + json.dumps(c) for p, c in KNOWN.items()},
)
case("market/registry-empty", mods=ABE, user=MARKET, files={f"{STORE}/known_marketplaces.json": ""})
case(
    "market/registered-elsewhere",
    mods=ABE,
    user=MARKET,
    files={
        **folder(f"{HOME}/fake/abe", "abe", HOOK),
        **catalog(f"{HOME}/fake", "market", "abe"),
        **registered("market", {"source": "directory", "path": f"{HOME}/fake"}, f"{HOME}/fake"),
    },
)
case(
    "market/entry-without-manifest",
    user=MARKET,
    files={
        **without(folder(f"{HOME}/market/abe", "abe"), "plugin.json"),
        **catalog(f"{HOME}/market", "market", "abe"),
    },
)
case(
    "market/entry-with-hooks",
    mods=ABE,
    user=MARKET,
    files=catalog(f"{HOME}/market", "market", {"name": "abe", "source": "./abe", **HOOK}),
)
case(
    "organization/cache-dir-moved",
    mods=ALPHA,
    managed=ORG,
    env={"CLAUDE_CODE_PLUGIN_CACHE_DIR": f"{HOME}/p"},
    files={f"{STORE}/known_marketplaces.json": "{"},
)
case(
    "organization/user-option-pinned",
    mods=mods(alpha=("org", {"userConfig": {"level": FIELD}})),
    managed={**ORG, "pluginConfigs": {"alpha@org": {"options": {"level": 1}}}},
    user={"pluginConfigs": {"alpha@org": {"options": {"level": "x"}}}},
)
case(
    "organization/enabled-by-user-unlisted",
    mods=ALPHA,
    managed={**ORG, "enabledPlugins": {}, **MODS_ONLY},
    user=ORG,
)
case(
    "organization/users-hooks-only",
    mods=ALPHA,
    managed={"enabledPlugins": ORG["enabledPlugins"], "allowManagedHooksOnly": True},
    user=ORG,
    files=folder("/opt/org/alpha", "alpha", HOOK),
)
case(
    "organization/project-option",
    mods=mods(alpha=("org", {"userConfig": {"level": FIELD}})),
    managed=ORG,
    project={"pluginConfigs": {"alpha@org": {"options": {"level": "x"}}}},
)
case("managed/null-beside-user-rule", managed={"permissions": None}, user=DENY)
case(
    "managed/bad-dropin-deny",
    managed=ALLOW,
    files={f"{DROP_INS}/a.json": {"permissions": {"deny": "x"}}},
    calls=TOUCH,
)
case("hooks/plugins-only-mcp", managed={"strictPluginOnlyCustomization": ["mcp"]}, user=HOOK)
case("hooks/untrusted-project", project=HOOK)
case("--bare/managed-hook", flags=["--bare"], managed=HOOK)
case("--bare/plugin-hook", flags=["--bare"], mods=mods(mine="sideload"), files=folder(MINE, "mine", HOOK))
case(
    "safe-mode/in-project-env",
    project={"env": {"CLAUDE_CODE_SAFE_MODE": "1"}},
    mods=mods(mine="sideload"),
    files=TRUSTED,
)
case("bare/in-user-env", user={"env": {"CLAUDE_CODE_SIMPLE": "1"}}, mods=mods(mine="sideload"))
case("dirs-variable/in-trusted-project", files={**LOOSE_MOD, **TRUSTED}, project={"env": DIRS})
case(
    "manifest/keywords-as-string",
    mods=mods(
        mine=("sideload", {"keywords": "a", "repository": {"url": "x"}, "homepage": "x", "license": 1})
    ),
)
case("manifest/description-as-number", mods=mods(mine=("sideload", {"description": 1})))
case("manifest/dependencies-as-object", mods=mods(mine=("sideload", {"dependencies": {}})))
case("manifest/hooks-file-named-again", mods=mods(mine=("sideload", {"hooks": "./hooks/hooks.json"})))
case(
    "allow/project-trusted-above",
    project=ALLOW,
    files={f"{HOME}/.claude.json": {"projects": {"/home": {"hasTrustDialogAccepted": True}}}},
    calls=TOUCH,
)

# Drop-ins beside the main file.
BOTH = {"mods": mods(alpha="org", beta="org"), "managed": enabling("org", "alpha", "beta")}
for name, drop_ins in {
    "by-code-point": {"9": ["alpha@org"], "10": ["beta@org"], "a": [SEC_DEFAULT], "B": []},
    "one-is-a-string": {"a": "beta@org", "b": ["alpha@org"]},
    "repeats": {"a": ["beta@org", SEC_DEFAULT], "b": [SEC_DEFAULT, "alpha@org", "beta@org"]},
    "ids-in-other-case": {"a": ["BETA@org", "SEC-DEFAULT@builtin"]},
    "ids-with-spaces": {"a": [" beta@org", f"{SEC_DEFAULT} "]},
}.items():
    case(
        f"drop-ins/{name}",
        **BOTH,
        files={f"{DROP_INS}/{n}.json": {"prependPlugins": ids} for n, ids in drop_ins.items()},
    )
case("drop-ins/switch-off", **BOTH, files={f"{DROP_INS}/a.json": {"enabledPlugins": {"alpha@org": False}}})
case(
    "drop-ins/alias-joins",
    mods=ALPHA,
    managed={**ORG, "strictKnownMarketplaces": []},
    files={f"{DROP_INS}/a.json": {"allowedMarketplaces": [ORG_DIRECTORY]}},
)
case(
    "drop-ins/lock-lifted",
    mods=ONE_EACH,
    managed={**ORG, "disableSideloadFlags": True},
    files={f"{DROP_INS}/a.json": {"disableSideloadFlags": False}},
)
for name, other in {
    "null-entry": None,
    "null-options": {"options": None},
    "string-entry": "x",
    "stray-key": {"x": None},
}.items():
    case(
        f"mods-only/beside-{name}",
        mods=ONE_EACH,
        managed={**ORG, "pluginConfigs": {**MODS_ONLY["pluginConfigs"], "a@b": other}},
    )
case("mods-only/skills-and-installed", mods=ABE, user=MARKET, files=SKILL, managed=MODS_ONLY)
case(
    "organization/enabled-in-other-case",
    mods=ALPHA,
    managed={**ORG, "enabledPlugins": {"Alpha@org": True}},
    user=ORG,
)
case(
    "organization/marketplace-in-other-case",
    mods=ALPHA,
    managed={**ORG, "enabledPlugins": {"alpha@Org": True}},
)
case(
    "organization/user-redeclares",
    mods=ALPHA,
    managed=ORG,
    files=FAKE,
    user={"extraKnownMarketplaces": {"org": {"source": {"source": "directory", "path": f"{HOME}/fake"}}}},
)
case("organization/in-home", mods=ABE, managed=MARKET)
case("same-name/other-case", mods=mods(mine="sideload", other=("sideload", {"name": "Mine"})))
case(
    "--safe-mode/locked-sideload",
    flags=["--safe-mode"],
    mods=mods(mine="sideload"),
    managed={"disableSideloadFlags": True},
)
case("--bare/installed-and-skill", flags=["--bare"], mods=ABE, user=MARKET, files=SKILL)
case(
    "dirs-variable/empty-locked", env={"CLAUDE_CODE_PLUGIN_DIRS": ""}, managed={"disableSideloadFlags": True}
)
case(
    "dirs-variable/relative-locked",
    env={"CLAUDE_CODE_PLUGIN_DIRS": "x"},
    managed={"disableSideloadFlags": True},
)
case(
    "dirs-variable/user-over-environment",
    env={"CLAUDE_CODE_PLUGIN_DIRS": f"{SKILLS}/s"},
    user={"env": DIRS},
    files={**SKILL, **LOOSE_MOD},
)
case(
    "dependency/inline-on-organization",
    mods=mods(alpha="org", mine=("sideload", {"dependencies": ["alpha"]})),
    managed={**ORG, "appendPlugins": ["alpha@org"]},
)
case(
    "dependency/organization-on-user",
    mods=mods(alpha=("org", {"dependencies": ["abe@market"]}), abe="market"),
    managed={**ORG, **MODS_ONLY},
    user=MARKET,
)
case(
    "dependency/inline-on-installed",
    mods=mods(abe="market", mine=("sideload", {"dependencies": ["abe@market"]})),
    user=MARKET,
)
case(
    "dependency/through-moduleless",
    mods=mods(
        low="sideload",
        mid=("sideload", {"dependencies": ["low"]}),
        top=("sideload", {"dependencies": ["mid"]}),
    ),
    files={f"{HOME}/side/mid/hooks/hooks.json": {"hooks": {}}},
)
case(
    "dependency/missing-in-turn",
    mods=mods(
        top=("sideload", {"dependencies": ["mid"]}),
        mid=("sideload", {"dependencies": ["gone"]}),
        free="sideload",
    ),
)
case(
    "dependency/on-sec-default",
    mods=mods(mine=("sideload", {"dependencies": [SEC_DEFAULT]})),
    managed=MANAGED,
)
case("dependency/other-case", mods=mods(abe="sideload", zed=("sideload", {"dependencies": ["Abe"]})))
case(
    "dependency/inline-version",
    mods=mods(abe="sideload", zed=("sideload", {"dependencies": [{"name": "abe", "version": "^9"}]})),
)
case(
    "lists/users-own-with-mcp-file",
    mods=PAIR,
    user={"prependPlugins": ["two@inline"]},
    files={"/etc/claude-code/managed-mcp.json": {"mcpServers": {}}},
)
case("lists/users-own-with-empty-policy", mods=PAIR, user={"prependPlugins": ["two@inline"]}, managed={})
case(
    "order/managed-users-mod-first",
    mods=mods(mine="sideload", abe="market"),
    managed=ONLY_ENABLED,
    user=MARKET,
)
