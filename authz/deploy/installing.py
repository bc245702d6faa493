"""Plans the installing of a bundle. Unlike a plain copy, this goes by rename, and tries all of it first."""

from collections.abc import Iterator
from pathlib import Path

from authz.agents import NAMES
from authz.agents.config import Config
from authz.deploy import agents
from authz.deploy.overlay import after_writing, scratch_folder
from authz.deploy.plan import Contents, Notice, Plan, Runtime, writes_of
from authz.deploy.policy_files import own_policies
from authz.deploy.receipt import read_receipt, receipt_write
from authz.deploy.removal import in_the_way
from authz.deploy.runtime.launcher import POINTER, VERSIONS, pointed_at
from authz.deploy.runtime.versions import OLD_RUNTIME, damage_to, files_of
from authz.deploy.settings_edits import HOST_POLICY, has_own_policy
from authz.deploy.target import Target
from authz.policy.deployed import COPIES, read_set
from chain.errors import InputError
from chain.settings.layers import load_settings

_AGAIN = "Copy the bundle to this machine again, and run its `install`."


def plan_install(target: Target, bundle: Target, workspace: Path | None) -> Plan:
    """`bundle` is the bundle, read as a machine."""
    try:
        policies = read_set(bundle.machine.files, bundle.policies)
    except ValueError:
        policies = None
    if policies is None:
        raise InputError(f"{bundle.machine.root} holds no whole bundle for {target.machine.os}", hint=_AGAIN)
    contents: Contents = {f"{target.policies}/{name}": policies.to_bytes() for name in COPIES}
    plan = Plan(target)
    if bundle.machine.files.exists(bundle.runtime):
        receipt = read_receipt(bundle)
        for file in (f"{target.settings_dir}/managed-settings.json", *receipt.settings):
            if (content := bundle.machine.files.read(file)) is not None:
                contents[file] = content
        writes = (receipt_write(target, receipt.over(read_receipt(target))),)
        # Another agent's file is this machine's own, and gets the hook in place.
        configs = {name: found for name in NAMES if (found := agents.config_of(bundle, name))}
        others = agents.part_for(target, configs, configs)
        contents |= others.contents
        refused = (*in_the_way(target), *others.refusals)
        plan = Plan(target, writes, _runtime(target, bundle), True, refusals=refused)
    with scratch_folder(workspace) as scratch:
        refusals = tuple(_refusals(after_writing(target, contents, Path(scratch)), contents))
    return plan._replace(writes=plan.writes + writes_of(target, contents), refusals=plan.refusals + refusals)


def _runtime(target: Target, bundle: Target) -> Runtime:
    source = bundle.on_host(bundle.runtime)
    version = source / VERSIONS / pointed_at(str(source))
    if damage := damage_to(version):
        raise InputError(f"the bundle is damaged: {damage}", hint=_AGAIN)
    tops = sorted(
        top for top in source.iterdir() if top.name not in (VERSIONS, POINTER, *OLD_RUNTIME, "__pycache__")
    )
    paths = [*(path for top in tops for path in (top, *sorted(top.rglob("*")))), source / POINTER]
    files = {path.relative_to(source).as_posix(): path.read_bytes() for path in paths if path.is_file()}
    is_in_place = not damage_to(target.on_host(target.runtime) / VERSIONS / version.name)
    return Runtime(version.name, files, None if is_in_place else lambda: files_of(version))


def _refusals(after: Target, contents: Contents) -> Iterator[Notice]:
    for layer in own_policies(after, Config(managed=True), keep_broken=True).layers:
        for error in (error for error in layer.errors if error.place and COPIES[0] in error.place.file):
            message = f"The policies do not load on this runtime: {error}"
            yield Notice(
                "policy-unloadable", message, "Install a whole bundle, written without --policies-only."
            )
    merges = HOST_POLICY.encode() in (contents.get(after.settings_file) or b"")
    settings = load_settings(after.machine)
    # A profile from the same bundle holds lastword's keys, and no others.
    if merges and has_own_policy(after, settings) and settings.managed.get(HOST_POLICY) == "merge":
        origin = settings.origin(HOST_POLICY, scope="managed")
        if origin and origin.file == after.shown(after.settings_file):
            message = (
                "This bundle is for machines with no other managed settings, and would loosen this one's."
            )
            yield Notice("host-policy", message, "Write it with `lastword deploy --managed FILE --out DIR`.")
