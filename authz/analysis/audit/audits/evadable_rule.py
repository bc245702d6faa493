"""A deny rule has a concrete spelling that gets past it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Example, Finding, Related, Severity
from authz.analysis.audit.mods.mod_set import ModSet
from authz.analysis.audit.rules.evasions import Kind, spellings_for
from authz.analysis.audit.rules.flaws import flawed_rules
from authz.analysis.calls import bash
from chain.jsontext import lookup
from chain.permissions import Permissions
from chain.permissions.bash.patterns import CommandPattern
from chain.rule_syntax import parse_rule
from chain.settings.documents import Document, Rule
from chain.trace import Call, Trace

if TYPE_CHECKING:
    from authz.policy import Policies

_POLICY_HINT = "A lastword policy judges what a command does, however it is spelled."


class _Evasion(NamedTuple):
    rule: Rule
    command: str
    #: Whether it runs with nobody asked.
    runs: bool

    @property
    def result(self) -> str:
        return "runs with nobody asked" if self.runs else "only meets a prompt, which an allow rule lifts"

    @property
    def example(self) -> Example:
        return Example(bash(self.command))


def audit(context: Context) -> Iterator[Finding]:
    if not any(rule.decision == "deny" for rule in context.settings.rules):
        return
    search = _EvasionSearch(context)
    # General evasions are reported once a file, and those of one command once a command.
    groups: defaultdict[tuple[Document, Kind, tuple[str, ...]], list[_Evasion]] = defaultdict(list)
    for rule in context.settings.rules:
        if rule.decision == "ask":
            yield from search.outranked_by(rule)
        elif rule.decision == "deny" and rule not in context.shared(flawed_rules):
            for kind, evasion in search.evasions_of(rule).items():
                groups[rule.document, kind, _command_in(rule) if kind == "ordinary" else ()].append(evasion)
    is_sandboxed = lookup(context.settings.effective, "sandbox", "enabled") is True
    for (_, kind, _), evasions in groups.items():
        if kind == "ordinary":
            yield _ordinary(evasions)
        elif kind == "indirect" or not is_sandboxed:
            yield _general(kind, evasions)


class _EvasionSearch:
    """Tries spellings on the model, in the default mode unless the machine starts in a wider one."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._permissions = Permissions(context.machine, context.settings)
        if self._permissions.mode != "bypassPermissions":
            self._permissions = Permissions(
                context.machine._replace(permission_mode="default"), context.settings
            )

    def evasions_of(self, rule: Rule) -> dict[Kind, _Evasion]:
        """The worst spelling of each kind that no deny or ask rule stops."""
        spellings = spellings_for(rule, self._context.machine)
        if spellings is None or rule.text not in self._objecting(spellings.plain):
            return {}
        found: dict[Kind, _Evasion] = {}
        for kind, command in spellings.others:
            checked = self._permissions.check(call := bash(command))
            if checked.rulings or checked.outlasts_hooks or self._lastword_denies(call):
                continue
            runs = checked.decision == "allow"
            if kind not in found or (runs and not found[kind].runs):
                found[kind] = _Evasion(rule, command, runs)
        return found

    def outranked_by(self, ask: Rule) -> Iterator[Finding]:
        """Rules that spell a command out are tried first, so such an ask rule beats a wildcard deny."""
        tool, specifier = parse_rule(ask.text)
        if (
            tool != "Bash"
            or specifier is None
            or (pattern := CommandPattern.of(specifier)).kind == "wildcard"
        ):
            return
        checked = self._permissions.check(call := bash(pattern.pieces[0]))
        deny = next((each for each in checked.rulings if each.decision == "deny"), None)
        if deny and deny.place and checked.decision == "ask" and not self._lastword_denies(call):
            yield Finding(
                "medium",
                f"`{pattern.pieces[0]}` only prompts, despite the deny rule `{deny.name}`: Claude Code tries "
                f"the ask rule `{ask.text}` first, since it spells the command out.",
                deny.place,
                f"Remove the ask rule, or deny `Bash({pattern.pieces[0]})` too.",
                related=(Related(ask.place, "this wins"),),
                example=Example(call),
            )

    def _objecting(self, command: str) -> list[str]:
        return [ruling.name for ruling in self._permissions.check(bash(command)).rulings]

    def _lastword_denies(self, call: Call) -> bool:
        from authz.policy import authorize

        trace = Trace(call, call, "runs")
        return self._policies is not None and authorize(trace, self._policies).decision == "deny"

    @cached_property
    def _policies(self) -> "Policies | None":
        if self._context.shared(ModSet).deployment is None:
            return None
        from authz.agents.claude.policies import load_policies

        return load_policies(self._context.machine)


def _command_in(rule: Rule) -> tuple[str, ...]:
    """The program and subcommand that a Bash rule is about."""
    return tuple(word for word in re.split(r"[ :*()]", rule.text) if word[:1].isalpha())[1:3]


def _ordinary(evasions: Sequence[_Evasion]) -> Finding:
    evasion = max(evasions, key=lambda each: each.runs)
    rule = evasion.rule
    return Finding(
        "medium" if evasion.runs else "low",
        f"The deny rule `{rule.text}` misses `{evasion.command}`, which does the same and {evasion.result}.",
        rule.place,
        f"Deny that spelling too, or the program as a whole. {_POLICY_HINT}",
        related=tuple(
            Related(each.rule.place, "and this one") for each in evasions[:5] if each is not evasion
        ),
        example=evasion.example,
    )


def _general(kind: Kind, evasions: Sequence[_Evasion]) -> Finding:
    worst = max(evasions, key=lambda evasion: evasion.runs)
    others = f", and the like gets past {len(evasions) - 1} more in this file" if evasions[1:] else ""
    severity: Severity = "medium" if worst.runs and kind == "indirect" else "low"
    if kind == "indirect":
        cause, fix = "Bash rules match text", "Keep `Bash` and shells out of the allow rules."
    else:
        cause = "Read rules reach only some shell commands"
        fix = "Set `sandbox.enabled`, which holds every process to them."
    return Finding(
        severity,
        f"{cause}: `{worst.command}` gets past `{worst.rule.text}`{others}. It {worst.result}.",
        worst.rule.place,
        f"{fix} {_POLICY_HINT}",
        example=worst.example,
    )
