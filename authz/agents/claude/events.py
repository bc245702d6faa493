"""The events that the seat can relay to replicas, and the `$` calls that it can make for them.

The engine loads a mod only if each event and call is spelled out in its source, so `seat_source` writes
these into the seat.
"""

from chain.mods.source import CALL_EVENTS

#: Calls that change nothing.
READS = (
    *("fs.read", "fs.list", "fs.exists", "fs.stat", "fs.ancestors", "settings.read"),
    *("session.cwd", "session.root", "session.id", "session.model", "session.turns", "session.repo"),
    *("session.messages", "session.surface", "session.surfaces", "session.usage", "session.version"),
    *("session.info", "session.machine", "agent.list", "tool.list", "command.list", "config.list"),
    *("session.redact", "agent.limits", "prompt.read"),
)
#: Calls that are made only for a guard that did not get to make them itself.
ACTIONS = (
    "process.run",
    "http.fetch",
    "model.complete",
    "model.classify",
    "tool.check",
    "fs.write",
    "fs.remove",
    "ui.ask",
)

#: The seat's own gates relay these.
ALWAYS_RELAYED = (
    *CALL_EVENTS,
    *("session.start", "classic.SessionStart", "classic.UserPromptSubmit", "turn.complete", "session.end"),
    *("process.run", "http.fetch", "config.set", "prompt.mention"),
    *("fs.read", "fs.list", "fs.write", "fs.remove", "fs.rename", "fs.copy", "fs.ancestors"),
)
#: A hook costs time, so the seat adds one for each of these only if a guard needs it.
RELAYED = (
    *(name for name in (*READS, *ACTIONS) if name not in (*ALWAYS_RELAYED, "ui.ask")),
    *("store.get", "store.set", "store.delete", "store.keys", "state.get", "state.set", "env.get"),
    *("mcp.call", "model.fork", "session.identity", "mcp.connect"),
    *("vcs.detect", "vcs.status", "vcs.diff", "vcs.list"),
    *("prompt.suggest", "prompt.fill", "session.append", "session.send", "prompt.context", "prompt.section"),
    *("prompt.submit", "command.run", "turn.start", "agent.spawn", "agent.report"),
    *("session.compact", "session.receive", "session.state", "session.measure"),
    *("classic.PostToolUse", "classic.PostToolUseFailure", "classic.PermissionDenied", "classic.Stop"),
    *("classic.SubagentStart", "classic.SubagentStop", "classic.PreCompact", "classic.CwdChanged"),
    *("classic.PostToolBatch", "classic.PostCompact", "classic.Notification", "classic.StopFailure"),
    *("classic.SessionEnd", "skill.prompt"),
    *("ui.open", "ui.close", "turn.abort", "session.attach", "session.detach", "session.stop"),
)
#: The person acts on what a mod has drawn. That runs code which no replica can be made to run.
UI_INPUTS = ("ui.press", "ui.input", "ui.select", "ui.message")
#: These are too frequent or large to relay. A replica is not trusted if hooks on them set what it decides by.
NOT_FOLLOWED = (
    *("ui.render", "ui.resolve", "ui.tip", "tool.describe", "command.describe", "config.describe"),
    "prompt.compose",
    *("engine.create", "telemetry.log", "tool.*", *UI_INPUTS),
)
