"""The `hooks` of a settings file or a plugin."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from chain.jsontext import JsonPath
from chain.settings.documents import Document, SettingsHook
from chain.shapes import (
    ANY,
    BOOLEAN,
    OBJECT,
    POSITIVE,
    STRING,
    STRINGS,
    Fields,
    ListOf,
    MapOf,
    Shape,
    ShapeError,
    Tagged,
    one_of,
    shape_error,
)
from chain.trace import Json
from chain.versions import Since, Version

#: The events that can stop a call. Claude Code will not load some of these hooks without the rest.
GATING_EVENTS = ("PreToolUse", "PermissionRequest")
EVENTS = frozenset(
    """ConfigChange CwdChanged DirectoryAdded Elicitation ElicitationResult FileChanged InstructionsLoaded
    Interrupt MessageDisplay Notification PermissionDenied PermissionRequest PostCompact PostModelSwitch
    PostToolBatch PostToolUse PostToolUseFailure PreCompact PreModelSwitch PreSkillShellCommand PreToolUse
    SessionEnd SessionStart Setup Stop StopFailure SubagentStart SubagentStop TaskCompleted TaskCreated
    TeammateIdle UserPromptExpansion UserPromptSubmit WorktreeCreate WorktreeRemove""".split()  # noqa: SIM905
)

_GROUP = Fields({"matcher": STRING}, {"hooks": ListOf(ANY)})


class DeclaredHooks(NamedTuple):
    """The hooks that load, the entries skipped, and the error that stops all from loading, if any."""

    hooks: tuple[SettingsHook, ...]
    skipped: tuple[ShapeError, ...]
    fatal: ShapeError | None


def read_hooks(document: Document, events: Json, path: JsonPath, version: Version) -> DeclaredHooks:
    """Read `events`, which stands at `path` in `document` and should map events to matcher groups."""
    if not isinstance(events, dict) or isinstance(events.get("hooks"), list):
        fault = ShapeError(path, "must map each event's name to a list of matcher groups")
        has_groups = any(
            isinstance(each, dict) for each in (events if isinstance(events, list) else [events])
        )
        return DeclaredHooks((), (), fault) if has_groups else DeclaredHooks((), (fault,), None)
    handler_shape = _handler_shape(version)
    hooks, skipped = [], []
    for event, groups in events.items():
        for found in _read_event(document, event, groups, (*path, event), handler_shape):
            if isinstance(found, SettingsHook):
                hooks.append(found)
            elif (event in GATING_EVENTS and groups is not None) or has_gating_hooks(groups):
                return DeclaredHooks((), (), found)
            else:
                skipped.append(found)
    return DeclaredHooks(tuple(hooks), tuple(skipped), None)


def has_gating_hooks(value: Json) -> bool:
    """Whether `value` is an object with hooks for an event that can stop a call."""
    return isinstance(value, dict) and any(value.get(event) not in (None, []) for event in GATING_EVENTS)


def _read_event(
    document: Document, event: str, groups: Json, path: JsonPath, handler_shape: Shape
) -> Iterator[SettingsHook | ShapeError]:
    if event not in EVENTS:
        yield ShapeError(path, "is not a hook event")
    elif fault := shape_error(ListOf(ANY), groups, path):
        yield fault
    else:
        for position, group in enumerate(groups):
            if fault := shape_error(_GROUP, group, (*path, position)):
                yield fault
                continue
            for index, handler in enumerate(group["hooks"]):
                at = (*path, position, "hooks", index)
                hook = SettingsHook(event, group.get("matcher", ""), handler, document.scope, document, at)
                yield shape_error(handler_shape, handler, at) or hook


def _handler_shape(version: Version) -> Shape:
    shared: Mapping[str, Shape] = {
        "if": STRING,
        "timeout": POSITIVE,
        "statusMessage": STRING,
        "once": BOOLEAN,
    }
    model_hook = Fields({**shared, "model": STRING}, {"prompt": STRING})
    if version >= Since.HOOK_ON_FAILURE:
        shared = {**shared, "onFailure": one_of("continue", "block")}
    command: Mapping[str, Shape] = {
        "args": STRINGS,
        "shell": one_of("bash", "powershell"),
        "async": BOOLEAN,
        "asyncRewake": BOOLEAN,
    }
    return Tagged(
        "type",
        {
            "command": Fields({**shared, **command}, {"command": STRING}),
            "http": Fields({**shared, "headers": MapOf(STRING), "allowedEnvVars": STRINGS}, {"url": STRING}),
            "mcp_tool": Fields({**shared, "input": OBJECT}, {"server": STRING, "tool": STRING}),
            "prompt": model_hook,
            "agent": model_hook,
        },
    )
