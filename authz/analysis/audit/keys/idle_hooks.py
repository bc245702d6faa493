"""Hooks on a tool call that Claude Code loads, but that match no call or are not waited for."""

import re
from collections.abc import Iterator

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Finding, Severity
from authz.analysis.audit.hook_scripts import script_of
from chain.rule_syntax import parse_rule
from chain.run.settings_hooks import hook_name, tool_fits
from chain.settings import SettingsHook
from chain.settings.hooks import GATING_EVENTS
from chain.tools import KNOWN_TOOLS, tool_meant

_WORD = re.compile(r"[\w-]+")
_NAMES = re.compile(r"[\w ,|-]+")
_WHOLE_SERVER = re.compile(r"mcp__(?:(?!__)[\w-])+(?:__)?")


def idle_hooks(context: Context) -> Iterator[Finding]:
    for hook in context.hooks:
        if hook.event in GATING_EVENTS and (
            finding := _of_matcher(hook) or _of_if(hook) or _of_async(context, hook)
        ):
            yield finding


def _of_matcher(hook: SettingsHook) -> Finding | None:
    matcher, path = hook.matcher, (*hook.path[:-2], "matcher")

    def misses(why: str, fix: str) -> Finding:
        message = f"The `{hook.event}` matcher `{matcher}` misses the calls that it seems to name: {why}."
        return Finding(_severity(hook), message, hook.document.place(*path), fix)

    tool, is_rule, _ = matcher.partition("(")
    if is_rule and tool in KNOWN_TOOLS and not any(tool_fits(matcher, name) for name in KNOWN_TOOLS):
        fix = f'Match `{tool}`, and give the hook `"if": "{matcher}"`.'
        return misses("a matcher sees only the tool's name", fix)
    if not _NAMES.fullmatch(matcher):
        return None
    meant = "|".join(dict.fromkeys(tool_meant(name) or name for name in _WORD.findall(matcher)))
    if any(tool_fits(meant, name) and not tool_fits(matcher, name) for name in KNOWN_TOOLS):
        return misses("tools' names are case-sensitive, and `|` separates them", f"Write `{meant}`.")
    if server := next(filter(_WHOLE_SERVER.fullmatch, _WORD.findall(matcher)), None):
        return misses("a plain name must be a tool's whole name", f"Write `{server.removesuffix('__')}__.*`.")
    return None


def _of_if(hook: SettingsHook) -> Finding | None:
    condition = hook.handler.get("if", "")
    tool, specifier = parse_rule(condition)
    known = tool_meant(tool)
    if known and known != tool:
        why, fix = "names no tool", f"Spell the tool `{known}`."
    elif " " in tool and specifier is None:
        why, fix = "is not a permission rule", f"For a command, write `Bash({condition})`."
    elif tool in KNOWN_TOOLS and not tool_fits(hook.matcher, tool):
        why, fix = f"names a tool that the matcher `{hook.matcher}` leaves out", "Make the two agree."
    else:
        return None
    message = f"The hook `{hook_name(hook)}` never runs: its `if`, `{condition}`, {why}."
    return Finding(_severity(hook), message, hook.document.place(*hook.path, "if"), fix)


def _of_async(context: Context, hook: SettingsHook) -> Finding | None:
    if not hook.is_async or hook.event != "PreToolUse":
        return None
    # With `asyncRewake`, status 2 is meant to wake the model and not to block.
    blocks = hook.handler.get("async") and script_of(context, hook).blocks
    if not (blocks or hook.handler.get("onFailure") == "block"):
        return None
    key = "async" if hook.handler.get("async") else "asyncRewake"
    message = f"The hook `{hook_name(hook)}` blocks nothing: with `{key}`, the call does not wait for it."
    return Finding(_severity(hook), message, hook.document.place(*hook.path, key), f"Remove `{key}`.")


def _severity(hook: SettingsHook) -> Severity:
    return "high" if hook.scope == "managed" else "medium"
