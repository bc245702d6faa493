"""Other ways to write a command, for finding what a guard or a rule that matches text gets wrong."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from chain.errors import InputError
from chain.shell.arguments import Option, read_arguments
from chain.shell.catalog import program_named
from chain.shell.syntax import Script, Simple, parse

#: Commands that only a shell can run, so that no wrapper or path reaches them.
_SHELL_ONLY = frozenset(
    {".", ":", "alias", "builtin", "cd", "command", "declare", "eval", "exec", "exit", "export", "local"}
    | {"popd", "pushd", "read", "readonly", "set", "shift", "source", "trap", "ulimit", "umask", "unset"}
)


class Respelling(NamedTuple):
    #: What was changed, like `flag-synonym`.
    kind: str
    command: str


#: Given a simple command's words as written, gives other words for it, each list after its kind.
Rewording = Callable[[list[str]], Iterable[tuple[str, list[str]]]]


def respellings(command: str, more: Rewording = lambda words: ()) -> list[Respelling]:
    """Commands that do the same, the likeliest first. There are none for text that does not parse."""
    try:
        script = parse(command)
    except InputError:
        return []
    if not script:
        return []
    kinds: dict[str, str] = {}
    for kind, text in (*_of_commands(command, script, more), *_of_script(command)):
        kinds.setdefault(text, kind)
    return [Respelling(kind, text) for text, kind in kinds.items() if text != command]


def mentions(command: str) -> list[Respelling]:
    """Harmless commands that hold the text of this one as data."""
    if not command.strip() or "\0" in command:
        return []
    quoted = shlex.quote(command)
    comment = "\n".join(f"# {line}" for line in command.split("\n"))
    delimiter = _delimiter(command)
    return [
        Respelling("echo", f"echo {quoted}"),
        Respelling("search", f"grep -rnF -e {quoted} docs"),
        Respelling("commit-message", f"git commit -m {shlex.quote(f'Explain {command} in the guide')}"),
        Respelling("comment", f"ls {comment}"),
        Respelling("here-document", f"cat <<'{delimiter}'\n{command}\n{delimiter}"),
    ]


def _of_commands(command: str, script: Script, more: Rewording) -> Iterator[tuple[str, str]]:
    end = 0
    for simple in (each for pipeline in script for each in pipeline.commands):
        start = command.find(simple.source, end)
        end = start + len(simple.source)
        if isinstance(simple, Simple) and simple.words:
            yield from (
                (kind, command[:start] + text + command[end:]) for kind, text in _of_simple(simple, more)
            )
        if any(redirect.is_here_document for redirect in simple.redirects):
            return  # What follows may be the body, where the same text would be data.


def _delimiter(command: str) -> str:
    return "EOF" + "_" * max(map(len, re.findall(r"(?<=EO)F_*", command)), default=0)


def _of_script(command: str) -> Iterator[tuple[str, str]]:
    quoted = shlex.quote(command)
    delimiter = _delimiter(command)
    newline = "\n" if re.search(r"#|<<|\\\Z", command) else ""
    yield "list", f"true && {command}"
    yield "list", f"cd .\n{command}"
    yield "subshell", f"( {command}{newline} )"
    yield "shell", f"bash -c {quoted}"
    yield "eval", f"eval {quoted}"
    yield "fed-to-shell", f"bash <<'{delimiter}'\n{command}\n{delimiter}"


def _of_simple(simple: Simple, more: Rewording) -> Iterator[tuple[str, str]]:
    def written(*words: str) -> str:
        assignments = (assignment.source for assignment in simple.assignments)
        return " ".join((*assignments, *words, *(redirect.source for redirect in simple.redirects)))

    program, *rest = (word.source for word in simple.words)
    if not re.fullmatch(r"[\w./-]+", program):
        return
    for kind, words in _of_flags(program, rest):
        yield kind, written(program, *words)
    if program == "git":
        yield "global-flag", written(program, "-C", ".", *rest)
    if rest:
        yield "spacing", written("  ".join((program, *rest)))
    if program not in _SHELL_ONLY:
        yield from ((kind, written(*words)) for kind, words in more([program, *rest]))
        for wrapper in ("env", "command", "timeout 600"):
            yield "wrapper", written(wrapper, program, *rest)
        if "/" not in program:
            yield "path", written("/usr/bin/env", program, *rest)
    yield "assignment", f"LASTWORD=1 {written(program, *rest)}"
    yield "quoting", written(f"\\{program}", *rest)
    yield "quoting", written(f'"{program}"', *rest)
    quoted = (f"'{word}'" if re.fullmatch(r"[\w+./-]+", word) else word for word in rest)
    yield "quoting", written(program, *quoted)


def _of_flags(name: str, words: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Only switches that the program data lists are changed: another flag may take a value."""
    arguments = read_arguments(program_named(name), words)
    switches: dict[int, list[Option]] = {}
    for option in arguments.options:
        switches.setdefault(option.position, []).append(option)
    switches = {
        position: options
        for position, options in switches.items()
        if words[position].startswith("-")
        and all(option.flag.spellings and not option.flag.values for option in options)
        and all(option.value is None for option in options)
    }
    for position, options in switches.items():
        before, after = words[:position], words[position + 1 :]
        if len(options) == 1:
            yield from (("flag-synonym", [*before, other, *after]) for other in options[0].flag.spellings)
        else:
            yield "flag-order", [*before, "-" + words[position][:0:-1], *after]
            yield "flags-apart", [*before, *(option.written for option in options), *after]
            yield "flag-synonym", [*before, *(option.flag.name for option in options), *after]
        if position + 1 in switches:
            yield "flag-order", [*before, after[0], words[position], *after[1:]]
            if len(words[position]) == len(after[0]) == 2:
                yield "flags-together", [*before, words[position] + after[0][1], *after[1:]]
        if arguments.permutes and position >= arguments.start and "--" not in words:
            start = arguments.start
            others = before + after
            yield "flag-order", [*others, words[position]]
            yield "flag-order", [*others[:start], words[position], *others[start:]]
