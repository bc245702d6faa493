"""Debian 12 ships Python 3.11.2, whose `re` does not rewind when the last turn of `(?:...)*+` fails.

`(?>...)*+` means the same, and is matched correctly there.
"""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
_PIECE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?>|\(|\)(?:(?:[*+?]|\{[\d,]*\})\+)?", re.S)


def text_of(node):
    if isinstance(node, ast.JoinedStr):
        return "".join(text_of(part) or "x" for part in node.values)
    value = node.value if isinstance(node, ast.Constant) else None
    return value.decode("latin-1") if isinstance(value, bytes) else value if isinstance(value, str) else ""


def is_misread(pattern):
    opened = []
    for piece in _PIECE.findall(pattern):
        if piece[0] == "(":
            opened.append(piece)
        elif piece[0] == ")" and opened and opened.pop() == "(" and piece != ")":
            return True
    return False


def test_every_possessive_group_is_atomic():
    assert is_misread(r"a(?:[)]\)(?>b)*+)++")
    assert not is_misread(r"a(?>[)]\)(?:b)*)++")
    found = [
        f"{path.relative_to(ROOT)}:{node.lineno}"
        for package in ("authz", "chain")
        for path in (ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if "+" in (text := text_of(node)) and is_misread(text)
    ]
    assert found == []
