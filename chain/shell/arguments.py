"""Splits a program's arguments into subcommand, flags and operands."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from chain.shell.catalog import FINAL_ROLES, UNLISTED, Flag, Program, subcommand_of
from chain.shell.facts import MAX_DOUBTS, new_tuple

#: The styles that a subcommand has from its program.
_SHARED_STYLES = frozenset({"equals", "words"})
_COMMAND_NAME = re.compile(r"[\w/][\w./+-]*+(?: |$)")
_SIGNAL = re.compile(r"-(?:\d+|(?i:sig\w+|kill|term|hup|int|stop|quit)|[A-Z]{3,}\d?)")
#: Longer words are seldom seen twice, and would fill the cache's memory.
_MAX_CACHED = 32


class Option(NamedTuple):
    flag: Flag
    written: str
    value: str | None
    role: str
    #: The index of the word that names it.
    position: int


class Arguments:
    """One use of a program. `program` is the entry of the innermost subcommand."""

    __slots__ = (
        "flags", "guessed", "handlers", "nested", "operands", "options", "outer", "positional", "program",
        "roles", "start", "subcommand", "traits",
    )  # fmt: skip

    def __init__(self, program: Program) -> None:
        self.program = program
        self.subcommand: list[str] = []
        self.options: list[Option] = []
        self.flags: set[str] = set()
        self.operands: list[str] = []
        self.roles = program.roles
        self.traits = set(program.traits)
        self.handlers = program.handlers
        #: The index of the first word after the subcommand.
        self.start = 0
        #: The tables that lead to `program`, outermost first.
        self.outer: tuple[Program, ...] = ()
        #: Further words that chose a table. Policies see them as operands too.
        self.nested: tuple[str, ...] = ()
        #: The index of each word that is neither an option nor known to be the value of one.
        self.positional: list[int] = []
        #: By index, the words that may be the value of the unknown option before them, and that option.
        self.guessed: dict[int, str] = {}

    def has_style(self, style: str) -> bool:
        return style in _style(self.program, self.outer)

    @property
    def permutes(self) -> bool:
        """Whether flags may follow operands."""
        return self.program.flags_end is None and "bundled" not in self.program.style

    def values(self, name: str) -> list[str]:
        """The values given to a flag, which is named by its last spelling."""
        return [each.value for each in self.options if each.flag.name == name and each.value is not None]

    def valued(self) -> list[str]:
        """Each flag that has a value, as `--name=value`."""
        return [f"{each.flag.name}={each.value}" for each in self.options if each.value is not None]

    def spelled_values(self, words: Sequence[str]) -> list[str]:
        """The same in every spelling, and each unknown option with the word that follows it."""
        found = [f"{name}={words[position]}" for position, name in self.guessed.items()]
        for flag, _, value, _, _ in self.options:
            if value is not None:
                found += [f"{spelling}={value}" for spelling in flag.spellings or (flag.name,)]
        return found

    def by_role(self) -> list[tuple[str, str]]:
        """Each flag's value and each operand, after its role."""
        found = [(role, value) for _, _, value, role, _ in self.options if value is not None]
        if self.operands:
            found += zip(_operand_roles(self.roles, len(self.operands)), self.operands, strict=False)
        return found


@lru_cache(maxsize=256)
def _operand_roles(listed: tuple[str, ...], count: int) -> tuple[str, ...]:
    roles = list(listed)
    for index, role in enumerate(listed):
        if role.endswith("..."):
            roles[index : index + 1] = [role[:-3]] * (count - len(roles) + 1)
    filler = roles[-1] if roles and roles[-1] in FINAL_ROLES else "text"
    return (*roles, *[filler] * (count - len(roles)))


def read_arguments(program: Program, words: Sequence[str], values: frozenset[int] = frozenset()) -> Arguments:
    """An unknown option is read as a switch, unless the index of the next word is in `values`."""
    arguments = Arguments(program)
    rest = enumerate(words)
    ended = False
    # The unknown option just read, whose value the next word may be.
    unknown = ""
    for position, word in rest:
        is_dashed = word[:1] == "-" and word != "-"
        if unknown and not is_dashed:
            arguments.guessed[position] = unknown
        unknown = ""
        if word == "--" and not ended:
            ended = True
            arguments.flags.add(word)
        elif not ended and (is_dashed or _is_undashed_flag(program, word, position)):
            unknown = _read_flags(arguments, word, position, rest)
        elif position in values:
            continue
        elif program.is_group and program.roles == ("subcommand",) and not arguments.nested:
            arguments.subcommand.append(word)
            program = _descend(arguments, subcommand_of(program, word) or UNLISTED, position)
        elif program.is_group and not arguments.operands and (inner := subcommand_of(program, word)):
            arguments.nested += (word,)
            program = _descend(arguments, inner, position)
        elif program.flags_end != len(arguments.operands):
            arguments.operands.append(word)
            arguments.positional.append(position)
            ended = ended or "ordered" in program.style
        else:
            arguments.operands += words[position:]
            arguments.positional.append(position)
            break
    if program.cases:
        _apply_cases(arguments)
    return arguments


def other_readings(first: Arguments, words: Sequence[str]) -> list[Arguments] | None:
    """The readings that reach another table or command if unknown options take values. None if too many."""
    if first.guessed.keys().isdisjoint(first.positional[: _choosing_words(first)]):
        return []
    program = first.outer[0] if first.outer else first.program
    readings: dict[tuple[str, int], Arguments] = {}
    pending: list[tuple[Arguments, frozenset[int]]] = [(first, frozenset())]
    for reading, values in pending:
        choosing = reading.positional[: _choosing_words(reading)]
        for position in choosing:
            if position in reading.guessed and position > max(values, default=-1):
                if len(values) == MAX_DOUBTS:
                    return None
                other = read_arguments(program, words, values | {position})
                pending.append((other, values | {position}))
                if other.program.wraps:
                    if _names_command(other) and other.operands != first.operands:
                        readings.setdefault((other.program.key, other.positional[-1]), other)
                elif other.program.key and not other.program.is_group and other.program is not first.program:
                    readings.setdefault((other.program.key, other.start), other)
    return list(readings.values())


