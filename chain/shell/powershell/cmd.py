"""The command line of cmd.exe. Built-ins that touch files are followed, and other syntax is a gap."""

import re

from chain import windows_paths
from chain.shell.context import Context
from chain.shell.invocation import Invocation
from chain.shell.powershell.heap import charge
from chain.shell.powershell.native import redirect_output, run_native
from chain.shell.powershell.paths import Paths
from chain.shell.scope import export_of
from chain.shell.state import Shell
from chain.shell.unknowns import COMPUTED

_TOKEN = re.compile(
    r'(&&|\|\||[&|\n\x1a])|\d?>&\d|(\d?>>?|<)|([()]|[^\S\n]++|(?>\^\n?.|"[^"\n]*+"?|[^\s\x1a&|()<>"^]++)++)',
    re.S,
)
_ARGUMENT = re.compile(r'(?>\\"|"(?>\\"(?!\s|$)|[^"])*+"?|[^\s"])++')
#: Built-ins also take `,`, `;` and `=` for spaces.
_WORD = r'(?>"[^"]*+"?|[^\s,;="])++'
#: What may stand before a command's name, including the conditions that are followed.
_PREFIX = re.compile(
    rf"(?i)(?>[@\s,;=]|(?:else|call|if[\s,;=]++(?:not\s++)?(?:exist|defined|errorlevel)[\s,;=]++{_WORD})"
    r"(?![^\s,;=]))*+"
)
#: A name needs no space before a switch, nor a built-in's before a path.
_NAME = re.compile(
    rf'(?i)(?:rd|rmdir|del|erase|cd|chdir|dir|echo|copy|move|md|mkdir)(?=[\\"]|\.(?!\w))|[a-z][\w.-]*+(?=/)|{_WORD}'
)
_JOINED_SWITCHES = re.compile(r'(?i)^((?>/[a-z])++)(?=")|(?<=[^/])((?:/[sq]){1,2})$')
_VARIABLE = re.compile(r'%([^%\s:"]++)%|%(~[a-z]*+\d|(?<!\S.)[\d*](?!\S))')
_SILENT = ("rem", "cls", "ver", "title", "pause", "exit", "dir", "setlocal", "endlocal")
_NOT_FOLLOWED = ("if", "for", "goto", "assoc", "ftype", "popd")
#: The program that does the same.
_SAME = {
    "rd": "rmdir", "rmdir": "rmdir", "del": "rm", "erase": "rm", "copy": "cp", "move": "mv", "ren": "mv",
    "rename": "mv", "md": "mkdir", "mkdir": "mkdir", "type": "cat", "cd": "cd", "chdir": "cd",
    "pushd": "pushd", "mklink": "ln",
}  # fmt: skip


def split_arguments(line: str) -> list[str]:
    """As a Windows program splits its command line."""
    return [re.sub(r'\\(")(?!$)|"', r"\1", word) for word in _ARGUMENT.findall(line)]


