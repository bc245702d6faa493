"""The end of an upgrade from 0.1.0, whose code and policy files stay while its sessions run on them."""

import os
import subprocess
from pathlib import Path

from authz.deploy import policy_files, transaction
from authz.deploy.health import old_backstops
from authz.deploy.receipt import read_receipt, receipt_write
from authz.deploy.runtime.launcher import POINTER
from authz.deploy.runtime.versions import LAUNCHER, OLD_RUNTIME
from authz.deploy.target import Target
from authz.policy.deployed import COPIES
from chain.settings.layers import load_settings


def finish(target: Target) -> list[str]:
    """Delete what 0.1.0 installed, if it has been replaced. Gives its name if it is still in use."""
    machine, files = target.machine, target.machine.files
    old = [*(f"{target.runtime}/{name}" for name in (*OLD_RUNTIME, "__pycache__")), target.old_receipt]
    new = (f"{target.runtime}/{POINTER}", f"{target.policies}/{COPIES[0]}")
    if machine.os == "windows" or not (any(map(files.exists, old)) and all(map(files.exists, new))):
        return []
    if _is_running(target) or old_backstops(machine, load_settings(machine)):
        return ["0.1.0"]
    receipt = read_receipt(target)
    merged = receipt_write(target, receipt)
    with transaction.begin() as changes:
        if merged.changes and merged.after:
            changes.write(target.on_host(merged.path), merged.after, private=merged.private)
        for path in (*policy_files.untouched(target, receipt.policies), *old):
            changes.remove(target.on_host(path))
    return []


def _is_running(target: Target) -> bool:
    launcher = f"{target.runtime}/{LAUNCHER}"
    if not os.path.exists("/proc/self/cmdline"):
        listing = ["/bin/ps", "-Aww", "-o", "args"]
        return (
            not target.machine.root
            and launcher in subprocess.run(listing, capture_output=True, text=True).stdout
        )
    for process in Path("/proc").glob("[0-9]*"):
        try:
            # A container has the same paths, and other files.
            if os.fsencode(launcher) in (process / "cmdline").read_bytes().split(b"\0") and os.path.samefile(
                f"{process}/root{launcher}", target.on_host(launcher)
            ):
                return True
        except OSError:
            continue
    return False