def _choosing_words(reading: Arguments) -> int:
    """How many of its positional words decide which table or which command applies."""
    program = reading.program
    return len(reading.outer) + (len(program.roles) if program.wraps else program.is_group)


def _names_command(reading: Arguments) -> bool:
    """A word that is no plain name is far more likely an argument than a command."""
    command = reading.operands[len(reading.program.roles) - 1 :]
    return bool(command) and _COMMAND_NAME.match(command[0]) is not None


def full_spellings(arguments: Arguments) -> Mapping[int, str]:
    """By depth, the full name of each word of the subcommand that has one."""
    words = (*arguments.subcommand, *arguments.nested, *arguments.operands[:1])
    pairs = enumerate(zip((*arguments.outer, arguments.program), words, strict=False))
    return {depth: program.spellings[word] for depth, (program, word) in pairs if word in program.spellings}


def _descend(arguments: Arguments, inner: Program, position: int) -> Program:
    arguments.outer += (arguments.program,)
    arguments.positional.append(position)
    arguments.program, arguments.roles, arguments.start = inner, inner.roles, position + 1
    arguments.traits |= inner.traits
    arguments.handlers += inner.handlers
    return inner


def _is_undashed_flag(program: Program, word: str, position: int) -> bool:
    """`-` alone, the `+x` of `set`, or the `xf` of `tar`."""
    if word == "-":
        return word in program.flags
    if word[:1] == "+":
        return "plus" in program.style
    return position == 0 and "bundled" in program.style and word.isalpha()


def _read_flags(arguments: Arguments, word: str, position: int, rest: Iterator[tuple[int, str]]) -> str:
    """Returns the last flag as written, if it is unknown and has no value."""
    unknown = ""
    split = _cached_flags_in if len(word) <= _MAX_CACHED else _flags_in
    for flag, written, attached in split(arguments.program, arguments.outer, word):
        name, spellings, roles, is_optional = flag
        arguments.flags.update(spellings or (written,))
        unknown = "" if spellings or attached is not None else written
        if name[:5] == "--no-" and (negated := _flag(arguments.program, arguments.outer, "--" + name[5:])):
            arguments.flags.difference_update(negated.spellings)
        for role in roles or ("text",):
            if attached is None and roles and not is_optional:
                attached = next(rest, (0, None))[1]
            arguments.options.append(new_tuple(Option, (flag, written, attached, role, position)))
            attached = None
    return unknown


def _flags_in(program: Program, outer: tuple[Program, ...], word: str) -> list[tuple[Flag, str, str | None]]:
    """Each flag in the word, how it is written, and any value that is attached to it."""
    style = _style(program, outer)
    name, equals, value = str(word).partition("=")
    if word.startswith("--") or (len(name) != 2 and name in program.flags) or "words" in style:
        return [(_long_flag(program, outer, name), name, value if equals else None)]
    if "signal" in style and _SIGNAL.fullmatch(word):
        return [(program.flags["--signal"], str(word), word[1:])]
    found: list[tuple[Flag, str, str | None]] = []
    # `tar cf a.tar` and `bash -oc errexit ...` take the values of their letters from the next words.
    detached = not word.startswith("-") or "plus" in style
    for index in range(word.startswith(("-", "+")), len(word)):
        if (written := "-" + word[index]) == "--":  # In `-a-b`, it does not end the flags.
            continue
        flag = _flag(program, outer, written) or Flag(written)
        if word[index + 1 : index + 2] == "=" and "equals" in style:
            return [*found, (flag, written, word[index + 2 :])]
        if flag.values and not detached:
            return [*found, (flag, written, word[index + 1 :] or None)]
        found.append((flag, written, None))
    return found


_cached_flags_in = lru_cache(maxsize=4096)(_flags_in)


def _style(program: Program, outer: tuple[Program, ...]) -> frozenset[str]:
    return program.style.union(*(each.style & _SHARED_STYLES for each in outer))


def _flag(program: Program, outer: tuple[Program, ...], spelling: str) -> Flag | None:
    """The flag as the subcommand knows it, or else as a table above it shares it."""
    shared = (each.shared[spelling] for each in reversed(outer) if spelling in each.shared)
    return program.flags.get(spelling) or next(shared, None)


def _long_flag(program: Program, outer: tuple[Program, ...], name: str) -> Flag:
    if flag := _flag(program, outer, name):
        return flag
    for owner, flags in ((program, program.flags), *((each, each.shared) for each in outer)):
        if "abbreviated" in owner.style and len(name) > 2:
            longer = [spelling for spelling in flags if spelling.startswith(name)]
            if longer:
                return flags[min(longer, key=len)]
    return Flag(name)


def _apply_cases(arguments: Arguments) -> None:
    flags = arguments.flags
    for some, every, none, matching, valued, roles, traits in arguments.program.cases:
        if (
            (not some or not some.isdisjoint(flags))
            and every <= flags
            and none.isdisjoint(flags)
            and (not matching or re.search(matching, " ".join(arguments.operands)))
            and (not valued or re.search(valued, " ".join(arguments.valued())))
        ):
            arguments.traits |= traits
            arguments.roles = roles or arguments.roles
