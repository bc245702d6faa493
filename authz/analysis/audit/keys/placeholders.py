"""The marks that a template leaves where a value belongs."""

import re
from typing import Literal

#: A `value` is a name, a path, a URL or a key. Commands and prose have other uses for `<word>`.
Kind = Literal["value", "command", "prose"]

_ANYWHERE = r"""
    (?<![\w$%{-]) (?: REPLACE[-_](?:WITH|ME|THIS) | CHANGE[-_]?ME | YOUR(?=[-_][A-Z]) )
    (?![A-Za-z\d]) [A-Z_-]*+ (?![\w=])
  | (?i: <your[-_\ ][\w\ .-]{1,60}> | \bx{8}(?:-x{4}){3}-x{12}\b )
"""
_IN_COMMANDS = r"""
  | (?i: (?<![\w.-]) [\\/](?:absolute[\\/])?path[\\/]to[\\/] ) | (?<![$\w]) \{\{\ ?[A-Z][A-Z\d_]++\ ?\}\}
"""
_IN_VALUES = r"""
  | (?<![?\w<]) <[^\W\d][\w\ -]{1,60}> | (?<!\$) \{\{\ ?[A-Za-z][\w.]*+\ ?\}\}
  | (?i: (?: (?<![\w$%{-]) | (?<=\bsk-) | (?<=\bsk-ant-) ) your[-_] (?:[a-z\d]+[-_]){0,4}?
        (?: org|organi[sz]ation|company|corp|team|firm|domain|host|repo|project|user|username|name|account
          | key|token|secret|password|id|uuid|url|endpoint|server|proxy|gateway|collector|region|profile
          | marketplace|here ) (?![a-z])
      | \byour(?:org|company|domain|username)\b | \b(?:insert|paste|put|enter)[-_][a-z_-]{1,40}[-_]here\b
      | ^(?: change[-_]?me | replace[-_]?me | replace[-_]with[-_][a-z_-]+ )$ )
  | ^(?:TODO|TBD|FIXME)$ | (?<!\w) __[A-Z][A-Z\d]*+(?:_[A-Z\d]++)+__ (?!\w)
"""
_PATTERNS: dict[Kind, str] = {
    "prose": _ANYWHERE,
    "command": _ANYWHERE + _IN_COMMANDS,
    "value": _ANYWHERE + _IN_COMMANDS + _IN_VALUES,
}


def placeholder_in(text: str, kind: Kind = "value") -> str | None:
    found = re.search(_PATTERNS[kind], text, re.VERBOSE)
    return found and found[0]
