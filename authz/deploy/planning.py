"""Works out a deployment, and models the machine that would result."""

import json
from pathlib import Path, PurePosixPath

from authz.agents import CLAUDE
from authz.agents.claude import backstop_hook
from authz.agents.config import Config
from authz.deploy import agents, assembly, policy_files, settings_edits
from authz.deploy.checks import exposure, refusals, warnings
from authz.deploy.checks.side_effects import side_effects
from authz.deploy.overlay import after_writing, scratch_folder
from authz.deploy.plan import Contents, Notice, Options, Plan, writes_of
from authz.deploy.receipt import Edit, Receipt, read_receipt, receipt_write
from authz.deploy.removal import in_the_way, unseated
from authz.deploy.runtime.versions import PROGRAMS
from authz.deploy.status import deployed_config
from authz.deploy.target import Target
from chain.errors import InputError
from chain.files import read_limited
from chain.plugins.lineup import line_up
from chain.settings.layers import load_settings
from chain.settings.reading import decode

_PROFILES = (".plist", ".mobileconfig", ".reg")


def plan_deployment(target: Target, options: Options, workspace: Path | None = None) -> Plan:
    """The plan that takes the machine, with or without an earlier deployment, to this one."""
    with scratch_folder(workspace) as scratch, target.machine.files.unchanging():
        return (_plan_policies if options.policies_only else _plan_all)(target, options, Path(scratch))


def _plan_policies(target: Target, options: Options, scratch: Path) -> Plan:
    policies = policy_files.update(
        target, read_receipt(target).policies, options.policies, with_runtime=False
    )
    after, refused = after_writing(target, policies.contents, scratch), policies.refusals
    if not (options.bundle or target.machine.files.exists(target.start)):
        message = "lastword is not deployed here, or is release 0.1.0."
        refused.append(Notice("no-runtime", message, f"Run `{target.repair} --policy PATH`."))
    config = deployed_config(target) or Config(target.is_managed)
    untested = policy_files.check(after, config, policies.origins)
    writes = writes_of(target, policies.contents)
    return Plan(target, writes, refusals=tuple(refused), warnings=(*untested, *policies.warnings))


def _plan_all(as_it_is: Target, options: Options, scratch: Path) -> Plan:
    config = Config(as_it_is.is_managed, options.observe, options.baseline)
    # The runtime is replaced, so each agent that stays is deployed again with it.
    kept = [] if options.bundle else agents.deployed(as_it_is)
    configs = {name: found for name in kept if (found := agents.config_of(as_it_is, name))}
    configs |= dict.fromkeys(options.agents, config)
    target, draft = _with_draft_in_place(as_it_is, options, scratch) if CLAUDE in configs else (as_it_is, {})
    earlier = read_receipt(target)
    policies = policy_files.update(target, earlier.policies, options.policies, with_runtime=True)
    others = agents.part_for(target, configs, options.agents)
    contents, own_files = {**policies.contents, **others.contents}, others.runtime_files
    edits = dict(earlier.settings)
    if CLAUDE in configs:
        edits, seated = _seat(target, earlier, configs[CLAUDE], draft, scratch)
        contents |= seated
        own_files |= agents.seat_files(target, configs[CLAUDE])

    installed = {f"{target.runtime}/{name}": content for name, content in own_files.items()}
    after = after_writing(target, {**contents, **installed, target.receipt: b"{}"}, scratch)
    untested = policy_files.check(after, config, policies.origins)
    in_claude = _in_claude(target, after) if CLAUDE in configs else Plan(target)

    if as_it_is.machine.drafts and as_it_is.machine.drafts[0].suffix.lower() in _PROFILES and options.bundle:
        # Those settings go back into a profile or the registry, and into no file.
        for file in draft:
            edits.pop(file, None)
            contents.pop(file, None)
    folders = tuple(sorted({*earlier.folders, *_missing_folders(target, contents)}))
    foreign = list(assembly.foreign_platform(target, options))
    runtime = None if foreign else assembly.runtime_for(target, options, own_files, contents)
    return in_claude._replace(
        # The receipt comes first, so that a deployment cut short can still be removed.
        writes=(
            receipt_write(target, Receipt(settings=edits, folders=folders)),
            *writes_of(target, contents),
        ),
        runtime=runtime,
        runtime_changes=runtime is not None and assembly.differs(target, runtime),
        config=config,
        python=runtime and f"{target.runtime}/versions/{runtime.name}/{PROGRAMS[target.machine.os]}",
        refusals=(
            *foreign,
            *in_the_way(target),
            *policies.refusals,
            *in_claude.refusals,
            *others.refusals,
            *exposure.refusals(as_it_is, after),
        ),
        warnings=(
            *in_claude.warnings,
            *warnings.about_the_mode(config),
            *others.warnings,
            *exposure.warnings(as_it_is, after),
            *untested,
            *policies.warnings,
        ),
    )


