"""Parameter expansion in zsh: arrays, subscripts, flags and modifiers."""

import posixpath
import re
import shlex
from collections.abc import Callable
from fnmatch import fnmatchcase

from chain.shell.context import Context
from chain.shell.disk import is_pattern
from chain.shell.fields import joined, operate, split_fields
from chain.shell.scope import CWD, POSITIONAL, AnyElement, Elements
from chain.shell.state import Shell
from chain.shell.syntax import Parameter, Substitution, Word
from chain.shell.unknowns import MARK

_Value = tuple[str, ...]
_FLAG = re.compile(r"([sj])(?:\[(.*?)\]|\{(.*?)\}|<(.*?)>|(.)(.*?)\5)|(.)", re.S)
_MODIFIER = re.compile(r":?(?:(g?)s(.)(.*?)\2(.*?)(?:\2|$)|([a-zA-Z])([0-9]{0,4}))", re.S)
_RANGE = re.compile(r" *(-?[0-9]{1,9}) *(?:, *(-?[0-9]{1,9}) *)?")
_SLICE = re.compile(r" *(-?[0-9]{1,9})(?::([0-9]{1,9}))?")
_ALIASES = {"*": POSITIONAL, "argv": POSITIONAL, "PWD": CWD}
#: Flags that are applied, or that change no element. The rest make the result unknown.
_FOLLOWED = frozenset("@()=~^sjfFzULPuoOQq")


