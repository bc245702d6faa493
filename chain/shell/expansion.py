"""Turns words into the arguments that a program gets: braces, `~`, variables, substitutions, splitting.

Patterns are left as written. They are matched where an argument proves to be a path.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator

from chain.shell.braces import expand_braces
from chain.shell.context import Context
from chain.shell.disk import Quoted
from chain.shell.fields import WORDS_PER_STEP, chunks_of, joined, operate, split_fields
from chain.shell.scope import CWD, POSITIONAL, AnyElement, Elements
from chain.shell.state import Shell
from chain.shell.syntax import Arithmetic, Array, Parameter, Part, Substitution, Text, Word, walk
from chain.shell.unknowns import MARK

_TILDE = re.compile(r"(\w+=)?~([\w.+-]*)(?=[/:]|$)")
_EXPANDS = re.compile(r"[{~*?\[(]")
_MAY_EXPAND = re.compile(r"[~(]|\{(?!\}\Z)|^=|\*\*/")
_ZSH_PATTERN = re.compile(r"^=|\(|\*\*/")
_ZSH_OPTION_APPLIES = re.compile(r"^=|[$(*#^]|.~")
_LOOKUP_PROGRAMS = ("which", "command", "type", "whence")
_LOOKUP = re.compile(
    r"(?:\$\(|`)(?> *+(?:which|command +-v|(?:type|whence) +-[pP]) ++[\w./+\"'${}-]++"
    r"(?: *+2> *+/dev/null)? *+(?:\|\||[)`]\Z))++"
)
#: The work of one piece of a word, in characters.
_PART_COST = 8


def expand_words(shell: Shell, words: Iterable[Word], context: Context) -> list[str]:
    fields: list[str] = []
    # In text that is read a second time, the quotes may be around a pattern's matches.
    quoted = str if context.via or shell.active else Quoted
    for word in words:
        source, parts = word
        if len(parts) == 1 and type(only := parts[0]) is Text:
            if only.quoted:
                fields.append(quoted(only.value))
                continue
            if not shell.has_options and not _MAY_EXPAND.search(source):
                fields.append(only.value)
                continue
        if _may_differ_in_zsh(shell, word) and shell.is_zsh(context):
            fields += _zsh_fields(shell, word, context)
        elif len(parts) > 1 and _is_quoted(word):
            fields.append(quoted(word.text))
        else:
            for each in _without_braces(shell, word):
                fields += split_fields(shell, expand_pieces(shell, each, context))
    return fields


def _without_braces(shell: Shell, word: Word) -> list[tuple[Part, ...]]:
    words = expand_braces(word.parts, shell.unknowns.new("number")) if "{" in word.source else [word.parts]
    shell.step(sum(map(len, words)) * _PART_COST, len(words) // 2)
    return words


def _may_differ_in_zsh(shell: Shell, word: Word) -> bool:
    """Whether it has a pattern of zsh's own, or is distributed over an array's elements."""
    if shell.has_options and _ZSH_OPTION_APPLIES.search(word.source):
        return not _is_quoted(word) or bool(_ZSH_OPTION_APPLIES.search(word.unquoted))
    if "^" in word.source and any(type(part) is Parameter and "^" in part.flags for part in word.parts):
        return True
    return _ZSH_PATTERN.search(word.unquoted) is not None


def _zsh_fields(shell: Shell, word: Word, context: Context) -> list[str]:
    from chain.shell.zsh_parameters import distributed
    from chain.shell.zsh_patterns import plain_patterns

    fields: list[str] = []
    for parts in _without_braces(shell, word):
        each = distributed(shell, word._replace(parts=parts), context)
        fields += split_fields(shell, expand_pieces(shell, parts, context)) if each is None else each
    return plain_patterns(shell, word, fields)


def expand_text(shell: Shell, parts: tuple[Part, ...], context: Context) -> str:
    """One string, as in an assignment or a here-document."""
    return joined(expand_pieces(shell, parts, context))


def expand_pieces(
    shell: Shell, parts: tuple[Part, ...], context: Context
) -> Iterator[tuple[str | None, bool]]:
    """Each piece of text and whether it is to be split. None separates the elements of an array."""
    for index, part in enumerate(parts):
        if isinstance(part, Text):
            text = part.value if index or part.quoted else _tilde(shell, part.value, len(parts) == 1, context)
            yield text, False
        elif isinstance(part, Parameter) and (value := _plain_value(shell, part)):
            shell.spend(len(value) + _PART_COST)
            yield value, False
        elif isinstance(part, Parameter) and shell.is_zsh(context):
            from chain.shell.zsh_parameters import expand_parameter

            yield from expand_parameter(shell, part, context)
        elif isinstance(part, Parameter):
            elements = _parameter(shell, part, context)
            if len(elements) > WORDS_PER_STEP:
                shell.step(0, len(elements) // WORDS_PER_STEP)
            for position, element in enumerate(elements):
                shell.spend(len(element) + _PART_COST)
                if position:
                    yield None, False
                yield element, not part.quoted
        elif isinstance(part, Substitution):
            yield _substitute(shell, part, context), not part.quoted
        elif isinstance(part, Arithmetic):
            yield shell.evaluate(expand_text(shell, part.parts, context)), False
        elif isinstance(part, Array):
            yield shell.unknowns.computed("array", *expand_words(shell, part.words, context)), False


def _tilde(shell: Shell, text: str, whole: bool, context: Context) -> str:
    found = _TILDE.match(text) if "~" in text else None
    if not found or not (whole or found.end() < len(text)):
        return text
    user, home = found[2], shell.disk.home
    if variable := {"": "HOME", "+": CWD, "-": "OLDPWD"}.get(user):
        folder = shell.value(variable)
    elif shell.value(user).startswith("/") and shell.is_zsh(context):
        folder = shell.value(user)
    elif user == posixpath.basename(home):
        folder = home
    else:
        folder = "/root" if user == "root" else f"{posixpath.dirname(home).rstrip('/') or '/home'}/{user}"
    return (found[1] or "") + folder + text[found.end() :]


def _plain_value(shell: Shell, parameter: Parameter) -> str | None:
    """The value of a bare `$name`, if bash and zsh alike make one piece of it."""
    name = parameter.name
    if parameter.source[1:] not in (name, f"{{{name}}}") or not name.isidentifier() or name == "argv":
        return None
    elements = shell.elements(CWD if name == "PWD" else name)
    if len(elements) != 1 or not (parameter.quoted or chunks_of(shell, elements[0]) == list(elements)):
        return None
    return elements[0]


def _parameter(shell: Shell, parameter: Parameter, context: Context) -> tuple[str, ...]:
    name, operator = parameter.name, parameter.operator
    shell.descend()
    operand = expand_text(shell, parameter.parts, context)
    shell.depth -= 1
    if name in ("@", "*") or (operator == "[" and operand in ("@]", "*]")):
        elements = shell.elements(POSITIONAL if name in ("@", "*") else name)
        if operator in ("", "["):
            joins = parameter.quoted and "*" in (name, operand[:1])
            return (shell.value("IFS")[:1].join(elements),) if joins else elements
        return (shell.unknowns.computed(name, *elements, operand),)
    if operator == "[" and isinstance(picked := shell.scope.choices(name)[0], AnyElement):
        return picked
    if operator == "[" and re.fullmatch(r"[0-9]{1,9}\]", operand):
        return (_element(shell, name, int(operand[:-1])),)
    if name.isascii() and name.isdigit() and int(name[:9]) > 0:
        value = _element(shell, POSITIONAL, int(name[:9]) - 1)
    else:
        value = shell.value(CWD if name == "PWD" else name)
    if "@P" in parameter.source:
        shell.gap("a variable is expanded as a prompt, which can run commands")
    if operator in ("-", ":-", "=", ":="):
        shell.note_default(name)
    is_set = bool(value) or shell.elements(name) == ("",)
    result = None if parameter.source.startswith("${#") else operate(value, operator, operand, is_set=is_set)
    if result is None:
        result = shell.unknowns.computed(name, *shell.elements(name), operand)
    if operator in ("=", ":="):
        shell.scope.set(name, (result,))
    return (result,)


def _element(shell: Shell, name: str, index: int) -> str:
    elements = shell.elements(name)
    # An unknown or a pattern may stand for any number of elements.
    unknown = [each for each in elements[:index] if MARK in each]
    shell.spend(min(index, len(elements)))
    is_unordered = isinstance(elements, Elements) and MARK in "".join(elements[:1])
    return (
        unknown[0]
        if unknown and (is_unordered or index >= len(elements))
        else "".join(elements[index : index + 1])
    )


def _substitute(shell: Shell, substitution: Substitution, context: Context) -> str:
    """The output of `$(...)`, or the path of `<(...)`."""
    if "<<" in substitution.source and _hits_semicolon_bug(substitution) and not shell.is_zsh(context):
        shell.gap("some versions of bash misread a `;` after a here-document in a substitution")
    if substitution.kind == ">(":
        context = context._replace(stdin=shell.unknowns.computed("input", context.stdin or ""))
    first = len(shell.runs)
    with shell.subshell():
        output = shell.script(substitution.body, context)
    if substitution.kind in ("$(", "`"):
        if names := _looked_up(shell, substitution, first):
            output = shell.unknowns.new(
                f"path of {' or '.join(names)}", shell.unknowns.origins(output)._replace(labels=frozenset())
            )
            shell.program_names[output] = names
        return output.rstrip("\n")
    path = f"/dev/fd/{len(shell.disk.contents) + 63}"
    shell.disk.contents[path] = output
    return path


def _looked_up(shell: Shell, substitution: Substitution, first: int) -> tuple[str, ...]:
    """The programs whose path it may print, if it is like `$(which a || command -v b)`."""
    if not _LOOKUP.fullmatch(substitution.source) or not shell.functions.keys().isdisjoint(_LOOKUP_PROGRAMS):
        return ()
    names = tuple(
        dict.fromkeys(run.words[-1] for run in shell.runs[first:] if run.program in _LOOKUP_PROGRAMS)
    )
    is_plain = all(re.fullmatch(r"[\w./+-]+", name) for name in names)
    return names if is_plain and shell.aliases.keys().isdisjoint(_LOOKUP_PROGRAMS) else ()


def _hits_semicolon_bug(substitution: Substitution) -> bool:
    """Bash 5.2 prints a substitution and parses it again, and may then join two commands into one."""
    redirects = (redirect for command in walk(substitution.body) for redirect in command.redirects)
    documents = [redirect.target.source for redirect in redirects if redirect.is_here_document]
    return bool(documents) and substitution.source.count(";") > sum(body.count(";") for body in documents)


def _is_quoted(word: Word) -> bool:
    """Whether quotes keep the shell from expanding any of it."""
    return all(type(part) is Text and (part.quoted or not _EXPANDS.search(part.value)) for part in word.parts)
