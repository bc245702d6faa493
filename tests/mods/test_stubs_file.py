from pathlib import Path

import pytest

from chain.errors import InputError
from chain.mods.stubs import Stub, read_stubs

CLEAN = b'{"format": 1,\n "stubs": [{"call": "fs.read", "when": {"path": "*.md"}, "value": "\xc3\xa9"}]}'


@pytest.mark.parametrize("content", [CLEAN, b"\xef\xbb\xbf" + CLEAN, CLEAN.replace(b"\n", b"\r\n")])
def test_a_stubs_file_reads_the_same_however_it_was_saved(tmp_path, content):
    (path := tmp_path / "stubs.json").write_bytes(content)
    assert read_stubs(path).stubs == (Stub("fs.read", {"path": "*.md"}, "é"),)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "1:1: the stubs file is not JSON"),
        (CLEAN.decode().encode("utf-16"), "not UTF-8"),
        (b"[]", "should be an object"),
        (b'{"format": 2, "stubs": 1}', "has format 2"),
        (b'{"stubs": [\n{"call": "fs.read", "vaule": 1}]}', r"2:21: `stubs\[0\].vaule`"),
        (b'{"stubs": [{"call": "$.fs.read"}]}', r"stubs\[0\].call"),
        (b'{"stubs": [{"value": 1}]}', "required"),
        (b'{"stubs": [{"call": "*", "value": 1, "never": true}]}', "only one of"),
    ],
)
def test_a_bad_stubs_file_is_refused_with_its_place(tmp_path, content, message):
    (path := tmp_path / "stubs.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_stubs(path)


def test_a_missing_stubs_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.json"):
        read_stubs(tmp_path / "absent.json")


def example(language):
    page = (Path(__file__).parents[2] / "docs/reference/mods.md").read_text(encoding="utf-8")
    return page.split(f"```{language}\n")[1].split("```")[0]


def test_the_manuals_stubs_file_is_valid(tmp_path):
    (path := tmp_path / "stubs.json").write_text(example("json"))
    assert len(read_stubs(path).stubs) == 5


def test_the_manuals_python_mod_runs():
    names = {}
    exec(example("python"), names)
    assert [mod.plugin.id for mod in names["session"].lineup.mods] == ["guard@inline"]
