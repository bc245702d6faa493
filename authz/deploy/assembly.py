"""Puts a runtime together for a machine: the version that it needs, and the files that lead to it."""

import os
from collections.abc import Iterator, Mapping
from functools import partial

from authz.deploy.agents import ENTRY_POINTS, protocol
from authz.deploy.apply import stale_files
from authz.deploy.plan import Contents, Notice, Options, Runtime
from authz.deploy.runtime import contents
from authz.deploy.runtime.binaries import Platform, read_binary, this_platform
from authz.deploy.runtime.executables import START_SCRIPT, as_programs
from authz.deploy.runtime.interpreter import python_in, this_python
from authz.deploy.runtime.launcher import POINTER, VERSIONS, pointed_at
from authz.deploy.runtime.versions import START, damage_to, start_script, tag
from authz.deploy.target import Target
from authz.policy.deployed import COPIES, SHIPPED, padded

FOREIGN = "other-platform"


def platform_of(target: Target, options: Options) -> Platform:
    """The processor is the one asked for, or that of the image's shell, the given Python, or this host."""
    machine, here = target.machine, this_platform()
    programs = [machine.files.host_path("/bin/sh") if machine.root else None]
    programs += [
        options.runtime_from / name for name in ("bin/python3", "python.exe") if options.runtime_from
    ]
    binaries = (binary for path in programs if path and (binary := read_binary(path)))
    seen = next((each.processors[0] for each in binaries if len(each.processors) == 1), None)
    usual = here.processor if machine.os == here.system else "arm64" if machine.os == "macos" else "x86_64"
    return Platform(machine.os, options.processor or seen or usual)


def foreign_platform(target: Target, options: Options) -> Iterator[Notice]:
    wanted, here = platform_of(target, options), this_platform()
    if wanted == here:
        return
    given = f"--os {wanted.system} --arch {wanted.processor}"
    fetching = f"{given} --runtime-from python-{wanted.system}-{wanted.processor} --fetch"
    if not (options.bundle or target.machine.root or target.machine.is_empty):
        yield Notice(FOREIGN, f"This machine is {here}, and not {wanted}.", "Leave out --arch, or use --out.")
    elif not options.runtime_from:
        message = f"The runtime must be for {wanted}, and this Python is for {here}."
        yield Notice(FOREIGN, message, f"Run the same `lastword deploy` command with `{fetching}`.")


def runtime_for(
    target: Target, options: Options, agent_files: Mapping[str, bytes], others: Contents
) -> Runtime:
    """`agent_files` go beside `versions/`, and `others` are the rest of the deployment.

    A version is named for its content. In a bundle it is named for the whole bundle, so that copying one
    bundle over another overwrites no file that is in use.
    """
    given = options.runtime_from
    python = python_in(given, platform_of(target, options)) if given else this_python()
    tree = contents.sources(python, ENTRY_POINTS)
    name = f"{protocol()}-{contents.fingerprint(tree)}"
    is_in_place = False
    if options.bundle:
        name += f"-{tag({**agent_files, **others})}"
        tree = {**tree, SHIPPED: others[f"{target.policies}/{COPIES[0]}"] or b""}
    elif folder := target.machine.files.host_path(target.runtime):
        names = (pointed_at(str(folder)), name)
        intact = (each for each in names if each.startswith(name) and not damage_to(folder / VERSIONS / each))
        is_in_place, name = (True, found) if (found := next(intact, None)) else (False, name)
    if python.platform.system == "windows":
        files = as_programs({START: START_SCRIPT, **agent_files}, name, python.platform.processor)
    else:
        files = {START: start_script(), **agent_files}
    build = partial(contents.built, tree, reproducible=options.bundle)
    return Runtime(name, {**files, POINTER: padded(name)}, None if is_in_place else build)


def differs(target: Target, runtime: Runtime) -> bool:
    """Whether the machine lacks anything of this runtime, or has more."""
    if runtime.build:
        return True
    folder = target.on_host(target.runtime)
    return any(stale_files(folder, runtime)) or any(
        target.machine.files.read(f"{target.runtime}/{name}") != content
        or (content.startswith(b"#!") and not os.access(folder / name, os.X_OK))
        for name, content in runtime.files.items()
    )
