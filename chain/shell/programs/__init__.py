"""What programs do. The data gives each argument a role; a handler covers what data cannot say."""

from collections.abc import Callable
from functools import cache

from chain.shell.invocation import Invocation
from chain.shell.programs import (
    actions,
    builtin_commands,
    consoles,
    copying,
    finding,
    git,
    network,
    printing,
    scratch,
    shells,
    signals,
    windows,
    zsh,
)
from chain.shell.programs.roles import apply_roles
from chain.shell.scope import CWD

MODULES = (
    builtin_commands,
    consoles,
    copying,
    finding,
    git,
    network,
    printing,
    scratch,
    shells,
    signals,
    windows,
    zsh,
)
_BY_NAME = {module.__name__.rpartition(".")[2]: module for module in MODULES}


@cache
def handler_named(name: str) -> Callable[[Invocation], None]:
    """The function that the data names as `module.function`."""
    module, _, function = name.partition(".")
    handler: Callable[[Invocation], None] = getattr(_BY_NAME[module], function)
    return handler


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
    if moved and call.traits.isdisjoint(("remote", "elsewhere")):
        call.folder = call.shell.cwd
    for handler in call.arguments.handlers:
        handler_named(handler)(call)
    actions.describe_actions(call)
    if moved:  # A program's own change of folder ends with it.
        scope.set(CWD, *folder)
