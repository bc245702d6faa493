"""Faults of a deployment that is in place, as `check`, `audit`, `deploy` and `verify` all report them."""

import stat
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from authz.agents.claude.backstop_hook import BACKSTOP, runs_its_input, runtime_of
from authz.agents.config import CONFIG_FILE, SEAT_ID
from authz.agents.config_file import read_config
from authz.deploy.runtime.launcher import MANIFEST, VERSIONS, is_whole
from authz.deploy.runtime.versions import LAUNCHER, OLD_RUNTIME, PROGRAMS, START, program_named
from chain.errors import InputError
from chain.files import Files
from chain.machine import Machine
from chain.sec_default import SEC_DEFAULT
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
    files, script = machine.files, f"{runtime}/{program_named(BACKSTOP, machine.os)}"
    enforces = hook.handler.get("onFailure") == "block"
    failure_blocks = enforces and machine.version >= Since.HOOK_ON_FAILURE
    is_old = runs_its_input(hook.handler)
    if not is_old and not files.exists(script):
        return Damage(f"{files.shown(script)} is missing", failure_blocks)
    if not is_old and not _is_executable(files, script):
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


def is_seated(chain: Iterable[tuple[str, str]]) -> bool:
    """Whether, by these ids and tiers, the seat is prepended with only sec-default above it."""
    return next((mod for mod in chain if mod[0] != SEC_DEFAULT), None) == (SEAT_ID, "prepend")


def _missing_part(machine: Machine, runtime: str, hook: SettingsHook) -> str | None:
    files, config = machine.files, f"{runtime}/{CONFIG_FILE}"
    is_old = runs_its_input(hook.handler)
    needed = [f"{runtime}/{name}" for name in (OLD_RUNTIME if is_old else [program_named(START, machine.os)])]
    # 0.1.0 names the machine's Python before `-I`. A copy of a machine seldom holds that.
    if is_old and not machine.root and "-I" in (words := hook.handler["args"]):
        needed.append(words[words.index("-I") - 1])
    try:
        if missing := next((path for path in (*needed, config) if not files.exists(path)), None):
            return f"{files.shown(missing)} is missing"
        read_config(config, files.read)
        return None if is_old else _no_version(files, runtime)
    except (InputError, ValueError) as error:
        return f"the runtime is damaged: {error}"
    except OSError as error:
        return f"the runtime cannot be read ({error.strerror})"


def _no_version(files: Files, runtime: str) -> str | None:
    if not _is_executable(files, f"{runtime}/{program_named(START, files.system)}"):
        return f"{runtime}/{START} is not executable"
    for name in (name for name in files.list(f"{runtime}/{VERSIONS}") if not name.startswith(".")):
        version = f"{runtime}/{VERSIONS}/{name}"
        statuses = [files.stat(f"{version}/{each}") for each in (LAUNCHER, MANIFEST)]
        # A snapshot keeps these files' modes and not their content.
        is_snapshot = all(status and not status.st_size for status in statuses)
        if _is_executable(files, f"{version}/{PROGRAMS[files.system]}") and (
            is_snapshot or is_whole(str(files.host_path(version)))
        ):
            return None
    return f"no version in {files.shown(f'{runtime}/{VERSIONS}')} is whole"


def _is_executable(files: Files, path: str) -> bool:
    status = files.stat(path)
    return bool(status and (status.st_mode & stat.S_IXUSR or files.system == "windows"))
