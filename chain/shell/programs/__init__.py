"""What programs do. The data gives each argument a role; a handler covers what data cannot say."""

from collections.abc import Callable

from chain.shell.invocation import Invocation
from chain.shell.programs import (
    builtin_commands,
    consoles,
    copying,
    finding,
    git,
    network,
    printing,
    shells,
    signals,
)
from chain.shell.programs.roles import apply_roles
from chain.shell.scope import CWD

HANDLERS: dict[str, Callable[[Invocation], None]] = {
    "alias": builtin_commands.alias,
    "cat": printing.cat,
    "cd": builtin_commands.cd,
    "console": consoles.console,
    "copy": copying.copy,
    "crontab": shells.crontab,
    "dd": copying.dd,
    "declare": builtin_commands.declare,
    "download": network.download,
    "echo": printing.echo,
    "env": shells.env,
    "eval": shells.evaluate,
    "fd": finding.fd,
    "find": finding.find,
    "git": git.git,
    "git-checkout": git.checkout,
    "git-config": git.config,
    "git-top": git.top_level,
    "grep": finding.grep,
    "interpreter": shells.interpreter,
    "keys": shells.keys,
    "kill": signals.kill,
    "let": builtin_commands.let,
    "ls": printing.ls,
    "parallel": finding.parallel,
    "path": printing.path,
    "printenv": printing.printenv,
    "printf": printing.printf,
    "pwd": printing.pwd,
    "read": builtin_commands.read,
    "reorder": printing.reorder,
    "saver": copying.saver,
    "sed": copying.sed,
    "set": builtin_commands.set_positional,
    "shell": shells.shell,
    "shift": builtin_commands.shift,
    "signal": signals.by_name,
    "socat": network.socat,
    "source": shells.source,
    "ssh": network.ssh,
    "tar": copying.tar,
    "tee": copying.tee,
    "trap": shells.trap,
    "unset": builtin_commands.unset,
    "xargs": finding.xargs,
}


def describe(call: Invocation) -> None:
    scope = call.shell.scope
    folder = scope.choices(CWD)
    if "evaluates-subscripts" in call.traits:
        call.shell.check_subscripts(" ".join(call.words))
    apply_roles(call)
    if call.arguments.flags and not call.arguments.program.key:
        copying.unlisted(call)
    if "changes-folder" in call.traits:
        call.record_access("write", ".")
    if "prints-setup" in call.traits:
        printing.setup(call)
    moved = scope.choices(CWD) != folder and "keeps-shell" not in call.traits
    for handler in call.arguments.handlers:
        HANDLERS[handler](call)
    if moved:  # A program's own change of folder ends with it.
        scope.set(CWD, *folder)
