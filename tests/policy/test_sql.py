import re
import sqlite3

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from authz.analysis.calls import bash
from chain.sql import UNKNOWN, effects_of, tables_in
from chain.trace import Call
from tests.support.policies import PROJECT, forbid, said

NO_DROPS = forbid("run", 'resource.sql.contains("drop-table")') + forbid(
    "call", 'resource.sql.contains("drop-table")', "q"
)


def decision(site, call):
    site.write(f"{PROJECT}/drop.sql", "\ufeff-- tidy\r\nDROP TABLE a;\r\n")
    site.write(f"{PROJECT}/read.sql", "SELECT 1;")
    return next(iter(said(site.load(NO_DROPS).votes(call)).values()), "pass")


@pytest.mark.parametrize(
    "command",
    [
        "psql -c 'Drop  Table a'",
        "psql -Atc 'drop/**/table a' db",
        "psql --comm='select 1; drop table a'",
        "psql -c'drop table a'",
        'psql -c "$(echo drop table a)"',
        "psql <<'E'\n\\set ON_ERROR_STOP on\nselect 1 \\g\ndrop table a\nE",
        "psql <<< '\\x \\\\ drop table a'",
        "echo 'drop table a' | sudo -u postgres psql",
        "echo 'drop table a' | docker exec -i db psql",
        "printf 'drop table %s;' a | mysql db",
        "ssh db \"psql -c 'drop table a'\"",
        "psql -f drop.sql",
        "psql <<< 'select 1 \\; drop table a'",
        "psql < drop.sql",
        "cd /tmp && psql -f ~/project/drop.sql",
        "cd .. && psql -f project/drop.sql",
        "cat drop.sql | psql",
        "mysql -uroot -psecret -Nse 'DROP TABLES `a`'",
        "mysql -e '/*!50000 DROP TABLE a */'",
        "mysql -e 'select 1--1; drop table a'",
        "mysql -e 'select 1\\G drop table a'",
        "sqlite3 app.db 'drop table if exists [a]'",
        "sqlite3 app.db <<E\n.mode csv\ndrop table a;\nE",
        "sqlcmd -Q 'drop table dbo.a'",
        "duckdb a.db -c 'create or replace table a as select 1'",
        "bq query 'drop table d.a'",
        'psql -c "drop table $NAME"',
        "psql <<E\ndrop table a; select '\nE",
    ],
)
def test_a_dropped_table_is_seen_in_a_command(site, command):
    assert decision(site, bash(command)) == "deny"


@pytest.mark.parametrize(
    "command",
    [
        'psql -c "$SQL"',
        "psql -f missing.sql",
        "psql <<'E'\nvacuum \\g\ndrop table a\nE",
        "psql <<'E'\n\\echo /*\ndrop table a;\n-- */\nE",
        "make sql | psql",
        "make sql > read.sql; psql -f read.sql",
        "psql -c 'DO $x$ begin drop table a; end $x$'",
        "psql <<'E'\nselect 'drop table a' \\gexec\nE",
        "psql -c '\\i drop.sql'",
        "psql -v x='drop table a' <<< ':x;'",
        "mysql -e 'source drop.sql'",
        "sqlite3 a.db '.read drop.sql'",
        'sqlite3 a.db "$SQL"',
        "sqlcmd -Q \"print 'a' drop table a\"",
    ],
)
def test_sql_that_cannot_be_told_asks(site, command):
    assert decision(site, bash(command)) == "ask"


@pytest.mark.parametrize(
    "command",
    [
        "psql -c \"select 'drop table a' -- drop table b\"",
        "psql -c '\\dt' -c '\\d users'",
        "psql -f read.sql",
        "psql -c 'create extension vector; vacuum a; explain drop table a; alter table a drop column b'",
        "mysql -uuser -ppassword -e 'show tables; describe a'",
        "sqlite3 update.db .tables 'pragma table_info(a)'",
        "sqlite3 \"$DB\" 'select 1'",
        "echo 'drop table a' > notes.txt",
        "psql -l",
        "mysql -e 'show status\\G'",
    ],
)
def test_harmless_sql_passes(site, command):
    assert decision(site, bash(command)) == "pass"


