"""Programs that run text or files as code."""

import re
import shlex

from chain.errors import InputError
from chain.shell.catalog import read_data
from chain.shell.invocation import STDIN, Invocation
from chain.shell.programs.actions import describe_script
from chain.shell.programs.code import read_code, run_if_command
from chain.shell.scope import POSITIONAL
from chain.shell.unknowns import MARK

_CRON_JOB = re.compile(rf"(?:^|{MARK})(?:@\w++|[\d*][\d*/,-]*+(?: ++\S++){{4}}) ++(.+)", re.M)


def shell(call: Invocation) -> None:
    flags, operands = call.arguments.flags, call.arguments.operands
    if flags & {"--version", "--help"} or "-n" in call.words[1:2]:
        return
    if call.name == "zsh":
        for name in (*call.arguments.values("-o"), *(flag for flag in flags if flag.startswith("--"))):
            call.shell.set_option(name, on=True)
    if flags & {"-c", "--command"}:
        if operands:
            call.run_script(operands[0], operands[1:])
    elif operands and "-s" not in flags:
        run_file(call, *operands)
    else:
        run_input(call, [call.name, *operands])


def run_input(call: Invocation, arguments: list[str] | None = None) -> None:
    """Follows what a shell reads from standard input. `sh < file` is `sh file`."""
    if (text := _input(call)) is not None:
        call.run_script(text, arguments)


def run_file(call: Invocation, path: str, *arguments: str) -> None:
    if (text := _file(call, path)) is not None:
        call.run_script(text, [path, *arguments])


def serve(call: Invocation, command: str) -> None:
    """Follows a command whose input comes from the network."""
    call.traits.add("downloads")
    call.context = call.context._replace(stdin=call.unknown_output(), stdin_file=None)
    call.run_script(command)


def _input(call: Invocation) -> str | None:
    file = call.context.stdin_file
    return call.written_content(file) if file and not file.startswith("/dev/") else call.context.stdin


def _file(call: Invocation, path: str) -> str | None:
    """A script's text, if the command made it. One that is already on disk is not read."""
    call.record_access("read", path)
    return _input(call) if path in STDIN else call.written_content(path)


def evaluate(call: Invocation) -> None:
    text = " ".join(call.words[2:] if call.words[1:2] == ["--"] else call.words[1:])
    call.runs_as_code(text)
    _note_setup(call, text)
    call.output = call.shell.code(text, call.inner_context())


def _note_setup(call: Invocation, text: str) -> None:
    """The script that a tool like direnv prints may set any variable."""
    if call.shell.environment.is_watched:
        programs = call.shell.unknowns.origins(text).programs
        for program in sorted(programs.intersection(read_data("paths.toml")["set_variables"].split())):
            call.shell.environment.forget(f"the output of `{program}` may change it")


def source(call: Invocation) -> None:
    operands, scope = call.arguments.operands, call.shell.scope
    if operands and (text := _file(call, operands[0])) is not None:
        call.runs_as_code(text)
        _note_setup(call, text)
        outer = scope.choices(POSITIONAL)
        if operands[1:]:
            scope.set(POSITIONAL, tuple(operands[1:]))
        call.output = call.shell.code(text, call.inner_context()._replace(stdin=None))
        scope.set(POSITIONAL, *outer)
    elif operands and call.shell.environment.is_watched:
        _source_variables(call, operands)


def _source_variables(call: Invocation, words: list[str]) -> None:
    """A script on disk is followed only for the variables and targets that it sets."""
    shell, path = call.shell, call.absolute(words[0])
    try:
        content = shell.disk.files.read(path) if shell.disk.files and not call.context.remote else None
    except (OSError, InputError):
        content = None
    other = None
    if content is not None and not shell.disk.is_changed(path):
        arguments = f"set -- {shlex.join(words[1:])}\n" if words[1:] else ""
        text = f"BASH_SOURCE={shlex.quote(path)}\n{arguments}{content.decode(errors='replace')}"
        other = shell.after_sourcing(text, call.context)
    if other:
        shell.environment.adopt(other.environment)
    else:
        shell.environment.forget(f"{shell.unknowns.shown(path)} may change it, and cannot be followed")


def trap(call: Invocation) -> None:
    if len(call.arguments.operands) > 1:
        call.runs_as_code(call.arguments.operands[0])
        call.shell.defer(call.arguments.operands[0], call.inner_context())


def env(call: Invocation) -> None:
    operands = call.arguments.operands
    if strings := call.arguments.values("--split-string"):
        call.run_script(f"env {' '.join(strings)} {shlex.join(operands)}".replace("\\_", " "))
    elif call.output is None:
        call.traits.add("prints-environment")


def nix(call: Invocation) -> None:
    """Every word after `--command` belongs to the command."""
    for at, word in enumerate(call.words):
        if word in ("-c", "--command"):
            call.start(call.words[at + 1 :])
            return


def keys(call: Invocation) -> None:
    """Keys typed into a terminal, which may show a shell."""
    typed = [word for word in call.arguments.operands if word not in ("Enter", "C-m")]
    if len(typed) < len(call.arguments.operands):
        run_if_command(call, " ".join(typed))


def interpreter(call: Invocation) -> None:
    arguments = call.arguments
    given = any(option.role in ("code", "code-file") for option in arguments.options)
    if given or arguments.flags & {"-m", "--version", "--help", "--check", "-c"}:
        return
    # What follows the `--` of php is for the script on its input.
    from_input = not arguments.operands or (call.name.startswith("php") and "--" in arguments.flags)
    run_code_file(call, "-" if from_input else arguments.operands[0])


def run_code_file(call: Invocation, path: str) -> None:
    describe_script(call)
    if re.match("https?://", path):
        call.record_host(path)
        call.traits.add("runs-downloaded-code")
    elif (text := _file(call, path)) is not None:
        read_code(call, text)


def crontab(call: Invocation) -> None:
    for path in call.arguments.operands or ["-"]:
        for command in _CRON_JOB.findall(_file(call, path) or ""):
            run_if_command(call, command)
