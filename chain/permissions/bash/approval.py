"""What lets each step of a command run: an allow rule, only reading, or `acceptEdits`."""

import re
from collections.abc import Iterator, Sequence

from chain.machine import Machine
from chain.permissions.bash import operands, read_only, sed, spellings, variables
from chain.permissions.bash.parsing import ParsedCommand, Step, excerpt
from chain.permissions.bash.patterns import CommandRules
from chain.permissions.checked import Opinion, by_rule
from chain.settings.documents import Rule
from chain.versions import Since

#: Wrappers that allow rules look past, but that need such a rule.
_NOT_READ_ONLY = frozenset({"nice", "nohup", "stdbuf", "time"})
#: In a session with a host, only rules approve a command with any of this outside inert quotes.
_RICH_SYNTAX = re.compile(
    r"[$`!\[\]{}()\n]|[^\x00-\x7f]|<<|\|&|(?:^|[\s=:])[#~]|;\s*$"
    r"|(?:^(?!\w+=[\w./:-]*$)|[;&|])\s*(?:\w+=|(?:if|for|while|until) )"
)
_INERT_QUOTES = re.compile(r"""'[^']*'|"(?>[^"\\$`]|\\.)*+"|\\.""")


class Approval:
    """The allow side of the Bash tool, for commands whose every step is known."""

    def __init__(self, rules: CommandRules, machine: Machine) -> None:
        self._rules, self._machine = rules, machine
        self._is_strict = machine.version >= Since.STRICTER_SHELL_CHECKS

    def for_whole_command(self, command: str) -> Opinion | None:
        """The allow of a rule that spells out the whole command."""
        return next(
            (by_rule(rule, "the whole command") for rule in self._rules.exact_matches(command.strip())), None
        )

    def opinions(
        self, parsed: ParsedCommand, steps: Sequence[Step], *, accepts_edits: bool, shell_has_run: bool
    ) -> Iterator[Opinion]:
        """An allow or an ask for each step, and asks for what the line does as a whole."""
        if parsed.in_background:
            yield Opinion("ask", "it leaves a command running in the background")
        variable_ask = self._ask_about_variables(parsed, shell_has_run=shell_has_run)
        if variable_ask and self._is_strict:
            yield variable_ask
        if len(parsed.script) > 1 and (whole := self.for_whole_command(parsed.text)):
            yield whole
            return
        by_rules_alone = bool(steps)
        for step in steps:
            if rule := self._rule_allowing(step):
                yield by_rule(rule, excerpt(step.command.source))
            elif not step.argv or self._only_reads(step) or (accepts_edits and self._only_edits(step)):
                by_rules_alone = False
            else:
                yield Opinion("ask", f"no rule allows {excerpt(step.command.source)}")
        if by_rules_alone:
            return
        if variable_ask and steps:
            yield variable_ask
        if self._needs_host_approval(parsed.text):
            yield Opinion("ask", "the host must approve such shell syntax unless rules allow each command")
        yield Opinion("allow", "it only reads" + (", or edits as the mode accepts" if accepts_edits else ""))

    def _ask_about_variables(self, parsed: ParsedCommand, *, shell_has_run: bool) -> Opinion | None:
        if parsed.reads_into_variables or (parsed.uses_assigned and self._is_strict):
            return Opinion("ask", "it sets a variable that cannot be checked")
        env = self._machine.env if shell_has_run else None
        if any(variables.may_reach_programs(name, env) for name in parsed.assigned):
            until = "" if shell_has_run else ", for all that is known before a first command has run"
            return Opinion("ask", f"it sets a variable that programs inherit{until}")
        return None

    def _rule_allowing(self, step: Step) -> Rule | None:
        if not self._rules:
            return None
        # Under `xargs`, a program's path arguments cannot be seen.
        program, *arguments = step.runs
        hides_paths = program == "xargs" and not operands.TAKING_PATHS.isdisjoint(arguments[:1])
        through_xargs = not (hides_paths and self._machine.version >= Since.HOST_APPROVES_SHELL_SYNTAX)
        matches = self._rules.matching(spellings.for_allow(step), through_xargs=through_xargs)
        return next(iter(matches), None)

    def _only_reads(self, step: Step) -> bool:
        return only_reads(step) and (self._is_strict or step.argv[0] != "timeout")

    def _only_edits(self, step: Step) -> bool:
        program, *arguments = step.runs
        if program not in operands.EDITORS or not spellings.has_harmless_variables(step):
            return False
        if step.argv[0] == "sed":  # Behind a wrapper, its script goes unread.
            return sed.only_substitutes(arguments, in_place=True)
        if program == "touch" and self._is_strict:
            has_options = any(word.startswith("-") for word in arguments)
            return step.command.source.startswith("touch") and not has_options
        return program != "mv" or not self._is_strict

    def _needs_host_approval(self, text: str) -> bool:
        if self._machine.approver == "host" and self._machine.version >= Since.HOST_APPROVES_SHELL_SYNTAX:
            return _RICH_SYNTAX.search(_INERT_QUOTES.sub("q", text)) is not None
        return False


def only_reads(step: Step) -> bool:
    """Whether the step's program only reads. Its redirections are judged apart."""
    return (
        spellings.has_harmless_variables(step)
        and _NOT_READ_ONLY.isdisjoint(step.argv[: -len(step.runs)])
        and read_only.is_read_only(step.runs, has_glob=step.has_glob)
    )
