"""Programs whose output can be computed from their arguments."""

import posixpath
import re
import shlex
from itertools import takewhile

from chain.shell.disk import is_pattern
from chain.shell.escapes import unescape
from chain.shell.invocation import Invocation
from chain.shell.unknowns import MARK, Origins

_CONVERSION = re.compile(r"(%[^%a-zA-Z]*[%a-zA-Z])")
_ECHO_FLAGS = re.compile("-[neE]+")
#: The flags with which `ls` still prints bare names.
_ONLY_NAMES = frozenset(("-a", "-A", "-1", "-d", "-t", "-r", "-S", "-U", "--all", "--almost-all"))
#: What `tr` may swap without changing a name.
_SEPARATORS = re.compile(r"(?:\\n|\\0+|\s)*")
_LISTING = frozenset(("find", "ls", "head", "tail", "grep", "egrep", "sort", "uniq", "tac", "shuf"))
_CUTTING = ("-o", "--only-matching", "-c", "--count", "--bytes")
_PLAIN_ARGUMENT = re.compile(r"[\w./:=+@-]*")


def echo(call: Invocation) -> None:
    words = call.words[1:]
    flags = list(takewhile(_ECHO_FLAGS.fullmatch, words))
    letters, text = "".join(flags), " ".join(words[len(flags) :])
    if "e" in letters or ("\\" in text and "E" not in letters and call.shell.is_zsh(call.context)):
        text = unescape(text, echo=True)
    elif "\\n" in text and "E" not in letters:  # The `echo` of zsh and dash reads escapes by default.
        text += "\n" + unescape(text, echo=True)
    call.output = text if "n" in letters else text + "\n"


def printf(call: Invocation) -> None:
    if call.arguments.operands:
        call.output = formatted(call, *call.arguments.operands)
    for name in call.arguments.values("-v"):
        call.shell.check_subscripts(name)
        if name.isidentifier():
            call.shell.assign(name, (call.unknown_output() if call.output is None else call.output,))
        call.output = ""


def formatted(call: Invocation, template: str, *arguments: str) -> str | None:
    pieces = _CONVERSION.split(template)
    if not set(pieces[1::2]) <= {"%s", "%b", "%d", "%%"}:
        return None
    output, used = [], 0
    while True:
        call.shell.spend(len(template))
        for index, piece in enumerate(pieces):
            if index % 2 == 0 or piece == "%%":
                output.append(unescape(piece.replace("%%", "%")))
            else:
                argument = "".join(arguments[used : used + 1])
                output.append(unescape(argument, echo=True) if piece == "%b" else argument)
                used += 1
        if used == 0 or used >= len(arguments):
            return "".join(output)


def cat(call: Invocation) -> None:
    contents = [call.read(path) for path in call.arguments.operands or ["-"]]
    call.inputs += contents
    if not call.arguments.flags:
        call.output = "".join(contents) or None


def pwd(call: Invocation) -> None:
    call.output = call.shell.cwd + "\n"


def printenv(call: Invocation) -> None:
    if call.arguments.operands:
        call.output = "".join(call.shell.value(name) + "\n" for name in call.arguments.operands)
    else:
        call.traits.add("prints-environment")


def ls(call: Invocation) -> None:
    flags, operands = call.arguments.flags, call.arguments.operands
    if not flags <= _ONLY_NAMES or any(MARK in operand for operand in operands):
        return
    if "-d" in flags or any(map(is_pattern, operands)):
        call.output = "".join(f"{each}\n" for each in operands or ["."])
    elif len(operands) == 1:
        folder = call.absolute(operands[0])
        name = call.shell.unknowns.new(f"name in {folder}", Origins(programs=frozenset({"ls"})))
        call.shell.disk.listings[name] = folder
        call.output = name + "\n"
    elif not operands:
        call.output = "*\n"


def path(call: Invocation) -> None:
    """`dirname`, `basename`, `realpath` and `readlink -f` of one known path."""
    operands = call.arguments.operands
    if len(operands) != 1 or MARK in operands[0] or is_pattern(operands[0]):
        return
    trimmed = operands[0].rstrip("/") or "/"
    if call.name == "dirname":
        call.output = (posixpath.dirname(trimmed) or ".") + "\n"
    elif call.name == "basename":
        call.output = posixpath.basename(trimmed) + "\n"
    elif call.name == "realpath" or call.arguments.flags:
        paths = call.shell.disk.resolve_all(call.absolute(trimmed), follow=True, remote=call.context.remote)
        call.output = paths[-1] + "\n"


def getopt(call: Invocation) -> None:
    """It quotes the options for `eval`, and moves the other arguments behind a `--`."""
    words, flags = call.words, call.arguments.flags
    given = call.arguments.operands["--options" not in flags :]
    is_quoted = "--" in words and "--unquoted" not in flags
    if "-T" not in flags and (is_quoted or not given):
        call.output = shlex.join([*given, "--", *(word for word in given if not word.startswith("-"))]) + "\n"


def setup(call: Invocation) -> None:
    """What `pyenv init` prints for `eval` is the tool's own script, trusted like one that is on disk.

    It stands as an assignment, which runs nothing and hides nothing that is joined to it.
    """
    if call.output is None and not call.inputs and all(map(_PLAIN_ARGUMENT.fullmatch, call.words[1:])):
        call.output = f"_={call.unknown_output()}\n"


def reorder(call: Invocation) -> None:
    """Filters such as `sort` may output any input line, so a list of every file stays one."""
    if call.context.stdin and _SEPARATORS.fullmatch("".join(call.arguments.operands)):
        lines = call.context.stdin.split("\n")
        whole = (line for line in lines if line.endswith("*") or line in call.shell.disk.listings)
        call.output = "\n".join((*(_some_listed(call) or [call.unknown_output()]), *whole, ""))


def select(call: Invocation) -> None:
    """What `head` or `grep` keeps of a list of files lies in the same folders."""
    is_plain = call.arguments.flags.isdisjoint(_CUTTING) and not call.accesses
    if call.output is None and is_plain:
        call.output = "".join(f"{line}\n" for line in _some_listed(call)) or None


def _some_listed(call: Invocation) -> list[str]:
    piped, listed = call.context.piped, call.context.stdin or ""
    if (
        piped.isdisjoint(("find", "ls"))
        or not piped <= _LISTING
        or call.shell.unknowns.origins(listed).labels
    ):
        return []
    some = call.shell.unknowns.new("found")
    lines = (some if line in call.shell.disk.listings else line for line in listed.split("\n"))
    lines = (re.sub(r"(?<!\*)\*++$", some, line) for line in lines)
    return list(dict.fromkeys(f"./{line}" if line == some else line for line in lines if MARK in line))


def mktemp(call: Invocation) -> None:
    """A new name in the folder for temporary files, unless it is given another folder."""
    arguments = call.arguments
    folders, template = arguments.values("--tmpdir") + arguments.values("-p"), "".join(arguments.operands[:1])
    if template and arguments.flags.isdisjoint(("-t", "-p", "--tmpdir")):
        folders = [posixpath.dirname(template) or "."]
    folder = call.absolute(folders[-1]) if folders and not folders[-1].startswith(MARK) else "/tmp"
    call.output = f"{folder.rstrip('/')}/{call.shell.unknowns.new('temporary')}\n"
