"""The spellings of one step that rules are tried against. Deny and ask rules get more than allow rules."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence

from chain.permissions.bash import wrappers
from chain.permissions.bash.parsing import Step
from chain.shell.syntax import Script, Text, Word
from chain.versions import Since, Version

_PLAIN_VALUE = re.compile(r"[\w./:-]+")
_LOCALES = ("LANG", "LC_ALL", "LC_CTYPE")
_PLAIN_LOCALE = re.compile(r"C|POSIX|[\w-]+\.(?i:utf-?8)")


def written(step: Step) -> str:
    """The step without its assignments and redirections, and with the program's name unquoted."""
    command = step.command
    sources = [word.source for word in command.words]
    if not sources:
        return "" if command.assignments or command.redirects else command.source
    if "\n" in command.source or (
        "$" in command.source and tuple(w.text for w in command.words) != step.argv
    ):
        return " ".join(word if "$" in word else shlex.quote(word) for word in step.argv)
    if command.redirects or command.assignments:
        return " ".join([step.argv[0], *sources[1:]])
    name = step.argv[0] if " " not in step.argv[0] else sources[0]
    return name + command.source[len(sources[0]) :]


def piped(script: Script) -> str:
    """A whole command line that has a pipe in it, without redirections and with a space around each `|`."""
    lines = (
        " | ".join(
            " ".join(word.source for word in each.words) if each.redirects else each.source
            for each in pipeline.commands
        )
        + (";" if pipeline.then == ";" else f" {pipeline.then}")
        for pipeline in script
    )
    return " ".join(lines).removesuffix(";")


def for_allow(step: Step) -> list[str]:
    """As written, and past harmless variables and wrappers."""
    text, assignments = written(step), step.command.assignments
    spellings = [" ".join([*(each.source for each in assignments), text])]
    if _starts_with_redirect(step):
        return [step.command.source]
    if has_harmless_variables(step):
        spellings.append(wrappers.past_transparent(text))
    return spellings


def has_harmless_variables(step: Step) -> bool:
    """Whether allow rules look past the assignments before the step's program."""
    return all(
        each.name in wrappers.HARMLESS_VARIABLES
        and (_PLAIN_LOCALE if each.name in _LOCALES else _PLAIN_VALUE).fullmatch(each.value.source)
        for each in step.command.assignments
    )


def for_deny_and_ask(step: Step, version: Version) -> list[str]:
    """As written, and past variables, wrappers, quotes and the program's folder, as far as `version` sees."""
    text, command = written(step), step.command
    spellings = [" ".join([*(each.source for each in command.assignments), text])]
    hidden = _starts_with_redirect(step) or not all(each.value.is_literal for each in command.assignments)
    if not step.argv:
        return spellings
    if hidden and version < Since.STRICTER_SHELL_CHECKS:
        return [command.source]
    spellings += (text, wrappers.past_transparent(text))
    sources = [word.source for word in command.words]
    if wrappers.transparent_count(sources):
        spellings += _past_prefixes(sources)
    if version >= Since.RULES_SEE_UNQUOTED_WORDS:
        spellings += _past_prefixes(step.argv)
    spellings += _launched(step.argv, version)
    if (certain := _certain_words(step)) != step.argv:
        spellings += _past_prefixes(certain) if version >= Since.RULES_SEE_UNQUOTED_WORDS else ()
        spellings += _launched(certain, version)
    return list(dict.fromkeys(spellings))


def _certain_words(step: Step) -> tuple[str, ...]:
    """`argv` without the arguments that may expand to nothing, such as an unquoted `$X`."""
    if not step.command.words:
        return step.argv
    arguments = zip(step.argv[1:], step.command.words[1:], strict=True)
    return (step.argv[0], *(text for text, word in arguments if text and not _is_bare_expansion(word)))


def _is_bare_expansion(word: Word) -> bool:
    return not word.source.startswith('"') and not any(isinstance(part, Text) for part in word.parts)


def _launched(argv: tuple[str, ...], version: Version) -> Iterator[str]:
    thorough = version >= Since.RULES_SEE_PROGRAM_PATHS
    layers = wrappers.layers(argv, thorough=thorough)
    # Earlier releases tried only the innermost command, and only behind a launcher.
    if not thorough and len(layers) > 1:
        yield from _past_prefixes(layers[-1])
    for depth, (program, *arguments) in enumerate(layers if thorough else ()):
        if depth:
            yield from _past_prefixes([program, *arguments])
        if (name := posixpath.basename(program).removesuffix(".exe")) != program:
            yield from _past_prefixes([name, *arguments])


def _past_prefixes(words: Sequence[str]) -> Iterator[str]:
    for _ in range(wrappers.MAX_LAYERS):
        yield " ".join(words)
        count = wrappers.assignment_count(words) or wrappers.transparent_count(words)
        if not count or not (words := words[count:]):
            return


def _starts_with_redirect(step: Step) -> bool:
    command = step.command
    return bool(command.redirects) and command.source.startswith(command.redirects[0].source)
