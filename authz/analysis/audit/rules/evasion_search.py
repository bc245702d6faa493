"""Tries the spellings of a deny rule on one machine: against its rules, its policies and its approvers."""

import re
from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

from authz.analysis.audit.context import Context
from authz.analysis.audit.mods.mod_set import ModSet
from authz.analysis.audit.rules.evasions import Kind, spellings_for
from authz.analysis.calls import bash
from chain.permissions import Permissions
from chain.permissions.modes import sandbox_approves
from chain.settings.documents import Rule
from chain.trace import Trace

_ANY_COMMAND = "some-program x"
_RUNS = "runs with nobody asked"


class Evasion(NamedTuple):
    kind: Kind
    command: str
    #: How it runs unasked, as a phrase. None if it meets a prompt.
    runs: str | None


class EvasionSearch:
    """It judges in the default mode, unless the machine starts in a wider one."""

    def __init__(self, context: Context) -> None:
        self._context, self._mod_set = context, context.shared(ModSet)

    @cached_property
    def permissions(self) -> Permissions:
        machine, settings = self._context.machine, self._context.settings
        started = Permissions(machine, settings)
        if started.mode in ("default", "bypassPermissions"):
            return started
        return Permissions(machine._replace(permission_mode="default"), settings)

    def evasions_of(self, rule: Rule) -> list[Evasion]:
        """The spellings that no rule and no deployed policy objects to."""
        key = ("evasions", rule.text, rule.document.file)
        found = self._context.reused(key, lambda: list(self._past_rules(rule)), mods=False)
        return [self._with_approval(each) for each in found] if self._approvers else found

    def _past_rules(self, rule: Rule) -> Iterator[Evasion]:
        spellings = spellings_for(rule, self._context.machine)
        if spellings is None:
            return
        if all(each.name != rule.text for each in self.permissions.check(bash(spellings.plain)).rulings):
            return
        for kind, command in spellings.others:
            is_open, runs = self._context.reused(
                ("spelling", command), partial(self._tried, command), mods=False
            )
            if is_open:
                yield Evasion(kind, command, runs)

    def _tried(self, command: str) -> tuple[bool, str | None]:
        context, checked = self._context, self.permissions.check(call := bash(command))
        if checked.rulings or checked.outlasts_hooks or checked.decision == "deny":
            return False, None
        if context.policy_verdict(call) != "allow":
            return False, None
        if checked.decision == "unknown" and sandbox_approves(context.machine, context.settings):
            return True, f"{_RUNS} in the sandbox, by `autoAllowBashIfSandboxed`"
        return True, _RUNS if checked.decision == "allow" else None

    @cached_property
    def _approvers(self) -> list[str]:
        overrides = self._mod_set.overrides
        return [each.hook.id for each in overrides if each.kind == "approves" and each.hook.matches("Bash")]

    @cached_property
    def _named_by_approvers(self) -> frozenset[str] | None:
        """The words in their source and options. None if they approve a program that they do not name."""

        def words() -> frozenset[str] | None:
            if self._approver_of(_ANY_COMMAND):
                return None
            plugins = [mod.plugin for mod in self._mod_set.mods if mod.plugin.id in self._approvers]
            texts = (repr((self._context.source(each).files, each.options)) for each in plugins)
            # `\b` or `\s` in a regular expression is no part of the word after it.
            return frozenset(
                word for text in texts for word in re.findall(r"\w+", re.sub(r"\\+.", " ", text))
            )

        return self._context.reused("approvers' words", words)

    def _with_approval(self, evasion: Evasion) -> Evasion:
        named, command = self._named_by_approvers, evasion.command
        if evasion.runs or not (named is None or named.intersection(re.findall(r"\w+", command)[:1])):
            return evasion
        approver = self._context.reused(("approver", command), partial(self._approver_of, command))
        return evasion._replace(runs=f"{_RUNS}, since `{approver}` approves it") if approver else evasion

    def _approver_of(self, command: str) -> str | None:
        trace = next(self._mod_set.runner.traces(self._mod_set.mods, [bash(command)]))
        if not trace.ran or trace.prompts or trace.effects or self._lastword_objects(trace):
            return None
        approvals = (link for link in trace.links if link.said and link.said.decision == "allow")
        return next(
            (link.mod for link in approvals if link.mod in self._approvers and link.said != link.heard), None
        )

    def _lastword_objects(self, trace: Trace) -> bool:
        """A policy may limit what a mod approves."""
        from authz.policy import authorize

        return (
            self._context.counts_on_policies and authorize(trace, self._context.policies).decision != "allow"
        )