@pytest.mark.parametrize(
    ("tool", "fields", "expected"),
    [
        ("db__query", {"sql": "drop\ntable `a`"}, "deny"),
        ("x__run", {"batch": [{"statement": "select 1"}, {"statement": "Drop Table a"}]}, "deny"),
        ("x__run", {"query": "select 'a\\'; drop table a; --'"}, "deny"),
        ("postgres__run", {"query": "call tidy()"}, "ask"),
        ("db__query", {"sql": "select " + "(" * 5000}, "ask"),
        ("db__query", {"sql": "select 1;" * 20_000}, "ask"),
        ("db__query", {"sql": "select `a` from b"}, "pass"),
        ("docs__search", {"query": "drop table a"}, "pass"),
        ("tracker__find", {"query": "update the docs for me"}, "pass"),
        ("mail__send", {"body": "drop table a"}, "pass"),
    ],
)
def test_sql_in_an_mcp_tools_input(site, tool, fields, expected):
    assert decision(site, Call(f"mcp__{tool}", fields)) == expected


def test_unknown_sql_asks_only_where_a_policy_could_match(site):
    policies = site.load(forbid("run", 'resource.name == "mysql" && resource.tables.contains("users")'))
    assert [said(policies.votes(bash(f"{each} < x.sql"))) for each in ("psql", "mysql")] == [{}, {"p": "ask"}]


def test_verbs_kinds_and_tables():
    effects = effects_of("DROP TABLE public.Users; DELETE FROM logs", "postgres")
    assert effects == {
        "drop",
        "drop-table",
        "drop=users",
        "drop=public.users",
        "delete",
        "delete-all",
        "delete=logs",
    }
    assert tables_in(effects) == {"users", "public.users", "logs"}
    assert "delete=a" in effects_of("with x as (delete from a returning *) select * from x", "postgres")
    assert "delete=a" in effects_of("explain (analyze) delete from a", "postgres")
    assert "insert=b" not in effects_of("insert into a select * from b", "postgres")


@pytest.mark.parametrize("dialect", ["tsql", None])
@pytest.mark.parametrize("first", ["select 1", "use shop", "begin tran", "if 1=1", "create index i on b(x)"])
def test_a_change_needs_no_semicolon_before_it(first, dialect):
    assert {"delete=a", "delete-all"} <= effects_of(f"{first} delete from a", dialect)
    assert {"update=a", "drop=c"} <= effects_of(f"{first} update a set x = 1 drop table c", dialect)


@pytest.mark.parametrize(
    "text",
    [
        "explain delete from a",
        "with x as (select 1) delete from a where id in (select * from x)",
        "revoke delete from a",
        "insert into a values (1) on conflict (id) do update set x = 1",
    ],
)
def test_a_word_inside_a_statement_starts_no_other(text):
    assert effects_of(text).isdisjoint(("delete-all", "update-all"))


STATEMENTS = (
    "drop table {}", "drop table if exists main.{}", "delete from {} where x in ( select x from b )",
    "insert or replace into {} values ( ';drop table b' )", "replace into {} select * from b",
    "with c as ( select 1 ) update {} set x = 1", "select * from {} -- ; drop table b;\n",
    "update or ignore {} set x = 2",
)  # fmt: skip
CHANGES = {
    sqlite3.SQLITE_DROP_TABLE: "drop",
    sqlite3.SQLITE_INSERT: "insert",
    sqlite3.SQLITE_UPDATE: "update",
    sqlite3.SQLITE_DELETE: "delete",
}


@settings(max_examples=150)
@given(
    st.sampled_from(STATEMENTS),
    st.sampled_from(("a", '"a"', "[a]", "`a`", "A")),
    st.sampled_from((" ", "\n", "\t ", "/* ; */")),
    st.sampled_from((str.lower, str.upper, str.title)),
)
def test_the_changes_are_those_that_sqlite_reports(statement, name, space, case):
    text = case(re.sub(" ", space, statement).format(name))
    database, done = sqlite3.connect(":memory:"), set()
    database.executescript("create table a(x); create table b(x)")

    def note(code, table, *_):
        if code in CHANGES and not table.startswith("sqlite_"):
            done.add(f"{CHANGES[code]}={table.lower()}")
        return sqlite3.SQLITE_OK

    database.set_authorizer(note)
    database.executescript(text)
    database.close()
    effects = effects_of(text, "sqlite")
    # SQLite reports a dropped table's rows as deleted.
    assert done - {each.replace("drop", "delete") for each in done if "drop" in each} <= effects
    assert ("drop-table" in effects) == bool(done & {"drop=a", "drop=b"})
    assert UNKNOWN not in effects
