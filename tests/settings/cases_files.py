"""Cases on settings files and the locks in them."""

import json

from tests.settings.parts import (
    ABE,
    ALPHA,
    DENY,
    HOME,
    HOOK,
    MARKET,
    MINE,
    MODS_ONLY,
    ODD_VALUES,
    ORG,
    ORG_DIRECTORY,
    SEC_DEFAULT,
    SKILL,
    TRUSTED,
    adding_to,
    folder,
    mods,
    options,
)
from tests.support.scenarios import MANAGED, bash, enabling

CASES = {}
case = adding_to(CASES)

DROP_INS = "/etc/claude-code/managed-settings.d"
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
ONE_EACH = mods(alpha="org", mine="sideload")
for name, value in {"string-false": "false", "string-yes": "yes", "zero": 0, "null": None}.items():
    case(f"hooks-only/{name}", mods=ONE_EACH, managed={**ORG, "allowManagedHooksOnly": value})
for name, value in {"string-true": "true", "one": 1}.items():
    case(f"all-hooks-off/{name}", mods=ONE_EACH, managed={**ORG, "disableAllHooks": value})
for name, value in {"false": False, "zero": 0, "empty-string": "", "empty-list": []}.items():
    case(f"mods-only/{name}", mods=ONE_EACH, managed={**ORG, **options(allowManagedModsOnly=value)})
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
for name, key in {"short": SEC_DEFAULT, "long": f"cc-plugin-{SEC_DEFAULT}"}.items():
    case(f"sec-default/off-in-managed-{name}", managed={"enabledPlugins": {key: False}})
    case(f"sec-default/off-in-user-{name}", managed=MANAGED, user={"enabledPlugins": {key: False}})
case(
    "sec-default/off-but-listed",
    managed={"enabledPlugins": {SEC_DEFAULT: False}, "prependPlugins": [SEC_DEFAULT]},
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
case(
    "allow/project-trusted-above",
    project=ALLOW,
    files={f"{HOME}/.claude.json": {"projects": {"/home": {"hasTrustDialogAccepted": True}}}},
    calls=TOUCH,
)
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
    "--safe-mode/locked-sideload",
    flags=["--safe-mode"],
    mods=mods(mine="sideload"),
    managed={"disableSideloadFlags": True},
)
case("--bare/installed-and-skill", flags=["--bare"], mods=ABE, user=MARKET, files=SKILL)
