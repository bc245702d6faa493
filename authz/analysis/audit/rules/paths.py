"""Flaws in rules about files."""

import re

from authz.analysis.audit.rules.flaw import Flaw
from chain.machine import Machine
from chain.permissions.lists import names
from chain.permissions.paths import anchored
from chain.rule_syntax import ParsedRule
from chain.settings.documents import Rule
from chain.tools import COVERED_BY

#: Folders at the top of a file system that few projects have, and those that many have too.
_SYSTEM_FOLDERS = names(
    "Applications Library System Users Volumes etc home mnt opt private proc root srv sys usr"
)
_COMMON_FOLDERS = names("bin boot data dev lib media run sbin tmp var")
_CONFIG_ENTRIES = names("""
    .credentials.json CLAUDE.md agents commands history.jsonl hooks plans plugins projects rules settings.json
    settings.local.json skills
""")
_HOME_VARIABLE = re.compile(r"/*(?:\$HOME|\$\{HOME\}|%USERPROFILE%)[/\\]|/+~/", re.IGNORECASE)
_DRIVE = re.compile(r"/*([A-Za-z]):[/\\]")
_REGEX = re.compile(r"^\^|\$$|\.\+|^\.\*\\|\\[dsw][*+]|\([^()|]*\|")


def of_path(rule: Rule, form: ParsedRule, machine: Machine) -> Flaw | None:
    """A path rule under a tool that reads none, or a path that is not anchored or spelled as it seems."""
    tool, path = form
    if tool not in COVERED_BY or path is None:
        return None
    if field := re.match(r"(?:file_path|notebook_path|path)\s*:\s*", path):
        return Flaw(
            "the path is written without its field's name", f"{COVERED_BY[tool]}({path[field.end() :]})"
        )
    if form.parameter and not _DRIVE.match(path) and not path.endswith(":*"):
        return None
    if tool != COVERED_BY[tool]:
        return Flaw(
            f"only Read and Edit rules take a path, and {COVERED_BY[tool]} rules cover {tool}",
            f"{COVERED_BY[tool]}({path})",
        )
    return _of_anchor(tool, path, rule, machine) or _of_pattern(tool, path)


def _of_anchor(tool: str, path: str, rule: Rule, machine: Machine) -> Flaw | None:
    if home := _HOME_VARIABLE.match(path):
        return Flaw(
            "the home is written `~/`, and variables are not expanded",
            f"{tool}(~/{_slashed(path[home.end() :])})",
        )
    if drive := _DRIVE.match(path):
        meant = f"{tool}(//{drive[1].lower()}/{_slashed(path[drive.end() :])})"
        return Flaw(
            "Claude Code documents a drive as `//c/`, and takes other paths as relative", meant, certain=False
        )
    if ".." in path.split("/"):
        return Flaw(
            "`..` is not resolved", advice="Start the path at `//` for the root or `~/` for the home."
        )
    if not path.startswith("/") or path.startswith("//"):
        return None
    folder, first = anchored(path, rule, machine)[0], path.split("/")[1]
    where = "`~/.claude`" if rule.scope == "user" else "the project"
    why = f"one leading slash starts at {where}, not at the root"
    is_there = machine.files.exists(f"{folder}/{first}")
    if first in _SYSTEM_FOLDERS and not is_there:
        return Flaw(why, f"{tool}(/{path})")
    advice = f"Write `{tool}(/{path})` for the root, or `{tool}(.{path})` for the project."
    if rule.scope == "user" and first not in _CONFIG_ENTRIES and "*" not in first:
        is_meant = is_there and not machine.files.exists(f"{machine.project}/{first}")
        return (
            None
            if is_meant
            else Flaw(f"in user settings, one leading slash starts at {where}", advice=advice)
        )
    if rule.scope == "managed" and first in _COMMON_FOLDERS and not is_there:
        return Flaw(why, advice=advice, certain=False)
    return None


def _of_pattern(tool: str, path: str) -> Flaw | None:
    if path != path.lstrip():
        return Flaw("the leading space is part of the name", f"{tool}({path.strip()})")
    if re.search(r"\{[^{}]*,", path):
        return Flaw("braces are not expanded", advice="Write one rule for each alternative.")
    if _REGEX.search(path):
        return Flaw("a path is a gitignore pattern, not a regular expression", advice="Use `*` and `**`.")
    if re.search(r"[\w~*]\\\w|\\\*\*", path):
        return Flaw("a backslash escapes the next character, even on Windows", f"{tool}({_slashed(path)})")
    if re.match(r"~[^/$*]|\$\{?[A-Z_]{3}", path):
        return Flaw("only a leading `~/` is expanded", advice="Start the path at `~/`, `//` or `./`.")
    return None


def _slashed(path: str) -> str:
    return path.replace("\\", "/")
