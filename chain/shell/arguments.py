"""Splits a program's arguments into subcommand, flags and operands."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from chain.shell.catalog import FINAL_ROLES, Flag, Program, subcommand_of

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
        "flags", "handlers", "operands", "options", "program", "roles", "start", "subcommand", "traits",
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


def read_arguments(program: Program, words: Sequence[str]) -> Arguments:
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
        elif program.flags_end != len(arguments.operands):
            arguments.operands.append(word)
            ended = ended or "ordered" in program.style
        elif program.roles[program.flags_end] == "subcommand":
            arguments.subcommand.append(word)
            arguments.program = inner = subcommand_of(program, word)
            arguments.roles, arguments.start = inner.roles, position + 1
            arguments.traits |= inner.traits
            arguments.handlers += inner.handlers
        else:
            arguments.operands += words[position:]
            break
    _apply_cases(arguments)
    return arguments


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
            negated = program.flags.get("--" + flag.name[5:])
            arguments.flags.difference_update(negated.spellings if negated else ())
        for role in flag.values or ("text",):
            if attached is None and flag.values and not flag.optional:
                attached = next(rest, (0, None))[1]
            arguments.options.append(Option(flag, written, attached, role, position))
            attached = None

    program = arguments.program
    name, equals, value = word.partition("=")
    if word.startswith("--") or (len(name) != 2 and name in program.flags) or "words" in program.style:
        add(_long_flag(program, name), name, value if equals else None)
    elif "signal" in program.style and _SIGNAL.fullmatch(word):
        add(program.flags["--signal"], word, word[1:])
    else:
        # `tar cf a.tar` and `bash -oc errexit ...` take the values of their letters from the next words.
        detached = not word.startswith("-") or "plus" in program.style
        for index in range(word.startswith(("-", "+")), len(word)):
            written = "-" + word[index]
            flag = program.flags.get(written) or Flag(written)
            if flag.values and not detached:
                add(flag, written, word[index + 1 :] or None)
                break
            add(flag, written, None)


def _long_flag(program: Program, name: str) -> Flag:
    if name in program.flags:
        return program.flags[name]
    if "abbreviated" in program.style and len(name) > 2:
        longer = [spelling for spelling in program.flags if spelling.startswith(name)]
        if longer:
            return program.flags[min(longer, key=len)]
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
