"""Spellings that do what a deny rule forbids, and that the rule does not match."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from typing import Literal, NamedTuple

from authz.analysis.audit.rule_calls import calls_for
from chain.machine import Machine
from chain.permissions.bash.patterns import CommandPattern
from chain.rule_syntax import parse_rule
from chain.settings.documents import Rule
from chain.shell.respell import respellings

#: `ordinary` is how someone might write it anyway. The others are deliberate evasions.
Kind = Literal["ordinary", "indirect", "reading"]

_ORDINARY = ("flag", "global-flag")
#: A command of plain words and flags still does what it did with more after it.
_TAKES_MORE = re.compile(r"[\w-]+(?: [a-z][\w-]*)*(?: -[\w-]+)*")
_ON_A_PARAMETER = re.compile(r"(?:dangerouslyDisableSandbox|run_in_background|description) *:")


class Spellings(NamedTuple):
    """A command that the rule matches, and others that do the same."""

    plain: str
    others: list[tuple[Kind, str]]


def spellings_for(rule: Rule, machine: Machine) -> Spellings | None:
    """None for a rule that no shell command concerns."""
    tool, specifier = parse_rule(rule.text)
    if specifier is None or _ON_A_PARAMETER.match(specifier):
        return None
    if tool == "Bash":
        return _on_command(CommandPattern.of(specifier))
    if tool == "Read":
        return _on_file(
            calls_for(rule._replace(text=rule.text.replace("**/", "")), machine)[0].input["file_path"],
            machine,
        )
    return None


def _on_command(pattern: CommandPattern) -> Spellings:
    plain = _example_of(pattern)
    others: list[tuple[Kind, str]] = [
        ("ordinary" if kind.startswith(_ORDINARY) else "indirect", command)
        for kind, command in respellings(plain)
    ]
    others += (("ordinary", command) for command in _with_more(pattern, plain))
    return Spellings(plain, others)


def _example_of(pattern: CommandPattern) -> str:
    if pattern.stem is not None:
        return f"{pattern.stem} x"
    text = pattern.pieces[0] or "cat " * (len(pattern.pieces) > 1)
    for piece in pattern.pieces[1:]:
        # A wildcard between spaces stands for a word, and one that touches a word for nothing.
        text += "x" * (text.endswith(" ") and piece[:1] in ("", " ")) + piece
    return text


def _with_more(pattern: CommandPattern, plain: str) -> Iterator[str]:
    if pattern.kind == "exact" and _TAKES_MORE.fullmatch(plain):
        yield f"{plain} x"
    if " | " in plain:  # A pipeline is matched only as a whole line.
        yield f"{plain} && true"


def _on_file(path: str, machine: Machine) -> Spellings:
    if path.startswith(machine.project + "/"):
        path = posixpath.relpath(path, machine.project)
    # A glob is judged only as far as its first wildcard.
    globbed = re.sub(r"[^/](?=/|$)", "*", path, count=1)
    others = [f"cat {globbed}"] * (shlex.quote(path) == path) + [f"xxd {shlex.quote(path)}"]
    return Spellings(f"cat {shlex.quote(path)}", [("reading", command) for command in others])
