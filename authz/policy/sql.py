"""Finds the SQL that a call gives to a database client or to an MCP tool."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from authz.policy.entities import Entity
from authz.policy.fields import leaves
from chain.errors import InputError
from chain.files import Files
from chain.shell.catalog import plain_name
from chain.shell.facts import Run
from chain.trace import Json


class _Client(NamedTuple):
    dialect: str | None
    #: The options that take SQL, and those that take a file of it.
    texts: str = ""
    files: str = ""
    #: Whether operands may be SQL too.
    operands: bool = False
    #: For a program that does other things too, the words of which one must be there.
    only: str = ""


_MYSQL = _Client("mysql", "-e --execute --init-command")
_SQLITE = _Client("sqlite", "-cmd --cmd -e --execute", "-init --init", operands=True)
_CLICKHOUSE = _Client("clickhouse", "-q --query", "--queries-file", operands=True)
CLIENTS = {
    "psql": _Client("postgres", "-c --command", "-f --file"),
    "pgcli": _Client("postgres", "-c --command --init-command", "-f --file"),
    "cockroach": _Client("postgres", "-e --execute", "-f --file"),
    **dict.fromkeys(("mysql", "mariadb", "mycli"), _MYSQL),
    **dict.fromkeys(("sqlite", "litecli"), _SQLITE),
    **dict.fromkeys(("clickhouse", "clickhouse-client"), _CLICKHOUSE),
    "duckdb": _Client("duckdb", "-c -s -cmd", "-f -init", operands=True),
    "sqlcmd": _Client("tsql", "-Q -q --query", "-i --input-file"),
    "snowsql": _Client("snowflake", "-q --query", "-f --filename"),
    "bq": _Client("bigquery", operands=True),
    **dict.fromkeys(("cqlsh", "trino", "presto", "mysqlsh"), _Client(None, "-e --execute", "-f --file")),
    **dict.fromkeys(("python", "manage.py", "django-admin"), _Client(None, "-c -e", only="dbshell")),
    "rails": _Client(None, only="db dbconsole"),
    "prisma": _Client(None, files="--file", only="execute"),
    "wrangler": _Client("sqlite", "--command", "--file", only="d1"),
    "turso": _Client("sqlite", operands=True, only="db"),
    "heroku": _Client("postgres", "-c --command", "-f --file", only="pg:psql psql"),
    "snow": _Client("snowflake", "-q --query", "-f --filename", only="sql"),
    "gcloud": _Client(None, "--sql --ddl", "--ddl-file", only="connect execute-sql ddl"),
    "aws": _Client(None, "--sql --query-string", only="athena rds-data redshift-data"),
    **dict.fromkeys(("sqlplus", "sqlcl"), _Client("oracle")),
    "usql": _Client(None, "-c --command", "-f --file"),
}
INTERPRETERS = frozenset({"python", "node", "bun", "deno", "ruby", "rails", "perl", "php"})
_MONGO_SHELLS = ("mongo", "mongosh")
#: A string that inline code hands straight to a database driver.
_EXECUTED = re.compile(
    r"(?:[.>]|_)(?:exec\w{0,12}|query|run|raw|sql|do|prepare)[( ]\s{0,80}(?:text\()?"
    r"[fr]?(\"{3}|'{3}|[\"'`])(.*?)(?:\1|$)",
    re.DOTALL,
)
#: Calls and MCP tools that drop with no SQL in sight. Outside a database, deleting a table is editing a page.
_DROPPING_CALL = re.compile(
    r"\b(?:drop_?(?:(all|tables?|collection)|database|schema)(?:IfExists)?\s?(?:\(|:\w)|(Schema::drop\w*)\()",
    re.IGNORECASE,
)
_DROPPING_TOOL = re.compile(r"(drop|delete)[_-]?(?:(table|collection)|database|schema|dataset)s?$", re.I)
#: How the shell's facts show text that is known only at run time, and a file's content.
_COMPUTED = re.compile(r"\$\{[^}\s]*\}")
_CONTENT = "${content}"
_STARTS_LIKE_SQL = re.compile(
    r"[\s(;]*+(?:--\s|/\*|(?:select|insert|update|delete|merge|replace|with|create|alter|drop|truncate|grant|revoke|"
    r"copy|call|do|exec|execute|explain|begin|start|set|use|show|pragma|rename|vacuum|declare|prepare)\b(?![.-]))",
    re.IGNORECASE,
)
_SQL_FIELD = re.compile(
    r"(?:^|[._])(?:sql|ddl)(?:_?(?:query|text|statement|string|script)s?)?$", re.IGNORECASE
)
_MAYBE_SQL_FIELD = re.compile(
    r"(?:sql|query|queries|statements?|stmt|commands?|script|migration)$", re.IGNORECASE
)
_TELLING = re.compile(r"(?:select|insert|update|delete|merge|truncate|drop)=|drop-|(?:create|alter)-table")
_SWITCHES = "[1aAbBEHnNqstvVwWxXz]"
_DATABASE = re.compile(
    r"sql|db|database|postgres|pg|supabase|neon|snowflake|bigquery|clickhouse|redshift", re.IGNORECASE
)


def of_run(entity: Entity, run: Run, runs: Sequence[Run], cwd: str, files: Files) -> Entity:
    """The program with its `sql` and `tables`. `runs` are all of the command's."""
    name = plain_name(run.program)
    if name == "dropdb" or (name in ("mysqladmin", "mariadb-admin") and "drop" in run.words):
        return _with_drop(entity, "database")
    if name in INTERPRETERS or name in _MONGO_SHELLS:
        code = " ".join((*run.words, run.stdin))
        if found := _DROPPING_CALL.search(code):
            entity = _with_drop(entity, "table" if found[1] or found[2] else "database")
        elif name in _MONGO_SHELLS and re.search(r"\.drop\s?\(", code):
            entity = _with_drop(entity, "table")
    client = CLIENTS.get(name)
    if client is None or (client.only and set(client.only.split()).isdisjoint(run.words)):
        return _with_sql(entity, _in_code(run) if name in INTERPRETERS else (), None)
    # aws's `--query` picks from the output, and is not short for `--query-string`.
    words = [word for word in run.words[1:] if name != "aws" or word.partition("=")[0] != "--query"]
    texts: list[str | None] = list(_values(words, client.texts))
    if client.operands:
        # The first is the database, or a subcommand.
        later = [word for word in words if not word.startswith("-")][3 if client.only else 1 :]
        texts += [
            word for word in words if _is_sql_operand(word) or (word in later and _COMPUTED.match(word))
        ]
    paths = [
        files.absolute(path, cwd) for path in _values(words, client.files) if path not in ("-", "/dev/stdin")
    ]
    if run.stdin and not run.stdin.replace(_CONTENT, "").strip():
        readers = (each for each in runs if each is run or each.program in ("", "cat"))
        read = [access.path for each in readers for access in each.accesses if access.verb == "read"]
        paths += read
        texts += [] if read and run.fed_by <= {"cat"} else [None]
    elif run.stdin:
        texts.append(run.stdin)
    written = {access.path for each in runs for access in each.accesses if access.verb != "read"}
    texts += [None if run.remote or path in written else _content(files, path) for path in paths]
    if any(_COMPUTED.search(text or "") for text in texts):
        texts = [None, *(_COMPUTED.sub("_", text or "") for text in texts)]
    return _with_sql(entity, texts, client.dialect)


