"""A deployment as a tree for other machines, with the steps that device management runs."""

from pathlib import Path

from authz.deploy import locking, transaction
from authz.deploy.apply import fill_version, mode_of
from authz.deploy.plan import Plan
from authz.deploy.profiles import profiles
from authz.deploy.runtime.launcher import VERSIONS
from authz.deploy.steps import steps_for
from authz.deploy.target import POLICY_STEPS, STEPS
from chain.errors import InputError


def write_bundle(plan: Plan, folder: Path) -> None:
    """Write the deployment as a tree to be installed, or copied onto `/`."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder", hint="Give --out a new one.")
    target, runtime = plan.target, plan.runtime
    files = {write.path: write.after for write in plan.writes if write.after is not None}
    handed_over = {name: text.encode() for name, text in steps_for(plan).items()}
    if runtime:
        files |= {f"{target.runtime}/{name}": content for name, content in runtime.files.items()}
        handed_over |= profiles(plan.managed, target.machine.os) if plan.managed else {}
    steps = f"{target.programs}/{STEPS if runtime else POLICY_STEPS}"
    files |= {f"{steps}/{name}": content for name, content in handed_over.items()}
    private = {write.path for write in plan.writes if write.private}
    if private:
        # A profile repeats the settings, as the receipt does.
        private |= {f"{steps}/{name}" for name in handed_over if "." in name.removesuffix(".cmd")}

    def fill(root: Path) -> None:
        if runtime and runtime.build:
            fill_version(runtime.build, root / target.runtime[1:] / VERSIONS / runtime.name)
        for path, content in files.items():
            (file := root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            file.chmod(0o600 if path in private else mode_of(content))

    real = folder.resolve()
    with locking.exclusive(real.parent / f".lastword-{real.name}.lock"), transaction.begin() as changes:
        transaction.sweep(real.parent, only_for=real)
        changes.write_folder(real, fill)
