"""Claude Code's tool calls, and its mods' own `$` calls, as the actions that policies judge."""

import re
import shlex
from collections.abc import Iterator, Mapping

from authz.policy.actions import AccessFile, Action, FetchUrl, RunCommand, SpawnAgent, UseTool
from chain.errors import InputError
from chain.shell.facts import Verb
from chain.shell.patches import changes_in
from chain.tools import ALIASES, GATED_TOOLS, TOOLS, Tool, text_of
from chain.trace import Call, Effect, Json

_SENDERS = (
    "WebFetch", "WebSearch", "RemoteTrigger", "PushNotification", "ReadMcpResourceTool", "ArtifactData",
    "ArtifactComments", "ThreadsSendMessage", "SendToProject", "CodeHost",
)  # fmt: skip
_PROCESS_CALLS = ("process.open", "process.run", "process.spawn")
#: For each `$` call on files, the fields that name them and what it does to them.
_FILE_CALLS: Mapping[str, Mapping[str, Verb]] = {
    "fs.read": {"path": "read"},
    "fs.list": {"path": "read"},
    "fs.write": {"path": "write"},
    "fs.remove": {"path": "delete"},
    "fs.rename": {"from": "delete", "to": "write"},
    "fs.copy": {"from": "read", "to": "write"},
    # The seat adds the files that it found.
    "fs.ancestors": {"paths": "read"},
    "wasm.compile": {"path": "read"},
}
#: The `$` calls that policies judge.
EFFECTS = (*_PROCESS_CALLS, "http.fetch", "audio.play", "config.set", *_FILE_CALLS)

#: A process may be given more input than a command could hold. Past this, its input counts as unknown.
_MAX_STDIN = 50_000


def call_actions(call: Call) -> Iterator[Action]:
    name, fields = ALIASES.get(call.tool, call.tool), call.input
    if name.startswith("mcp__"):
        server, _, short_name = name.removeprefix("mcp__").partition("__")
        yield UseTool(short_name, fields, server, sends=True)
    else:
        yield UseTool(name, fields, sends=name in _SENDERS or (name == "Monitor" and "ws" in fields))
    tool = TOOLS.get(name) or GATED_TOOLS.get(name) or Tool()
    match tool.kind, tool.main:
        case "shell" | "monitor", str(field) if field in fields:
            yield RunCommand(_text(fields, field), powershell=name == "PowerShell")
        case "read" | "edit", str(field):
            yield from _files({field: "read" if tool.kind == "read" else "write"}, fields)
        case "search", str(field):
            yield from _files({field: "read"}, {field: fields.get(field) or "."}, recursive=name == "Grep")
        case "fetch", str(field):
            yield FetchUrl(_text(fields, field))
        case "spawn", str():
            model = text_of(call, "model").removeprefix("inherit")
            yield SpawnAgent(text_of(call, "subagent_type") or "general-purpose", model)
    if tool.kind == "monitor" and isinstance(fields.get("ws"), Mapping):
        yield FetchUrl(_text(fields["ws"], "url"))
    yield from _files(tool.files, fields)
    if tool.uploads:
        yield from _files({tool.uploads: "read"}, fields, recursive=True)
    yield from _special_actions(name, fields)


def _special_actions(name: str, fields: Mapping[str, Json]) -> Iterator[Action]:
    """What the table of tools cannot say."""
    if name == "Glob" and isinstance(pattern := fields.get("pattern"), str):
        # A pattern may name folders of its own, and an absolute one leaves `path` behind.
        for folder in filter(None, map(_fixed_part, _alternatives(pattern.strip()))):
            yield AccessFile("read", _under(fields.get("path"), folder))
    elif name == "apply_patch":
        yield from _patch_actions(_text(fields, "command"))
    elif name == "ExitWorktree" and fields.get("action") == "remove":
        if fields.get("discard_changes") not in (None, False, "false"):
            yield RunCommand("git reset --hard")
    elif name == "Artifact":
        if fields.get("edits"):
            yield from _files({"file_path": "write"}, fields)
        for source in _artifact_sources(fields.get("files")):
            yield AccessFile("read", _under(fields.get("root"), source))
    elif name == "DesignSync" and fields.get("method") == "finalize_plan":
        # Later calls upload from this folder, by paths relative to it.
        yield from _files({"localDir": "read"}, {"localDir": fields.get("localDir") or "."}, recursive=True)
    elif name == "ShareOnboardingGuide" and fields.get("mode") != "delete":
        yield AccessFile("read", "ONBOARDING.md")


