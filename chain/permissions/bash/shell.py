"""The Bash tool's opinion of a command line: rules first, then paths, then what needs no rule."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from chain.permissions.bash import hazards, operands, read_only, sed, spellings, wrappers
from chain.permissions.bash.access import Access
from chain.permissions.bash.patterns import CommandRules
from chain.permissions.bash.reading import UNKNOWN, Reading, Step
from chain.permissions.checked import Hold, Opinion, by_rule
from chain.permissions.rulebook import OBJECTIONS, Rulebook
from chain.permissions.workspace import BLOCK_READS, Workspace
from chain.settings.model import Rule
from chain.versions import Since

#: Syntax that only a rule approves in a session with a host, looked for outside single quotes.
_UNPLAIN = re.compile(
    r"""[$`~\[\]{}()\n]|<<|(?:^|\s)#|;\s*$|[^\x00-\x7f]|(?:^|[;&|])\s*(?:\w+=|(?:if|for|while|until) )"""
)
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\$`]|\\.)*"|\\.""")


class Shell:
    """The Bash rules of one session."""

    def __init__(self, rulebook: Rulebook, workspace: Workspace, *, accepts_edits: bool) -> None:
        self._rulebook, self._workspace, self._accepts_edits = rulebook, workspace, accepts_edits
        self._machine = workspace.machine
        self._is_strict = self._machine.version >= Since.STRICTER_SHELL_CHECKS
        self._latest: Reading | None = None

    @cached_property
    def _objecting(self) -> list[CommandRules]:
        rules = (CommandRules(self._rulebook.specified(decision, "Bash")) for decision in OBJECTIONS)
        return [each for each in rules if each]

    @cached_property
    def _allowing(self) -> CommandRules:
        return CommandRules(self._rulebook.specified("allow", "Bash"))

    def read(self, command: str) -> Reading:
        """One call is asked about several times, so the latest reading is kept."""
        if self._latest is None or self._latest.text != command:
            self._latest = Reading(command, self._machine.home)
        return self._latest

    def opinions(self, command: str, cwd: str, *, accepts_edits: bool = False) -> list[Opinion]:
        """Everything that speaks for or against the command. The strictest is the tool's verdict."""
        reading = self.read(command)
        steps = self._steps(reading, cwd)
        found = [*self._rule_objections(reading, steps), *self._removals(steps, cwd)]
        accepts_edits |= self._accepts_edits
        obstacle = reading.obstacle or next(
            filter(None, (hazards.hazard(_run_by(s)) for s in steps if s.argv)), None
        )
        path_objections = list(self._path_objections(reading, steps, cwd, accepts_edits=accepts_edits))
        if obstacle:
            if self._is_strict and obstacle.endswith("construct"):
                found += (each for each in path_objections if each.decision == "deny")
            return [*found, self._despite(obstacle, command)]
        return [*found, *path_objections, *self._approvals(reading, steps, accepts_edits=accepts_edits)]

    def is_read_only(self, command: str) -> bool:
        reading = self.read(command)
        return not reading.obstacle and all(map(_only_reads, reading.steps))

    def folder_after(self, command: str, cwd: str) -> str:
        """Where the shell stands once the command has run. Outside the working directories it is reset."""
        reading, files = self.read(command), self._machine.files
        lasting = [
            each.commands[0] for each in reading.script if len(each.commands) == 1 and each.then != "&"
        ]
        for step in reading.steps:
            if step.argv[:1] == ("cd",) and step.command in lasting:
                target = self._workspace.locate(step.argv[-1] if step.argv[1:] else "~", cwd)
                cwd = files.resolve(target) if files.is_dir(target) else cwd
        return cwd if self._workspace.holds([cwd]) else self._machine.project

    @staticmethod
    def _steps(reading: Reading, cwd: str) -> list[Step]:
        """A `cd` to where the shell already stands is dropped."""
        return [step for step in reading.steps if step.argv != ("cd", cwd) or len(reading.steps) == 1]

    def _rule_objections(self, reading: Reading, steps: Sequence[Step]) -> Iterator[Opinion]:
        if not self._objecting:
            return
        text = reading.text.strip()
        texts = [each for step in steps for each in spellings.for_objecting(step, self._machine.version)]
        if len(reading.script) == 1 and len(reading.script[0].commands) > 1:
            texts.append(" | ".join(command.source for command in reading.script[0].commands))
        if reading.obstacle:
            texts.append(text)
        for rules in self._objecting:
            for rule, matched in (dict.fromkeys(rules.naming(text), text) | rules.matching(texts)).items():
                yield by_rule(rule, _quoted(matched))

    def _removals(self, steps: Sequence[Step], cwd: str) -> Iterator[Opinion]:
        for step in steps:
            if step.argv and (target := hazards.critical_removal(_run_by(step), cwd, self._workspace)):
                yield Opinion("ask", f"it removes {_quoted(target)}, which no mode approves", hold=Hold.FIRM)

    def _despite(self, obstacle: str, command: str) -> Opinion:
        """Only a rule that spells out the whole command approves one that cannot be read."""
        reason = f"Claude Code cannot check a command with {obstacle}"
        if BLOCK_READS in self._workspace.blocks:
            return Opinion("ask", reason, hold=Hold.FIRM, setting=f"permissions.{BLOCK_READS}")
        rules = self._allowing.naming(command.strip())
        return by_rule(rules[0], "the whole command") if rules else Opinion("ask", reason)

    def _path_objections(
        self, reading: Reading, steps: Sequence[Step], cwd: str, *, accepts_edits: bool
    ) -> Iterator[Opinion]:
        here = Access(self._workspace, cwd, accepts_edits=accepts_edits)
        yield from here.of_redirections(reading.files)
        moves = 0
        for step in steps:
            argv = _past_env(_run_by(step)) if step.argv else ("",)
            yield from here.of_redirections(step.files)
            yield from here.of_arguments(argv)
            if moves and (reason := self._unsure_after_cd(step, argv)):
                yield Opinion("ask", reason)
            if argv[0] == "cd" and (target := self._workspace.locate(argv[-1], cwd)) != cwd:
                moves, cwd = moves + 1, target
                here = Access(self._workspace, cwd, accepts_edits=accepts_edits)
        if moves > 1:
            yield Opinion("ask", "it changes folder more than once")

    def _unsure_after_cd(self, step: Step, argv: Sequence[str]) -> str | None:
        if argv[0] == "git":
            return "it changes folder and then runs git, whose hooks there could run anything"
        touched = operands.touches(argv)
        if _writes_a_file(step) or any(each.writes for each in touched):
            return "it changes folder and then writes"
        if self._workspace.rules("deny", "Read") and any(not each.path.startswith("/") for each in touched):
            return "it changes folder and then reads a relative path, which a Read rule might cover"
        return None

    def _approvals(
        self, reading: Reading, steps: Sequence[Step], *, accepts_edits: bool
    ) -> Iterator[Opinion]:
        if reading.in_background:
            yield Opinion("ask", "it leaves a command running in the background")
        if reading.sets_variables and self._is_strict:
            yield Opinion("ask", "it sets a variable")
        if len(reading.script) > 1 and (rules := self._allowing.naming(reading.text.strip())):
            yield by_rule(rules[0], "the whole command")
            return
        yield Opinion("allow", "it only reads")
        for step in steps:
            if rule := self._rule_allowing(step):
                yield by_rule(rule, _quoted(step.command.source))
            elif step.argv and not (
                _only_reads(step, ignoring_files=True) or (accepts_edits and self._only_edits(step))
            ):
                yield Opinion("ask", f"no rule allows {_quoted(spellings.written(step))}")
            elif self._needs_the_host(reading.text):
                yield Opinion(
                    "ask", "the host must approve such shell syntax unless rules allow each command"
                )

    def _rule_allowing(self, step: Step) -> Rule | None:
        argv = _run_by(step) if step.argv else ("",)
        hides_paths = argv[0] == "xargs" and bool(
            operands.touches((*argv[1:2], "x", "x")) if argv[1:] else ()
        )
        through_xargs = not (hides_paths and self._machine.version >= Since.HOST_APPROVES_SHELL_SYNTAX)
        return next(
            iter(self._allowing.matching(spellings.for_allowing(step), through_xargs=through_xargs)), None
        )

    def _only_edits(self, step: Step) -> bool:
        """Whether `acceptEdits` approves the step."""
        argv = step.argv if self._is_strict else _run_by(step)
        if argv[0] not in operands.EDITORS or not spellings.has_harmless_variables(step):
            return False
        options = [word for word in argv[1:] if word.startswith("-")]
        if argv[0] == "sed":
            return sed.only_substitutes(argv[1:])
        if argv[0] in ("cp", "mv") and options:
            return False
        return not self._is_strict or not (
            step.command.assignments or argv[0] == "mv" or (argv[0] == "touch" and options)
        )

    def _needs_the_host(self, text: str) -> bool:
        hosted = (
            self._machine.approver == "host" and self._machine.version >= Since.HOST_APPROVES_SHELL_SYNTAX
        )
        return hosted and _UNPLAIN.search(_QUOTED.sub("q", text)) is not None


def _run_by(step: Step) -> tuple[str, ...]:
    return step.argv[wrappers.transparent_count(step.argv) :]


def _past_env(argv: Sequence[str]) -> Sequence[str]:
    return (argv[0] == "env" and tuple(wrappers.launched(argv, thorough=False))) or argv


def _writes_a_file(step: Step) -> bool:
    return any(">" in operator and path != "/dev/null" for operator, path in step.files)


def _only_reads(step: Step, *, ignoring_files: bool = False) -> bool:
    if (
        not step.argv
        or not spellings.has_harmless_variables(step)
        or (_writes_a_file(step) and not ignoring_files)
    ):
        return False
    return read_only.is_read_only(_run_by(step), has_glob=step.has_glob)


def _quoted(text: str) -> str:
    text = text.replace(UNKNOWN, "$...")
    return f"`{text}`" if len(text) <= 80 else f"`{text[:77]}...`"
