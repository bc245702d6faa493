"""Programs that list files or take lists, and run a command on each item."""

import glob
import re
import shlex
from collections.abc import Iterator
from itertools import pairwise

from chain.shell.disk import Quoted, fits
from chain.shell.escapes import unescape
from chain.shell.invocation import Invocation
from chain.shell.unknowns import COMPUTED

_FIND_FLAG = re.compile(r"-[HLPEXdsx]+|(?P<root>-[HLPEXdsx]*f)|-D|-O\d|--")
_AGENT_NAME = re.compile(r"(?i)\[?c\]?laude|\[?n\]?ode")
_FIND_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
#: The words of an expression that let every file through, and how many values each takes.
_FIND_OPTIONS = {
    **dict.fromkeys(
        ("-depth", "-d", "-xdev", "-mount", "-follow", "-noleaf", "-daystart", "-true", "-ls"), 0
    ),
    **dict.fromkeys(("!", "-not", "-a", "-and", "-ignore_readdir_race"), 0),
    **dict.fromkeys(("-mindepth", "-maxdepth", "-regextype", "-printf"), 1),
}
_AGE_TESTS = ("-mtime", "-atime", "-ctime", "-mmin", "-amin", "-cmin")
_LOG = re.compile(r"(?i)[/._-](logs?|trc|trace)(?![a-z])")
_FD_OPTIONS = ("-H", "--hidden", "-I", "--no-ignore", "-HI", "-u")
_ITEM = re.compile(r"""(?:[^\s\0'"\\]|\\.|'[^']*'|"[^"]*")+""")


class _Search:
    """The files that a `find` expression selects, as far as it has been read."""

    def __init__(self, call: Invocation, roots: list[str]) -> None:
        self.call, self.roots = call, roots
        self.names: list[str] = []
        self.filters = self.negated = self.by_age = False
        self.parentheses = 0
        self.kind = ""
        self.max_depth = dict(pairwise(call.words)).get("-maxdepth") if "-maxdepth" in call.words else None

    def narrow(self, word: str, rest: Iterator[str]) -> None:
        """Applies a test or an operator, with its values from `rest`."""
        if word in ("-name", "-iname"):
            name = next(rest, "")
            self.filters |= name not in ((".", "..") if self.negated else ("*",))
            if name != "*" and not self.negated:
                self.names.append(name)
        elif word in ("-path", "-ipath", "-wholename", "-regex"):
            self.filters |= next(rest, "") not in ("*", "./*", ".*")
        elif word == "-type":
            kind = next(rest, "")
            kind = {"d": "f"}.get(kind, "other") if self.negated else kind
            self.kind = self.kind if self.kind == "empty" else kind
            self.filters |= kind not in ("f", "d", "f,d")
        elif word == "-prune":
            self.names.clear()
        elif word in ("(", ")"):
            self.parentheses += 1 if word == "(" else -1
        elif word in ("-o", "-or", ","):
            if not self.parentheses:  # What follows gets every file that the tests so far turned down.
                self.filters, self.by_age, self.kind = False, False, ""
        elif word in _FIND_OPTIONS:
            for _ in range(_FIND_OPTIONS[word]):
                next(rest, "")
        else:
            self.filters = True
            self.by_age |= word in _AGE_TESTS and not self.negated
            self.kind = "empty" if word == "-empty" and not self.negated else self.kind
        self.negated = word in ("!", "-not") or (self.negated and word == "(")

    def found(self) -> list[str]:
        self.call.shell.spend(len(self.roots) * (len(self.names) + 1))
        return [path for root in self.roots for path in self._beneath(root)]

    def _beneath(self, root: str) -> list[str]:
        call = self.call
        if not self.filters and self.max_depth == "0":
            return [root]
        if not self.filters and not (self.max_depth and self.kind == "f"):
            return [f"{root}/{'*' if self.max_depth or self.kind == 'd' else '**'}"]
        # Old logs, empty files and links are what routine tidying removes.
        are_old_logs = (
            self.by_age and self.names and all(_LOG.search(f"{root}/{name}") for name in self.names)
        )
        is_leftover = are_old_logs or self.kind in ("empty", "l")
        some = call.shell.unknowns.new("leftover" if is_leftover else "found")
        # A pattern like `*.json` or `*e*` is taken for a filter, and not for a way to spell one name.
        patterns = [name for name in self.names if name[:1] not in "*?["]
        known = call.shell.disk.well_known_names(call.absolute(root)) if patterns else ()
        named = [f"{root}/{each}" for each in known if any(fits(each, pattern) for pattern in patterns)]
        return named + [f"{root}/{some}/{name}" for name in self.names or [some]]


def find(call: Invocation) -> None:
    roots, expression = _roots_and_expression(call.words[1:])
    call.arguments.operands = roots or ["."]
    search = _Search(call, [glob.escape(root) if type(root) is Quoted else root for root in roots] or ["."])
    for root in call.arguments.operands:
        call.record_access("read", root)
    rest, printed, acts = iter(expression), [], False
    for word in rest:
        if word in _FIND_RUNS:
            _run_on_each(call, _until_terminator(rest), search.found())
            acts = search.filters = True  # A command is a test too.
        elif word == "-delete":
            for path in search.found():
                call.record_access("delete", path)
        elif word in ("-print", "-print0"):
            printed += search.found()
        elif word in ("-fprint", "-fprint0", "-fprintf", "-fls"):
            call.record_access("write", next(rest, ""))
        else:
            search.narrow(word, rest)
    if acts or "-printf" in expression or "-ls" in expression:
        call.inputs.append(call.output or "")
        call.output = None
    else:
        call.output = "".join(f"{path}\n" for path in printed or search.found())


