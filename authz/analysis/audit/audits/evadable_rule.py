"""Another spelling of a command gets past a deny rule.

For example `git push -f` past `Bash(git push --force *)`, `bash -c` past any Bash rule, or `cat .en*` past
`Read(.env)`. Spellings that another deny or ask rule stops are left out, as are those that a policy stops
where lastword enforces. For a draft alone, its `policies/` folder counts, with the baseline. A file gets
one finding for its Bash rules and one for its Read rules, led by the worst.

Medium if a forbidden command, or a read of secrets, then runs with nobody asked: by an allow rule, as a
read-only command, by `sandbox.autoAllowBashIfSandboxed`, or because a mod approves it. Else low. Also medium:
an ask rule that spells a command out, and so outranks a wildcard deny.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Example, Finding, Related
from authz.analysis.audit.rules.evasion_search import Evasion, EvasionSearch
from authz.analysis.audit.rules.flaws import flawed_rules
from authz.analysis.calls import bash
from authz.analysis.terminal import counted
from chain.jsontext import lookup
from chain.permissions.bash.patterns import CommandPattern
from chain.rule_syntax import parse_rule
from chain.settings.documents import Document, Rule
from chain.shell.path_kinds import kinds_of

_ABOUT_SECRETS = re.compile(
    r"\.env(?:rc)?\b|\.(?:pem|key|p12|pfx|jks|tfstate|tfvars)\b|\bid_(?:rsa|ed25519|ecdsa)|\bprintenv\b"
    r"|\.(?:ssh|aws|gnupg|kube)\b|secret|credential|passw|keychain|(?<![a-z])tokens?(?![a-z])",
    re.IGNORECASE,
)
_ADVICE = {
    "ordinary": "Deny those spellings too, or the program as a whole.",
    "indirect": "Keep `Bash` and shells out of the allow rules.",
    "reading": "Set `sandbox.enabled`, which holds every process to Read rules.",
}
_POLICY_HINT = "A lastword policy judges what a command does, however it is spelled."


class _Missed(NamedTuple):
    rule: Rule
    evasion: Evasion
    is_secret: bool

    @property
    def rank(self) -> tuple[bool, bool, bool]:
        return bool(self.evasion.runs), self.is_secret, self.evasion.kind == "ordinary"


def audit(context: Context) -> Iterator[Finding]:
    if not any(rule.decision == "deny" for rule in context.settings.rules):
        return
    search, flawed = EvasionSearch(context), context.shared(flawed_rules)
    is_sandboxed = lookup(context.settings.effective, "sandbox", "enabled") is True
    # The advice is the same for all of a file's Bash rules, and for all of its Read rules.
    groups: defaultdict[tuple[Document, str], list[_Missed]] = defaultdict(list)
    for rule in context.settings.rules:
        tool = parse_rule(rule.text).tool
        if rule.decision == "ask":
            yield from _outranking(context, search, rule)
        if rule.decision != "deny" or rule in flawed or (tool == "Read" and is_sandboxed):
            continue
        if evasions := search.evasions_of(rule):
            worst = max(evasions, key=lambda each: (bool(each.runs), each.kind == "ordinary"))
            groups[rule.document, tool].append(_Missed(rule, worst, _is_about_secrets(rule)))
    for group in groups.values():
        yield _finding(sorted(group, key=lambda each: each.rank, reverse=True))


def _is_about_secrets(rule: Rule) -> bool:
    tool, specifier = parse_rule(rule.text)
    path = re.sub(r"^(~|/*\*\*)/", "/home/user/", specifier or "").replace("**", "x")
    return bool(_ABOUT_SECRETS.search(rule.text)) or (
        tool == "Read" and "credentials" in kinds_of(path, "/home/user")
    )


def _finding(missed: Sequence[_Missed]) -> Finding:
    """One for all of the rules, the worst first."""
    (rule, (kind, command, runs), is_secret), *others = missed
    cause = "Read rules reach only some shell commands" if kind == "reading" else "Bash rules match text"
    result = runs or "only meets a prompt, which an allow rule lifts"
    message = f"{cause}: `{command}` gets past `{rule.text}`, and {result}."
    if runs and is_secret:
        message += " That rule guards secrets."
    if others:
        unasked = sum(bool(each.evasion.runs) for each in others)
        message += f" Similar spellings get past {counted(len(others), 'more rule')} in this file"
        message += (
            "." if not unasked else ", unasked too." if unasked == len(others) else f", {unasked:,} unasked."
        )
    advice = "Have the mod approve less." if "approves it" in result else _ADVICE[kind]
    if "autoAllowBashIfSandboxed" in result:
        advice = "Set `sandbox.autoAllowBashIfSandboxed` to `false`, unless the sandbox alone is enough."
    return Finding(
        "medium" if runs and (is_secret or kind != "reading") else "low",
        message,
        rule.place,
        f"{advice} {_POLICY_HINT}",
        related=tuple(Related(each.rule.place, f"misses `{each.evasion.command}`") for each in others),
        example=Example(bash(command)),
    )


def _outranking(context: Context, search: EvasionSearch, ask: Rule) -> Iterator[Finding]:
    """Rules that spell a command out are tried first, so such an ask rule beats a wildcard deny."""
    tool, specifier = parse_rule(ask.text)
    if tool != "Bash" or specifier is None or (pattern := CommandPattern.of(specifier)).kind == "wildcard":
        return
    command = pattern.pieces[0]
    lost = context.reused(("outranked", command), partial(_outranked, context, search, command), mods=False)
    if deny := next((rule for rule in context.settings.rules if rule[:2] == ("deny", lost)), None):
        yield Finding(
            "medium",
            f"`{command}` only prompts, despite the deny rule `{deny.text}`: Claude Code tries "
            f"the ask rule `{ask.text}` first, since it spells the command out.",
            deny.place,
            f"Remove the ask rule, or deny `Bash({command})` too.",
            related=(Related(ask.place, "this wins"),),
            example=Example(bash(command)),
        )


def _outranked(context: Context, search: EvasionSearch, command: str) -> str | None:
    checked = search.permissions.check(call := bash(command))
    deny = next((each.name for each in checked.rulings if each.decision == "deny"), None)
    return deny if deny and checked.decision == "ask" and context.policy_verdict(call) != "deny" else None
