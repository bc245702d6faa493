"""What each permission rule matches, as formulas. They mirror the matching in `chain.permissions`."""

import fnmatch
import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from authz.analysis.proofs.formulas import Flag, Formula, all_of, any_of, like, negated
from authz.analysis.proofs.globs import ANY, Chars, between, without
from chain import tools
from chain.machine import Machine
from chain.permissions.bash.patterns import CommandPattern
from chain.permissions.paths import PathPattern, path_pattern, spellings_of
from chain.permissions.wildcards import fits
from chain.rule_syntax import ParsedRule, parse_rule
from chain.settings.documents import Rule
from chain.urls import in_punycode
from chain.versions import Since

TOOL, COMMAND, HOST, SKILL, AGENT, PATH, FIELD = (
    "tool",
    "command",
    "host",
    "skill",
    "agent",
    "path:",
    "field:",
)

#: The path is a folder above the one that the call is about.
_IS_ABOVE = Flag("path is above")
_ONE = Chars("/", negated=True)
_NAME_TOKEN = re.compile(r"\\.|\[[!^]?\]?[^\]]*\]|.", re.DOTALL)
_ASCII = [chr(code) for code in range(1, 128) if chr(code) != "/"]
_MAX_ANY_DEPTHS = 4
#: Homes and projects that no rule can name, near the root and far from it.
_UNNAMED_FOLDERS = (("/\ue000", "/\ue001"), ("/\ue000" * 12, "/\ue001" * 12))


class Parsed(NamedTuple):
    """A rule that Claude Code reads, and the later `!` rules that may undo it."""

    rule: Rule
    form: ParsedRule
    undone_by: tuple[Rule, ...] = ()

    @property
    def key(self) -> tuple[object, ...]:
        rule = self.rule
        return (
            rule.decision,
            self.form,
            rule.scope,
            rule.document.anchor,
            tuple(r.text for r in self.undone_by),
        )

    @property
    def spelled(self) -> str | None:
        """The command that a Bash rule spells out, with no wildcard for any of it."""
        if self.form.tool != "Bash" or self.form.specifier is None:
            return None
        pieces = CommandPattern.of(self.form.specifier).pieces
        return pieces[0] if len(pieces) == 1 else None


class Reach(NamedTuple):
    """One way in which a rule matches calls."""

    #: It matches at least these, and at most those that `at_most` has or that lie beneath its paths.
    at_least: Formula
    at_most: Formula


def layouts(machine: Machine) -> list[Machine]:
    """The machine, and the same with other folders, so that a proof does not lean on where they are."""
    return [machine, *(machine._replace(home=home, project=project) for home, project in _UNNAMED_FOLDERS)]


def reaches(parsed: Parsed, machines: Sequence[Machine]) -> Iterator[Reach]:
    """Nothing for a rule that can match no call."""
    (tool, specifier), decision = parsed.form, parsed.rule.decision
    if specifier is None:
        names = _tools(tool, decision, machines[0])
        is_real = any_of(negated(like(TOOL, "mcp__", ANY)), like(TOOL, "mcp__", ANY, "__", ANY))
        takes_monitor = decision == "deny" and fits(tool.split("*"), "Bash") and like(TOOL, "Monitor")
        yield Reach(any_of(names, takes_monitor), all_of(any_of(names, takes_monitor), is_real))
        return
    if tool in ("Read", "Edit"):
        for number, machine in enumerate(machines):
            yield from _paths(parsed, specifier, machine, f"{PATH}{tool}:{number}")
    elif (own := _specified(tool, specifier, decision, machines[0])) is not False:
        # Monitor's commands face the rules for commands, and not those for all of Bash.
        yield Reach(own, all_of(any_of(like(TOOL, tool), tool == "Bash" and like(TOOL, "Monitor")), own))
    if decision != "allow" and (parameter := parsed.form.parameter):
        shape = tools.SHAPES.get(tool)
        if not (shape and shape.closed) or parameter[0] in (*shape.required, *shape.optional):
            name = FIELD + parameter[0]
            # Even `*` needs the field to be there.
            field = all_of(like(TOOL, tool), Flag(name), like(name, *between(parameter[1].split("*"))))
            # Earlier releases skip these, so they are counted on for nothing there.
            is_skipped = (
                tool.startswith("mcp__") and machines[0].version < Since.PARAMETER_RULES_MATCH_MCP_TOOLS
            )
            yield from () if is_skipped else (Reach(field, field),)


def command(specifier: str) -> Formula:
    pattern = CommandPattern.of(specifier)
    if pattern.kind == "exact":
        # It misses the other spacings and the `xargs` that a wildcard takes, so it stands in for none.
        return all_of(like(COMMAND, re.sub(r"[ \t]+", " ", specifier)), Flag(f"exactly {specifier}"))
    if (stem := pattern.stem) is not None:
        return any_of(like(COMMAND, stem, " ", ANY), like(COMMAND, stem))
    return like(COMMAND, *between(pattern.pieces))


