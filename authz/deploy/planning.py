"""Works out a deployment or a removal, and models the machine that would result."""

import stat
import tempfile
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from authz.agents.claude import backstop_hook
from authz.agents.claude.config import Config
from authz.deploy import exposure, policy_files, refusals, runtime, settings_edits, warnings
from authz.deploy.overlay import overlaid
from authz.deploy.plan import Options, Plan, Write
from authz.deploy.receipt import Edit, Receipt, read_receipt
from authz.deploy.side_effects import side_effects
from authz.deploy.target import Target
from chain.errors import InputError
from chain.files import read_limited
from chain.plugins.lineup import line_up
from chain.settings.layers import load_settings

Contents = dict[str, bytes | None]


def plan_deployment(target: Target, options: Options) -> Plan:
    """The plan that takes the machine, with or without an earlier deployment, to this one."""
    if target.machine.os == "windows":
        raise InputError(
            "lastword cannot be deployed on Windows", hint="The backstop needs /bin/sh. Use WSL."
        )
    with tempfile.TemporaryDirectory(prefix="lastword-") as scratch:
        return _plan_deployment(target, options, Path(scratch))


def plan_removal(target: Target) -> Plan:
    """The plan that puts back what was there. The decision log stays."""
    earlier = read_receipt(target) or Receipt()
    policies = policy_files.removal(target, earlier.policies)
    contents = {**_unseated(target, earlier), **policies.contents, target.receipt: None}
    with tempfile.TemporaryDirectory(prefix="lastword-") as scratch:
        after = _after(target, contents, Path(scratch))
        settings = load_settings(after.machine)
        return Plan(
            target,
            writes=_writes(target, contents),
            runtime_changes=runtime.is_ours(target),
            folders=earlier.folders,
            chain=line_up(after.machine, settings).mods,
            refusals=tuple(refusals.to_remove(after, settings)),
            warnings=tuple(policies.warnings),
        )


def _plan_deployment(as_it_is: Target, options: Options, scratch: Path) -> Plan:
    target, draft = _with_draft_in_place(as_it_is, scratch)
    earlier = read_receipt(target) or Receipt()
    python = options.python or runtime.base_python()
    config = Config(target.is_managed, options.observe, options.baseline)

    unseated = _unseated(target, earlier)
    without = _after(target, unseated, scratch)
    hooks = backstop_hook.hooks(target.runtime, config)
    edits, seated = _seated(
        target, earlier, settings_edits.seat(without, load_settings(without.machine), hooks)
    )

    restored = {file: content for file, content in {**draft, **unseated}.items() if file not in seated}
    policies = policy_files.update(target, earlier.policies, options.policies)
    contents = {**policies.contents, **restored, **seated}
    folders = tuple(sorted({*earlier.folders, *_missing_folders(target, contents)}))
    receipt = Receipt(settings=edits, policies=policies.digests, folders=folders).to_bytes()

    seat = runtime.seat(target, python, config)
    installed = {f"{target.runtime}/{name}": content for name, content in seat.items()}
    after = _after(target, {**contents, **installed, target.receipt: receipt}, scratch)
    untested = policy_files.check(after, config, policies.origins)
    # Even beside a draft, the seat's own files are known.
    modelled = after._replace(machine=after.machine._replace(is_empty=False))
    settings = load_settings(modelled.machine)
    lineup = line_up(modelled.machine, settings)
    effects = side_effects(target.machine, modelled.machine, for_all=target.is_managed)
    tree = {**runtime.code(), **seat}
    receipt_before = target.machine.files.read(target.receipt)
    return Plan(
        target,
        # The receipt comes first, so that a deployment cut short can still be removed.
        writes=(
            Write(target.receipt, receipt_before, receipt, private=_holds_secrets(target, edits)),
            *_writes(target, contents),
        ),
        runtime=tree,
        runtime_changes=not runtime.is_installed(tree, target.machine.files.host_path(target.runtime)),
        config=config,
        python=python,
        chain=lineup.mods,
        refusals=(
            *refusals.to_overwrite(target),
            *policies.refusals,
            *(list(refusals.to_deploy(modelled, settings, lineup)) or effects.refusals),
            *refusals.for_old_backstops(modelled.machine, settings),
            *exposure.refusals(as_it_is, after, python),
        ),
        warnings=(
            *warnings.about_the_order(target, after),
            *effects.warnings,
            *warnings.about_unknowns(lineup),
            *warnings.about_the_install(target, config),
            *exposure.warnings(as_it_is, after, python),
            *untested,
            *policies.warnings,
        ),
    )


def _with_draft_in_place(target: Target, scratch: Path) -> tuple[Target, Contents]:
    """A JSON draft stands for `managed-settings.json`, beside which the drop-in goes."""
    machine = target.machine
    if [draft.suffix.lower() for draft in machine.drafts] != [".json"]:
        return target, {}
    folder = f"{machine.managed_dir}/managed-settings.d"
    draft: Contents = {f"{machine.managed_dir}/managed-settings.json": read_limited(machine.drafts[0])}
    replaced = dict.fromkeys(f"{folder}/{name}" for name in machine.files.list(folder))
    return _after(target._replace(machine=machine._replace(drafts=())), {**replaced, **draft}, scratch), draft


def _unseated(target: Target, earlier: Receipt) -> Contents:
    """The settings files without lastword, the one that turns it on first."""
    texts = {
        file: settings_edits.unseat(target, file, earlier.settings.get(file))
        for file in (target.settings_file, *earlier.settings)
    }
    return {file: settings_edits.as_stored(target, file, text) for file, text in texts.items()}


def _seated(target: Target, earlier: Receipt, edits: dict[str, Edit]) -> tuple[dict[str, Edit], Contents]:
    """The edits to record and the files to have. A file that already says the same is left as it is."""
    recorded: dict[str, Edit] = {}
    contents: Contents = {}
    for file, edit in edits.items():
        text = settings_edits.read_text(target, file)
        is_right = text is not None and settings_edits.means_the_same(file, text, edit.after)
        recorded[file] = earlier.settings.get(file, edit) if is_right else edit
        contents[file] = settings_edits.as_stored(target, file, text if is_right else edit.after)
    return recorded, contents


def _holds_secrets(target: Target, edited: Iterable[str]) -> bool:
    """The receipt repeats the edited files, so it is no more open than they are."""
    statuses = filter(None, map(target.machine.files.stat, edited))
    return not target.is_managed or any(not status.st_mode & stat.S_IROTH for status in statuses)


def _missing_folders(target: Target, contents: Contents) -> set[str]:
    paths = (
        target.runtime,
        target.receipt,
        *(path for path, content in contents.items() if content is not None),
    )
    folders = {str(folder) for path in paths for folder in PurePosixPath(path).parents[:-2]}
    return {folder for folder in folders if not target.machine.files.exists(folder)}


def _writes(target: Target, contents: Contents) -> tuple[Write, ...]:
    return tuple(Write(path, target.machine.files.read(path), after) for path, after in contents.items())


def _after(target: Target, contents: Contents, scratch: Path) -> Target:
    return target._replace(machine=overlaid(target.machine, contents, Path(tempfile.mkdtemp(dir=scratch))))