def _seat(
    target: Target, earlier: Receipt, config: Config, draft: Contents, scratch: Path
) -> tuple[dict[str, Edit], Contents]:
    """The edits of Claude Code's settings to record, and the files to have."""
    bare = unseated(target, earlier)
    without = after_writing(target, bare, scratch)
    hooks = backstop_hook.hooks(target.shown(target.runtime), config)
    edits, seated = _seated(
        target, earlier, settings_edits.seat(without, load_settings(without.machine), hooks)
    )
    return edits, {
        file: content for file, content in {**draft, **bare}.items() if file not in seated
    } | seated


def _in_claude(target: Target, after: Target) -> Plan:
    """What Claude Code would make of the machine afterwards."""
    # Even beside a draft, the seat's own files are known.
    modelled = after._replace(machine=after.machine._replace(is_empty=False))
    settings = load_settings(modelled.machine)
    lineup = line_up(modelled.machine, settings)
    effects = side_effects(target.machine, modelled.machine, for_all=target.is_managed)
    return Plan(
        target,
        managed=settings.managed,
        chain=lineup.mods,
        refusals=(
            *(list(refusals.to_deploy(modelled, settings, lineup)) or effects.refusals),
            *refusals.for_old_backstops(modelled.machine, settings),
        ),
        warnings=(
            *warnings.about_the_order(target, after),
            *effects.warnings,
            *warnings.about_unknowns(lineup),
            *warnings.about_the_install(target),
        ),
    )


def _with_draft_in_place(target: Target, options: Options, scratch: Path) -> tuple[Target, Contents]:
    """A draft stands for `managed-settings.json`, beside which the drop-in goes."""
    machine = target.machine
    kind = machine.drafts[0].suffix.lower() if len(machine.drafts) == 1 else None
    if kind == ".json":
        content = read_limited(machine.drafts[0])
        if options.bundle and not decode(content).strip():
            hint = "Export the settings again. If the machines have none, leave out --managed."
            message = f"{machine.drafts[0]} is empty, and would replace each machine's settings"
            raise InputError(message, hint=hint)
    elif kind in _PROFILES and options.bundle and not (settings := load_settings(machine)).refusal:
        written = next((each.written for each in settings.applied("managed") if each.source == "mdm"), {})
        content = json.dumps(written, indent=2).encode()
    else:
        return target, {}
    folder = f"{machine.managed_dir}/managed-settings.d"
    draft: Contents = {f"{machine.managed_dir}/managed-settings.json": content}
    replaced = dict.fromkeys(f"{folder}/{name}" for name in machine.files.list(folder))
    undrafted = target._replace(machine=machine._replace(drafts=()))
    if kind != ".json":
        # A profile from an earlier bundle holds lastword's keys already.
        (file,) = draft
        text = settings_edits.unseat(after_writing(undrafted, draft, scratch), file, None)
        draft[file] = (text or "{}").encode()
    return after_writing(undrafted, {**replaced, **draft}, scratch), draft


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


def _missing_folders(target: Target, contents: Contents) -> set[str]:
    paths = (
        target.runtime,
        target.receipt,
        *(path for path, content in contents.items() if content is not None),
    )
    folders = {str(folder) for path in paths for folder in PurePosixPath(path).parents[:-2]}
    folders.discard("/c/Program Files")
    return {folder for folder in folders if not target.machine.files.exists(folder)}
