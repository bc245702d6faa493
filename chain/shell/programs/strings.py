"""Extracts the strings from code in another language, and computes the paths that are built from them.

In the code that is left, each string stands as its number: `"0"`, `"1"`, ...
"""

import re

from chain.shell.escapes import unescape
from chain.shell.invocation import Invocation

NUMBERED = re.compile(r'"(\d+)"')
WITH_BACKTICKS = ("perl", "ruby", "php")

_STRING = re.compile(
    r"""(?:\b[rbf](?=['"]))?(?:('{3}|"{3})(.*?)(?:\1|\Z)"""  # in triple quotes
    r"""|(['"`])((?>(?!\3)[^\\\n]|\\.)*+)\3?)"""  # on one line
    r"|(?:\b(q[qx]?)|%([qx]))[({]([^(){}\n]*+)[)}]"  # as Perl and Ruby may write it
    r"|(?:^|(?<=\s))(?:#|//)[^\n]*",  # or a comment, in which a quote opens nothing
    re.S,
)
_OWNER = r'(?<![\w.])(?:\w++(?:\("\d+"\))?\.){0,2}'
_KNOWN = re.compile(
    rf"\$?{_OWNER}(?:(Path\.home\(\)|homedir\(\)|Dir\.home\b|env\.HOME\b|ENV\{{HOME\}})"
    r'|(?:environ\[|ENV\[|environ\.get\(|getenv\()"(\d+)"[\])]'
    r"|getcwd\(\)|cwd\(\)|Dir\.pwd\b)"
)
_JOINED = re.compile(
    rf'{_OWNER}(?:Path|join|resolve|expanduser|expand_path|abspath|str)\(((?>"\d+",? ?)++)\)'
    r'|("\d+"(?> ?/ ?"\d+")++)|("\d+"(?> ?\+ ?"\d+")++)'
    r'|\.(?:expanduser|resolve)\(\)|(?<![\w)])\(("\d+")\)'
)
_NAME = re.compile(
    r'\b(\w++) ?= ?(?:("\d+")(?= *(?:[;\n]|$)))?'  # set, perhaps to a string
    r'|(?<![\w."])([A-Za-z_]\w*+)'  # or used
)
_METHOD = re.compile(r'("\d+")\.(write_text|write_bytes|read_text|read_bytes|unlink|open|rename)\(')
#: Each round works out one more step, like a path joined to a name that was set to a joined path.
_ROUNDS = 4


def extract_strings(call: Invocation, code: str) -> tuple[str, list[str]]:
    strings: list[str] = []

    def keep(text: str) -> str:
        call.shell.spend(len(text))
        strings.append(text)
        return f'"{len(strings) - 1}"'

    def extract(found: re.Match[str]) -> str:
        quote = found[1] or found[3] or found[5] or found[6]
        if not quote:
            return ""
        text = keep(unescape(found[2] or found[4] or found[7] or ""))
        return f"system({text})" if quote in ("`", "qx", "x") and call.name in WITH_BACKTICKS else text

    def look_up(found: re.Match[str]) -> str:
        if found[2]:
            return keep(call.shell.value(strings[int(found[2])]))
        return keep(call.shell.disk.home if found[1] else call.shell.cwd)

    def join(found: re.Match[str]) -> str:
        texts = [strings[int(index)] for index in NUMBERED.findall(found[found.lastindex or 0])]
        return keep(("" if found[3] else "/").join(texts)) if texts else ""

    bare = _KNOWN.sub(look_up, _STRING.sub(extract, code))
    for _ in range(_ROUNDS):
        before, bare = bare, _with_constants(_JOINED.sub(join, bare))
        if bare == before:
            break
    return _METHOD.sub(r" \2(\1, ", bare), strings


def _with_constants(bare: str) -> str:
    """Puts the string that a name was last set to in place of the name."""
    constants: dict[str, str | None] = {}

    def replace(found: re.Match[str]) -> str:
        assigned, value, used = found.groups()
        if assigned:
            constants[assigned] = value
        return constants.get(used) or found[0]

    return _NAME.sub(replace, bare)