def expand_parameter(shell: Shell, parameter: Parameter, context: Context) -> list[tuple[str | None, bool]]:
    """The pieces of text and whether each is to be split, with None between an array's elements."""
    value = _value(shell, parameter, context)
    flags = _flags(parameter)
    shell.step(sum(map(len, value)) + 8, len(value) // 8)
    splits = ("=" in flags) or (not parameter.quoted and shell.has_option("shwordsplit"))
    if not parameter.quoted:
        value = tuple(filter(None, value))
    pieces: list[tuple[str | None, bool]] = []
    for element in value:
        if "~" in flags and element[:2] in ("~", "~/"):
            pieces += [(None, False), (shell.value("HOME") + element[1:], splits)]
        else:
            pieces += [(None, False), (element, splits)]
    return pieces[1:]


def distributed(shell: Shell, word: Word, context: Context) -> list[str] | None:
    """The words of `a${^list}b`, in which each element gets the text around it. None for other words."""
    always = shell.has_option("rcexpandparam")
    for at, part in enumerate(word.parts):
        if isinstance(part, Parameter) and (always or "^" in part.flags):
            before = list(shell.expand(word.parts[:at], context))
            elements = [each for each in expand_parameter(shell, part, context) if each[0] is not None]
            rest = word._replace(parts=word.parts[at + 1 :])
            shell.descend()
            ends = distributed(shell, rest, context)
            shell.depth -= 1
            ends = [joined(shell.expand(rest.parts, context))] if ends is None else ends
            shell.spend(len(elements) * sum(len(end) + len(word.source) + 40 for end in ends))
            rows = ([*before, element, (end, False)] for element in elements for end in ends)
            return [field for row in rows for field in split_fields(shell, row)]
    return None


def _flags(parameter: Parameter) -> dict[str, str]:
    """Each flag with its argument."""
    found = _FLAG.findall(parameter.flags) if parameter.flags else ()
    return {each[0] or each[6]: "".join((*each[1:4], each[5])) for each in found}


def _value(shell: Shell, parameter: Parameter, context: Context) -> _Value:
    flags = _flags(parameter)
    shell.descend()
    value = _subject(shell, parameter, context)
    subscripts = [joined(shell.expand(parts, context)) for parts in parameter.subscripts]
    operand = joined(shell.expand(parameter.parts, context))
    shell.depth -= 1
    name = parameter.name or "value"
    unknown = (shell.unknowns.computed(name, *value, operand),) if flags or subscripts or operand else value
    if "P" in flags:
        named = "".join(value)
        value = shell.elements(_ALIASES.get(named, named)) if named.isidentifier() else unknown
    if flags.keys() & {"e", "%"} and re.search(f"[$`{MARK}]", "".join(value) + operand):
        shell.gap("a variable is expanded again, which can run commands")
    for subscript in subscripts:
        picked = _subscripted(shell, value, subscript)
        value = unknown if picked is None else picked
    stays_apart = "@" in flags or "@" in subscripts or parameter.name == "@"
    if parameter.quoted and not stays_apart and isinstance(value, Elements) and not flags.keys() & {"j", "F"}:
        value = (shell.value("IFS")[:1].join(value),)
    result = _operated(shell, parameter, value, operand)
    if result is None or not flags.keys() <= _FOLLOWED:
        return unknown
    if parameter.operator in ("=", ":=", "::="):
        shell.assign(name, result)
    result = _flagged(shell, result, flags)
    return result or (Elements() if stays_apart or not parameter.quoted else ("",))


def _subject(shell: Shell, parameter: Parameter, context: Context) -> _Value:
    name, inner = _ALIASES.get(parameter.name, parameter.name), parameter.inner
    if len(inner) == 1 and isinstance(inner[0], Parameter):
        return _value(shell, inner[0], context)
    if len(inner) == 1 and isinstance(inner[0], Substitution) and not inner[0].quoted:
        return Elements(split_fields(shell, shell.expand(inner, context)))
    if not name:
        return (joined(shell.expand(inner, context)),)
    if name.isdigit() and int(name[:9]):
        elements, index = shell.elements(POSITIONAL), int(name[:9])
        shell.spend(min(index, len(elements)))
        # An unknown or a pattern may stand for any number of arguments.
        several = (each for each in elements if MARK in each or is_pattern(each))
        argument = elements[index - 1] if index <= len(elements) else next(several, "")
        return (argument,) if argument else ()
    if name == POSITIONAL:
        return Elements(shell.elements(name))
    value = shell.elements(name)
    return value[:1] if shell.has_option("ksharrays") and not parameter.subscripts else value


def _subscripted(shell: Shell, value: _Value, subscript: str) -> _Value | None:
    """Indexes start at 1, and pick characters from what is no array. None if the result is unknown."""
    if subscript in ("@", "*") or isinstance(value, AnyElement):
        return value
    if not (found := _RANGE.fullmatch(subscript)):
        return None
    is_array = isinstance(value, Elements)
    if unknown := [each for each in value if MARK in each]:
        return (unknown[0],) if is_array and len(value) == 1 else None
    if any(map(is_pattern, value)):  # It stands for any number of elements.
        return value if is_array and len(value) == 1 else None
    items = value if is_array else "".join(value)
    base = shell.has_option("ksharrays")
    first, last = (int(each) for each in (found[1], found[2] or found[1]))
    first, last = (each + len(items) + 1 if each < 0 else each + base for each in (first, last))
    picked = items[max(first - 1, 0) : max(last, 0)]
    return Elements(picked) if is_array and found[2] else ("".join(picked),)


def _operated(shell: Shell, parameter: Parameter, value: _Value, operand: str) -> _Value | None:
    operator = parameter.operator
    if not operator:
        return None if parameter.parts else value
    if operator[-1] in "-=+?":
        is_missing = operator == "::=" or not (any(value) if ":" in operator else value)
        if operator[-1] in "-=":
            shell.note_default(parameter.name)
        if is_missing if operator[-1] in "-=" else operator[-1] == "+" and not is_missing:
            return _operand(shell, parameter, operand)
        return () if operator[-1] == "+" else value
    if operator == ":" and (found := _SLICE.fullmatch(operand)):
        first = int(found[1]) + (int(found[1]) >= 0 and parameter.name not in ("@", "*"))
        last = first + int(found[2]) - 1 if found[2] else -1
        return _subscripted(shell, value, f"{first},{last}")
    results: list[str | None]
    if operator == ":#":
        results = [each for each in value if is_pattern(each) or not fnmatchcase(each, operand)]
    elif operator == ":":
        results = [modified(shell, each, operand) for each in value]
    elif re.search(r"[(<]", operand):
        return None
    else:
        results = [operate(each, operator, operand, is_set=True) for each in value]
    known = [each for each in results if each is not None]
    return type(value)(known) if len(known) == len(results) else None


def _operand(shell: Shell, parameter: Parameter, operand: str) -> _Value:
    """A default may be an array, as in `${given:-$defaults}`."""
    only = parameter.parts[0] if len(parameter.parts) == 1 else None
    if isinstance(only, Parameter) and only.name and not (only.operator or only.flags or only.quoted):
        value = shell.elements(_ALIASES.get(only.name, only.name))
        if " ".join(value) == operand:
            return Elements(value)
    return (operand,)


def _flagged(shell: Shell, value: _Value, flags: dict[str, str]) -> _Value:
    if not flags:
        return value
    if flags.keys() & {"j", "F"}:
        shell.spend(len(value) * len(flags.get("j", "")))
        value = (flags.get("j", "\n").join(value),)
    if flags.keys() & {"s", "f", "z"}:
        text, separator = " ".join(value), flags.get("s", "\n")
        if "z" in flags:
            value = Elements(re.findall(r"""(?>'[^']*+'|"[^"]*+"|\\.|\S)++""", text.replace("\\\n", "")))
        elif MARK in text and not separator.strip("0123456789"):
            value = (shell.unknowns.computed("fields", text),)
        else:
            value = Elements(filter(None, text.split(separator) if separator else text))
    for flag, letter in (("U", "u"), ("L", "l"), ("q", "q"), ("Q", "Q")):
        if flag in flags:
            value = type(value)(map(_TEXT_MODIFIERS[letter], value))
    if "u" in flags:
        value = type(value)(dict.fromkeys(value))
    return type(value)(sorted(value, reverse="O" in flags)) if flags.keys() & {"o", "O"} else value


def _extension(path: str) -> tuple[str, str]:
    root, dot, extension = path.rpartition(".")
    return (root, extension) if dot and "/" not in extension else (path, "")


_TEXT_MODIFIERS: dict[str, Callable[[str], str]] = {
    "h": lambda path: posixpath.dirname(path.rstrip("/") or path) or ".",
    "t": lambda path: posixpath.basename(path.rstrip("/")),
    "r": lambda path: _extension(path)[0],
    "e": lambda path: _extension(path)[1],
    "l": str.lower,
    "u": str.upper,
    "q": shlex.quote,
    "Q": lambda text: re.sub(r"""\\(.)|'([^']*)'|"([^"]*)\"""", r"\1\2\3", text),
    "c": str,
}


def modified(shell: Shell, text: str, modifiers: str) -> str | None:
    """The text after modifiers like `h:t`. None if that is unknown."""
    at = 0
    while at < len(modifiers):
        if not (found := _MODIFIER.match(modifiers, at)):
            return None
        every, _, old, new, letter, count = found.groups()
        at = found.end()
        shell.spend(len(text) * (1 + len(new or "")))
        if letter in ("a", "A", "P"):
            text = shell.absolute(text)
            if letter != "a" and not is_pattern(text):
                text = shell.disk.resolve_all(text, follow=True, remote=False)[-1]
        elif MARK in (text.rpartition("/")[2] if letter in ("h", "t") else text):
            return None
        elif old and "&" not in new and not is_pattern(text):
            text = text.replace(old, new, -1 if every else 1)
        elif letter == "h" and count.strip("0"):
            text = "/".join(text.split("/")[: int(count)]) or "/"
        elif letter in _TEXT_MODIFIERS and not count:
            text = _TEXT_MODIFIERS[letter](text)
        else:
            return None
    return text
