"""The rules in force that do not match what they seem to."""

from authz.analysis.audit.context import Context
from authz.analysis.audit.rules import commands, names, paths
from authz.analysis.audit.rules.flaw import Flaw
from chain.machine import Machine
from chain.rule_syntax import parse_rule
from chain.settings.documents import Rule

#: A rule may have several flaws, as `write(/etc/**)` has. No real one has more than this.
_MAX_FLAWS = 4


def flawed_rules(context: Context) -> dict[Rule, Flaw]:
    """Each with its first flaw, and the rule meant once every flaw is fixed. Use `context.shared`."""
    flaws = ((rule, _combined_flaw(rule, context.machine)) for rule in context.settings.rules)
    return {rule: flaw for rule, flaw in flaws if flaw}


def _combined_flaw(rule: Rule, machine: Machine) -> Flaw | None:
    flaw = _flaw_in(rule, machine)
    for _ in range(_MAX_FLAWS):
        if not (flaw and flaw.meant and (further := _flaw_in(rule._replace(text=flaw.meant), machine))):
            break
        flaw = further._replace(
            why=f"{flaw.why}; and {further.why}", certain=flaw.certain and further.certain
        )
    return flaw


def _flaw_in(rule: Rule, machine: Machine) -> Flaw | None:
    form = parse_rule(rule.text)
    return (
        names.of_name(rule, form)
        or paths.of_path(rule, form, machine)
        or commands.of_command(rule, form)
        or names.of_specifier(rule, form)
    )