def _patch_actions(patch: str) -> Iterator[Action]:
    """Each file's part is also the `Write` or `Edit` that would do the same."""
    if not (changes := changes_in(patch)):
        raise InputError("the patch names no file")
    for path, deletes, creates, removed, added in changes:
        old, new = "\n".join(removed), "\n".join(added)
        if creates:
            yield UseTool("Write", {"file_path": path, "content": new})
        elif not deletes:
            yield UseTool("Edit", {"file_path": path, "old_string": old, "new_string": new})
        yield AccessFile("delete" if deletes else "write", path)


def _alternatives(pattern: str) -> list[str]:
    if "{" not in pattern or "/" not in pattern:
        return [pattern]
    import bracex

    try:
        return list(bracex.expand(pattern, limit=1_000))
    except (bracex.ExpansionLimitException, RecursionError):
        raise InputError("its pattern has too many alternatives") from None


def _fixed_part(pattern: str) -> str:
    """The folders before the first wildcard, or the whole of a pattern that has none."""
    wildcard = re.search(r"[*?\[{]", pattern)
    return (
        pattern[: max(pattern.rfind(slash, 0, wildcard.start()) for slash in "/\\") + 1]
        if wildcard
        else pattern
    )


def _under(folder: Json, path: str) -> str:
    is_absolute = re.match(r"[/\\]|~(/|$)|[A-Za-z]:", path)
    return (
        f"{folder.strip()}/{path}" if isinstance(folder, str) and folder.strip() and not is_absolute else path
    )


def _artifact_sources(files: Json) -> Iterator[str]:
    """They come as a list of `{path}`, or as a map to a path or to `{from}`."""
    key = "from" if isinstance(files, Mapping) else "path"
    for entry in files.values() if isinstance(files, Mapping) else files if isinstance(files, list) else ():
        if isinstance(source := entry.get(key) if isinstance(entry, Mapping) else entry, str):
            yield source.strip()


def effect_actions(effect: Effect) -> Iterator[Action]:
    """A mod's tool calls are not among these: each is a call of its own."""
    name, fields = effect.name, effect.input
    if name in _PROCESS_CALLS:
        options, argv = fields.get("init") or fields, fields.get("argv")
        if not (argv and isinstance(argv, list | tuple) and all(isinstance(word, str) for word in argv)):
            raise InputError("`argv` is not a list of words")
        command = " ".join((*_assignments(options.get("env") or {}), shlex.join(argv)))
        if stdin := options.get("stdin") or options.get("input"):
            command += f" <<< {shlex.quote(stdin)}" if len(stdin) <= _MAX_STDIN else ' <<< "$input"'
        yield RunCommand(command, options.get("cwd") or ".")
    elif name == "http.fetch":
        yield FetchUrl(_text(fields, "url"))
    elif name == "audio.play" and isinstance(clip := fields.get("clip"), Mapping) and "url" in clip:
        yield FetchUrl(_text(clip, "url"))
    # A mod's own options are its to change, like its store.
    elif name == "config.set" and not _text(fields, "key").startswith(f"{effect.mod.rpartition('@')[0]}."):
        yield AccessFile("write", "~/.claude/settings.json")
    else:
        yield from _files(_FILE_CALLS.get(name, {}), fields)


def without_env_values(fields: Mapping[str, Json]) -> Mapping[str, Json]:
    """A `$` call's input for the log, with only the names of the variables that it gives a process."""
    if isinstance(options := fields.get("init"), Mapping):
        return {**fields, "init": without_env_values(options)}
    env = fields.get("env")
    return {**fields, "env": dict.fromkeys(env, "")} if isinstance(env, Mapping) else fields


def _assignments(env: Mapping[str, Json]) -> Iterator[str]:
    for name, value in env.items():
        if name.startswith("BASH_FUNC_"):  # The rest of its name is no shell word.
            yield "BASH_FUNC_="
        elif name.isascii() and name.isidentifier() and isinstance(value, str):
            yield f"{name}={shlex.quote(value)}"


def _files(
    verbs: Mapping[str, Verb], fields: Mapping[str, Json], recursive: bool = False
) -> Iterator[Action]:
    for field, verb in verbs.items():
        outer, _, inner = field.partition(".")
        value = fields.get(outer)
        if inner and isinstance(value, list):
            value = [each[inner] for each in value if isinstance(each, Mapping) and each.get(inner)]
        for path in value if isinstance(value, list) else [] if value is None else [value]:
            yield AccessFile(verb, _text({field: path}, field).strip(), recursive)


def _text(fields: Mapping[str, Json], name: str) -> str:
    if not isinstance(value := fields.get(name), str):
        raise InputError(f"`{name}` is not text")
    return value
