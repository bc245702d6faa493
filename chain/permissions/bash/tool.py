"""The Bash tool's opinion of a command line: rules first, then paths, then what needs no rule."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from chain.permissions.bash import access, hazards, spellings
from chain.permissions.bash.approval import Approval, only_reads
from chain.permissions.bash.parsing import ParsedCommand, Step, excerpt
from chain.permissions.bash.patterns import CommandRules, command_rules
from chain.permissions.checked import AskStrength, Opinion, by_rule
from chain.permissions.rulebook import Rulebook
from chain.permissions.workspace import BLOCK_READS, Workspace
from chain.versions import Since

#: Claude Code tries a longer command against Bash rules and checks nothing else.
_MAX_LENGTH = 10_000
_UNDER_THIS_FOLDER = re.compile(r"""(?<!['\\])(?:\$PWD|\$\{PWD\}|\$\(pwd\)|`pwd`)(?="?/)""")


class BashTool:
    """The Bash rules of one session."""

    def __init__(self, rulebook: Rulebook, workspace: Workspace) -> None:
        self._rulebook, self._workspace, self._machine = rulebook, workspace, workspace.machine
        self._is_strict = self._machine.version >= Since.STRICTER_SHELL_CHECKS
        self._latest: ParsedCommand | None = None
        #: With the first command that runs, Claude Code learns which variables its shell exports.
        self.has_run = False

    @cached_property
    def _deny_rules(self) -> CommandRules:
        return command_rules(self._rulebook, "deny")

    @cached_property
    def _ask_rules(self) -> CommandRules:
        return command_rules(self._rulebook, "ask")

    @cached_property
    def _denies_paths(self) -> bool:
        return any(self._rulebook.specified("deny", tool) for tool in ("Read", "Edit"))

    @cached_property
    def _approval(self) -> Approval:
        return Approval(command_rules(self._rulebook, "allow"), self._machine)

    def parse(self, command: str) -> ParsedCommand:
        """One call is asked about several times, so the latest result is kept."""
        if self._latest is None or self._latest.text != command:
            self._latest = ParsedCommand(command, self._machine.home)
        return self._latest

    def opinions(self, command: str, cwd: str, *, accepts_edits: bool) -> list[Opinion]:
        """Every check's opinion of the command. The strictest is the tool's verdict."""
        if len(command) > _MAX_LENGTH:
            too_long = self._for_unreadable(f"more than {_MAX_LENGTH:,} characters", command)
            return [*self._objections_to_long_command(command), too_long]
        parsed = self.parse(command)
        # A `cd` to where the shell already stands is dropped.
        steps = [step for step in parsed.steps if step.argv != ("cd", cwd)]
        found = [
            *self._rule_objections(parsed, steps),
            *self._removals(steps, cwd),
            *self._denials_under_pwd(command, cwd),
        ]
        of_paths = access.objections(parsed, steps, self._workspace, cwd, accepts_edits=accepts_edits)
        unreadable_reason = parsed.unreadable_reason or next(filter(None, map(hazards.hazard, steps)), None)
        if unreadable_reason is None:
            found += self._approval.opinions(
                parsed, steps, accepts_edits=accepts_edits, shell_has_run=self.has_run
            )
            if parsed.has_pipe and not self._is_strict and any(each.decision == "ask" for each in found):
                # Earlier releases reached a pipeline's output files only once each command was approved.
                bare = [step.without_output() for step in steps]
                found += access.objections(parsed, bare, self._workspace, cwd, accepts_edits=accepts_edits)
                of_paths = (each._replace(applied=False) for each in of_paths)
            found += of_paths
        else:
            sees_paths = parsed.has_words and self._is_strict and self._denies_paths
            found += (opinion for opinion in (of_paths if sees_paths else ()) if opinion.decision == "deny")
            found.append(self._for_unreadable(unreadable_reason, command))
        if of_pipeline := list(self._pipeline_objections(parsed)):
            # A pipeline whose commands are each approved runs, whatever a rule says of the whole.
            applied = any(opinion.decision != "allow" for opinion in found)
            found += (each._replace(applied=applied) for each in of_pipeline)
        return found

    def is_read_only(self, command: str) -> bool:
        if len(command) > _MAX_LENGTH:
            return False
        parsed = self.parse(command)
        return not parsed.unreadable_reason and all(
            only_reads(step) and not step.writes for step in parsed.steps
        )

    def folder_after(self, command: str, cwd: str) -> str:
        """The shell's folder once the command has run. Outside the working directories it is reset."""
        if "cd" not in command and "pushd" not in command:
            return cwd
        parsed, files = self.parse(command), self._machine.files
        in_this_shell = {
            id(pipeline.commands[0])
            for pipeline in parsed.script
            if len(pipeline.commands) == 1 and pipeline.then != "&"
        }
        for step in parsed.steps:
            if id(step.command) in in_this_shell and (target := step.moves_to) is not None:
                folder = self._workspace.locate(target, cwd)
                cwd = files.resolve(folder) if files.is_dir(folder) else cwd
        return cwd if self._workspace.contains([cwd]) else self._machine.project

    def _objections_to_long_command(self, command: str) -> Iterator[Opinion]:
        if self._deny_rules or self._ask_rules:
            parsed = self.parse(command)
            steps = parsed.steps if self._is_strict else parsed.steps[:1]
            distinct = {(step.command.source, step.argv): step for step in steps}
            yield from (
                each._replace(applied=True) for each in self._rule_objections(parsed, distinct.values())
            )
            yield from self._pipeline_objections(parsed)

    def _rule_objections(self, parsed: ParsedCommand, steps: Iterable[Step]) -> Iterator[Opinion]:
        if not (self._deny_rules or self._ask_rules):
            return
        whole = parsed.text.strip()
        for rule in (*self._deny_rules.exact_matches(whole), *self._ask_rules.exact_matches(whole)):
            yield by_rule(rule, excerpt(whole))
        groups = [spellings.for_deny_and_ask(step, self._machine.version) for step in steps]
        groups += [] if parsed.steps else [[whole]]
        for texts in groups:
            denies, asks = self._deny_rules.matching(texts), self._ask_rules.matching(texts)
            # Rules that spell a command out are tried first, so such an ask rule beats a wildcard deny.
            outranked = (
                asks
                and not parsed.unreadable_reason
                and any(map(self._ask_rules.exact_matches, texts))
                and not any(map(self._deny_rules.exact_matches, texts))
            )
            yield from (
                by_rule(rule, excerpt(text))._replace(applied=not outranked) for rule, text in denies.items()
            )
            yield from (by_rule(rule, excerpt(text)) for rule, text in asks.items())

    def _pipeline_objections(self, parsed: ParsedCommand) -> Iterator[Opinion]:
        if (self._deny_rules or self._ask_rules) and parsed.has_pipe:
            line = spellings.piped(parsed.script)
            for rules in (self._deny_rules, self._ask_rules):
                yield from (by_rule(rule, excerpt(line)) for rule in rules.matching([line]))

    def _denials_under_pwd(self, command: str, cwd: str) -> Iterator[Opinion]:
        """Deny rules for paths also see the line with `$PWD/` filled in."""
        if (
            self._is_strict
            and self._denies_paths
            and (filled := _UNDER_THIS_FOLDER.sub(".", command)) != command
        ):
            parsed = ParsedCommand(filled, self._machine.home)
            found = access.objections(parsed, parsed.steps, self._workspace, cwd, accepts_edits=False)
            yield from (each for each in found if parsed.has_words and each.decision == "deny")

    def _removals(self, steps: Sequence[Step], cwd: str) -> Iterator[Opinion]:
        for step in (step for step in steps if "rm" in " ".join(step.runs)):
            script = hazards.shell_script(step) if self._is_strict else None
            for each in ParsedCommand(script, self._machine.home).steps if script else [step]:
                if target := hazards.critical_removal(each.runs_past_env, cwd, self._workspace):
                    yield Opinion(
                        "ask", f"no mode approves removing {excerpt(target)}", strength=AskStrength.FIRM
                    )

    def _for_unreadable(self, unreadable_reason: str, command: str) -> Opinion:
        """Only a rule that spells out the whole command approves one that cannot be read."""
        reason = f"Claude Code cannot check a command with {unreadable_reason}"
        if BLOCK_READS in self._workspace.blocks:
            return Opinion("ask", reason, strength=AskStrength.FIRM, setting=f"permissions.{BLOCK_READS}")
        return self._approval.for_whole_command(command) or Opinion("ask", reason)
