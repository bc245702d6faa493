"""Whether a push reaches a branch that others build on. It is looked up only for pushes that lose commits."""

import re

from chain.shell.invocation import Invocation
from chain.shell.programs.git import SWITCHED_TO
from chain.shell.targets.git import pushed_branches
from chain.shell.targets.lookup import Lookup

_MAIN = re.compile(
    r"(?i)main|master|trunk|default|mainline|dev|develop(ment)?|prod(uction)?|live|staging|stable|releases?(/.*|-v?\d.*)?"
)


def note_main_branch(call: Invocation) -> None:
    """A rewritten branch that cannot be known counts. A deleted one does not: scripts tidy up in loops."""
    call.shell.step(0, 2)
    outcomes = Lookup(call).outcomes(pushed_branches)
    names = {name for outcome in outcomes for name in outcome.values}
    is_unknown = not names or any(outcome.unknown for outcome in outcomes)
    refspecs = call.arguments.operands[1:]
    if not refspecs or "HEAD" in refspecs or "@" in refspecs:
        switched = call.shell.scope.choices(SWITCHED_TO)
        if None not in switched:
            names, is_unknown = set(), False
        names.update(value[0] for value in switched if value)
        is_unknown |= () in switched
    elif names and not any(":" not in each and each not in names for each in refspecs):
        is_unknown = False  # The text names them all, though git's settings were not found.
    is_main = any(map(_MAIN.fullmatch, names))
    if "forces-push-with-lease" in call.traits and (is_main or is_unknown):
        call.traits.add("rewrites-main-branch")
    deleted = [each[1:].removeprefix("refs/heads/") for each in refspecs if each.startswith(":")]
    if (is_main and "--delete" in call.arguments.flags) or any(map(_MAIN.fullmatch, deleted)):
        call.traits.add("destroys-repository")
