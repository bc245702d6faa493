"""What SQL text does, and to which tables. Import it late: sqlglot takes a tenth of a second to load."""

import logging
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

#: Among the effects of text that may do more than could be told.
UNKNOWN = "unknown"
MAX_CHARACTERS = 100_000

_VERBS: dict[type, str] = {
    exp.Select: "select", exp.Insert: "insert", exp.Update: "update", exp.Delete: "delete",
    exp.Create: "create", exp.Alter: "alter", exp.Drop: "drop", exp.TruncateTable: "truncate",
    exp.Grant: "grant", exp.Revoke: "revoke", exp.Copy: "copy", exp.Merge: "merge",
}  # fmt: skip
#: Statements whose first word says all that matters, if sqlglot does not know their form.
_PLAIN = re.compile(
    "abort|alter|analyze|attach|begin|checkpoint|close|cluster|comment|commit|create|deallocate|desc|"
    "describe|detach|discard|drop|end|explain|fetch|flush|grant|listen|load|lock|notify|optimize|pragma|refresh|"
    "reindex|release|rename|reset|revoke|rollback|savepoint|set|show|start|"
    "truncate|unlock|use|vacuum"
)
_DROPPED = re.compile(
    r"(?:tables?|database|schema|view|materialized|index|sequence|function|procedure|trigger|type|domain|"
    r"extension|policy|rule|role|user|event|publication|subscription|server)\b"
)
#: MySQL runs what is in these comments.
_VERSIONED = re.compile(r"/\*M?!\d*+((?>[^*]|\*(?!/))*+)(?:\*/)?")
#: A client's own commands that run SQL from elsewhere, or change how text is read.
_OPAQUE = re.compile(r"\\(?:ir?|include\w*|gexec|e|edit|copy)\b|\\\.|\.(?:rea|res|imp)")
_EXPLAIN = re.compile(r"\s*(?:\([^)]*\)|(?>analy[sz]e|verbose|format\s*=\s*\w+|\s)*+)", re.IGNORECASE)
_DESTRUCTIVE_ROUTINE = re.compile(r"(?is).{,99}?\b(?:function|procedure)\b(?>.*?\b(?:drop|truncate)\s)")
#: T-SQL needs no semicolon before these, and sqlglot may take their first word for an alias.
_RUNS_ON = re.compile(
    r"(?i)delete\s++from\b|insert\s++into\b|update\s++\S{1,200}+\s++set\b|truncate\s++table\b"
    r"|drop\s++(?:table|database|schema)\b"
)
#: Statements that name such a change, and do not make it now.
_MENTIONS_CHANGE = re.compile(
    r"(?i)(?:explain|desc|describe|show|revoke|(?:create|alter)(?:\s++or\s++\w++)?\s++"
    r"(?:proc|procedure|function|trigger|rule|event|publication|extension))\b"
)
_CHANGES = frozenset(("drop", "truncate", "delete", "update", "insert", "alter", "exec", "execute"))

# It warns of each statement that it reads only in part.
logging.getLogger("sqlglot").setLevel(logging.ERROR)


@lru_cache(maxsize=64)
def effects_of(text: str, dialect: str | None = None) -> frozenset[str]:
    """Verbs alone, with a kind and with a table: `drop`, `drop-table`, `drop=users`. All are in lower case.

    `dialect` is sqlglot's name for it. With none, the text counts as each common one would read it.
    """
    if len(text) > MAX_CHARACTERS:
        return frozenset({UNKNOWN})
    if dialect is None:
        readings = [effects_of(text, each) for each in ("postgres", "mysql", "sqlite", "tsql")]
        understood = any(UNKNOWN not in reading for reading in readings)
        return frozenset().union(*readings) - ({UNKNOWN} if understood else set())
    text = re.sub(r"(?<!\w)\ufeff", " ", text)  # SQLite takes it for a space, and psql skips the first.
    if dialect == "mysql":
        text = _VERSIONED.sub(r" \1 ", text)
    elif dialect == "tsql":
        text = re.sub(r"(?im)^[ \t]*go[ \t\r]*$", ";", text)
    return frozenset(_effects(text, dialect))


