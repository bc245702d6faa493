import pytest

from chain.mods.hooks import Regex
from chain.run.matching import matcher_fits, pattern_fits
from chain.run.settings_hooks import tool_fits


@pytest.mark.parametrize(
    ("pattern", "fits"),
    [
        ("tool.check", True),
        ("tool.*", True),
        ("*", True),
        ("!tool.call", True),
        ("!tool.*", False),
        ("tool", False),
    ],
)
def test_patterns(pattern, fits):
    assert pattern_fits(pattern, "tool.check") is fits


@pytest.mark.parametrize(
    ("matcher", "fits"),
    [
        ({"tool": ["Read", "Bash"]}, True),
        ({"input": {"command": Regex(r"^GIT\b", "i")}}, True),
        ({"input": {"timeout": Regex("^1$")}}, True),
        ({"input": {"timeout": True}}, False),
        ({"input": {"tags": "b"}}, True),
        ({"input": {"absent": Regex("")}}, False),
        ({"input": {"command": Regex("(")}}, False),
        ({"tool": {"startsWith": "B"}}, False),
    ],
)
def test_matchers(matcher, fits):
    e = {"tool": "Bash", "input": {"command": "git log \ud800", "timeout": 1, "tags": ["a", "b"]}}
    assert matcher_fits(matcher, e) is fits


@pytest.mark.parametrize(
    ("matcher", "fits"),
    [
        ("", True),
        ("*", True),
        ("Edit|Bash", True),
        ("Ba", False),
        ("Ba.*", True),
        ("bash", False),
        ("(\ud800", False),
    ],
    ids=ascii,
)
def test_a_settings_hooks_matcher(matcher, fits):
    assert tool_fits(matcher, "Bash") is fits
