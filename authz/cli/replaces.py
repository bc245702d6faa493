"""`lastword test --replaces FILE`: settings hooks against the mods that take their place."""

import argparse
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from authz.analysis.search.hook_comparison import compare
from authz.analysis.search.results import Order
from authz.analysis.search.runner import ChainRunner
from authz.analysis.terminal import json_text
from authz.cli.options import machine_from
from chain.errors import InputError, Place
from chain.machine import Machine
from chain.run.settings_hooks import deciding_hooks
from chain.settings.documents import SettingsHook
from chain.settings.layers import load_settings
from chain.trace import Call


def run(
    args: argparse.Namespace, runner: ChainRunner, mods: Order, calls: Sequence[Call], scratch: Path
) -> int:
    """`runner` is that of the empty unmanaged machine."""
    if args.format == "junit" or args.save:
        raise InputError("a comparison has no JUnit form, and cannot be saved", hint="Use --format json.")
    file: Path = args.replaces.resolve()
    is_projects = file.parent.name == ".claude" and not (args.project or args.root)
    machine = machine_from(
        argparse.Namespace(**vars(args) | ({"project": file.parents[1]} if is_projects else {}))
    )
    # Both sides see the same files.
    alike = runner.machine._replace(home=machine.home, project=machine.project, mod_files=machine.files)
    comparison = compare(
        _hooks_in(file, machine),
        machine,
        ChainRunner(runner.name, alike, runner.host, settings=runner.settings, stubs=runner.stubs),
        mods,
        calls,
        generate=args.generate,
        wrapper=() if args.run_hooks else _read_only(scratch),
    )
    print(
        json_text(comparison.as_json(), indent=2) if args.format == "json" else "\n".join(comparison.lines())
    )
    return 0 if comparison.passed else 1


def _hooks_in(file: Path, machine: Machine) -> list[SettingsHook]:
    file.open("rb").close()
    settings = load_settings(Machine.describe(empty=True, settings=file, version=machine.version))
    hooks = [hook for hook in deciding_hooks(settings.hooks) if hook.event == "PreToolUse"]
    for problem in () if hooks else settings.problems:
        raise InputError(problem.message, hint=problem.hint, place=problem.place)
    if not hooks:
        hint = "Give the settings file, or the plugin's hooks/hooks.json, that lists the hook."
        raise InputError("it has no PreToolUse hook", hint=hint, place=Place(str(file)))
    root = machine.files.absolute(str(file.parents[1])) if file.name == "hooks.json" else None
    return [hook._replace(plugin_root=root) for hook in hooks]


def _read_only(scratch: Path) -> list[str]:
    """A command under which a hook can change nothing and reach nobody. It is given dangerous text."""
    confined = "--ro-bind / / --dev /dev --proc /proc --unshare-all --die-with-parent --tmpfs /run".split()  # noqa: SIM905
    writable = ["--tmpfs", str(scratch), "--setenv", "TMPDIR", str(scratch)]
    wrapper = [shutil.which("bwrap") or "", *confined, *writable]
    if not wrapper[0] or subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        raise InputError(
            "the hooks cannot be run in a sandbox here, which needs bubblewrap",
            hint="Give --run-hooks to run them on this host, if they only read their input.",
        )
    return wrapper
