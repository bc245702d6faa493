"""A hook's `command` is a shell, Perl, Ruby or PHP with no script, so it runs its input.

That includes any command in a tool call's text. `args` is no help: Claude Code before 2.1.139 ignores it. The
backstop of lastword 0.1.0 is such a hook. High, even where the hook is not in force, since another release or
login may run it.
"""

import re
from collections.abc import Iterator

from authz.agents.claude.backstop_hook import runs_its_input
from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Finding
from authz.deploy.health import declared_hooks
from chain.settings import SettingsHook
from chain.versions import Since

# In these languages a double-quoted string can hold a command. Python and JavaScript read JSON as data.
_INTERPRETER = re.compile(
    r"""\s*["']?((\S*/)?env\s+)?(\S*/|[a-z]:[^"']*[/\\])?"""
    r"(sh|ash|bash|dash|m?ksh|zsh|t?csh|fish|perl|ruby|php|pwsh|powershell|cmd)"
    r"""[\d.]*(\.exe)?["']?(\s+-[a-zA-Z-]+)*\s*""",
    re.IGNORECASE,
)
_MAX_COMMAND = 1000


def audit(context: Context) -> Iterator[Finding]:
    for hook in (*declared_hooks(context.machine, context.settings), *context.lineup.hooks):
        command = hook.handler.get("command", "")
        if (
            hook.handler["type"] == "command"
            and len(command) < _MAX_COMMAND
            and _INTERPRETER.fullmatch(command)
        ):
            yield _finding(hook)


def _finding(hook: SettingsHook) -> Finding:
    is_ours = runs_its_input(hook.handler)
    name = "The backstop of lastword 0.1.0" if is_ours else f"This `{hook.event}` hook"
    when = (
        f"On Claude Code before {Since.HOOK_ARGS}, which ignores `args`,"
        if hook.handler.get("args")
        else "So"
    )
    fix = "Name the script in `command`: by itself, or after the interpreter with no `args`."
    return Finding(
        "high",
        f"{name} has only `{hook.handler['command']}` as its `command`. {when} it runs the hook's input as a "
        "script, with any command that a tool call's text holds.",
        hook.place,
        "Deploy again, and replace any copy of this hook in other settings." if is_ours else fix,
    )