def run_cmd(call: Invocation) -> None:
    shell, words = call.shell, call.words[1:]
    context = call.inner_context()
    text = context.stdin
    for at, word in enumerate(words):
        # Git Bash needs the slash doubled.
        if found := re.match(r"(?is)(?>/[a-bd-jl-qs-z](?::\w+)?)*+//?[ckr](.*)", word):
            rest = [each for each in (found[1], *words[at + 1 :]) if each]
            text = " ".join(f'"{each}"' if " " in each and rest[1:] else each for each in rest)
            break
    else:
        context = context._replace(stdin=None)
    if not text:
        return
    call.runs_as_code(text)
    shell.spend(len(text))
    charge(shell, len(text) // 8)
    if COMPUTED in shell.unknowns.origins(text).labels:
        shell.gap("cmd runs text that is known only at run time")
    with shell.subshell():
        # What it prints stays unknown, but may hold what its commands print.
        call.inputs.append(_run_line(shell, text.replace("\r", ""), context))


def _run_line(shell: Shell, text: str, context: Context) -> str:
    paths = Paths(shell)
    if text.count('"') > 1 and text[0] == text[-1] == '"' and (text[1] == '"' or text.count('"') == 2):
        text = text[1:-1]
    if re.search(r"![\w:]++!|%\w++:[^%]{0,80}%", text):
        shell.gap("cmd computes a variable's value")
    text = _VARIABLE.sub(lambda found: _variable(shell, paths, (found[1] or found[2]).upper()), text)
    line: list[str] = []
    opened: list[tuple[str, str]] = []
    # The input and the output of the whole line, and of each open `(`.
    blocks: list[tuple[str | None, list[str]]] = [(context.stdin, [])]
    redirect, stdin, closed = "", context.stdin, ""
    for separator, operator, written in _TOKEN.findall(text + "\n"):
        charge(shell, 2)
        # Elsewhere, parentheses are plain text.
        if (written == ")" and len(blocks) > 1) or (written == "(" and _starts_command(shell, "".join(line))):
            separator = written
        piece = re.sub(r'("[^"]*"?)|\^\n?(.)', r"\1\2", written, flags=re.S)
        if separator:
            output = _run_redirected(shell, "".join(line), opened, context._replace(stdin=stdin), closed)
            blocks[-1][1].append("" if separator == "|" else output)
            if separator == "(":
                blocks.append((stdin, []))
            closed = "".join(blocks.pop()[1]) if separator == ")" else ""
            stdin = output if separator == "|" else blocks[-1][0]
            line, opened, redirect = [], [], ""
        elif operator:
            redirect = operator
        elif redirect and piece.strip():
            opened.append((redirect, paths.of(piece.replace('"', ""))))
            redirect = ""
        else:
            line.append(piece)
    return "".join(blocks[0][1])


def _variable(shell: Shell, paths: Paths, name: str) -> str:
    value = shell.cwd if name == "CD" else paths.variable(name)
    return windows_paths.shown(value).replace("/", "\\")  # A slash would start a switch.


def _starts_command(shell: Shell, before: str) -> bool:
    shell.spend(len(before))
    return _name_and_rest(before)[0].lower() in ("", "if", "for", "do")


def _name_and_rest(line: str) -> tuple[str, str]:
    line = _PREFIX.sub("", line, count=1)
    found = _NAME.match(line)
    return (found[0].replace('"', ""), line[found.end() :]) if found else ("", "")


def _run_redirected(
    shell: Shell, line: str, opened: list[tuple[str, str]], context: Context, closed: str
) -> str:
    """`closed` is the output of the block that has just ended, if any. The redirections are then its own."""
    shell.spend(len(closed))
    call = Invocation(shell, [""], context)
    for operator, path in opened:
        if operator == "<":
            context = context._replace(stdin=call.read(path))
    output = closed + _run(shell, line, context)
    redirect_output(call, [each for each in opened if each[0] != "<"], output)
    return output


def _run(shell: Shell, line: str, context: Context) -> str:
    written, rest = _name_and_rest(line)
    name, text = written.lower(), rest.replace('"', "").strip()
    if name in _SAME:
        return _run_built_in(shell, name, rest, context)
    if name == "echo":
        return text + "\n"
    if name == "set":
        key, equals, value = text.partition("=")
        if not equals:
            return shell.launch(["env"], context)
        shell.assign(key.upper(), (value,))
        shell.scope.set(export_of(key.upper()), ())
    elif name == "start":
        if re.search(r"(?i)(?<!\S)/(?:d|node\b|affinity\b|machine\b)", rest):
            shell.gap("cmd's `start` is not followed")
        shell.descend()
        shell.spend(len(rest))
        # The first quoted word is the window's title.
        output = _run(shell, re.sub(r'^(?>\s|/\w++)*+(?:"[^"]*+"(?>\s|/\w++)*+)?', "", rest), context)
        shell.depth -= 1
        return output
    elif name in _NOT_FOLLOWED:
        shell.gap(f"cmd's `{name}` is not followed")
    elif "%" in name:
        shell.gap("a program's name is known only at run time")
    elif name and name not in _SILENT:
        return run_native(shell, [written, *split_arguments(rest.lstrip(",;="))], context)
    return ""


def _run_built_in(shell: Shell, name: str, rest: str, context: Context) -> str:
    paths = Paths(shell)
    parts = (part for word in re.findall(_WORD, rest) for part in _JOINED_SWITCHES.split(word))
    words = [part.replace('"', "") for part in parts if part]
    given = {word.lower() for word in words if re.fullmatch(r"(?:/+[A-Za-z-](?::[\w-]+)?)+", word)}
    operands = [paths.of(word) for word in words if word.lower() not in given]
    if name in ("cd", "chdir"):
        operands = [" ".join(operands) or "."]
    program, flags = _SAME[name], ["--"]
    if program in ("rm", "rmdir"):
        operands = [re.sub(r"\*\.\*$", "*", each) for each in operands]
        if "/s" in "".join(given):
            program, flags = "rm", ["-r", "--"]
            for each in operands:
                paths.check_deleted(shell.disk.joined(shell.cwd, each))
    elif name == "mklink":
        flags, operands = ["-T", *(() if given & {"/h", "/j"} else ("-s",)), "--"], operands[::-1]
    elif name in ("ren", "rename") and operands[1:]:
        operands[1] = "".join(operands[0].rpartition("/")[:2]) + operands[1]
    charge(shell, 30 + 10 * len(operands))
    return shell.launch([program, *flags, *filter(None, operands)], context)
