"""Statements that a database client is given, in its arguments or its input."""

import re

from chain.shell.invocation import Invocation
from chain.shell.programs.scratch import is_scratch

#: Only text with such a statement is worth loading the parser for.
_MAY_DESTROY = (
    r"(?i)(?:\A|[;\r\n()]|\*/|\\g|analy[sz]e|verbose)(?>[^\S\r\n]|\ufeff)*+"
    r"(?:drop\b|truncate\b|alter\b[^;]{0,500}?\bdrop\b"
    r"""|(?:delete|update)\b(?!(?:[^;'"`\[(/#$-]|'[^'\\]*+'|"\w*+"|`\w*+`){0,500}?\swhere\s))"""
)
_DROPS_STORE = r"(?i)\s*(?:drop\s+(?:database|schema|keyspace|table|owned|catalog)|truncate)\s"
#: In SQL that is not understood, such as a `DO` block, this counts wherever it stands.
_DROPS_ANYWHERE = (
    r"(?i)\b(?:(?:drop\s++(?:database|schema|table)|truncate\s++table)\s"
    r"|(?:delete\s++from|truncate)\s++[\w.]++\s*+(?:;|\Z|cascade\b))"
)
#: Where text may as well be a message, it is taken for such a block only if it has this.
_BLOCK = r"(?im);|^[ \t]*+(?:if|begin|exec(?:ute)?)\b"
#: T-SQL needs no semicolon before these.
_RUNS_ON = r"(?i)\s(?:delete\s++from|update\s++\S{1,200}+\s++set)\b"
_BUILDS_DROP = r"(?i)'(?:drop\s++(?:database|schema|table)|truncate|delete\s++from)\s"
_MAX_PIPED = 8
#: Past this many characters in one command, such text counts as destructive without being parsed.
MAX_PARSED = 20_000
_COST_OF_A_PARSE = 60
_CHARACTERS_PER_STEP = 3
_ALWAYS = r"(?i)\bwhere\s+(?:true|1(?:\s*=\s*1)?)\s*(?=;|$)"
_DESTROYING = frozenset(
    ("drop-table", "drop-database", "drop-schema", "drop-column", "truncate", "delete-all", "update-all")
)


def destroys_data(call: Invocation, language: str, *, takes_prose: bool) -> bool:
    """`language` is `sql`, `sql-file` if the first operand is the database, or a pattern."""
    values = [option.value for option in call.arguments.options if option.value]
    texts = dict.fromkeys((*call.words[1:], *values, *call.inputs))
    if not language.startswith("sql"):
        return any(re.search(language, text) for text in texts)
    if language == "sql-file" and is_throwaway(call, "".join(call.arguments.operands[:1])):
        return False
    if call.name in call.context.piped and _is_fed_drops(call):
        return True
    return any(is_destructive_sql(call, call.shell.unknowns.shown(text), takes_prose) for text in texts)


def _is_fed_drops(call: Invocation) -> bool:
    """As in `psql -Atc "select 'drop table ' || name from ..." | psql`."""
    earlier = [
        word for run in call.shell.runs[-_MAX_PIPED:] if run.program == call.name for word in run.words
    ]
    call.shell.spend(sum(map(len, earlier)))
    return any(re.search(_BUILDS_DROP, word) for word in earlier)


def is_throwaway(call: Invocation, name: str) -> bool:
    return name in ("", ":memory:") or is_scratch(call, call.absolute(name))


def is_destructive_sql(call: Invocation, text: str, may_be_prose: bool = True) -> bool:
    text = re.sub(_ALWAYS, "", text)
    is_sql = not may_be_prose or re.search(_BLOCK, text)
    drops = is_sql and re.search(_DROPS_ANYWHERE, text)
    if not (drops or re.search(_MAY_DESTROY, text) or (not may_be_prose and re.search(_RUNS_ON, text))):
        return False
    if re.match(_DROPS_STORE, text):
        return True
    call.shell.sql_parsed += len(text) + _COST_OF_A_PARSE
    if call.shell.sql_parsed > MAX_PARSED:
        return True
    call.shell.step(0, (len(text) + _COST_OF_A_PARSE) // _CHARACTERS_PER_STEP)
    from chain.sql import UNKNOWN, effects_of

    effects = effects_of(re.sub(r"\$\{[^{}\s]*\}", "_", text))
    return not effects.isdisjoint(_DESTROYING) or bool(drops and UNKNOWN in effects)
