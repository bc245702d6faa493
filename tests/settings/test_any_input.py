"""No value in any file makes reading, ordering or auditing fail."""

import copy
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from authz.analysis.audit.fix import apply_edit
from chain.jsontext import lookup, parse
from tests.settings.parts import (
    DENY,
    FAR,
    FIELD,
    GITHUB,
    HOOK,
    KNOWN,
    MARKET,
    MODS_ONLY,
    ORG,
    ORG_DIRECTORY,
    SEC_DEFAULT,
    cached,
    catalog,
    folder,
)
from tests.support.auditing import SETTINGS_AUDITS, findings_for

MACHINE = {
    "managed": {
        **ORG,
        **DENY,
        **HOOK,
        **MODS_ONLY,
        "prependPlugins": [SEC_DEFAULT, "alpha@org"],
        "strictKnownMarketplaces": [
            ORG_DIRECTORY,
            GITHUB,
            {"source": "pathPattern", "pathPattern": "market"},
        ],
        "requiredMinimumVersion": "2.1.287",
        "env": {"CLAUDE_CODE_PLUGIN_DIRS": "/opt/org/alpha"},
    },
    "user": {**MARKET, **DENY, **HOOK, "pluginConfigs": {"alpha@org": {"options": {"level": 1}}}},
    "project": {**FAR, "permissions": {"allow": ["Read"], "defaultMode": "plan"}},
    "files": {
        **KNOWN,
        **cached(),
        **catalog("/opt/org", "org", "alpha", metadata={"pluginRoot": "."}),
        **folder(
            "/opt/org/alpha",
            "alpha",
            HOOK,
            userConfig={"level": FIELD},
            dependencies=[{"name": "alpha", "version": "1"}],
        ),
    },
}
ODD = st.sampled_from(
    [None, True, False, 0, -1.5, "", "true", "/", "(", "a@b", "\0", [], [None], ["x"], [{}], {}, {"x": None}]
)


def paths_in(value, path=()):
    members = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, member in members:
        yield (*path, key)
        yield from paths_in(member, (*path, key))


@settings(max_examples=150)
@given(st.sampled_from([path for path in paths_in(MACHINE) if path != ("files",)]), ODD)
def test_one_odd_value_anywhere(path, value):
    scenario = copy.deepcopy(MACHINE)
    lookup(scenario, *path[:-1])[path[-1]] = value
    with tempfile.TemporaryDirectory() as root:
        for finding in findings_for(scenario, Path(root), *SETTINGS_AUDITS):
            assert finding.message
            assert finding.fix
            for edit in finding.edits:
                assert isinstance(parse(apply_edit(edit.document.text, edit)), dict)
