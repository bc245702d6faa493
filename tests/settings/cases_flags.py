"""Cases on `--settings`, `--managed-settings` and `--add-dir`."""

import json

from tests.settings.parts import (
    ABE,
    ALPHA,
    DENY,
    HOME,
    HOOK,
    KNOWN,
    LOOSE_MOD,
    MARKET,
    MODS_ONLY,
    ONLY_ENABLED,
    ORG,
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

TOUCH = {"calls": [bash("touch x")]}
ALLOW = {"permissions": {"allow": ["Bash(touch *)"]}}
MERGING = {"parentSettingsBehavior": "merge"}
MINE = mods(mine="sideload")
SIDE = "/srv/side"
FAR_FILE = {f"{SIDE}/a.txt": "a"}
READ_FAR = {"calls": [{"tool": "Read", "input": {"file_path": f"{SIDE}/a.txt"}}]}
ADDS = {"permissions": {"additionalDirectories": [SIDE]}}
TWO = mods(abe="market", bea="market")


def given(flag, value):
    return [flag, value if isinstance(value, str) else json.dumps(value)]


def flag(name, value, more=(), **scenario):
    case(f"flag/{name}", flags=[*given("--settings", value), *more], **scenario)


def host(name, value, **scenario):
    case(f"host/{name}", flags=given("--managed-settings", value), **scenario)


def added(name, settings=None, files=None, **scenario):
    own = {f"{SIDE}/.claude/settings.json": settings} if settings else {}
    case(f"added/{name}", flags=["--add-dir", SIDE], files={**FAR_FILE, **own, **(files or {})}, **scenario)


flag("deny", DENY)
flag("allow", ALLOW, **TOUCH)
flag("hook", HOOK)
flag("file", "/srv/s.json", files={"/srv/s.json": DENY})
flag("relative-file", "s.json", files={f"{HOME}/project/s.json": DENY})
flag("file-with-bom", "/srv/s.json", files={"/srv/s.json": "\ufeff" + json.dumps(DENY)})
flag("empty-file", "/srv/s.json", files={"/srv/s.json": ""})
flag("missing-file", "/srv/none.json")
flag("folder", "/opt")
flag("bad-text", '{"permissions": {"deny": ["Bash(ls *)"],}}')
flag("bad-file", "/srv/s.json", files={"/srv/s.json": '{"permissions": {"deny": ["Bash(ls *)"],}}'})
flag("bad-value", {**DENY, "cleanupPeriodDays": "7"})
flag("bad-value-in-file", "/srv/s.json", files={"/srv/s.json": {**DENY, "cleanupPeriodDays": "7"}})
flag("spaces-around", f" {json.dumps(DENY)}\n")
flag("last-counts", DENY, given("--settings", {}))
flag("hooks-off", {"disableAllHooks": True}, user=HOOK, mods=MINE)
flag("hooks-off-managed", {"disableAllHooks": True}, managed={**ORG, **HOOK}, mods=ALPHA | MINE)
flag("hooks-on", {"disableAllHooks": False}, local={**HOOK, "disableAllHooks": True})
flag("managed-only-key", {"allowManagedHooksOnly": True}, user=HOOK)
flag("mods-only", MODS_ONLY, managed=MANAGED, mods=MINE)
flag("under-hooks-lock", HOOK, managed={"allowManagedHooksOnly": True})
flag("under-rules-lock", DENY, managed={"allowManagedPermissionRulesOnly": True})
flag("under-plugins-lock", HOOK, managed={"strictPluginOnlyCustomization": True})
flag("hook-in-safe-mode", HOOK, ["--safe-mode"])
flag("hook-in-bare-mode", HOOK, ["--bare"])
flag("enables", MARKET, mods=ABE)
flag("disables", {"enabledPlugins": {"abe@market": False}}, user=MARKET, mods=ABE)
flag("disables-managed", {"enabledPlugins": {"alpha@org": False}}, managed=ORG, mods=ALPHA)
flag("order", enabling("market", "abe"), user=enabling("market", "bea"), mods=TWO)
flag("prepends", {"prependPlugins": ["abe@market"]}, user=MARKET, mods=ABE)
flag("env", {"env": {"CLAUDE_CODE_PLUGIN_DIRS": f"{HOME}/loose"}}, files=LOOSE_MOD)
flag("adds-folder", ADDS, files=FAR_FILE, **READ_FAR)
ROOTED = {"permissions": {"deny": ["Read(/a.txt)"]}}
READ_NEAR = {"calls": [{"tool": "Read", "input": {"file_path": f"{HOME}/project/a.txt"}}]}
NEAR_FILE = {f"{HOME}/project/a.txt": "a"}
flag("rule-starts-at-file", f"{SIDE}/s.json", files={**FAR_FILE, f"{SIDE}/s.json": ROOTED}, **READ_FAR)
flag("rule-not-at-project", f"{SIDE}/s.json", files={**NEAR_FILE, f"{SIDE}/s.json": ROOTED}, **READ_NEAR)
flag("rule-in-text", ROOTED, files=NEAR_FILE, **READ_NEAR)

host("deny", DENY)
host("allow", ALLOW, **TOUCH)
host("hook", HOOK)
host("empty", {})
host("no-restriction", MANAGED)
host("bad-text", "{,}")
host("list", "[]")
host("bad-value", {**DENY, "cleanupPeriodDays": "7"})
host("bad-lock", {"allowManagedHooksOnly": "yes"}, user=HOOK)
host("hooks-lock", {"allowManagedHooksOnly": True}, user=HOOK, mods=MINE)
host("hooks-off", {"disableAllHooks": True}, user=HOOK, mods=MINE)
host("rules-lock", {"allowManagedPermissionRulesOnly": True}, user=DENY)
host("plugins-lock", {"strictPluginOnlyCustomization": True}, user=HOOK)
host("sideload-lock", {"disableSideloadFlags": True}, mods=MINE)
host("mods-only", MODS_ONLY, mods=MINE)
host("enables", {**DENY, **ORG}, mods=ALPHA)
host("disables", {"enabledPlugins": {"abe@market": False}}, user=MARKET, mods=ABE)
host("prepends", {**DENY, "prependPlugins": []})
host("allowlist", {"strictKnownMarketplaces": []}, user=MARKET, mods=ABE)
host("blocklist", {"blockedMarketplaces": [{"source": "skills-dir"}]}, files=SKILL)
host("minimum-version", {"requiredMinimumVersion": "9.0.0"})
host("adds-folder", ADDS, files=FAR_FILE, **READ_FAR)
host("negation", {"permissions": {"deny": ["Read(*.txt)", "Read(!a.txt)"]}}, files=NEAR_FILE, **READ_NEAR)
host("users-list", DENY, user={**MARKET, "prependPlugins": ["abe@market"]}, mods=ABE)
host("users-list-no-restriction", MANAGED, user={**MARKET, "prependPlugins": ["abe@market"]}, mods=ABE)
host("rule-starts-at-project", ROOTED, files=NEAR_FILE, **READ_NEAR)
# sec-default is seated only if some key is kept.
for name, value in {
    "bypass-lock": {"permissions": {"disableBypassPermissionsMode": "disable"}},
    "auto-lock": {"disableAutoMode": "disable"},
    "reads-lock": {"permissions": {"blockReadsOutsideWorkingDirectories": True}},
    "writes-lock": {"permissions": {"blockWritesOutsideWorkingDirectories": True}},
    "prompts-lock": {"permissions": {"denyInsteadOfPrompting": True}},
    "skill-shell-lock": {"disableSkillShellExecution": True},
    "classifier-lock": {"autoMode": {"classifyAllShell": True}},
    "preflight-lock": {"skipWebFetchPreflight": False},
    "sandbox-lock": {"sandbox": {"allowUnsandboxedCommands": False}},
    "denied-domains": {"sandbox": {"network": {"deniedDomains": ["example.test"]}}},
    "denied-servers": {"deniedMcpServers": [{"serverName": "x"}]},
    "allowed-servers": {"allowedMcpServers": []},
    "hook-urls": {"allowedHttpHookUrls": []},
    "models": {"availableModels": ["opus", "sonnet", "haiku"]},
    "lock-off": {"allowManagedHooksOnly": False},
    "no-rules": {"permissions": {"deny": []}},
    "mode": {"permissions": {"defaultMode": "plan"}},
    "env": {"env": {"A": "1"}},
    "waiver": options(allowModsToOverrideDenyRules=True),
    "mods-only-as-text": options(allowManagedModsOnly="true"),
}.items():
    host(f"keeps/{name}", value)
host("merged-hooks-off", {"disableAllHooks": True}, managed={**MERGING, **ORG, **HOOK}, mods=ALPHA | MINE)
host("merged-mods-only-off", MODS_ONLY, mods=MINE, managed={**MERGING, **options(allowManagedModsOnly=False)})
host("under-managed", DENY, managed=MANAGED)
host("under-empty-managed", DENY, managed={})
host("merged", DENY, managed=MERGING)
host("merged-allow", ALLOW, managed=MERGING, **TOUCH)
host("merged-allow-locked", ALLOW, managed={**MERGING, "allowManagedPermissionRulesOnly": True}, **TOUCH)
host("merged-deny-locked", DENY, managed={**MERGING, "allowManagedPermissionRulesOnly": True})
host("merged-lock", {"allowManagedHooksOnly": True}, managed=MERGING, user=HOOK)
host("merged-lock-off", {"allowManagedHooksOnly": True}, user=HOOK,
     managed={**MERGING, "allowManagedHooksOnly": False})  # fmt: skip
host("merged-mods-only", MODS_ONLY, managed={**MERGING, **ORG}, mods=ALPHA | MINE)
host("merged-allowlist", {"strictKnownMarketplaces": []}, managed={**MERGING, **ORG}, mods=ALPHA)
host("merged-wider-allowlist", {"strictKnownMarketplaces": [{"source": "skills-dir"}]}, files=SKILL,
     managed={**MERGING, "strictKnownMarketplaces": []})  # fmt: skip
host("merging-itself", {**DENY, **MERGING}, managed=MANAGED)

TRUSTS_SIDE = {f"{HOME}/.claude.json": {"projects": {SIDE: {"hasTrustDialogAccepted": True}}}}
TRUSTS_BOTH = {
    f"{HOME}/.claude.json": {
        "projects": {path: {"hasTrustDialogAccepted": True} for path in (SIDE, f"{HOME}/project")}
    }
}
added("reads", **READ_FAR)
added("deny", DENY)
added("hook", HOOK)
added("enables", ONLY_ENABLED, KNOWN, mods=ABE)
added("enables-locally", None, {**KNOWN, f"{SIDE}/.claude/settings.local.json": ONLY_ENABLED}, mods=ABE)
added("enables-beside-bad-value", {**ONLY_ENABLED, "cleanupPeriodDays": "7"}, KNOWN, mods=ABE)
added("disables", {"enabledPlugins": {"abe@market": False}}, user=MARKET, mods=ABE)
added("disables-sideloaded", {"enabledPlugins": {"mine@inline": False}}, mods=MINE)
added("disabled-by-user", ONLY_ENABLED, KNOWN, user={"enabledPlugins": {"abe@market": False}}, mods=ABE)
added("order", enabling("market", "abe"), user=enabling("market", "bea"), mods=TWO)
added("marketplace", MARKET, mods=ABE)
added("marketplace-trusted", MARKET, TRUSTS_SIDE, mods=ABE)
added("marketplace-project-trusted", MARKET, TRUSTED, mods=ABE)
added("marketplace-both-trusted", MARKET, TRUSTS_BOTH, mods=ABE)
added("skills", None, {**folder(f"{SIDE}/.claude/skills/s", "skill"), **TRUSTS_BOTH})
case("added/missing", flags=["--add-dir", "/srv/none"])
case("added/several", flags=["--add-dir", "/opt", SIDE], files=FAR_FILE, **READ_FAR)
case("added/by-setting", user=ADDS, files={f"{SIDE}/.claude/settings.json": ONLY_ENABLED, **KNOWN}, mods=ABE)
