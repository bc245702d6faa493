"""The events that a mod may hook, and those of a tool call."""

import re

#: The events of one tool call, in the order that they are raised.
CALL_EVENTS = (
    "tool.call",
    "classic.PreToolUse",
    "tool.check",
    "tool.judge",
    "classic.PermissionRequest",
    "tool.run",
)
#: On these, the tool has run by the time that `next` answers.
RUNNING_EVENTS = ("tool.call", "tool.run")
STREAMING_EVENTS = ("turn.step", "process.spawn")

#: Claude Code's own nouns. Any other may be one that a mod adds, so its events are not checked.
_EVENTS_BY_NOUN = {
    "agent": "call limits list offer register report spawn",
    "attribution": "text",
    "audio": "play speak",
    "clock": "after every now sleep",
    "command": "describe list register run",
    "config": "describe list set",
    "engine": "create",
    "env": "get set",
    "fs": "ancestors copy exists list read remove rename stat write",
    "http": "fetch",
    "mcp": "call connect",
    "model": "classify complete fork",
    "plugin": "register",
    "process": "close end hookEnv open read run send signal spawn",
    "prompt": (
        "attachment autocomplete change compose context edit fill mention paint read section submit suggest"
    ),
    "session": (
        "append attach authorize compact cwd detach end id identity info load machine measure "
        "messages model receive redact repo root send start state stop surface surfaces turns "
        "usage version waitUntil"
    ),
    "settings": "read",
    "skill": "prompt",
    "state": "get set",
    "store": "delete get keys set",
    "telemetry": "log mark",
    "theme": "clear set",
    "tool": "call check describe judge list offer register run",
    "turn": "abort complete start step",
    "ui": (
        "blit cancelNotify close copy fault focus input invalidate key log message notice notify "
        "offer open panes place pointer press render resolve scroll select selection status tip "
        "toast view"
    ),
    "vcs": "detect diff isolate list release status",
    "wasm": "compile",
}
NOUNS = tuple(_EVENTS_BY_NOUN)
#: How the `$` calls begin that get something from a program, a request, a file or a model.
OUTSIDE_CALLS = ("process.", "http.", "model.", "mcp.", "fs.read")
#: How alike two verbs are when one is a typo for the other, as `cal` is for `call`.
_TYPO_SIMILARITY = 0.85
_PATTERN = re.compile(r"\*|!?([^.*!\s]+)\.(\*|[^.*!\s]+)")


def is_glob(pattern: str) -> bool:
    """Whether it selects many events. Such a pattern may be hooked only once, whatever its matcher."""
    return pattern.startswith("!") or pattern.endswith("*")


def is_pattern(pattern: str) -> bool:
    """Whether `on` takes this: an event, `noun.*` or `*`, or `!` before one of the first two."""
    if not (found := _PATTERN.fullmatch(pattern)):
        return False
    noun, verb = found.groups()
    return noun not in _EVENTS_BY_NOUN or verb == "*" or verb in _EVENTS_BY_NOUN[noun].split()


def meant_by(pattern: str) -> str | None:
    """The event of which this looks like a misspelling."""
    from difflib import get_close_matches

    noun, _, verb = pattern.partition(".")
    close = get_close_matches(
        verb.lower(), _EVENTS_BY_NOUN.get(noun, "").split(), n=1, cutoff=_TYPO_SIMILARITY
    )
    return f"{noun}.{close[0]}" if close else None


def may_be_new(pattern: str) -> bool:
    """Whether a release later than those modelled could have this event."""
    return bool(_PATTERN.fullmatch(pattern)) and meant_by(pattern) is None
