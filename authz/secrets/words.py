"""A command as pipelines of words that know where they stand, whichever shell it is for."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from chain.errors import InputError
from chain.shell import syntax

#: Stands for each character of a variable or a substitution, which masking leaves as it is.
EXPANDED = "\ufdd1"
_POWERSHELL = (
    r"(?i)\$[\w:]++(?: *+=|\[[\"']|\.\w++ =)|\b(?:get|set|new|add|invoke|connect|convertto|write)-[a-z]"
    r"|`\r?\n|@['\"]\r?\n|@\{|\]::"
)
#: PowerShell's tree has no places, so each word is searched for. Longer text is split loosely.
_MAX_POWERSHELL = 40_000
_LOOSE = (
    r"""(?P<word>(?:-[\w-]*+=?|\w++=)(?:"(?>[^"\\\n]|\\.)*+"?|'[^'\n]*+'?)|"(?>[^"\\\n]|\\.)*+"|"""
    r"""(?<!\w)'[^'\n]*+'|(?>[^\s;|&()`"'\\]|\\.)++)|[\\`]\r?\n|(?P<pipe>\|(?!\|)\s*+)|<<<|(?P<end>[;&|()`\n])"""
)


class Word(NamedTuple):
    #: Without quotes and escapes.
    text: str
    #: The source of the command or here-document that it stands in, and the place there of each character.
    source: str
    places: Sequence[int]
    #: The variables that it expands, and the commands that it substitutes.
    variables: Sequence[str] = ()
    scripts: Sequence[syntax.Script] = ()


class Stage(NamedTuple):
    """One command of a pipeline. An assignment is a word like `NAME=value`."""

    words: list[Word]
    stdin: Sequence[Word] = ()
    #: Where its output is redirected.
    files: Sequence[Word] = ()


Pipeline = list[Stage]


def parsed(text: str, *, is_command: bool) -> list[Pipeline] | None:
    """Every pipeline at any depth, in each shell that the text may be for. None if none can read it."""
    readings = []
    # zsh would take much other text, like `Bash(a b)`, for a pattern.
    for zsh in (False, True) if is_command else (False,):
        with suppress(InputError):
            readings.append(list(pipelines_of(syntax.parse(text, zsh=zsh))))
            break
    if re.search(_POWERSHELL, text):
        if len(text) > _MAX_POWERSHELL:
            return None
        from authz.secrets import powershell

        with suppress(InputError):
            readings.append(powershell.pipelines_in(text))
    return [pipeline for reading in readings for pipeline in reading] if readings else None


def loosely_split(text: str) -> list[Pipeline]:
    """For what no shell can read: a rule, a message that quotes a command, or a command with an error."""
    pipelines = [[Stage([])]]
    for found in re.finditer(_LOOSE, text):
        if source := found["word"]:
            quoted = re.fullmatch(r"""([^"'\\]*+)(["'])(.*?)\2?""", source)
            value = quoted[1] + re.sub(r"\\([\"\\])", r"\1", quoted[3]) if quoted else source
            value = value.removesuffix(":*")
            pipelines[-1][-1].words.append(Word(value, text, places_of(value, text, *found.span())))
        elif found["pipe"]:
            pipelines[-1].append(Stage([]))
        elif found["end"]:
            pipelines.append([Stage([])])
    return pipelines


def places_of(value: str, source: str, start: int, end: int) -> Sequence[int]:
    """Where each character of a value stands in the part of the source that spells it."""
    if (at := source.find(value, start, end)) >= 0:
        return range(at, at + len(value))
    places, at = [], start
    for char in value:
        if (found := source.find(char, at, end)) < 0:
            found = source.find("\\", at, end)  # An escape like `\n` spells it.
        if found < 0:
            return _Anywhere(start, end)
        places.append(found)
        at = found + 1
    return places


class _Anywhere(list[int]):
    """The places of a word that cannot be traced to its source: any part of it means all of it."""

    def __init__(self, start: int, end: int) -> None:
        super().__init__(range(start, end))


def source_ranges(word: Word, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The parts of the source that spell a part of a word. Quotes between them stay, so that they pair up."""
    places = word.places if isinstance(word.places, _Anywhere) else word.places[start:end]
    if not places:
        return
    first = last = places[0]
    for place in () if isinstance(places, range) else places[1:]:
        if place > last + 1 and re.search("[\"']", word.source[last + 1 : place]):
            yield first, last + 1
            first = place
        last = place
    yield first, places[-1] + 1


def pipelines_of(script: syntax.Script) -> Iterator[Pipeline]:
    for pipeline in script:
        yield [_stage(command) for command in pipeline.commands]
        for command in pipeline.commands:
            for word in syntax.words_of(command):
                for substitution in syntax.substitutions_in(word.parts):
                    yield from pipelines_of(substitution.body)
            for body in command.bodies if isinstance(command, syntax.Compound) else ():
                yield from pipelines_of(body)


def _stage(command: syntax.Command) -> Stage:
    source, at = command.source, 0
    words = []
    stdin: list[Word] = []
    files: list[Word] = []
    assignments = command.assignments if isinstance(command, syntax.Simple) else ()
    written = [
        syntax.Word(each.source, (syntax.Text(f"{each.name}=", False), *each.value.parts))
        for each in assignments
    ]
    for word in (*written, *command.words):
        at = max(source.find(word.source, at), at)
        words.append(_word(word, source, at))
        at += len(word.source)
    for redirect in command.redirects:
        target = redirect.target
        if redirect.is_here_document:
            stdin.append(_word(target, target.source, 0))
        elif (start := redirect.source.rfind(target.source)) >= 0:
            (files if ">" in redirect.operator else stdin).append(_word(target, redirect.source, start))
            if redirect.operator == "<":
                stdin[-1] = stdin[-1]._replace(text="")
    if isinstance(command, syntax.Compound) and command.kind in ("(", "{"):
        # What a group prints is what the commands in it print.
        inner = [_stage(each.commands[0]) for each in command.bodies[0] if len(each.commands) == 1]
        stdin += [word for stage in inner for word in printed_by(stage)]
    return Stage(words, stdin, files)


def printed_by(stage: Stage) -> list[Word]:
    """The words that a stage may hand to the next."""
    names = [word.text for word in stage.words[:3]]
    at = next((at for at, name in enumerate(names) if name.lower() in _PRINTERS), None)
    arguments = [] if at is None else stage.words[at + 1 :]
    return [
        *stage.stdin,
        *(each for each in arguments if not re.fullmatch(r"-\w+|(?:%s|\\n|\W)*", each.text)),
    ]


_PRINTERS = ("echo", "printf", "print", "yes", "write-output")


def _word(word: syntax.Word, source: str, at: int) -> Word:
    places = places_of(word.text, source, at, at + len(word.source))
    if word.is_literal:
        return Word(word.text, source, places)
    pieces: list[str] = []
    for part in word.parts:
        if isinstance(part, syntax.Text):
            pieces.append(part.value)
        elif isinstance(part, syntax.Array) and all(each.is_literal for each in part.words):
            pieces.append(EXPANDED + part.source[1:-1] + EXPANDED)
        elif isinstance(part, syntax.Parameter):
            pieces.append(_parameter(part, pieces[-1][-1:] if pieces else ""))
        else:
            pieces.append(EXPANDED * len(part.source))
    variables = [part.name for part in word.parts if isinstance(part, syntax.Parameter)]
    scripts = [each.body for each in syntax.substitutions_in(word.parts)]
    return Word("".join(pieces), source, places, variables, scripts)


def _parameter(part: syntax.Parameter, before: str) -> str:
    # In `pa$$w0rd` and `abc$d3f`, whoever wrote the `$` meant it as a character.
    if before.isalnum() and re.fullmatch(r"\$(?:[$!#@*?\d]|[a-z]++[\dA-Z]\w*+)", part.source):
        return part.source
    default = re.fullmatch(r"(\$\{\w++:?[-=])([^$`}]++)\}", part.source)
    return EXPANDED * len(default[1]) + default[2] + EXPANDED if default else EXPANDED * len(part.source)
