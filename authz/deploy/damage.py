"""Compares the files of a deployment with what `deploy` wrote. Each function says what differs, or None."""

from contextlib import suppress

from authz.agents.adapters import ADAPTERS
from authz.agents.claude.backstop_hook import BACKSTOP
from authz.agents.config import CONFIG_FILE, SPARE_CONFIG_FILE, Config
from authz.deploy import agents
from authz.deploy.policy_files import own_policies
from authz.deploy.runtime.launcher import POINTER, VERSIONS, pointed_at
from authz.deploy.runtime.versions import START, damage_to, start_script
from authz.deploy.target import Target
from authz.policy.deployed import read_set
from authz.version import __version__
from chain.settings import SettingsHook


def changed_runtime(target: Target) -> str | None:
    """The version in force, against its manifest."""
    folder = target.on_host(target.runtime)
    if not (name := pointed_at(str(folder))):
        return f"{target.shown(f'{target.runtime}/{POINTER}')} names no version"
    damage = damage_to(folder / VERSIONS / name)
    return damage and damage.replace(str(folder), target.shown(target.runtime))


def changed_seat(target: Target, config: Config) -> str | None:
    """The seat and the scripts have no manifest, so only the release that wrote them can tell."""
    if not pointed_at(str(target.on_host(target.runtime))).startswith(agents.protocol()):
        return None
    wanted = {START: start_script(), **agents.seat_files(target, config)}
    # One configuration stands in for the other. On Windows the scripts are built into programs.
    for name in (CONFIG_FILE, SPARE_CONFIG_FILE, *((START, BACKSTOP) * (target.machine.os == "windows"))):
        del wanted[name]
    for name, content in wanted.items():
        path = f"{target.runtime}/{name}"
        with suppress(OSError):
            if target.machine.files.read(path) == content:
                continue
        return f"{target.shown(path)} is not as it was deployed"
    return None


def changed_hook(target: Target, name: str, config: Config) -> str | None:
    """For an agent other than Claude Code. Of another release's hook, only that it is there can be told."""
    if not agents.unhooked(target, [name]):
        return "its hook is gone"
    for caveat in ADAPTERS[name].caveats(target.machine, config):
        if caveat.refuses:
            return caveat.message.rstrip(".")
    release = target.machine.files.read(f"{target.runtime}/{agents.RELEASE}") or b""
    if f'"{__version__}"'.encode() in release and (problem := next(agents.problems(target, name), None)):
        return problem.rstrip(".")
    return None


def changed_agent(target: Target, name: str, config: Config) -> str | None:
    """All that such an agent needs."""
    if changed := changed_hook(target, name, config):
        return changed
    if any(layer.errors for layer in own_policies(target, config, keep_broken=True).layers):
        return "a policy file does not load"
    return changed_runtime(target) or missing_policies(target)


def missing_policies(target: Target) -> str | None:
    """Every deployment has a set, if only an empty one. A damaged set is reported when it is loaded."""
    with suppress(OSError, ValueError):
        if read_set(target.machine.files, target.policies) is None:
            return f"the deployed policies are missing from {target.shown(target.policies)}"
    return None


def narrowed_backstop(hook: SettingsHook, config: Config) -> str | None:
    if hook.event != "PreToolUse" or hook.matcher not in (None, "", "*") or "if" in hook.handler:
        return "it is not run before every call"
    if hook.handler.get("async") or hook.handler.get("asyncRewake"):
        return "Claude Code does not wait for it"
    if not config.observe and hook.handler.get("onFailure") != "block":
        return "a call goes on if it times out"
    return None
