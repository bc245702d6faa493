"""What programs do. The data gives each argument a role; a handler covers what data cannot say."""

from chain.shell.catalog import function_named
from chain.shell.invocation import Invocation
from chain.shell.programs.actions import describe_actions
from chain.shell.programs.roles import apply_roles
from chain.shell.scope import CWD


def describe(call: Invocation) -> None:
    scope = call.shell.scope
    folder = scope.choices(CWD)
    if "evaluates-subscripts" in call.traits:
        call.shell.check_subscripts(" ".join(call.words))
    apply_roles(call)
    if call.arguments.flags and not call.arguments.program.key:
        function_named("programs", "copying.unlisted")(call)
    if "changes-folder" in call.traits:
        call.record_access("write", ".")
    if "prints-setup" in call.traits:
        function_named("programs", "printing.setup")(call)
    moved = scope.choices(CWD) != folder and "keeps-shell" not in call.traits
    if moved and call.traits.isdisjoint(("remote", "elsewhere")):
        call.folder = call.shell.cwd
    for handler in call.arguments.handlers:
        function_named("programs", handler)(call)
    describe_actions(call)
    if moved:  # A program's own change of folder ends with it.
        scope.set(CWD, *folder)
