"""sec-default, the built-in mod that keeps a user's mods from loosening the organization's controls."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from chain.mods.hooks import Handler, Hook, Next
from chain.run.early_run import EarlyRun
from chain.sec_default import SKIPPED_PATTERNS
from chain.settings import Settings
from chain.trace import ORGANIZATION_TIERS, STRICTNESS, Json
from chain.versions import Since, Version

#: The verdict keys that name who asked. With none of them, the permission mode did.
_ASK_SOURCES = ("rule", "hook", "setting", "plugin")
#: Managed keys, besides `permissions`, whose mere presence shows that the organization governs prompts.
_GOVERNING_KEYS = ("allowManagedPermissionRulesOnly", "autoMode", "disableAutoMode", "sandbox")


def sec_default_hooks(version: Version, settings: Settings, early_run: EarlyRun) -> tuple[Hook, ...]:
    """The hooks of sec-default that affect a tool call."""
    holds = not settings.waives_deny_rules
    every_prompt = _holds_every_prompt(version, settings.managed)
    handlers: dict[str, Handler] = dict.fromkeys(SKIPPED_PATTERNS, _skip_users)
    if holds:
        handlers["tool.check"] = _recheck(
            lambda without_users, e: _holds_at_check(without_users, e, version, every_prompt)
        )
        handlers["tool.judge"] = _recheck(lambda _held, _e: True)
    if version >= Since.SEC_DEFAULT_CHECKS_ANSWERED_CALLS:
        handlers |= dict.fromkeys(("env.get", "env.set", "ui.log"), _skip_users_for_organization)
        handlers |= early_run.handlers() if holds else {}
    return tuple(
        Hook(pattern, None, handler, gating=False, answers=frozenset({"watch"}))
        for pattern, handler in handlers.items()
    )


def _skip_users(_api: object, e: Json, rest: Next) -> Json:
    return rest.to(e, "append")


def _skip_users_for_organization(_api: object, e: Json, rest: Next) -> Json:
    return rest.to(e, "append") if rest.origin["tier"] in ORGANIZATION_TIERS else rest(e)


def _recheck(holds: Callable[[Json, Json], bool]) -> Handler:
    """If a user's mod may have loosened the verdict, ask again without users' mods."""

    def handler(_api: object, e: Json, rest: Next) -> Json:
        answer = rest(e)
        if not _may_be_loosened(rest.trace):
            return answer
        without_users = rest.to(e, "append")
        tightened = STRICTNESS[answer["decision"]] > STRICTNESS[without_users["decision"]]
        return without_users if not tightened and holds(without_users, e) else answer

    return handler


def _may_be_loosened(trace: Sequence[Json]) -> bool:
    """Whether a prepended or user's mod changed a verdict without tightening it.

    What an appended mod changes is put down to the mod above it.
    """
    answered: list[Json] = [e for e in trace if "returned" in e and e["tier"] != "append"]
    # A mod that never called `next` is measured against a deny.
    answered.append({"returned": {"decision": "deny"}})
    for entry, beneath in pairwise(answered):
        said, heard = entry["returned"], beneath["returned"]
        suspect = entry["tier"] in ("prepend", "user") and said != heard
        if suspect and STRICTNESS[said["decision"]] <= STRICTNESS[heard["decision"]]:
            return True
    return False


def _holds_every_prompt(version: Version, managed: Mapping[str, Json]) -> bool:
    """Whether a user's mod cannot approve even the permission mode's own prompts."""
    if version >= Since.SEC_DEFAULT_YIELDS_UNGOVERNED_PROMPTS:
        return bool(managed.get("permissions")) or any(key in managed for key in _GOVERNING_KEYS)
    return version >= Since.SEC_DEFAULT_HOLDS_EVERY_PROMPT


def _holds_at_check(without_users: Json, e: Json, version: Version, every_prompt: bool) -> bool:
    if without_users["decision"] == "deny":
        return "rule" in without_users or version >= Since.SEC_DEFAULT_HOLDS_ORGANIZATION_VERDICTS
    if without_users["decision"] == "ask" and any(key in without_users for key in _ASK_SOURCES):
        return version >= Since.SEC_DEFAULT_HOLDS_ASKS_AND_HOOKS
    return without_users["decision"] == "ask" and (every_prompt or e.get("approver") == "host")
