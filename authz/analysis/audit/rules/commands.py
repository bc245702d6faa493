"""Flaws in Bash rules."""

import re

from authz.analysis.audit.rules.flaw import Flaw
from chain.permissions.bash.operands import TAKING_PATHS
from chain.permissions.bash.parsing import ParsedCommand
from chain.permissions.bash.patterns import CommandPattern
from chain.rule_syntax import ParsedRule
from chain.settings.documents import Rule

_REGEX = re.compile(r"^\^|\.\+|\\[sdwb][*+]|\\b|\((?:\?:)?[\w -]+\|[\w |-]+\)|\][+{]")
#: `.*` is also how one writes dot-files and extensions.
_DOT_STAR = re.compile(r"(?:^|[ \w])\.\*")
_CMDLET = re.compile(r"(?:Add|Clear|Copy|Get|Invoke|Move|New|Out|Remove|Set|Start|Stop)-[A-Z]\w+")
_LITERAL = "A rule is literal text with `*` for any text. Write one rule for each alternative."
_PER_COMMAND = "Write a rule for each command on its own."


def of_command(rule: Rule, form: ParsedRule) -> Flaw | None:
    """A pattern that no command, as Claude Code spells it for matching, would fit."""
    tool, text = form
    if tool != "Bash" or text is None:
        return None
    pattern = CommandPattern.of(text)
    if field := re.match(r"command\s*:\s*(?=[^*\s])", text):
        return Flaw("the command is written without its field's name", f"Bash({text[field.end() :]})")
    if _CMDLET.match(text):
        return Flaw("it names a PowerShell cmdlet, which Bash does not run", f"PowerShell({text})")
    if pattern.kind != "wildcard" and pattern.pieces[0] != pattern.pieces[0].strip():
        meant = pattern.pieces[0].strip() + ":*" * (pattern.kind == "prefix")
        return Flaw("no command starts or ends with a space", f"Bash({meant})")
    if pattern.kind == "prefix" and "*" in text[:-2]:
        return Flaw("before a final `:*`, a `*` is only a star", f"Bash({text[:-2].rstrip('*')}*)")
    if pattern.kind != "prefix" and re.match(r"[\w -]+:\*\s", text):
        return Flaw("`:*` is special only at the end", f"Bash({text.replace(':*', ' *', 1)})")
    unquoted = re.sub(r"""'[^']*'|"[^"]*\"""", "q", text)
    if _REGEX.search(unquoted):
        return Flaw("it is not read as a regular expression", advice=_LITERAL)
    program = text.partition(" ")[0]
    if _DOT_STAR.search(unquoted) and program not in TAKING_PATHS and not text.startswith(("*", "mkfs")):
        return Flaw(
            "`.*` is a dot and then any text, not a regular expression", advice=_LITERAL, certain=False
        )
    return _of_operators(rule, pattern, unquoted) if re.search(r"[|&;>]", unquoted) else None


def _of_operators(rule: Rule, pattern: CommandPattern, unquoted: str) -> Flaw | None:
    reading = ParsedCommand("x".join(pattern.pieces), "")
    has_pipe = any(len(pipeline.commands) > 1 for pipeline in reading.script)
    if pattern.kind == "exact" and not (has_pipe and rule.decision == "allow"):
        return None  # It matches a whole line that is written just so.
    if len(reading.script) > 1 or (has_pipe and rule.decision == "allow"):
        return Flaw("a line is split into its commands before wildcards are matched", advice=_PER_COMMAND)
    if any(step.writes for step in reading.steps):
        return Flaw("redirections are taken off before it is matched", advice="An Edit rule covers the file.")
    if has_pipe and re.search(r"[^ *]\||\|[^ *]", unquoted):
        spaced = re.sub(r" ?\| ?", " | ", rule.text)
        advice = f"`{spaced}` matches a line that is only that pipeline. Better: {_PER_COMMAND.lower()}"
        return Flaw("a pipeline is matched with a space on each side of `|`", advice=advice)
    return None
