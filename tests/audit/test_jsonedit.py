import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from authz.deploy import jsonedit

TEXT = '\ufeff{\r\n\t"b": [1, 2],\r\n\t"a": {\r\n\t\t"x" : "é"\r\n\t}\r\n}\r\n'

keys = st.text('ab"\\{,é', max_size=3)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | keys,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.parametrize(
    ("edited", "old", "new"),
    [
        (jsonedit.set_value(TEXT, ("a", "y", "z"), 1), '"é"', '"é",\r\n\t\t"y": {\r\n\t\t\t"z": 1\r\n\t\t}'),
        (jsonedit.set_value(TEXT, ("b", 0), "x"), "[1,", '["x",'),
        (jsonedit.insert(TEXT, ("b",), None, 3), "2]", "2, 3]"),
        (jsonedit.insert(TEXT, ("b",), 0, 0), "[1", "[0, 1"),
        (jsonedit.remove(TEXT, ("b",)), '"b": [1, 2],\r\n\t', ""),
        (jsonedit.remove(TEXT, ("b", 1)), ", 2", ""),
        (jsonedit.rename(TEXT, ("a", "x"), "y"), '"x"', '"y"'),
    ],
)
def test_all_else_stays_as_it_was(edited, old, new):
    assert edited == TEXT.replace(old, new)


def test_a_repeated_key():
    text = '{"a": 1, "b": 2, "a": 3}'
    assert jsonedit.remove(text, ("a",)) == '{"b": 2}'
    assert jsonedit.remove_repeats(text, ("a",)) == '{"a": 1, "b": 2}'
    assert jsonedit.set_value(text, ("a",), 4) == '{"a": 1, "b": 2, "a": 4}'


def test_a_value_of_another_type_is_never_overwritten_on_the_way():
    with pytest.raises(LookupError, match="b is not an object"):
        jsonedit.set_value(TEXT, ("b", "x"), 1)


@given(st.dictionaries(keys, values), keys, values, st.sampled_from([None, 2, "\t"]))
def test_edits_agree_with_a_dictionary(before, key, value, indent):
    text = json.dumps(before, indent=indent, ensure_ascii=False)
    edited = jsonedit.set_value(text, (key,), value)
    assert list(json.loads(edited).items()) == list({**before, key: value}.items())
    assert json.loads(jsonedit.remove(edited, (key,))) == {k: v for k, v in before.items() if k != key}
