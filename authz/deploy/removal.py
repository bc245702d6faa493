"""Works out a removal. The runtime holds this module, so that it can remove itself."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from authz.agents import CLAUDE, NAMES
from authz.agents.claude.backstop_hook import runtime_of
from authz.deploy import agents, policy_files, settings_edits
from authz.deploy.overlay import after_writing, scratch_folder
from authz.deploy.plan import Contents, Notice, Plan, writes_of
from authz.deploy.receipt import Receipt, read_receipt
from authz.deploy.runtime.launcher import VERSIONS
from authz.deploy.runtime.versions import LAUNCHER, START
from authz.deploy.target import Target
from chain.errors import Place
from chain.machine import Machine
from chain.plugins.loader import what_loads
from chain.plugins.plugin import Lineup
from chain.settings import Settings
from chain.settings.layers import load_settings


def plan_removal(
    target: Target,
    workspace: Path | None,
    line_up: Callable[[Machine, Settings], Lineup] = what_loads,
    names: Collection[str] = NAMES,
) -> Plan:
    """The plan that puts back what was there. The decision log stays. `line_up` orders the mods.

    The runtime and the policies go with the last agent.
    """
    earlier = read_receipt(target)
    is_last = set(agents.deployed(target)) <= set(names)
    contents = {**(unseated(target, earlier) if CLAUDE in names else {}), **agents.unhooked(target, names)}
    policies = policy_files.removal(target, earlier.policies)
    if is_last:
        contents |= {**policies.contents, target.old_receipt: None, target.receipt: None}
    elif CLAUDE in names and earlier.settings:
        contents[target.receipt] = Receipt(folders=earlier.folders).to_bytes()
    own = (path for name in names for path in agents.own_paths(target, name))
    with scratch_folder(workspace) as scratch:
        after = after_writing(target, contents, Path(scratch))
        settings = load_settings(after.machine)
        message = "The backstop is also set here. Without the runtime it would block every call."
        remaining = (hook for hook in settings.hooks if runtime_of(hook.handler) == target.runtime)
        backstops = (
            Notice("backstop-remains", message, "Take lastword's keys out of it first.", hook.place)
            for hook in remaining
            if is_last or CLAUDE in names
        )
        return Plan(
            target,
            writes=writes_of(target, contents),
            runtime_changes=is_last and _is_ours(target),
            dropped=() if is_last else tuple(filter(target.machine.files.exists, own)),
            folders=earlier.folders,
            chain=line_up(after.machine, settings).mods,
            refusals=(*backstops, *agents.still_hooked(after, names)),
            warnings=tuple(policies.warnings) if is_last else (),
        )


def unseated(target: Target, earlier: Receipt) -> Contents:
    """The settings files without lastword, the one that turns it on first."""
    texts = {
        file: settings_edits.unseat(target, file, earlier.settings.get(file))
        for file in (target.settings_file, *earlier.settings)
    }
    return {file: settings_edits.as_stored(target, file, text) for file, text in texts.items()}


def in_the_way(target: Target) -> Iterator[Notice]:
    if target.machine.files.exists(target.runtime) and not _is_ours(target):
        message = "Something that lastword did not install is here, and the runtime would replace it."
        path = target.quoted(target.runtime)
        yield Notice(
            "runtime-in-the-way",
            message,
            f"Move it away: `mv {path} {target.quoted(target.runtime + '.old')}`",
            Place(target.shown(target.runtime)),
        )


def _is_ours(target: Target) -> bool:
    """Whether the runtime folder holds a runtime, whole or damaged, or nothing yet."""
    files, marks = target.machine.files, (START, f"{START}.exe", VERSIONS, LAUNCHER, "lib/authz")
    is_empty = files.is_dir(target.runtime) and not files.list(target.runtime)
    return is_empty or any(files.exists(f"{target.runtime}/{name}") for name in marks)
