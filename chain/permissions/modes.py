"""The permission mode that a session starts in, and the rules that it starts with."""

import re
from collections.abc import Iterable
from itertools import filterfalse

from chain.jsontext import lookup
from chain.machine import Machine
from chain.permissions.workspace import BLOCK_READS, BLOCK_WRITES
from chain.rule_syntax import parse_rule
from chain.settings.documents import Rule, Settings
from chain.versions import Since

MODES = ("default", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions")

#: Allow rules that permit any code through an interpreter. Auto mode ignores them, as it does `Bash(* x)`.
_RUNS_ANY_CODE = re.compile(
    r"(?:python[23]?|node|deno|tsx|ruby|perl|php|lua|npx|bunx|(?:npm|yarn|pnpm|bun) run"
    r"|bash|sh|zsh|fish|ssh|eval|exec|env|xargs|sudo)(?:[: ]?\*| -.*\*)?",
    re.IGNORECASE,
)


def starting_mode(machine: Machine, settings: Settings) -> str:
    """The flag's mode, else the settings', skipping a mode that a lock disables."""
    for mode in (machine.permission_mode, lookup(settings.effective, "permissions", "defaultMode")):
        if mode == "bypassPermissions" and _is_locked(settings, "disableBypassPermissionsMode"):
            continue
        if mode == "manual" or (mode == "auto" and _auto_is_locked(settings)):
            break
        if mode in MODES:
            return str(mode)
    return "default"


def uses_classifier(mode: str, settings: Settings) -> bool:
    """Whether auto mode's classifier settles asks. It does so in plan mode too, unless turned off."""
    if mode == "plan":
        return settings.effective.get("useAutoModeDuringPlan") is not False and not _auto_is_locked(settings)
    return mode == "auto"


def denies_prompts(machine: Machine, settings: Settings) -> bool:
    """Whether `denyInsteadOfPrompting` is in force."""
    return machine.version >= Since.DENY_INSTEAD_OF_PROMPTING and _is_on(settings, "denyInsteadOfPrompting")


def blocks(machine: Machine, settings: Settings) -> frozenset[str]:
    """The settings in force that keep reads or writes inside the working directories."""
    known = (BLOCK_READS, BLOCK_WRITES) if machine.version >= Since.BLOCK_WRITES_OUTSIDE else (BLOCK_READS,)
    return frozenset(block for block in known if _is_on(settings, block))


def sandbox_approves(machine: Machine, settings: Settings) -> bool:
    """Whether a command that runs in the Bash sandbox needs no prompt."""
    chosen = lookup(settings.effective, "sandbox", "autoAllowBashIfSandboxed")
    approves = machine.version < Since.STRICTER_SHELL_CHECKS if chosen is None else chosen is True
    return approves and lookup(settings.effective, "sandbox", "enabled") is True


def rules_in_use(settings: Settings, *, classifier: bool) -> Iterable[Rule]:
    """The rules in force, without the allow rules that auto mode ignores."""
    return filterfalse(_allows_too_much, settings.rules) if classifier else settings.rules


def _allows_too_much(rule: Rule) -> bool:
    if rule.decision != "allow":
        return False
    tool, specifier = parse_rule(rule.text)
    if tool not in ("Bash", "PowerShell"):
        return tool == "Agent"
    return specifier is None or specifier.startswith("*") or bool(_RUNS_ANY_CODE.fullmatch(specifier.strip()))


def _is_on(settings: Settings, key: str) -> bool:
    return lookup(settings.effective, "permissions", key) is True


def _is_locked(settings: Settings, key: str) -> bool:
    return bool(lookup(settings.effective, "permissions", key) == "disable")


def _auto_is_locked(settings: Settings) -> bool:
    return _is_locked(settings, "disableAutoMode") or settings.effective.get("disableAutoMode") == "disable"
