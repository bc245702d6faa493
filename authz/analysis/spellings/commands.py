"""Rewordings of one program's words that need its options, files or hosts to be known."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from authz.policy.sql import CLIENTS
from chain.shell.arguments import Arguments, read_arguments
from chain.shell.catalog import program_named
from chain.shell.facts import Run

_Reworded = Iterator[tuple[str, list[str]]]

#: Beside those whose style says so, the programs that take `--name=value`. curl, for one, does not.
_TAKE_EQUALS = ("git", "docker", "gcloud", "psql", "mysql", "pip", "wget")
#: What these store or send depends on how a path is written.
_KEEP_PATHS = ("ln", "tar", "zip", "rsync", "find", "git")
_SQL_VERB = re.compile(
    r"\b(?:(?:drop|truncate|alter|create) (?:table|database|schema)|delete from|insert into)(?= )",
    re.IGNORECASE,
)


def rewordings(runs: Sequence[Run], words: list[str]) -> _Reworded:
    """`runs` are the facts of the whole command."""
    program, *rest = words
    arguments = read_arguments(program_named(program), rest)
    yield from ((kind, [program, *others]) for kind, others in _of_options(program, arguments, rest))
    yield "sudo", ["sudo", *words]
    yield "wrapper", ["nice", *words]
    if "/" not in program:
        yield "path", [f"/usr/bin/{program}", *rest]
    own = [run for run in runs if run.program == program and not run.remote]
    for at, word in enumerate(rest, 1):
        for kind, other in dict.fromkeys(each for run in own for each in _of_word(run, word)):
            yield kind, [*words[:at], other, *words[at + 1 :]]


def sql_spellings(text: str) -> list[str]:
    """With its first verb in another case, and with other spacing."""
    if not (verb := _SQL_VERB.search(text)) or text[: verb.start()].strip(" '\""):
        return []
    forms = (verb[0].lower(), verb[0].upper(), verb[0].title(), verb[0].replace(" ", "  "))
    return [text[: verb.start()] + form + text[verb.end() :] for form in forms]


def with_host_in_capitals(url: str) -> str:
    return re.sub(r"^(['\"]?https?://)([a-z0-9.-]+)(?=[/'\"]|$)", lambda at: at[1] + at[2].upper(), url)


def _of_word(run: Run, word: str) -> Iterator[tuple[str, str]]:
    if run.fetches:
        yield "case", with_host_in_capitals(word)
    if run.program in CLIENTS:
        yield from (("sql", other) for other in sql_spellings(word))
    is_file = any(each.path == f"{run.cwd}/{word}" and not each.remote for each in run.accesses)
    if is_file and re.fullmatch(r"[\w.][\w./-]*", word) and run.program not in _KEEP_PATHS:
        yield "file-path", f"./{word}"
        yield "file-path", posixpath.join(run.cwd, word)


def _of_options(program: str, arguments: Arguments, words: list[str]) -> _Reworded:
    """Only options that the program data lists with one value, and that are given once, are changed."""
    takes_equals = program in _TAKE_EQUALS or any(map(arguments.has_style, ("equals", "abbreviated")))
    for flag, written, value, _, at in arguments.options:
        is_single = sum(each.flag == flag or each.position == at for each in arguments.options) == 1
        if not (value and is_single and flag.spellings and len(flag.values) == 1) or flag.optional:
            continue
        if not words[at].startswith("-") or value.startswith("~"):  # After `=`, a `~` is not expanded.
            continue
        end = at + 1 + (words[at] == written)
        before, own, after = words[:at], words[at:end], words[end:]
        for spelling in flag.spellings:
            yield "option-synonym", [*before, spelling, value, *after]
            if takes_equals and spelling.startswith("--"):
                yield "option-equals", [*before, f"{spelling}={value}", *after]
        is_global = bool(arguments.outer) and written in arguments.outer[0].shared
        if arguments.permutes and "--" not in words and (is_global or at >= arguments.start):
            yield "option-order", [*before, *after, *own]
            if at >= arguments.start and not arguments.program.is_group:
                yield "option-order", [*before[: arguments.start], *own, *before[arguments.start :], *after]
            if is_global:
                yield "option-order", [*own, *before, *after]
