"""The programs whose arguments Claude Code takes for paths, and which of them it picks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from chain.permissions.bash import sed
from chain.permissions.lists import names

#: `acceptEdits` approves these, inside the working directories.
EDITORS = frozenset({"cp", "mkdir", "mv", "rm", "rmdir", "sed", "touch"})
WRITERS = EDITORS | {"tee"}

AWKS = frozenset({"awk", "gawk", "mawk", "nawk"})
_SEARCHERS = frozenset({"grep", "egrep", "fgrep", "rg"})
_READERS = names("""
    base64 cat cmp column comm cut diff expand file fmt fold head hexdump ls man md5sum nl numfmt od paste
    pr rev sha1sum sha256sum sort stat strings tac tail tsort unexpand uniq wc
""")
TAKING_PATHS = WRITERS | AWKS | _SEARCHERS | _READERS | {"cd", "find", "jq"}

#: Options whose value is no path.
_SEARCH_VALUES = (
    "-e --regexp -A -B -C -m -g -t -T --after-context --before-context --context --max-count --glob --type "
    "--type-not --max-depth --include --exclude --exclude-dir --include-dir"
)
_VALUES = {
    "column": "-s -o -c --separator --output-separator",
    "cut": "-d -f -b -c --delimiter --fields --bytes --characters --output-delimiter",
    "jq": "--arg --argjson --indent",
    "paste": "-d --delimiters",
    "sort": "-t -k -S --field-separator --key",
    **dict.fromkeys(AWKS, "-F -v --field-separator --assign"),
    **dict.fromkeys(_SEARCHERS, _SEARCH_VALUES),
}
_SINKS = names("/dev/null /dev/stderr /dev/stdout /dev/tty")
_FIND_LEADING_OPTIONS = names("-E -H -L -P -X -d -s -x")
_FIND_PATH_TESTS = names("-anewer -cnewer -mnewer -newer -samefile -path -wholename -ipath -lname")


class PathArgument(NamedTuple):
    """A path argument as written, and what the program does with it."""

    path: str
    reads: bool
    writes: bool


def path_arguments(argv: Sequence[str]) -> list[PathArgument]:
    """The paths that the command is seen to read or write. Most programs show none."""
    program, arguments = argv[0], argv[1:]
    if program == "sed":
        writes = not sed.only_reads(arguments)
        return [PathArgument(path, True, writes) for path in sed.split(arguments)[2]]
    if program in ("cp", "mv"):
        paths = list(_operands(program, arguments))
        targets = [word for flag, word in zip(argv, arguments, strict=False) if flag == "-t"] or paths[-1:]
        return [PathArgument(path, path not in targets, program == "mv" or path in targets) for path in paths]
    if program in WRITERS:
        return [
            PathArgument(path, False, True) for path in _operands(program, arguments) if path not in _SINKS
        ]
    return [PathArgument(path, True, False) for path in _read_by(program, arguments)]


def _read_by(program: str, arguments: Sequence[str]) -> list[str]:
    if program == "cd":
        return [" ".join(arguments) or "~"]
    if program == "find":
        return list(_searched_by_find(arguments))
    if program == "git" and arguments[:2] == ("-C", "."):
        arguments = arguments[2:]
    if program == "git" and arguments[:1] in (("diff",), ("grep",)):
        paths = _read_by("cat" if arguments[0] == "diff" else "grep", arguments[1:])
        return [path for path in paths if "~" not in path[1:]]  # `HEAD~1` is a revision.
    if program == "ls":
        return list(_operands(program, arguments)) or ["."]
    if program in _READERS:
        return [path for path in _operands(program, arguments) if path != "/dev/stdin"]
    if program in _SEARCHERS or program in AWKS or program == "jq":
        named = [word[7:] for word in arguments if word.startswith("--file=")]
        has_script = named or not {"-e", "--regexp", "-f", "--file"}.isdisjoint(arguments)
        return named + list(_operands(program, arguments))[0 if has_script else 1 :]
    return []


def _operands(program: str, arguments: Sequence[str]) -> Iterator[str]:
    takes_value, rest = _VALUES.get(program, "").split(), iter(arguments)
    for word in rest:
        if word == "--":
            yield from rest
        elif word in takes_value:
            next(rest, None)
        elif not word.startswith("-"):
            yield word


def _searched_by_find(arguments: Sequence[str]) -> Iterator[str]:
    in_expression, rest = False, iter(arguments)
    for word in rest:
        if word in _FIND_PATH_TESTS:
            yield next(rest, ".")
        if word.startswith("-") and word not in _FIND_LEADING_OPTIONS:
            in_expression = True
        elif not in_expression and not word.startswith("-"):
            yield word