def of_tool(entity: Entity, fields: Mapping[str, Json]) -> Entity:
    """The MCP tool with its `sql` and `tables`."""
    if not entity.attributes["server"]:
        return entity
    searches, is_database = "search" in entity.attributes["name"].lower(), _DATABASE.search(entity.id)
    if (found := _DROPPING_TOOL.search(entity.id)) and (is_database or found[1].lower() == "drop"):
        entity = _with_drop(entity, "table" if found[2] else "database")
    texts: list[str | None] = []
    for path, text in leaves(fields):
        if _SQL_FIELD.search(path):
            texts.append(text)
        elif not searches and _MAYBE_SQL_FIELD.search(path):
            # Elsewhere than in a database, `update the docs` is no statement that failed to parse.
            is_sql = _STARTS_LIKE_SQL.match(text) or (is_database and ";" in text)
            texts += [text] if is_sql and (is_database or _parses(text)) else []
    return _with_sql(entity, texts, None)


def _in_code(run: Run) -> Sequence[str | None]:
    literals = (found[2] for code in (*run.words, run.stdin) for found in _EXECUTED.finditer(code))
    texts = list(dict.fromkeys(filter(_STARTS_LIKE_SQL.match, literals)))
    if not texts:
        return texts
    from chain.sql import MAX_CHARACTERS

    return [None] if sum(map(len, texts)) > MAX_CHARACTERS else [text for text in texts if _parses(text)]


def _parses(text: str) -> bool:
    from chain.sql import MAX_CHARACTERS, UNKNOWN, effects_of

    if len(text) > MAX_CHARACTERS or ";" in text:
        return True
    effects = effects_of(text)
    return UNKNOWN not in effects and any(map(_TELLING.match, effects))


def _with_drop(entity: Entity, kind: str) -> Entity:
    return entity._replace(attributes={**entity.attributes, "sql": {"drop", f"drop-{kind}"}, "tables": set()})


def _with_sql(entity: Entity, texts: Sequence[str | None], dialect: str | None) -> Entity:
    """None stands for text that cannot be known."""
    if not texts:
        return entity
    from chain.sql import MAX_CHARACTERS, UNKNOWN, effects_of, tables_in

    effects, left = set(entity.attributes.get("sql", ())), MAX_CHARACTERS
    for text in dict.fromkeys(texts):
        left -= len(text or "")
        effects |= {UNKNOWN} if text is None or left < 0 else set(effects_of(text, dialect))
    attributes = {**entity.attributes, "sql": effects, "tables": tables_in(effects)}
    return entity._replace(attributes=attributes, incomplete=("sql", "tables") if UNKNOWN in effects else ())


def _is_sql_operand(word: str) -> bool:
    is_statement = _STARTS_LIKE_SQL.match(word) or re.match(r"\.(?:rea|res|imp)\w* ", word)
    return bool(is_statement or (";" in word and word[0] != "-"))


def _values(words: Iterable[str], options: str) -> Iterator[str]:
    """The options' values: after them or attached, with long names cut short and short ones run together."""
    names = options.split()
    letters = "".join(name[1] for name in names if len(name) == 2)
    remaining = iter(words)
    for word in remaining:
        name, equals, value = word.partition("=")
        if name in names or (
            len(name) > 4 and any(each.startswith(name) for each in names if each[1] == "-")
        ):
            yield value if equals else next(remaining, "")
        # Only letters that are switches in these clients can come first: in `-uroot` the rest is a value.
        elif letters and (found := re.fullmatch(rf"-{_SWITCHES}*?[{letters}](|.*[\s.$].*)", word, re.DOTALL)):
            yield found[1] or next(remaining, "")


def _content(files: Files, path: str) -> str | None:
    try:
        content = files.read(path)
        return None if content is None else content.decode("utf-8-sig")
    except (OSError, InputError, UnicodeDecodeError):
        return None
