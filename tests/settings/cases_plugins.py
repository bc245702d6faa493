"""Cases on plugins' folders, names and dependencies."""

from tests.settings.parts import (
    ABE,
    FIELD,
    HOME,
    HOOK,
    LOOSE_MOD,
    MARKET,
    MINE,
    MODS_ONLY,
    ODD_VALUES,
    ONLY_ENABLED,
    ORG,
    SEC_DEFAULT,
    SKILL,
    SKILLS,
    TRUSTED,
    adding_to,
    catalog,
    folder,
    mods,
    without,
)
from tests.support.scenarios import MANAGED, enabling

CASES = {}
case = adding_to(CASES)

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
case("skills/mcp-from-plugins-only", files=SKILL, managed={"strictPluginOnlyCustomization": ["mcp"]})
case("skills/skills-from-plugins-only", files=SKILL, managed={"strictPluginOnlyCustomization": ["skills"]})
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
case("same-name/other-case", mods=mods(mine="sideload", other=("sideload", {"name": "Mine"})))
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
    "order/managed-users-mod-first",
    mods=mods(mine="sideload", abe="market"),
    managed=ONLY_ENABLED,
    user=MARKET,
)
