"""The version field of each of our files."""

import json

import pytest

from authz.analysis.audit.ignores_file import read_ignores
from authz.analysis.fleet.format import read_snapshot
from authz.log import read_log
from authz.policy.compiler import compile_policies
from authz.policy.config import read_config
from authz.testing.case_file import read_cases
from chain.errors import InputError
from chain.live.scenario_file import read_scenarios
from chain.mods.stubs_file import entries_in

FILES = {
    "policies": ("format = @", lambda path: read_config("user", path.read_text(), str(path))),
    "ignores": ("version = @", read_ignores),
    "stubs": ('{"format": @, "stubs": []}', entries_in),
    "cases": ('{"format": @}', read_cases),
    "scenarios": ('{"format": @, "name": "a"}', read_scenarios),
    "snapshot": ('{"lastword_snapshot": @}', read_snapshot),
}


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("written", ['"1"', "1.0", "true", "0", "3"])
def test_only_a_newer_format_calls_for_an_upgrade(tmp_path, kind, written):
    text, read = FILES[kind]
    (path := tmp_path / "file").write_text(text.replace("@", written))
    with pytest.raises(InputError) as raised:
        read(path)
    is_newer = written == "3"
    assert ("has format 3" if is_newer else f"whole number from 1, not `{written}`") in str(raised.value)
    assert ("upgrade" in raised.value.hint) == is_newer
    assert raised.value.place.file == str(path)


@pytest.mark.parametrize("written", ["1.0", "0", "one", ""])
def test_a_policy_whose_format_is_no_number_is_told_what_to_write(written):
    text = f'@id("a") @reason("b") @format("{written}") forbid (principal, action, resource);'
    with pytest.raises(InputError, match="is not the number of a format"):
        compile_policies(text, "a.cedar")


@pytest.mark.parametrize("version", ["1", 1.0, True, 0])
def test_a_record_whose_format_is_no_number_is_damaged(tmp_path, pytestconfig, version):
    line = (pytestconfig.rootpath / "docs/examples/decisions.jsonl").read_text().splitlines()[0]
    (path := tmp_path / "log").write_text(json.dumps({**json.loads(line), "lastword_log": version}))
    damaged = []
    assert (list(read_log(path, damaged.append)), len(damaged)) == ([], 1)