def tables_in(effects: Iterable[str]) -> frozenset[str]:
    return frozenset(effect.partition("=")[2] for effect in effects) - {""}


def _effects(text: str, dialect: str) -> Iterator[str]:
    tokenizer = Dialect.get_or_raise(dialect).tokenizer()
    try:
        tokens = tokenizer.tokenize(text)
    except SqlglotError:
        # A client still runs the statements that come before an open quote.
        tokens = tokenizer.tokens
        yield UNKNOWN
    for statement in _statements(tokens, text, dialect):
        yield from _of_statement(statement, text, dialect) if statement else (UNKNOWN,)
        for later in _run_on_statements(statement, text) if statement and dialect == "tsql" else ():
            yield from _of_statement(later, text, dialect)


def _run_on_statements(tokens: list[Token], text: str) -> list[list[Token]]:
    """The changes that follow the first statement with no semicolon, as in `USE shop DELETE FROM users`."""
    if _MENTIONS_CHANGE.match(text, tokens[0].start):
        return []
    found: list[list[Token]] = []
    depth = 0
    for before, token in pairwise(tokens):
        depth += (before.token_type is TokenType.L_PAREN) - (before.token_type is TokenType.R_PAREN)
        if not depth and _RUNS_ON.match(text, token.start):
            found.append([])
        if found:
            found[-1].append(token)
    return found


def _statements(tokens: list[Token], text: str, dialect: str) -> Iterator[list[Token] | None]:
    """Each statement, without the client's own commands. None stands for one of those that hides SQL."""
    current: list[Token] = []
    skip_to = checked_to = 0
    for token in tokens:
        kind = token.token_type
        is_backslash = kind is TokenType.BACKSLASH and dialect != "sqlite"
        if token.start < skip_to and not is_backslash:
            # A quote in a client's command ends with its line, and after `\G` or `\\` comes more SQL.
            if token.end > skip_to:
                yield None
        elif is_backslash or (kind is TokenType.DOT and not current):
            skip_to = _end_of_client_command(text, token.start)
            # To the client, what looks like a comment there is only text.
            line = text[token.start : skip_to] if skip_to > checked_to else ""
            checked_to = max(checked_to, skip_to)
            if _OPAQUE.match(text, token.start) or "/*" in line or "\\\\" in line.partition("--")[2]:
                yield None
            if current:
                yield current
                current = []
        elif kind is not TokenType.SEMICOLON:
            current.append(token)
        elif current:
            yield current
            current = []
    if current:
        yield current


def _end_of_client_command(text: str, start: int) -> int:
    if text[start - 1 : start] == "\\":
        return start + 1
    if text[start : start + 2] in ("\\g", "\\G", "\\;") and not text[start + 2 : start + 3].isalpha():
        return start + 2
    return text.find("\n", start) % (len(text) + 1)


def _of_statement(tokens: list[Token], text: str, dialect: str) -> Iterator[str]:
    verb = tokens[0].text.lower().partition(" ")[0]
    # sqlglot takes all that follows a word like SHOW for one token, a client's `\g` included.
    if len(tokens) == 2 and re.search(r"\\\w*+\s*\S", text[tokens[0].end : tokens[1].end + 1]):
        yield UNKNOWN
    if verb == "explain":
        yield verb
        rest = text[tokens[0].end + 1 : tokens[-1].end + 1]
        if (options := _EXPLAIN.match(rest)) and re.search("(?i)analy[sz]e", options[0]):
            inner = rest[options.end() :]
            yield from (UNKNOWN,) if inner.lower().startswith("explain") else _effects(inner, dialect)
        elif re.search("(?i)analy[sz]e", rest) and re.search(r"/\*|--", rest):
            yield UNKNOWN
        return
    if verb == "replace" and len(tokens) > 1:
        yield verb
        yield from _effects("insert " + text[tokens[0].end + 1 : tokens[-1].end + 1], dialect)
        return
    if verb == "update" and len(tokens) > 3 and tokens[1].token_type is TokenType.OR:
        tokens = [tokens[0], *tokens[3:]]
    if verb == "create" and _DESTRUCTIVE_ROUTINE.match(text, tokens[0].start, tokens[-1].end + 1):
        yield UNKNOWN
    try:
        trees = Dialect.get_or_raise(dialect).parser().parse(tokens, text)
        nodes = [node for tree in trees if tree for node in tree.walk()]
    except Exception:  # Odd text makes sqlglot raise more than its own errors.
        nodes = []
    if (
        not nodes
        or any(isinstance(node, exp.Command) for node in nodes)
        or not any(type(n) in _VERBS for n in nodes)
    ):
        yield from _by_keywords(verb, tokens, dialect)
        return
    for node in nodes:
        yield from _of_node(node)


