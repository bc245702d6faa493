"""The commands that run with no rule, because Claude Code takes them to only read."""

import re
from collections.abc import Callable, Mapping, Sequence

from chain.permissions.bash import options, sed
from chain.permissions.bash.parsing import UNKNOWN
from chain.permissions.lists import names

#: Read-only whatever their arguments, globs included.
_WITH_GLOBS = names("""
    basename cat cmp column cut df diff dirname du echo head hexdump ls nl od readlink realpath rev stat
    strings tac tail tr wc
""")
#: Read-only whatever their arguments, so long as no glob could turn into an option.
_WITHOUT_GLOBS = names("""
    [ [[ cal comm expand expr false fmt fold free groups id locale nproc numfmt paste pr seq sleep test true
    tsort type uname unexpand uptime
""")
_LISTED_WITH_GLOBS = frozenset({"cd", "grep", "egrep", "fgrep", "md5sum", "sha1sum", "sha256sum"})
_WHOLE_COMMANDS = re.compile(
    r"pwd|whoami|history(?: \d+)?|arch(?: --help| -h)?|ip addr|ifconfig(?: [A-Za-z][\w-]*)?"
    r"|claude (?:-h|--help)|node (?:-v|--version)|python3? --version|cd(?: \S+)?|docker (?:ps|images)(?: .*)?"
    r"|uniq(?: -[A-Za-z]+| --[A-Za-z-]+(?:=\S+)?| -[fsw] \d+)*"
)
_XARGS_TARGETS = frozenset({"echo", "printf", "wc", "grep", "egrep", "fgrep", "head", "tail"})
#: Refused in a listed program's arguments even inside quotes.
_MAY_EXPAND = re.compile(rf"[${UNKNOWN}]|\{{[^{{]*(?:,|\.\.)|%G")
_NUMBER = re.compile(r"[-+]?\d+(?:\.\d*)?")
_JQ_READS_MORE = re.compile(r"-[A-Za-z]*[fL]|--(?:from-file|rawfile|slurpfile|run-tests|library-path)")

FIND_ACTIONS = names("""
    -delete -exec -execdir -files0-from -fls -fprint -fprint0 -fprintf -ok -okdir
""")


def _lists(arguments: Sequence[str], operands: Sequence[str]) -> bool:
    """`git tag` and `git branch` create what they are given, unless told to list."""
    return not operands or any(re.fullmatch(r"--list|-\w*l\w*|--(?:no-)?merged", word) for word in arguments)


def _prints_plainly(arguments: Sequence[str]) -> bool:
    """`printf -v` assigns, and a numeric format evaluates its arguments."""
    layout, *values = arguments or [""]
    is_numeric = re.search(r"%[^%a-zA-Z]{0,20}[diouxXeEfFgGaA]", layout)
    return not layout.startswith("-") and not (is_numeric and not all(map(_NUMBER.fullmatch, values)))


#: Further conditions on listed programs, given their arguments and their operands.
_CONDITIONS: Mapping[str, Callable[[Sequence[str], Sequence[str]], bool]] = {
    "date": lambda _, operands: all(each.startswith("+") for each in operands),
    "git branch": _lists,
    "git ls-remote": lambda _, operands: not operands,
    "git reflog": lambda _, operands: not operands or operands[0] not in ("expire", "delete", "exists"),
    "git remote": lambda _, operands: not operands,
    "git remote show": lambda arguments, operands: "-n" in arguments and len(operands) == 1,
    "git tag": _lists,
    "help": lambda _, operands: not any("/" in each for each in operands),
    "hostname": lambda _, operands: not operands,
    "man": lambda _, operands: not any("/" in each for each in operands),
    "ps": lambda _, operands: not any("e" in each for each in operands),
    "tput": lambda _, operands: not {"clear", "init", "reset", "smcup", "rmcup"} & set(operands),
    "xargs": lambda _, operands: not operands or operands[0] in _XARGS_TARGETS,
}


def is_read_only(argv: Sequence[str], *, has_glob: bool) -> bool:
    """Whether the command only reads. Where it reads is checked apart."""
    program, arguments = argv[0], argv[1:]
    if program in _WITH_GLOBS:
        return True
    if has_glob:
        return program in _LISTED_WITH_GLOBS
    if program in _WITHOUT_GLOBS or _WHOLE_COMMANDS.fullmatch(" ".join(argv)):
        return True
    match program:
        case "find":
            return FIND_ACTIONS.isdisjoint(arguments)
        case "printf":
            return _prints_plainly(arguments[1:] if arguments[:1] == ("--",) else arguments)
        case "sed":
            return sed.only_reads(arguments)
        case "jq":
            reads_more = any(
                _JQ_READS_MORE.match(word) or re.search(r"\benv\b|\$ENV", word) for word in arguments
            )
            return not reads_more and any(not word.startswith("-") for word in arguments)
    if (name := options.listed_name(argv)) is None or any(map(_MAY_EXPAND.search, arguments)):
        return False
    arguments = argv[name.count(" ") + 1 :]
    operands = options.operands(name, arguments)
    return operands is not None and (name not in _CONDITIONS or _CONDITIONS[name](arguments, operands))
