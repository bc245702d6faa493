"""Read and Edit rules: gitignore patterns, each under an anchor."""

import fnmatch
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from chain.machine import Machine
from chain.permissions.rulebook import RuleWithSpecifier
from chain.permissions.wildcards import SubstringIndex
from chain.settings.documents import Rule

_ANY_DEPTH = "**"
#: Where a name stops being literal. All that follows a `[` is left to fnmatch.
_WILD = re.compile(r"\[.*|[*?\\]", re.DOTALL)


class PathPattern(NamedTuple):
    """A specifier in lower case, as the folder that it starts from and the names below that."""

    anchor: str
    names: tuple[str, ...]
    #: It ends in a slash, so it covers only what lies inside a match.
    inside_only: bool
    negated: bool
    rule: Rule

    def depths(self, path: str) -> set[int]:
        """The lengths of those leading parts of `path` that the pattern matches."""
        if not path.startswith(self.anchor + "/") or path == "/":
            return set()
        parts = path.split("/")
        reached = {self.anchor.count("/") + 1}
        for name in self.names:
            if name == _ANY_DEPTH:
                reached = set(range(min(reached), len(parts) + 1))
            elif not (reached := {n + 1 for n in reached if n < len(parts) and _name_fits(name, parts[n])}):
                break
        return reached - {len(parts)} if self.inside_only else reached


def anchored(specifier: str, rule: Rule, machine: Machine) -> tuple[str, str]:
    """The folder that a specifier starts from, and the gitignore pattern under it."""
    if specifier.startswith("//"):
        return "/", specifier[1:]
    if specifier.startswith("~/"):
        return machine.home, specifier[1:]
    if specifier.startswith("/"):
        usual = machine.config_dir if rule.scope == "user" else machine.project
        return rule.document.anchor or usual, specifier
    return machine.project, specifier.removeprefix("./")


def path_pattern(specifier: str, rule: Rule, machine: Machine) -> PathPattern | None:
    """The pattern of a Read or Edit rule; None if gitignore would take it for a comment or a blank."""
    anchor, text = anchored(specifier, rule, machine)
    negated = text.startswith("!")
    text = text.removeprefix("!").lower()
    if text.startswith("#") or not text.strip():
        return None
    # Claude Code drops a final `/**`, so the folder itself is covered too, and a lone name matches anywhere.
    folder = text.removesuffix("/**") or text
    fixed = "/" in folder.rstrip("/") or (rule.decision == "allow" and folder != text)
    names = [name for name in folder.rstrip(" ").split("/") if name]
    if names[-1:] == [_ANY_DEPTH]:
        names.append("*")
    names = names if fixed else [_ANY_DEPTH, *names]
    return PathPattern(anchor.rstrip("/").lower(), tuple(names), folder.endswith("/"), negated, rule)


class PathRules:
    """The Read or the Edit rules of one decision."""

    def __init__(self, rules: Iterable[RuleWithSpecifier], machine: Machine) -> None:
        patterns = [
            pattern
            for specifier, rule in rules
            for spelling in spellings_of(specifier, rule, machine)
            if (pattern := path_pattern(spelling, rule, machine)) and pattern.names
        ]
        self._patterns = SubstringIndex((_longest_literal(pattern.names), pattern) for pattern in patterns)

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def covering(self, path: str) -> list[Rule]:
        """The rules that cover `path` or a folder above it. Case never counts."""
        path = path.lower()
        # A `!` undoes earlier patterns of its own scope and anchor, at the depth where it matches.
        in_effect: dict[tuple[str, str, int], list[Rule]] = {}
        for pattern in self._patterns.candidates(path):
            for depth in pattern.depths(path):
                rules = in_effect.setdefault((pattern.rule.scope, pattern.anchor, depth), [])
                if pattern.negated:
                    rules.clear()
                else:
                    rules.append(pattern.rule)
        return list(dict.fromkeys(rule for rules in in_effect.values() for rule in rules))


def spellings_of(specifier: str, rule: Rule, machine: Machine) -> Iterator[str]:
    """A deny or ask rule that is written through a linked folder covers the real place too."""
    yield specifier
    anchor, text = anchored(specifier, rule, machine)
    if rule.decision == "allow" or not text.startswith("/"):
        return
    written = anchor.rstrip("/") + text
    wild = _WILD.search(written)
    folder = written[: wild.start()].rpartition("/")[0] if wild else written.rstrip("/")
    real = machine.files.real_path(folder)
    if folder and real and real != machine.files.absolute(folder):
        yield f"/{real}{written[len(folder) :]}"


def _name_fits(pattern: str, name: str) -> bool:
    if not _WILD.search(pattern):
        return pattern == name
    # fnmatch has no backslash escape, and negates a class with `!` alone.
    pattern = re.sub(r"\\(.)", lambda found: f"[{found[1]}]" if found[1] in "*?[" else found[1], pattern)
    return fnmatch.fnmatchcase(name, pattern.replace("[^", "[!"))


def _longest_literal(names: Sequence[str]) -> str:
    return max((piece for name in names for piece in _WILD.split(name)), key=len)
