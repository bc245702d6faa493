"""Programs that PowerShell or cmd start: their Windows spellings, and Windows' own tools."""

import re

from chain.shell.arguments import Arguments
from chain.shell.catalog import UNLISTED, program_named, read_data
from chain.shell.context import Context
from chain.shell.invocation import Invocation
from chain.shell.powershell.heap import charge
from chain.shell.powershell.paths import DATA, Paths
from chain.shell.state import Shell

_EXTENSION = re.compile(r"(?i)\.(?:exe|cmd|bat|com)$")
#: These read their arguments as text of their own.
_SHELLS = ("cmd", "pwsh", "powershell")
_INSTALLERS = ("msiexec", "wscript", "cscript")


def run_native(shell: Shell, words: list[str], context: Context) -> str:
    charge(shell, 30 + sum(10 + len(word.partition("=")[0]) // 4 * word.startswith("-") for word in words))
    paths = Paths(shell)
    path = paths.of(words[0])
    folder, slash, name = path.rpartition("/")
    plain = _EXTENSION.sub("", name).lower()
    call = Invocation(shell, [path, *words[1:]], context, Arguments(UNLISTED))
    if (text := call.written_content(path)) is not None and name.lower().endswith((".bat", ".cmd")):
        return shell.launch(["cmd", "/c", text], context)
    if text is None and (paths.is_windows or plain != name.lower() or program_named(plain).key):
        path = folder + slash + plain
    arguments = words[1:] if plain in _SHELLS else [paths.in_argument(word) for word in words[1:]]
    output = shell.launch([path, *arguments], context)
    call.name = plain
    _windows_tool(call, paths, arguments)
    if call.traits or call.accesses:
        shell.runs.append(call.as_run())
    return output


def redirect_output(call: Invocation, targets: list[tuple[str, str]], output: str) -> None:
    """Writes to each path, by the operator before it, and records the redirections as a run."""
    for operator, path in targets:
        if path.lower() != "nul":
            call.record_access("write", path)
            call.store(path, output, appends=operator.endswith(">>"))
    if call.accesses:
        call.shell.runs.append(call.as_run())


def _windows_tool(call: Invocation, paths: Paths, arguments: list[str]) -> None:
    shell, name, line = call.shell, call.name, " ".join(call.words[1:]).lower()
    switches = {word.lower() for word in call.words[1:] if re.fullmatch(r"/[\w:]+", word)}
    operands = [paths.of(word) for word in call.words[1:] if word.lower() not in switches]
    pattern = read_data(f"{DATA}/windows.toml")["changes_system"].get(name)
    if pattern is not None and re.search(pattern, line[:2000]):
        shell.gap(f"what {name} changes is not known")
    elif name == "format" and re.match(r"[a-z]:", line):
        call.traits.add("overwrites-disk")
    elif name in _INSTALLERS:
        for word in arguments:
            call.runs_as_code(call.written_content(word) or "")
            if re.match("https?://", word):
                call.traits.add("runs-downloaded-code")
    elif name in ("robocopy", "xcopy") and operands[1:] and "/l" not in switches:
        call.record_access("read", operands[0], recursive=True)
        call.record_access("write", operands[1], recursive=True)
        if switches & {"/mir", "/purge"}:
            call.record_access("delete", operands[1], recursive=True)
        if switches & {"/move", "/mov"}:
            call.record_access("delete", operands[0], recursive=True)
    elif name == "taskkill":
        for image in re.findall(r"[/-]im (\S+)", line):
            if image in ("*", "*.exe") and "/fi" not in switches:
                call.traits.add("signals-group")
            shell.launch(["pkill", "--", image.removesuffix(".exe")], call.inner_context())
    elif name == "wsl":
        _wsl(call)


def _wsl(call: Invocation) -> None:
    words = call.words[1:]
    while words[:1] and words[0] in ("-d", "--distribution", "-u", "--user", "--cd"):
        words = words[2:]
    if words[:1] == ["--unregister"]:
        call.traits.add("overwrites-disk")
    elif words[:1] in (["-e"], ["--exec"]):
        call.start(words[1:])
    elif words and (words[0] == "--" or not words[0].startswith("-")):
        call.run_script(" ".join(f'"{word}"' if " " in word else word for word in words if word != "--"))