def _of_node(node: exp.Expr) -> Iterator[str]:
    if isinstance(node, exp.Into):
        yield from _with_tables("create", [node])
    if not (verb := _VERBS.get(type(node))):
        return
    kind = (
        str(node.args.get("kind") or "").lower().replace(" ", "-")
        if verb in ("create", "alter", "drop")
        else ""
    )
    if verb == "drop" and node.find_ancestor(exp.Alter):
        yield f"drop-{kind}"
        return
    if kind:
        yield f"{verb}-{kind}"
    parts = (
        ("this", "tables")
        if verb in ("insert", "update", "delete", "merge", "create", "alter")
        else node.args
    )
    merge = node.find_ancestor(exp.Merge) if verb != "select" else None
    targets = [merge.this] if merge else [node.args.get(part) for part in parts]
    yield from _with_tables(verb, targets)
    if verb in ("update", "delete") and not merge and not node.args.get("where"):
        yield f"{verb}-all"
    if kind == "table" and node.args.get("replace"):
        yield from ("drop-table", *_with_tables("drop", targets))
    if verb in ("update", "delete", "merge"):
        sources = [node.args.get(part) for part in ("from_", "using")]
        yield from _with_tables("select", sources) if any(sources) else ()


def _with_tables(verb: str, parts: Iterable[object]) -> Iterator[str]:
    yield verb
    for part in parts:
        for each in part if isinstance(part, list) else [part]:
            for table in each.find_all(exp.Table) if isinstance(each, exp.Expr) else ():
                if isinstance(table.this, exp.Placeholder | exp.Parameter):
                    yield UNKNOWN
                names = [name.lower() for name in (table.catalog, table.db, table.name) if name]
                yield from (f"{verb}={'.'.join(names[start:])}" for start in range(len(names)))


def _by_keywords(verb: str, tokens: list[Token], dialect: str) -> Iterator[str]:
    """For a statement that sqlglot cannot take apart. Any name in it may be its table."""
    words = re.findall(
        r"\w+(?:\.\w+)*", " ".join(token.text for token in tokens).lower().replace(" . ", ".")
    )[1:]
    # T-SQL needs no semicolon before another statement.
    runs_on = dialect == "tsql" and not _CHANGES.isdisjoint(words)
    is_odd = (verb, *words[:1]) == ("set", "statement") or (
        verb == "drop" and not _DROPPED.match(" ".join(words))
    )
    if not _PLAIN.fullmatch(verb) or runs_on or is_odd:
        yield UNKNOWN
    if _PLAIN.fullmatch(verb) or verb in _VERBS.values():
        yield verb
    if verb in ("create", "alter", "drop") and words:
        yield f"{verb}-{words[0].removesuffix('s')}"
    is_whole = words[:1] == ["from"] if verb == "delete" else verb == "update" and words[1:2] == ["set"]
    if is_whole and "where" not in words:
        yield f"{verb}-all"
    if verb == "alter" and "drop" in words:
        yield "drop-column"
    if verb in _CHANGES or verb in ("rename", "load"):
        yield from (f"{verb}={name}" for word in words for name in (word, word.rpartition(".")[2]))
