"""Splits a program's arguments into subcommand, flags and operands."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from chain.shell.catalog import FINAL_ROLES, UNLISTED, Flag, Program, subcommand_of
from chain.shell.facts import MAX_DOUBTS

#: The styles that a subcommand has from its program.
_SHARED_STYLES = frozenset({"equals", "words"})
_COMMAND_NAME = re.compile(r"[\w/][\w./+-]*+(?: |$)")
_SIGNAL = re.compile(r"-(?:\d+|(?i:sig\w+|kill|term|hup|int|stop|quit)|[A-Z]{3,}\d?)")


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

    def flag(self, spelling: str) -> Flag | None:
        """The flag as the subcommand knows it, or else as a table above it shares it."""
        found = self.program.flags.get(spelling)
        if found is None:
            for program in reversed(self.outer):
                if spelling in program.shared:
                    return program.shared[spelling]
        return found

    def has_style(self, style: str) -> bool:
        if style in self.program.style:
            return True
        return style in _SHARED_STYLES and any(style in program.style for program in self.outer)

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

    def spelled_values(self, words: Sequence[str]) -> Iterator[str]:
        """The same in every spelling, and each unknown option with the word that follows it."""
        for option in self.options:
            if option.value is not None:
                for spelling in option.flag.spellings or (option.flag.name,):
                    yield f"{spelling}={option.value}"
        for position, name in self.guessed.items():
            yield f"{name}={words[position]}"

    def by_role(self) -> Iterator[tuple[str, str]]:
        """Each flag's value and each operand, after its role."""
        for option in self.options:
            if option.value is not None:
                yield option.role, option.value
        roles = list(self.roles)
        for index, role in enumerate(self.roles):
            if role.endswith("..."):
                roles[index : index + 1] = [role[:-3]] * (len(self.operands) - len(roles) + 1)
        filler = roles[-1] if roles and roles[-1] in FINAL_ROLES else "text"
        roles += [filler] * (len(self.operands) - len(roles))
        yield from zip(roles, self.operands, strict=False)


def read_arguments(program: Program, words: Sequence[str], values: frozenset[int] = frozenset()) -> Arguments:
    """An unknown option is read as a switch, unless the index of the next word is in `values`."""
    arguments = Arguments(program)
    rest = enumerate(words)
    ended = False
    for position, word in rest:
        program = arguments.program
        if word == "--" and not ended:
            ended = True
            arguments.flags.add(word)
        elif not ended and _is_flag(program, word, position):
            _read_flags(arguments, word, position, rest)
            last = arguments.options[-1] if arguments.options else None
            if last and not last.flag.spellings and last.value is None and _is_plain(words, position + 1):
                arguments.guessed[position + 1] = last.written
        elif position in values:
            continue
        elif program.roles == ("subcommand",) and not arguments.nested:
            arguments.subcommand.append(word)
            _descend(arguments, subcommand_of(program, word) or UNLISTED, position)
        elif program.is_group and not arguments.operands and (inner := subcommand_of(program, word)):
            arguments.nested += (word,)
            _descend(arguments, inner, position)
        elif program.flags_end != len(arguments.operands):
            arguments.operands.append(word)
            arguments.positional.append(position)
            ended = ended or "ordered" in program.style
        else:
            arguments.operands += words[position:]
            arguments.positional.append(position)
            break
    if arguments.program.cases:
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


def _descend(arguments: Arguments, inner: Program, position: int) -> None:
    arguments.outer += (arguments.program,)
    arguments.positional.append(position)
    arguments.program, arguments.roles, arguments.start = inner, inner.roles, position + 1
    arguments.traits |= inner.traits
    arguments.handlers += inner.handlers


def _is_plain(words: Sequence[str], position: int) -> bool:
    return position < len(words) and (words[position][:1] != "-" or words[position] == "-")


def _is_flag(program: Program, word: str, position: int) -> bool:
    if word.startswith("-"):
        return len(word) > 1 or word in program.flags
    if word.startswith("+"):
        return "plus" in program.style
    return position == 0 and "bundled" in program.style and word.isalpha()


def _read_flags(arguments: Arguments, word: str, position: int, rest: Iterator[tuple[int, str]]) -> None:
    def add(flag: Flag, written: str, attached: str | None) -> None:
        arguments.flags.update(flag.spellings or (written,))
        if flag.name.startswith("--no-"):
            negated = arguments.flag("--" + flag.name[5:])
            arguments.flags.difference_update(negated.spellings if negated else ())
        for role in flag.values or ("text",):
            if attached is None and flag.values and not flag.optional:
                attached = next(rest, (0, None))[1]
            arguments.options.append(Option(flag, written, attached, role, position))
            attached = None

    program = arguments.program
    name, equals, value = word.partition("=")
    if word.startswith("--") or (len(name) != 2 and name in program.flags) or arguments.has_style("words"):
        add(_long_flag(arguments, name), name, value if equals else None)
    elif "signal" in program.style and _SIGNAL.fullmatch(word):
        add(program.flags["--signal"], word, word[1:])
    else:
        # `tar cf a.tar` and `bash -oc errexit ...` take the values of their letters from the next words.
        detached = not word.startswith("-") or "plus" in program.style
        for index in range(word.startswith(("-", "+")), len(word)):
            written = "-" + word[index]
            flag = arguments.flag(written) or Flag(written)
            if word[index + 1 : index + 2] == "=" and arguments.has_style("equals"):
                add(flag, written, word[index + 2 :])
                break
            if flag.values and not detached:
                add(flag, written, word[index + 1 :] or None)
                break
            add(flag, written, None)


def _long_flag(arguments: Arguments, name: str) -> Flag:
    if flag := arguments.flag(name):
        return flag
    program = arguments.program
    for owner, flags in ((program, program.flags), *((outer, outer.shared) for outer in arguments.outer)):
        if "abbreviated" in owner.style and len(name) > 2:
            longer = [spelling for spelling in flags if spelling.startswith(name)]
            if longer:
                return flags[min(longer, key=len)]
    return Flag(name)


def _apply_cases(arguments: Arguments) -> None:
    flags = arguments.flags
    for case in arguments.program.cases:
        if (
            (not case.any or not case.any.isdisjoint(flags))
            and case.all <= flags
            and case.none.isdisjoint(flags)
            and (not case.matching or re.search(case.matching, " ".join(arguments.operands)))
            and (not case.valued or re.search(case.valued, " ".join(arguments.valued())))
        ):
            arguments.traits |= case.traits
            arguments.roles = case.roles or arguments.roles
