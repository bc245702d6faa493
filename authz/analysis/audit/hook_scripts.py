"""What a settings hook appears to do, from its command and the scripts that it names. Nothing is run."""

import hashlib
import re
from contextlib import suppress
from typing import NamedTuple

from authz.agents.claude.backstop_hook import is_backstop
from authz.analysis.audit.context import Context
from chain.errors import InputError
from chain.settings import SettingsHook

_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|[^\s;&|<>()"'])+""")
_SCRIPT = re.compile(r"\.(sh|bash|zsh|py|[cm]?[jt]s|rb|pl|ps1)$")
_SYSTEM_PROGRAM = re.compile(r"(/usr)?/bin/")
_BLOCKS = re.compile(r"""exit\W{0,3}2\b|exitCode\s*=\s*2\b|return 2\b|["'](deny|block|ask)\\?["']""", re.I)
_EXITS_1 = re.compile(r"exit\W{0,3}1\b", re.I)
_ALLOWS = re.compile(r"\ballow\b")


class Script(NamedTuple):
    #: False if the hook is a service, a model, or a program that could not be read.
    is_readable: bool
    blocks: bool = False
    exits_1: bool = False
    allows: bool = False


def script_of(context: Context, hook: SettingsHook) -> Script:
    if hook.handler.get("type") != "command":
        return Script(is_readable=False)
    named = [
        word
        for at, word in enumerate(command_words(hook))
        if _SCRIPT.search(word) or (at == 0 and "/" in word)
    ]
    contents = [_read(context, hook, path) for path in named if not _SYSTEM_PROGRAM.match(path)]
    text = "\n".join([hook.handler["command"], *hook.handler.get("args", ()), *filter(None, contents)])
    return Script(
        is_readable=None not in contents,
        blocks=bool(_BLOCKS.search(text)),
        exits_1=bool(_EXITS_1.search(text)),
        allows=bool(_ALLOWS.search(text)),
    )


def contents_named(context: Context, hook: SettingsHook) -> list[bytes | None]:
    """Each file that a hook's command names, where it can be read. A large one is given as its digest."""
    files, found = context.machine.files, []
    for word in (word for word in command_words(hook) if "/" in word or _SCRIPT.search(word)):
        path, content = _located(context, hook, word), None
        with suppress(OSError):
            try:
                content = files.read(path) if files.is_file(path) else None
            except InputError:
                if on_host := files.host_path(path):
                    with on_host.open("rb") as file:
                        content = hashlib.file_digest(file, "sha256").digest()
        found.append(content)
    return found


def missing_program(context: Context, hook: SettingsHook) -> str | None:
    """The path of the program that a hook starts, if the machine clearly has no such file."""
    program = next(iter(command_words(hook)), "")
    if context.machine.is_empty or "/" not in program or _SYSTEM_PROGRAM.match(program):
        return None
    path, files = _located(context, hook, program), context.machine.files
    is_computed = re.search(r"[$=%`*]", path)
    return None if is_computed or files.exists(path) else files.shown(path)


def can_decide(hook: SettingsHook) -> bool:
    """Whether Claude Code waits for its answer, and it is not lastword's own."""
    return not hook.is_async and not is_backstop(hook.handler)


def may_block(context: Context, hook: SettingsHook) -> bool:
    script = script_of(context, hook)
    return can_decide(hook) and (
        hook.handler.get("onFailure") == "block" or script.blocks or not script.is_readable
    )


def command_words(hook: SettingsHook) -> list[str]:
    if hook.handler.get("type") != "command":
        return []
    command = hook.handler["command"]
    words = [command, *hook.handler["args"]] if "args" in hook.handler else _WORD.findall(command)
    return [word.replace('"', "").replace("'", "") for word in words]


def _located(context: Context, hook: SettingsHook, written: str) -> str:
    machine = context.machine
    folders = {
        "HOME": machine.home,
        "CLAUDE_PROJECT_DIR": machine.project,
        "CLAUDE_PLUGIN_ROOT": hook.plugin_root,
    }
    return machine.locate(_VARIABLE.sub(lambda found: folders.get(found[1]) or found[0], written))


def _read(context: Context, hook: SettingsHook, written: str) -> str | None:
    path, files = _located(context, hook, written), context.machine.files
    try:
        content = files.read(path) if files.is_file(path) else None
        return None if content is None else content.decode()
    except (OSError, InputError, UnicodeDecodeError):
        return None
