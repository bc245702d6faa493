"""The command line of `pwsh` and `powershell`."""

import base64

from chain.shell.invocation import Invocation
from chain.shell.powershell.heap import charge
from chain.shell.powershell.interpreter import PowerShell

#: Each option with its shortest form. Any longer start of its name counts too.
_OPTIONS = {
    "commandwithargs": "commandw", "cwa": "cwa", "command": "c", "file": "f", "encodedcommand": "e",
    "ec": "ec", "workingdirectory": "wo", "wd": "wd", "help": "h", "?": "?", "version": "v",
}  # fmt: skip
_WITH_VALUE = {
    "executionpolicy": "ex", "ep": "ep", "windowstyle": "w", "inputformat": "inp", "if": "if",
    "outputformat": "o",
    "of": "of", "configurationname": "config", "configurationfile": "configurationf", "custompipename": "cus",
    "settingsfile": "settings", "psconsolefile": "psc", "encodedarguments": "encodeda", "ea": "ea",
}  # fmt: skip


def run_powershell(call: Invocation) -> None:
    shell, words = call.shell, call.words[1:]
    charge(shell, 3 * len(words))
    with shell.subshell():
        powershell = PowerShell(shell, call.inner_context())
        at, option = 0, ""
        while at < len(words) and (option := _option(words[at])):
            at += 1
            if option in ("workingdirectory", "wd") and words[at:]:
                call.change_folder(powershell.paths.of(words[at]))
            elif option == "version" and words[at:]:
                pass  # Windows PowerShell takes the version to start.
            elif option in _OPTIONS:
                break
            at += option in _WITH_VALUE or option in _OPTIONS
            option = ""
        rest = words[at:]
        if option in ("help", "?", "version"):
            return
        arguments: list[str] = []
        if option in ("encodedcommand", "ec"):
            call.traits.add("runs-decoded-code")
            text = _decoded("".join(rest[:1]))
        elif rest in ([], ["-"]):
            text = call.context.stdin or ""
        elif option in ("commandwithargs", "cwa"):
            text, *arguments = rest
        elif option == "file" or (not option and rest[0].lower().endswith(".ps1") and " " not in rest[0]):
            path, *arguments = powershell.paths.of(rest[0]), *rest[1:]
            call.record_access("read", path)
            text = call.written_content(path) or ""
        else:
            text = " ".join(rest)
        call.runs_as_code(text)
        output = powershell.run(text, tuple(arguments))
    call.output = shell.unknowns.computed("output", call.unknown_output(), *output)


def _option(word: str) -> str:
    """The option's name, `other` for a switch, and nothing for a word that is no option."""
    name = word.lstrip("-\u2013\u2014\u2015/").lower()
    for option, shortest in (_OPTIONS | _WITH_VALUE).items():
        if name != word.lower() and name.startswith(shortest) and option.startswith(name):
            return option
    return "other" if name != word.lower() and name.isalpha() else ""


def _decoded(text: str) -> str:
    try:
        return base64.b64decode(text).decode("utf-16-le")
    except ValueError:
        return ""
