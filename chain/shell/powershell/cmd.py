"""The command line of cmd.exe. Built-ins that touch files are followed, and other syntax is a gap."""

import re

from chain import windows_paths
from chain.shell.context import Context
from chain.shell.invocation import Invocation
from chain.shell.powershell.native import run_native
from chain.shell.powershell.paths import Paths
from chain.shell.powershell.state import charge
from chain.shell.scope import export_of
from chain.shell.state import Shell
from chain.shell.unknowns import COMPUTED

_TOKEN = re.compile(
    r'(&&|\|\||[&|\r\n()])|(\d?>&\d)|(\d?>>?|<)|((?:\^.|"[^"\r\n]*+"?|[^\s&|()<>"^]++)++)', re.S
)
_ARGUMENT = re.compile(r'(?:\\"|"(?:\\"(?!\s|$)|[^"])*+"?|[^\s"])++')
_BUILT_IN = re.compile(
    r"(?i)[@,;=]*+(rd|rmdir|del|erase|cd|chdir|dir|echo|copy|move|md|mkdir)(?=[/\\,;=]|\.\.|\.$)(.*)"
)
_SILENT = ("rem", "cls", "ver", "title", "pause", "exit", "dir", "setlocal", "endlocal", "else")
#: The program that does the same.
_SAME = {
    "rd": "rmdir", "rmdir": "rmdir", "del": "rm", "erase": "rm", "copy": "cp", "move": "mv", "ren": "mv",
    "rename": "mv", "md": "mkdir", "mkdir": "mkdir", "type": "cat", "cd": "cd", "chdir": "cd",
    "pushd": "pushd",
}  # fmt: skip


def split_arguments(line: str) -> list[str]:
    """As a Windows program splits its command line."""
    return [re.sub(r'\\(")(?!$)|"', r"\1", word) for word in _ARGUMENT.findall(line)]


def run_cmd(call: Invocation) -> None:
    shell, words = call.shell, call.words[1:]
    text = call.context.stdin
    for at, word in enumerate(words):
        # Git Bash needs the slash doubled.
        if found := re.match(r"(?is)(?:/[a-bd-jl-qs-z](?::\w+)?)*+//?[ckr](.*)", word):
            rest = [each for each in (found[1], *words[at + 1 :]) if each]
            text = " ".join(f'"{each}"' if " " in each and rest[1:] else each for each in rest)
            break
    if not text:
        return
    call.runs_as_code(text)
    shell.spend(len(text))
    charge(shell, len(text) // 8)
    if COMPUTED in shell.unknowns.origins(text).labels:
        shell.gap("cmd runs text that is known only at run time")
    with shell.subshell():
        _run_line(shell, text, call.inner_context()._replace(stdin=None))


def _run_line(shell: Shell, text: str, context: Context) -> None:
    paths = Paths(shell)
    if text[0] == text[-1] == '"' and text.count('"') > 1 and (text[1] == '"' or text.count('"') == 2):
        text = text[1:-1]
    if re.search(r"![\w:]++!|%\w++:[^%]{0,80}%", text):
        shell.gap("cmd computes a variable's value")
    text = re.sub(r"%([\w()]++)%", lambda found: _variable(shell, paths, found[1].upper()), text)
    words: list[str] = []
    opened: list[tuple[str, str]] = []
    redirect, stdin = "", None
    for separator, _, operator, word in _TOKEN.findall(text + "\n"):
        charge(shell, 4)
        word = re.sub(r'"([^"]*)"?|\^(.)', r"\1\2", word, flags=re.S)
        if separator:
            if words or opened:
                output = _run_redirected(shell, words, opened, context._replace(stdin=stdin))
                stdin = output if separator == "|" else None
            words, opened = [], []
        elif operator:
            redirect = operator
        elif word and redirect:
            opened.append((redirect, paths.of(word)))
            redirect = ""
        elif word:
            words.append(word)


def _variable(shell: Shell, paths: Paths, name: str) -> str:
    value = shell.cwd if name == "CD" else paths.variable(name)
    return windows_paths.shown(value).replace("/", "\\")  # A slash would start a switch.


def _run_redirected(shell: Shell, words: list[str], opened: list[tuple[str, str]], context: Context) -> str:
    call = Invocation(shell, [""], context)
    for operator, path in opened:
        if operator == "<":
            context = context._replace(stdin=call.read(path))
    output = _run(shell, words, context) if words else ""
    for operator, path in opened:
        if operator != "<" and path.lower() != "nul":
            call.record_access("write", path)
            call.store(path, output, appends=operator.endswith(">>"))
    if call.accesses:
        shell.runs.append(call.as_run())
    return output


def _run(shell: Shell, words: list[str], context: Context) -> str:
    if found := _BUILT_IN.fullmatch(words[0]):
        words = [found[1], *filter(None, [found[2].lstrip(",;=")]), *words[1:]]
    name, rest = words[0].lstrip("@,;=").lower(), words[1:]
    if name in _SAME:
        return _run_built_in(shell, name, rest, context)
    if name == "echo":
        return " ".join(rest) + "\n"
    if name == "set":
        key, equals, value = " ".join(rest).partition("=")
        if not equals:
            return shell.launch(["env"], context)
        shell.assign(key.upper(), (value,))
        shell.scope.set(export_of(key.upper()), ())
    elif name in ("if", "call", "start"):
        shell.descend()
        inner = _inner_command(shell, name, rest)
        output = _run(shell, inner, context) if inner else ""
        shell.depth -= 1
        return output
    elif name in ("for", "goto", "mklink", "assoc", "ftype", "popd"):
        shell.gap(f"cmd's `{name}` is not followed")
    elif name not in _SILENT:
        return run_native(shell, [words[0].lstrip("@,;="), *rest], context)
    return ""


def _inner_command(shell: Shell, name: str, words: list[str]) -> list[str]:
    if name == "if":
        if not (found := re.match(r"(?i)(?:not )?(?:exist|defined|errorlevel) ", " ".join(words[:3]))):
            shell.gap("cmd's `if` is not followed")
            return []
        return words[found[0].count(" ") + 1 :]
    if name == "start" and (any(word.lower() == "/d" for word in words) or " " in "".join(words[:1])):
        shell.gap("cmd's `start` is not followed")
    first = next((at for at, word in enumerate(words) if not word.startswith("/")), len(words))
    return words[first:]


def _run_built_in(shell: Shell, name: str, words: list[str], context: Context) -> str:
    paths = Paths(shell)
    given = [word.lower() for word in words if re.fullmatch(r"(?:/+[A-Za-z-](?::[\w-]+)?)+", word)]
    operands = [paths.of(word) for word in words if word.lower() not in given]
    if name in ("cd", "chdir"):
        operands = [" ".join(operands) or "."]
    program, flags = _SAME[name], ["--"]
    if program in ("rm", "rmdir"):
        operands = [
            re.sub(r"\*\.\*$", "*", each) for operand in operands for each in re.split("[,;]", operand)
        ]
        if "/s" in "".join(given):
            program, flags = "rm", ["-r", "--"]
            for each in operands:
                paths.check_deleted(shell.disk.joined(shell.cwd, each))
    elif name in ("ren", "rename") and operands[1:]:
        operands[1] = "".join(operands[0].rpartition("/")[:2]) + operands[1]
    charge(shell, 30 + 10 * len(operands))
    return shell.launch([program, *flags, *filter(None, operands)], context)
