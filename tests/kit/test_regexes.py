import pytest
from hypothesis import given
from hypothesis import strategies as st

from authz.analysis.search.regexes import examples
from chain.mods.hooks import Regex
from chain.run.matching import regex_finds


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        (r"\bgit\s+push\b.*(--force|-f)\b", {"git push --force", "git push -f"}),
        (r"(^|\/)\.env(\.|$)", {".env", "/.env."}),
        (r"rm\s+-[a-z]*r[a-z]*f", {"rm -rf"}),
        (r"--force(?!-with-lease)", {"--force"}),
        (r"(?<verb>drop|truncate)\s+table", {"drop table", "truncate table"}),
        (r"ghp_\w{8}", {"ghp_aaaaaaaa"}),
    ],
)
def test_each_branch_has_a_readable_example(source, wanted):
    assert wanted <= set(examples(Regex(source)))


@given(
    st.lists(st.sampled_from([*"ab ()|*+?[]^$.\\", "(?=", "(?!", "{2}", r"\s", r"\b", "{999}"])).map("".join)
)
def test_every_example_is_found_by_its_expression(source):
    assert all(regex_finds(Regex(source), text) for text in examples(Regex(source)))
