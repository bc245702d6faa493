"""Cases on marketplaces, the tier lists and whose a mod is."""

import json

from tests.settings.parts import (
    ABE,
    ALPHA,
    FAR,
    FIELD,
    GITHUB,
    HOME,
    HOOK,
    KNOWN,
    LOOSE_MOD,
    MARKET,
    MODS_ONLY,
    ONLY_ENABLED,
    ORG,
    ORG_DIRECTORY,
    SEC_DEFAULT,
    STORE,
    TRUSTED,
    adding_to,
    cached,
    catalog,
    folder,
    installed,
    mods,
    registered,
    without,
)
from tests.support.scenarios import enabling

CASES = {}
case = adding_to(CASES)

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
case(
    "lists/users-own-with-mcp-file",
    mods=PAIR,
    user={"prependPlugins": ["two@inline"]},
    files={"/etc/claude-code/managed-mcp.json": {"mcpServers": {}}},
)
case("lists/users-own-with-empty-policy", mods=PAIR, user={"prependPlugins": ["two@inline"]}, managed={})