def _tools(name: str, decision: str, machine: Machine) -> Formula:
    if "*" in name or not name.startswith("mcp__"):
        return like(TOOL, *between(name.split("*")))
    beneath: Formula = like(TOOL, name, "__", ANY)
    if decision == "allow" and machine.version >= Since.MCP_ALLOW_NAMES_ONE_SERVER:
        beneath = all_of(beneath, negated(like(TOOL, name, "__", ANY, "__", ANY)))
    return any_of(like(TOOL, name), all_of(beneath, not name.endswith("_") or Flag(name)))


def _specified(tool: str, specifier: str, decision: str, machine: Machine) -> Formula:
    if tool == "Bash":
        return command(specifier)
    if tool == "WebFetch":
        return specifier.startswith("domain:") and _hosts(specifier.removeprefix("domain:"), machine)
    if tool == "Skill":
        name = specifier.removeprefix("/")
        parts = (name[:-2], ANY) if name.endswith((":*", " *")) else (name,)
        return decision != "ask" and like(SKILL, *parts)
    if tool == "Agent":
        return decision == "deny" and like(AGENT, specifier)
    # What PowerShell and tools that are not modelled make of a specifier is not known.
    is_modelled = tool.startswith("mcp__") or tool in tools.FILE_TOOLS or tool in tools.RETIRED
    return not is_modelled and Flag(f"{tool}({specifier})")


def _hosts(domain: str, machine: Machine) -> Formula:
    pattern = domain.lower().rstrip(".")
    pattern = in_punycode(pattern) if machine.version >= Since.RULES_MATCH_UNICODE_DOMAINS else pattern
    if pattern == "*" or pattern.startswith("*."):
        return like(HOST, ANY, *between(pattern[1:].split("*"), without(".")))
    return like(HOST, *between(pattern.split("*"), without(".")))


def _paths(parsed: Parsed, specifier: str, machine: Machine, name: str) -> Iterator[Reach]:
    undoing = [
        pattern
        for rule in parsed.undone_by
        if (pattern := path_pattern(parse_rule(rule.text).specifier or "", rule, machine)) and pattern.names
    ]
    is_a_path = all_of(
        like(name, "/", ANY), negated(like(name, ANY, "//", ANY)), negated(like(name, ANY, "/"))
    )
    for spelling in spellings_of(specifier, parsed.rule, machine):
        if (
            not (pattern := path_pattern(spelling, parsed.rule, machine))
            or pattern.negated
            or not pattern.names
        ):
            continue
        at, covers = _path(pattern, name)
        if not (others := [_path(each, name) for each in undoing if each.anchor == pattern.anchor]):
            yield Reach(covers, all_of(covers, is_a_path, negated(_IS_ABOVE)))
            continue
        # A `!` undoes a match only at its own depth.
        stands = all_of(at, *(negated(other_at) for other_at, _ in others))
        untouched = all_of(covers, *(negated(other_covers) for _, other_covers in others))
        yield Reach(any_of(stands, untouched), all_of(stands, is_a_path))


def _path(pattern: PathPattern, name: str) -> tuple[Formula, Formula]:
    """Whether the pattern matches the path itself, and whether it matches that or a folder above it."""
    steps: list[list[tuple[str | Chars, ...]]] = [
        [(), ("/", ANY)] if each == "**" else [("/", *_name(each))] for each in pattern.names
    ]
    if any("" in step[0] for step in steps) or pattern.names.count("**") > _MAX_ANY_DEPTHS:
        at = Flag(f"{name}{pattern[:3]}")
        return at, any_of(at, Flag(f"{at.name} above"))
    globs = [(pattern.anchor, *(part for step in chosen for part in step)) for chosen in product(*steps)]
    itself = all_of(any_of(*(like(name, *each) for each in globs)), not pattern.inside_only or _IS_ABOVE)
    return itself, any_of(itself, *(like(name, *each, "/", ANY) for each in globs))


def _name(pattern: str) -> Iterator[str | Chars]:
    """The parts of one name's pattern. An empty one stands for what cannot be translated."""
    for token in _NAME_TOKEN.findall(pattern):
        if token in ("*", "?"):
            yield without("/") if token == "*" else _ONE
        elif token[0] != "[" or len(token) == 1:
            yield token[-1]
        elif not token.isascii() or "\\" in token or token in ("[]", "[!]", "[^]"):
            yield ""
        else:
            is_negated = token[1] in "!^"
            fitting = (c for c in _ASCII if fnmatch.fnmatchcase(c, token.replace("[^", "[!")) != is_negated)
            yield Chars("".join(fitting) + "/" * is_negated, is_negated)
