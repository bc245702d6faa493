"""A permission rule can never match what it seems to.

For example `Write(path)`, an absolute path with one leading slash, `$HOME` or braces in a path, a regular
expression, a wildcard across `&&`, a URL for a domain, or a tool's name in the wrong case. High for a managed
deny rule, medium for other deny and ask rules or where it may be meant, low for an allow rule, info beside a
twin that works.
"""

from collections.abc import Iterator

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Edit, Finding, Severity
from authz.analysis.audit.rules.flaw import Flaw
from authz.analysis.audit.rules.flaws import flawed_rules
from chain.settings.documents import Rule


def audit(context: Context) -> Iterator[Finding]:
    written = {(rule.decision, rule.text, rule.scope) for rule in context.settings.rules}
    for rule, flaw in context.shared(flawed_rules).items():
        message = f"The {rule.decision} rule `{rule.text}` never matches what it seems to: {flaw.why}."
        edits: tuple[Edit, ...] = ()
        if (rule.decision, flaw.meant, rule.scope) in written:
            fix = f"Remove it: `{flaw.meant}` is there already."
            yield Finding("info", message, rule.place, fix, edits=(Edit(rule.document, "remove", rule.path),))
            continue
        # Fixing an allow rule lets more run, which is for a person to decide.
        if flaw.meant and flaw.certain and rule.decision != "allow":
            edits = (Edit(rule.document, "set", rule.path, flaw.meant),)
        fix = f"Write `{flaw.meant}`." if flaw.meant else flaw.advice
        yield Finding(_severity(rule, flaw), message, rule.place, fix, confirmed=flaw.certain, edits=edits)


def _severity(rule: Rule, flaw: Flaw) -> Severity:
    if rule.decision == "allow":
        return "low"
    return "high" if flaw.certain and rule.decision == "deny" and rule.scope == "managed" else "medium"
