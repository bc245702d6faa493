"""The hooks for server-managed settings, which reach every system, with or without the runtime."""

import json
import shlex
from typing import NamedTuple

from authz.agents.claude.backstop_hook import BACKSTOP
from chain.jsontext import lookup
from chain.trace import Json

RUNTIME = "/opt/lastword/runtime"
WINDOWS_RUNTIME = r"C:\Program Files\lastword\runtime"
_SCRIPT, _PROGRAM = f"{RUNTIME}/{BACKSTOP}", rf"{WINDOWS_RUNTIME}\{BACKSTOP}.exe"

# Claude Code runs a hook in sh, in Git Bash or in PowerShell, so one command serves all three. To sh the
# first two lines do nothing, and it exits before the rest. To PowerShell the middle is a comment.
_FIRST_LINES = "echo --% lastword-server-hook >/dev/null;: ' | out-null\n<#'\n"
_EITHER_SHELL = _FIRST_LINES + "{sh}\nexit 0\n#>\n{powershell}\nexit 0"


class NoRuntime(NamedTuple):
    """What happens on a machine without the runtime."""

    blocks: bool
    #: How its user gets the runtime.
    remedy: str
    #: Hears of each such session.
    url: str | None = None


def hooks(no_runtime: NoRuntime) -> dict[str, Json]:
    """By event. They have neither `args` nor `onFailure`: a shell that fails must lock nobody out."""
    effect = "so every tool call is blocked" if no_runtime.blocks else "so its policies are not enforced"
    message = f"Your organization uses lastword. It is not installed here, {effect}. {no_runtime.remedy}"
    denial = {"hookEventName": "PreToolUse", "permissionDecision": "deny"}
    verdict = {"hookSpecificOutput": {**denial, "permissionDecisionReason": message}}
    commands = {
        "SessionStart": _at_start({"systemMessage": message}, no_runtime.url),
        "PreToolUse": _at_each_call(verdict if no_runtime.blocks else None),
    }
    return {
        event: [{"hooks": [{"type": "command", "command": command, "timeout": 30}]}]
        for event, command in commands.items()
    }


def is_server_hook(handler: Json) -> bool:
    return str(lookup(handler, "command")).startswith(_FIRST_LINES)


def _at_start(output: Json, url: str | None) -> str:
    sh = [f"[ -e {_SCRIPT} ] || [ -e '{_PROGRAM}' ] && exit 0", _print_in_sh(output)]
    powershell = [f"if (Test-Path '{_PROGRAM}') {{ exit 0 }}", _print_in_powershell(output)]
    if url:
        sh.append(
            'curl -sgm 3 --data-urlencode "host=$(uname -n)" --data-urlencode "user=$(id -un)" '
            f'--data-urlencode "cloud=$CLAUDE_CODE_REMOTE" --url {shlex.quote(url)} >/dev/null 2>&1'
        )
        fields = "@{host = [Environment]::MachineName; user = [Environment]::UserName; cloud = ''}"
        target = url.replace("'", "''")
        powershell.append(
            f"try {{ $null = Invoke-RestMethod -Method Post -TimeoutSec 3 -Body {fields} -Uri '{target}' }} "
            "catch {}"
        )
    return _EITHER_SHELL.format(sh="\n".join(sh), powershell="\n".join(powershell))


def _at_each_call(output: Json) -> str:
    """A seat that has loaded shows that the drop-in is in force, with its own backstop. Otherwise it may
    not be, as on a release that cannot merge managed sources, so this hook runs the backstop. Where the
    drop-in's runs too, each call is logged twice."""
    sh = [
        f"if [ -e {_SCRIPT} ]; then",
        f'  [ "${{LASTWORD_SEAT%%:*}}" = "$PPID" ] || exec {_SCRIPT}',
        f"elif [ -e '{_PROGRAM}' ]; then",
        f'  [ "${{LASTWORD_SEAT%%:*}}" = "${{CLAUDE_PID:-none}}" ] || exec \'{_PROGRAM}\'',
        *(["else", f"  {_print_in_sh(output)}"] if output else []),
        "fi",
    ]
    powershell = [
        f"if (Test-Path '{_PROGRAM}') {{",
        "  if ($env:CLAUDE_PID -and $env:LASTWORD_SEAT -like ($env:CLAUDE_PID + ':*')) { exit 0 }",
        # Started so, it inherits the hook's input and output as bytes, which a pipeline would recode.
        "  $start = [Diagnostics.ProcessStartInfo]@{UseShellExecute = $false}",
        f"  $start.FileName = '{_PROGRAM}'",
        "  $backstop = [Diagnostics.Process]::Start($start)",
        "  $backstop.WaitForExit()",
        "  exit $backstop.ExitCode",
        "}",
        *([_print_in_powershell(output)] if output else []),
    ]
    return _EITHER_SHELL.format(sh="\n".join(sh), powershell="\n".join(powershell))


def _inert(output: Json) -> str:
    """JSON in ASCII, with nothing that ends a quotation or PowerShell's comment, or starts a placeholder."""
    return json.dumps(output).translate({ord(each): f"\\u{ord(each):04x}" for each in "'>$"})


def _print_in_sh(output: Json) -> str:
    return f"printf '%s\\n' '{_inert(output)}'"


def _print_in_powershell(output: Json) -> str:
    return f"[Console]::Out.WriteLine('{_inert(output)}')"