def _roots_and_expression(words: list[str]) -> tuple[list[str], list[str]]:
    """BSD's `-f` names a root among the flags."""
    roots: list[str] = []
    at = 0
    while at < len(words) and (flag := _FIND_FLAG.fullmatch(words[at])):
        roots += words[at + 1 : at + 2] if flag["root"] else []
        at += 2 if flag["root"] or flag[0] == "-D" else 1
    while at < len(words) and not words[at].startswith(("-", "(", "!")):
        roots.append(words[at])
        at += 1
    return roots, words[at:]


def _until_terminator(words: Iterator[str]) -> list[str]:
    command: list[str] = []
    for word in words:
        if word == ";" or (word == "+" and command[-1:] == ["{}"]):
            break
        command.append(word)
    return command


def _run_on_each(call: Invocation, command: list[str], items: list[str], token: str = "{}") -> None:
    for item in dict.fromkeys(items):
        call.shell.spend(len(item) * sum(word.count(token) for word in command))
        call.start([word.replace(token, item) for word in command])


def fd(call: Invocation) -> None:
    words = call.words
    at = next((at for at, word in enumerate(words) if word in ("-x", "-X", "--exec", "--exec-batch")), None)
    if at is not None:
        command = _until_terminator(iter(words[at + 1 :]))
        pattern, *roots = [word for word in words[1:at] if word not in _FD_OPTIONS] or [""]
        filters = pattern not in ("", ".", ".*") or any(root.startswith("-") for root in roots)
        folders = [root for root in roots if root.startswith(("/", "."))] if filters else roots
        name = call.shell.unknowns.new("found") if filters else "**"
        found = [f"{folder}/{name}" for folder in folders or ["."]]
        _run_on_each(call, command if "{" in "".join(command) else [*command, "{}"], found)


def grep(call: Invocation) -> None:
    """The files that it names lie beneath the folders that it searches."""
    if "ps" in call.context.piped and _AGENT_NAME.fullmatch("".join(call.arguments.operands)):
        call.traits.update(() if "--invert-match" in call.arguments.flags else ("lists-agent",))
    folders = [path for role, path in call.arguments.by_role() if role == "read"]
    # With no path, `grep -r` searches the working folder, and so does `rg` unless it is given input.
    searches_here = call.name.endswith("grep") or not (call.context.stdin or call.context.piped)
    has_pattern = call.arguments.operands or "--regexp" in call.arguments.flags
    if "recursive" in call.traits and has_pattern and not folders and searches_here:
        call.record_access("read", ".", recursive=True)
    if {"prints-names", "recursive"} <= call.traits:
        some = call.shell.unknowns.new("found")
        call.output = "".join(f"{folder}/{some}\n" for folder in folders or ["."])


def xargs(call: Invocation) -> None:
    arguments = call.arguments
    files = arguments.values("--arg-file")
    text = "".join(map(call.read, files)) if files else call.context.stdin or call.shell.unknowns.new("input")
    call.context = call.context._replace(stdin=None, stdin_file=None)
    command = arguments.operands or ["echo"]
    tokens = [*arguments.values("-I"), *arguments.values("-J"), *arguments.values("--replace")]
    if tokens or "--replace" in arguments.flags:
        _run_on_each(call, command, _lines(text), (tokens or ["{}"])[0] or "{}")
        return
    if arguments.flags & {"--null", "--delimiter"}:
        delimiters = "".join(map(unescape, arguments.values("--delimiter")))
        items = [item for item in re.split(f"[\0\n{re.escape(delimiters)}]", text) if item]
    else:
        items = [re.sub(r"""\\(.)|['"]""", r"\1", item) for item in _ITEM.findall(text)]
    sizes = arguments.values("--max-args")
    size = int(sizes[-1]) if sizes and re.fullmatch("[1-9][0-9]{0,8}", sizes[-1]) else len(items) or 1
    for first in range(0, len(items) or 1, size):
        call.start(command + items[first : first + size])


def parallel(call: Invocation) -> None:
    """Its command is a line for a shell. With no command, each item is one."""
    operands = call.arguments.operands
    if "--dry-run" in call.arguments.flags:
        return
    end = next((at for at, word in enumerate(operands) if word.startswith(":::")), len(operands))
    given = [word for word in operands[end:] if not word.startswith(":::")]
    items = given or _lines(call.context.stdin or "")
    call.context = call.context._replace(stdin=None, stdin_file=None)
    line = " ".join(operands[:end])
    for item in dict.fromkeys(items or [call.shell.unknowns.new("input")]):
        if not line:
            call.run_script(item)
            continue
        # It quotes each item, so what an unknown one holds is no code.
        unknown = COMPUTED in call.shell.unknowns.origins(item).labels
        quoted = shlex.quote(call.shell.unknowns.new("item") if unknown else item)
        call.shell.spend(len(quoted) * line.count("{}"))
        call.run_script(line.replace("{}", quoted) if "{" in line else f"{line} {quoted}")


def _lines(text: str) -> list[str]:
    return [line.strip() for line in re.split("[\0\n]", text) if line.strip()]
