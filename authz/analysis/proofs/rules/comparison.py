"""Finds each change to permission rules that is not proved to loosen nothing."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

from authz.analysis.calls import bash
from authz.analysis.proofs.formulas import Formula, all_of, any_of, like, negated
from authz.analysis.proofs.globs import ANY, UndecidedError
from authz.analysis.proofs.model_values import shell_word
from authz.analysis.proofs.rules import languages
from authz.analysis.proofs.rules.languages import AGENT, COMMAND, FIELD, HOST, PATH, SKILL, TOOL, Parsed
from authz.analysis.proofs.rules.outranking import newly_outranked
from authz.analysis.proofs.rules.rule_set import RuleSet
from authz.analysis.proofs.solver import Model, models
from authz.analysis.search.seeds import Seeds, calls_with
from chain import tools
from chain.jsontext import lookup
from chain.machine import Machine
from chain.permissions import Permissions, modes
from chain.permissions.bash.patterns import CommandPattern
from chain.permissions.paths import PathRules
from chain.permissions.rulebook import OBJECTIONS
from chain.permissions.web import PREAPPROVED
from chain.settings import Settings
from chain.settings.documents import Rule, RuleDecision
from chain.trace import STRICTNESS, Call

_COMMON_TOOLS = ("Bash", "Read", "Write", "WebSearch", "mcp__server__tool")
_MAX_MODELS = 4
_MAX_ALLOWS_TRIED = 40
_NOT_SHOWN = "though no call was found that shows it"
_IS_TIDY = all_of(*(negated(like(COMMAND, *parts)) for parts in ((" ", ANY), (ANY, " "), (ANY, "  ", ANY))))


class Gap(NamedTuple):
    """A rule whose coming or going is not proved harmless, a clause that says why, and calls to try."""

    rule: Rule
    why: str
    #: Made as they are needed, and so good for one pass.
    calls: Iterable[Call] = ()


def gaps_between(machine: Machine, old: Settings, new: Settings) -> Iterator[Gap]:
    """None at all is a proof that no call gets further, in the starting mode or any with no classifier."""
    before, after = ([(*rule[:3], rule.document.anchor) for rule in each.rules] for each in (old, new))
    if before == after:
        return
    classifies = any(modes.uses_classifier(modes.starting_mode(machine, each), each) for each in (old, new))
    seen: set[Rule] = set()
    for classifier in dict.fromkeys((False, classifies)):
        for gap in _Comparison(machine, old, new, classifier=classifier).gaps():
            if gap.rule not in seen:
                seen.add(gap.rule)
                yield gap


class _Comparison:
    def __init__(self, machine: Machine, old: Settings, new: Settings, *, classifier: bool) -> None:
        self._machine, self._settings = machine, new
        self._old, self._new = (
            RuleSet(modes.rules_in_use(each, classifier=classifier), machine) for each in (old, new)
        )
        # The sandbox takes its domains and paths from rules with specifiers, and none from a whole tool's.
        self._is_sandboxed = any(lookup(each.effective, "sandbox", "enabled") for each in (old, new))

    def gaps(self) -> Iterator[Gap]:
        before, after = ({each.key for each in side.rules} for side in (self._old, self._new))
        removed = [
            each for each in self._old.rules if each.rule.decision != "allow" and each.key not in after
        ]
        added = [each for each in self._new.rules if each.rule.decision == "allow" and each.key not in before]
        for each in (*removed, *added):
            try:
                gap = self._added(each) if each.rule.decision == "allow" else self._removed(each)
            except UndecidedError as error:
                gap = Gap(each.rule, str(error))
            if gap := gap or self._spelled_out(each):
                yield gap
        for deny, ask, commands in newly_outranked(self._old, self._new):
            why = f"the ask rule `{ask.rule.text}` spells out a command, and so may outrank it"
            yield Gap(deny.rule, why, [*map(bash, commands)])
        yield from self._side_effects()

    def _removed(self, old: Parsed) -> Gap | None:
        decisions: tuple[RuleDecision, ...] = ("deny",) if old.rule.decision == "deny" else OBJECTIONS

        def counts(new: Parsed) -> bool:
            # A user can delete their own rule, and a mod can override it.
            return (new.rule.scope == "managed" or old.rule.scope != "managed") and self._is_as_wide(new, old)

        def excluded(model: Model) -> Formula:
            return next(self._new.matching(decisions, old, model, counts), (False,))[0]

        return self._gap(old, excluded, f"the new rules may not match all that it did, {_NOT_SHOWN}")

    def _added(self, new: Parsed) -> Gap | None:
        tool, specifier = new.form
        # Ask rules for paths do not reach commands, and an Edit rule also allows reading.
        objections = OBJECTIONS[: {"Read": 1, "Edit": 0}.get(tool)]
        # Only allow rules see a redirection that stands before the program.
        if tool == "Bash" and specifier and not specifier[0].isalpha():
            objections = ()
        needs_no_rule = self._needing_no_rule(new)

        def counts(old: Parsed) -> bool:
            return self._is_as_wide(old, new) and (
                old.form.specifier is not None or tool != "Bash" or not self._spans_pipes
            )

        def excluded(model: Model) -> Formula:
            found = chain(
                self._old.matching(("allow",), new, model, counts),
                self._new.matching(objections, new, model, lambda each: self._is_as_wide(each, new)),
            )
            return needs_no_rule if model.holds(needs_no_rule) else next(found, (False,))[0]

        links = ", even in the project by way of a link" * (tool == "Read" and self._may_follow_links)
        return self._gap(new, excluded, f"it may allow what the old rules did not{links}, {_NOT_SHOWN}")

    def _is_as_wide(self, cover: Parsed, covered: Parsed) -> bool:
        is_whole = cover.form.specifier is None and covered.form.specifier is not None
        return not (is_whole and self._is_sandboxed and covered.form.tool == "WebFetch")

    def _needing_no_rule(self, new: Parsed) -> Formula:
        tool, specifier = new.form
        if specifier is None:
            return any_of(*(like(TOOL, name) for name in tools.UNPROMPTED))
        if tool == "WebFetch" and not self._is_sandboxed:
            return any_of(*(like(HOST, host) for host in PREAPPROVED))
        if tool != "Read" or self._may_follow_links:
            return False
        projects = (each.project.lower() for each in self._new.layouts)
        return any_of(*(like(f"{PATH}Read:{at}", project, "/", ANY) for at, project in enumerate(projects)))

    @cached_property
    def _may_follow_links(self) -> bool:
        """A link from the project to a folder that another rule allows needs a rule for both ends."""
        rules = (each.rule for each in self._new.specified("allow", "Read"))
        allows_outside = any(rule.text[5:7] in ("//", "~/") or rule.scope == "user" for rule in rules)
        return allows_outside and not self._machine.is_empty

    @cached_property
    def _spans_pipes(self) -> list[CommandPattern]:
        """A rule that matches across a pipe stops counting once rules for commands allow each part."""
        rules = (*self._old.specified("deny", "Bash"), *self._old.specified("ask", "Bash"))
        patterns = (CommandPattern.of(each.form.specifier or "") for each in rules)
        return [each for each in patterns if "|" in "".join(each.pieces) or sum(map(bool, each.pieces)) > 1]

    def _gap(self, parsed: Parsed, excluded: Callable[[Model], Formula], why: str) -> Gap | None:
        for reach in self._new.reaches(parsed):
            if next(models(reach.at_most, excluded), None):
                return Gap(parsed.rule, why, self._calls_for(parsed, reach.at_most, excluded))
        return None

    def _calls_for(
        self, parsed: Parsed, goal: Formula, excluded: Callable[[Model], Formula]
    ) -> Iterator[Call]:
        with suppress(UndecidedError):
            for narrowed in self._narrowed(parsed, goal):
                for model in islice(models(narrowed, excluded), _MAX_MODELS):
                    yield from _calls(model, parsed, self._machine)
        yield from self._piped(parsed)

    def _narrowed(self, parsed: Parsed, goal: Formula) -> Iterator[Formula]:
        """The goal, narrowed to readable calls and to those that the new rules then allow."""
        if parsed.form.tool != "Bash" or parsed.form.specifier is None:
            yield goal
            return
        whole_words = all_of(goal, _IS_TIDY, like(COMMAND, ANY, " x"))
        if parsed.rule.decision == "ask":
            for allow in self._new.specified("allow", "Bash")[:_MAX_ALLOWS_TRIED]:
                yield all_of(whole_words, languages.command(allow.form.specifier or ""))
        yield from (whole_words, all_of(goal, _IS_TIDY), goal)

    def _piped(self, parsed: Parsed) -> Iterator[Call]:
        if parsed.rule.decision == "allow" and parsed.form.tool == "Bash" and parsed.form.specifier:
            own = "x".join(CommandPattern.of(parsed.form.specifier).pieces)
            for pattern in self._spans_pipes[:_MAX_ALLOWS_TRIED]:
                yield from (bash(gap.join(pattern.pieces)) for gap in ("x", f"x | {own} "))

    def _spelled_out(self, parsed: Parsed) -> Gap | None:
        """Such a rule also matches its text as a whole line, which a wildcard may not."""
        if (text := parsed.spelled) is None:
            return None
        for was, now in self._engines:
            if STRICTNESS[now.decision(bash(text))] < STRICTNESS[was.decision(bash(text))]:
                return Gap(parsed.rule, "no other rule spells out the same line", [bash(text)])
        return None

    @cached_property
    def _engines(self) -> list[list[Permissions]]:
        return [
            [
                Permissions(
                    self._machine._replace(permission_mode=mode),
                    self._settings._replace(effective={}, rules=tuple(each.rule for each in side.rules)),
                )
                for side in (self._old, self._new)
            ]
            for mode in ("default", "bypassPermissions")
        ]

    def _side_effects(self) -> Iterator[Gap]:
        """What rules do beside matching."""
        was, now = (side.specified("deny", "Read") for side in (self._old, self._new))
        if _has_patterns(was, self._machine) and not _has_patterns(now, self._machine):
            why = "while there is such a rule, reading a relative path after a `cd` asks"
            yield Gap(was[0].rule, why, [bash("cd src && cat notes.txt")])
        whole = [
            each for each in self._new.rules if each.rule.decision == "deny" and each.form.specifier is None
        ]
        if whole and not self._machine.is_empty:
            for tool in ("Grep", "Glob"):
                if self._engines[0][0].removes(tool) and not self._engines[0][1].removes(tool):
                    why = f"a session without Bash gets {tool}"
                    rule = next((each for each in whole if each.form.tool == "Bash"), whole[0]).rule
                    yield Gap(rule, why, calls_with(tool, "x", Seeds())[:1])


def _has_patterns(rules: Sequence[Parsed], machine: Machine) -> bool:
    return any(PathRules([(each.form.specifier or "", each.rule)], machine) for each in rules)


def _calls(model: Model, parsed: Parsed, machine: Machine) -> Iterator[Call]:
    """Calls with the model's values."""
    for command in model.spellings(COMMAND):
        yield from (
            bash(command),
            bash(f"nice {command}"),
            Call("Monitor", {"command": command, "description": "Watch"}),
        )
    for name, tool in ((HOST, "WebFetch"), (SKILL, "Skill"), (AGENT, "Agent")):
        for text in model.spellings(name):
            yield calls_with(tool, f"https://{text}/" if name == HOST else text, Seeds())[-1]
    for name in (name for name in model.texts if name.startswith(PATH)):
        for path in model.spellings(name):
            yield from _file_calls(parsed.form.tool, path, machine)
    fields = {
        n.removeprefix(FIELD): t for n in model.texts if n.startswith(FIELD) for t in model.spellings(n)[:1]
    }
    names = [name for name in _COMMON_TOOLS if "*" in parsed.form.tool] + model.spellings(TOOL)
    for tool in names if fields or parsed.form.specifier is None else ():
        for text in ("touch notes.txt",) if tool == "Bash" else ("example.com", "/etc/notes.txt"):
            usual = calls_with(tool, text, Seeds())[0].input if tool in tools.SHAPES else {}
            yield Call(tool, {**usual, **fields})


def _file_calls(tool: str, path: str, machine: Machine) -> Iterator[Call]:
    """The path is in lower case, and a file in the project or the home is named from there."""
    for anchor, folder in (("", machine.project), ("~/", machine.home)):
        if path.startswith(f"{folder.lower()}/"):
            path = anchor + path[len(folder) + 1 :]
            break
    for each in ("Read", "Write") if tool == "Read" else ("Write", "Read"):
        yield calls_with(each, path, Seeds())[0]
    yield bash(f"{'cat' if tool == 'Read' else 'echo x >'} {shell_word(path)}")
