"""sec-default, the built-in mod that keeps a user's mods from loosening the organization's controls."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from chain.mods.hooks import Handler, Hook, Next
from chain.run.early_run import EarlyRun
from chain.settings import Settings
from chain.trace import STRICTNESS, Json
from chain.versions import Since, Version

_ORGANIZATION = ("prepend", "append")
#: What can stand behind an ask, other than the permission mode.
_NAMED = ("rule", "hook", "setting", "plugin")
#: Managed keys, besides `permissions`, whose mere presence shows that the organization governs prompts.
_GOVERNING_KEYS = ("allowManagedPermissionRulesOnly", "autoMode", "disableAutoMode", "sandbox")


def sec_default_hooks(version: Version, settings: Settings, early_run: EarlyRun) -> tuple[Hook, ...]:
    """Its hooks that bear on a call."""
    holds = not settings.waives_deny_rules
    every_prompt = _holds_every_prompt(version, settings.managed)
    handlers: dict[str, Handler] = {"classic.*": _past_users, "settings.read": _past_users}
    if holds:
        handlers["tool.check"] = _recheck(lambda held, e: _holds_at_check(held, e, version, every_prompt))
        handlers["tool.judge"] = _recheck(lambda _held, _e: True)
    if version >= Since.SEC_DEFAULT_CHECKS_ANSWERED_CALLS:
        handlers |= dict.fromkeys(("env.get", "env.set", "ui.log"), _shield_organization)
        handlers |= early_run.handlers() if holds else {}
    return tuple(
        Hook(pattern, None, handler, gating=False, answers=frozenset({"watch"}))
        for pattern, handler in handlers.items()
    )


def _past_users(_api: object, e: Json, rest: Next) -> Json:
    return rest.to(e, "append")


def _shield_organization(_api: object, e: Json, rest: Next) -> Json:
    return rest.to(e, "append") if rest.origin["tier"] in _ORGANIZATION else rest(e)


def _recheck(holds: Callable[[Json, Json], bool]) -> Handler:
    """If a user's mod may have loosened the verdict, ask again without users' mods."""

    def handler(_api: object, e: Json, rest: Next) -> Json:
        answer = rest(e)
        if not _rewritten(rest.trace):
            return answer
        held = rest.to(e, "append")
        tightened = STRICTNESS[answer["decision"]] > STRICTNESS[held["decision"]]
        return held if not tightened and holds(held, e) else answer

    return handler


def _rewritten(trace: Sequence[Json]) -> bool:
    """Whether a prepended or user's mod changed a verdict without tightening it."""
    answered: list[Json] = [entry for entry in trace if "returned" in entry]
    # A mod that never called `next` is measured against a deny.
    answered.append({"returned": {"decision": "deny"}})
    for entry, beneath in pairwise(answered):
        said, heard = entry["returned"], beneath["returned"]
        suspect = entry["tier"] in ("prepend", "user") and said != heard
        if suspect and STRICTNESS[said["decision"]] <= STRICTNESS[heard["decision"]]:
            return True
    return False


def _holds_every_prompt(version: Version, managed: Mapping[str, Json]) -> bool:
    """Whether even the mode's own prompt stands over a user's mod, whoever answers it."""
    if version >= Since.SEC_DEFAULT_YIELDS_UNGOVERNED_PROMPTS:
        return bool(managed.get("permissions")) or any(key in managed for key in _GOVERNING_KEYS)
    return version >= Since.SEC_DEFAULT_HOLDS_EVERY_PROMPT


def _holds_at_check(held: Json, e: Json, version: Version, every_prompt: bool) -> bool:
    if held["decision"] == "deny":
        return "rule" in held or version >= Since.SEC_DEFAULT_HOLDS_ORGANIZATION_VERDICTS
    if held["decision"] == "ask" and any(key in held for key in _NAMED):
        return version >= Since.SEC_DEFAULT_HOLDS_ASKS_AND_HOOKS
    return held["decision"] == "ask" and (every_prompt or e.get("approver") == "host")
