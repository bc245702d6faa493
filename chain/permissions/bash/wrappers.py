"""Programs that run another, and how far Claude Code sees through each."""

import posixpath
import re
from collections.abc import Sequence

from chain.permissions.lists import names

#: Variables that an allow rule looks past at the start of a command.
HARMLESS_VARIABLES = names("""
    ANTHROPIC_API_KEY BLOCK_SIZE BLOCKSIZE CGO_ENABLED CHARSET CI CLICOLOR CLICOLOR_FORCE COLORTERM COLUMNS
    DEBIAN_FRONTEND FORCE_COLOR GCC_COLORS GIT_TERMINAL_PROMPT GO111MODULE GOARCH GOEXPERIMENT GOOS
    GREP_COLOR GREP_COLORS LANG LANGUAGE LC_ALL LC_CTYPE LC_TIME LINES LS_COLORS LSCOLORS NO_COLOR NODE_ENV
    PYTEST_DEBUG PYTEST_DISABLE_PLUGIN_AUTOLOAD PYTHONDONTWRITEBYTECODE PYTHONUNBUFFERED RUST_BACKTRACE
    RUST_LOG TERM TIME_STYLE TZ
""")

#: Enough for any real command, and a bound on the work for one that stacks wrappers.
MAX_LAYERS = 16

_VALUE = r"[\w.+-]+"
#: The wrappers that every kind of rule looks past, in the only spellings that count.
_TRANSPARENT = re.compile(
    rf"(?:timeout(?: +(?:--(?:foreground|preserve-status|verbose)|--(?:kill-after|signal)[= ]{_VALUE}"
    rf"|-v|-[ks] ?{_VALUE}))*(?: +--)? +\d+(?:\.\d+)?[smhd]?"
    r"|nice(?: +-n +-?\d+| +-\d+)?|stdbuf(?: +-[ioe][LN\d]+)+|time|nohup|builtin|noglob"
    r"|command(?: +-p)*(?! +-[^- ]))(?: +--)?[ \t]+"
)
_TRANSPARENT_NAMES = names("builtin command nice noglob nohup stdbuf time timeout")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*(?:\[[^\]]*\])?\+?=")

#: What deny and ask rules also look past: the options that take a value, and the operands to skip.
_LAUNCHERS = {
    "chrt": ("", 1),
    "command": ("", 0),
    "doas": ("-u -C -a", 0),
    "env": ("-u -C --unset --chdir", 0),
    "exec": ("-a", 0),
    "flock": ("-w -E --timeout --wait --conflict-exit-code", 1),
    "ionice": ("-c -n -p -P -u --class --classdata", 0),
    "ltrace": ("-a -A -e -l -n -o -p -s -u -x", 0),
    "nocorrect": ("", 0),
    "nsenter": ("-t -S -G --target --setuid --setgid", 0),
    "pkexec": ("--user", 0),
    "script": ("", 1),
    "setsid": ("", 0),
    "strace": ("-a -b -e -E -I -o -O -p -P -s -S -u -X", 0),
    "sudo": ("-u -g -U -C -D -h -p -r -R -t -T --user --group --chdir --host --prompt --role --type", 0),
    "taskset": ("", 1),
    "unshare": ("-S -G -R -w --setuid --setgid --root --wd", 0),
    "watch": ("-n --interval", 0),
}
XARGS_VALUE_OPTIONS = "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars"
#: The option whose value is itself a command line.
_COMMAND_OPTIONS = {"env": "-S", "flock": "-c", "script": "-c"}


def is_wrapper(name: str) -> bool:
    return name in _LAUNCHERS or name in _TRANSPARENT_NAMES or name == "xargs"


def past_transparent(text: str) -> str:
    """A command's text without its leading `nice`, `timeout` and the like."""
    start = 0
    while found := _TRANSPARENT.match(text, start):
        start = found.end()
    return text[start:]


def transparent_count(words: Sequence[str]) -> int:
    """How many of the leading words `past_transparent` would drop."""
    if not words or words[0] not in _TRANSPARENT_NAMES:
        return 0
    text = " ".join(word if word and " " not in word else "?" for word in words)
    return text.count(" ") - past_transparent(text).count(" ")


def assignment_count(words: Sequence[str]) -> int:
    return next((index for index, word in enumerate(words) if not _ASSIGNMENT.match(word)), len(words))


def layers(argv: Sequence[str], *, thorough: bool) -> list[Sequence[str]]:
    """The command, what it launches, what that launches, and so on."""
    found = [argv]
    while len(found) < MAX_LAYERS:
        # Here Claude Code does not look past a `nice` that has no options.
        is_bare_nice = argv[0] == "nice" and not "".join(argv[1:2]).startswith("-")
        skipped = 0 if is_bare_nice else transparent_count(argv)
        skipped += thorough and tuple(argv[:2]) == ("time", "-p")
        if not (argv := argv[skipped:] if skipped else launched(argv, thorough=thorough)):
            break
        found.append(argv)
    return found


def launched(argv: Sequence[str], *, thorough: bool) -> Sequence[str]:
    """What `sudo`, `env` or the like runs; empty if `argv` starts with none. `thorough` adds `xargs`."""
    name = posixpath.basename(argv[0]) if thorough else argv[0]
    known = (XARGS_VALUE_OPTIONS, 0) if thorough and name == "xargs" else _LAUNCHERS.get(name)
    if known is None or (name == "command" and not {"-v", "-V"}.isdisjoint(argv[1:2])):
        return ()
    takes_value, operands, index = known[0].split(), known[1], 1
    while index < len(argv):
        word = argv[index]
        if word == _COMMAND_OPTIONS.get(name):
            return " ".join(argv[index + 1 :]).split()
        if word.startswith("-") or (name in ("env", "sudo") and _ASSIGNMENT.match(word)):
            index += 2 if word in takes_value else 1
        elif operands:
            operands, index = operands - 1, index + 1
        else:
            break
    return " ".join(argv[index:]).split() if name == "watch" else argv[index:]
