"""A key does nothing: it is misplaced, misspelled, mistyped, repeated or voided by another.

For example `allowManagedModsOnly` at the top level, or in the right place beside any `null` option. High if
the key restricts something, else medium. Low or info if it is unknown, or is read as it was meant.

Also a hook that can stop nothing: its matcher is `bash`, `Bash(rm *)` or `mcp__github`, its `if` fits no
call, or it is `async`. High if it is managed, else medium.
"""

from collections.abc import Iterator

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Finding, Severity
from authz.analysis.audit.keys.idle_hooks import idle_hooks
from authz.analysis.audit.keys.ineffective import disabled_by_locks, in_the_wrong_file, sec_default_options
from authz.analysis.audit.keys.misplaced import affects_security, misplaced_keys
from authz.analysis.audit.keys.repair import GRANTS, repair
from authz.analysis.audit.keys.repeated import repeated_keys
from chain.jsontext import lookup
from chain.settings import Problem


def audit(context: Context) -> Iterator[Finding]:
    for problem in context.settings.problems:
        if problem.effect in ("dropped", "replaced"):
            fix, edits = repair(problem, context.machine.version)
            yield Finding(_severity(problem), problem.message, problem.place, fix, edits=edits)
    for document in context.settings.applied():
        yield from repeated_keys(document)
        yield from misplaced_keys(document)
        yield from disabled_by_locks(context, document)
        if document.scope != "managed":
            yield from in_the_wrong_file(context, document)
    yield from sec_default_options(context)
    yield from idle_hooks(context)


def _severity(problem: Problem) -> Severity:
    if problem.effect == "replaced":
        # A quoted boolean is read as it was meant.
        return "low" if lookup(problem.document.written, *problem.path) in ("true", "false") else "medium"
    matters = affects_security(problem.path) and GRANTS.isdisjoint(problem.path)
    return "high" if matters and problem.document.scope == "managed" else "medium"
