"""Faults of a deployment that is in place, as `check`, `audit`, `deploy` and `verify` all report them."""

import shlex
import stat
from collections.abc import Iterator
from typing import NamedTuple

from authz.agents.claude.backstop_hook import BACKSTOP, runs_its_input, runtime_of
from authz.agents.claude.config import CONFIG_FILE
from authz.agents.claude.config_file import parse_config
from authz.deploy.target import LAUNCHER
from chain.errors import InputError
from chain.machine import Machine
from chain.settings import Settings, SettingsHook
from chain.settings.reading import read_file
from chain.versions import Since


class Damage(NamedTuple):
    """Why a backstop cannot decide, and whether Claude Code then blocks every call."""

    cause: str
    blocks: bool


def backstop_damage(machine: Machine, hook: SettingsHook) -> Damage | None:
    """None for a backstop that can run, and for any other hook."""
    if not (runtime := runtime_of(hook.handler)) or machine.is_empty:
        return None
    files, script = machine.files, f"{runtime}/{BACKSTOP}"
    enforces = hook.handler.get("onFailure") == "block"
    failure_blocks = enforces and machine.version >= Since.HOOK_ON_FAILURE
    is_old = runs_its_input(hook.handler)
    if not is_old and (status := files.stat(script)) is None:
        return Damage(f"{script} is missing", failure_blocks)
    if not is_old and status and not status.st_mode & stat.S_IXUSR:
        return Damage(f"{script} is not executable", failure_blocks)
    # Once the script runs, it blocks by its exit status.
    cause = _missing_part(machine, runtime, hook)
    return Damage(cause, failure_blocks if is_old else enforces) if cause else None


def declared_hooks(machine: Machine, settings: Settings) -> Iterator[SettingsHook]:
    """Every hook in the machine's settings, in force or not: another release or login may run it."""
    for document in settings.documents:
        yield from document.hooks
    cache = f"{machine.config_dir}/remote-settings.json"
    is_replaced = machine.drafts or any(document.source == "server" for document in settings.documents)
    if not is_replaced and (cached := read_file(machine.files, cache, "managed", machine.version)):
        yield from cached.hooks


def old_backstops(machine: Machine, settings: Settings) -> list[SettingsHook]:
    return [hook for hook in declared_hooks(machine, settings) if runs_its_input(hook.handler)]


def _missing_part(machine: Machine, runtime: str, hook: SettingsHook) -> str | None:
    files, config = machine.files, f"{runtime}/{CONFIG_FILE}"
    needed = [f"{runtime}/{LAUNCHER}", f"{runtime}/lib", config]
    try:
        # A copy of a machine seldom holds its Python.
        if not machine.root:
            needed += _interpreter(machine, runtime, hook)
        if missing := next((path for path in needed if not files.exists(path)), None):
            return f"{missing} is missing"
        parse_config(files.read(config) or b"", config)
    except (InputError, ValueError) as error:
        return f"the runtime is damaged: {error}"
    except OSError as error:
        return f"the runtime cannot be read ({error.strerror})"
    return None


def _interpreter(machine: Machine, runtime: str, hook: SettingsHook) -> list[str]:
    """It stands before `-I` on the command line that starts the backstop's module."""
    if runs_its_input(hook.handler):
        words = hook.handler["args"]
    else:
        words = shlex.split((machine.files.read(f"{runtime}/{BACKSTOP}") or b"").decode())
    return [words[words.index("-I") - 1]] if "-I" in words else []
