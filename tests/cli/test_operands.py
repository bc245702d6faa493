import argparse

import pytest

from authz.cli.main import _parse, build_parser


def lists_of_operands(parser, words=()):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from lists_of_operands(inner, (*words, name))
        elif not action.option_strings and action.nargs in ("*", "+"):
            yield pytest.param(words, action.dest, id=" ".join(words))


@pytest.mark.parametrize(("command", "name"), list(lists_of_operands(build_parser())))
def test_operands_may_stand_on_both_sides_of_an_option(command, name):
    option = ("--claude", "x") if command == ("drift",) else ("--root", "x")
    assert getattr(_parse([*command, "a", *option, "b", "--", "-c"]), name) == ["a", "b", "-c"]
