"""Claude Code as the policies see it: where it keeps them, and which of its files are landmarks."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from authz.agents import CLAUDE
from authz.agents.claude.session_shell import session_shell
from authz.agents.claude.skills import agent_of_skill
from authz.agents.claude.tools import call_actions, effect_actions
from authz.policy import Policies
from authz.policy.accounts import Account, account_in
from authz.policy.actions import Action
from authz.policy.agent import Agent
from authz.policy.definitions import LayerName
from authz.policy.loading import load
from chain.files import Files, is_within
from chain.machine import Machine, PathLike
from chain.plugins.plugin import Plugin
from chain.run.matching import pattern_fits
from chain.shell.facts import Dialect
from chain.tools import ALIASES, READERS, TOOLS, text_of, tool_meant
from chain.trace import Call


class Supposed(NamedTuple):
    """An account, groups and a time, each in place of the machine's own, and the agent at work."""

    user: str | None = None
    groups: tuple[str, ...] = ()
    time: float | None = None
    agent: str = CLAUDE


NOTHING_SUPPOSED = Supposed()


def load_policies(
    machine: Machine,
    paths: Iterable[PathLike] = (),
    baseline: bool = True,
    *,
    managed: bool = False,
    keep_broken: bool = False,
    suppose: Supposed = NOTHING_SUPPOSED,
) -> Policies:
    """The machine's policies, with the Cedar files and folders in `paths`. Raises InputError.

    The user may waive the baseline unless an admin turned it on: `managed` says so, as does the
    managed `lastword` folder. With `keep_broken`, a file of the machine's own that does not load
    raises nothing: its layer asks or denies, as it does in a session.
    """
    managed = managed or machine.files.exists(f"{machine.managed_dir}/lastword")
    agent = ClaudeCode(machine, suppose)
    policies = load(agent, paths, baseline=baseline, managed=managed, keep_broken=keep_broken)
    policies.time = suppose.time
    return policies


class ClaudeCode(Agent):
    approval_events = ("tool.check", "tool.judge", "classic.PreToolUse", "classic.PermissionRequest")
    # Claude Code reads these in whichever folder a session starts.
    landmark_patterns = (
        ("claude-settings", re.compile(r"/\.claude/settings(\.local)?\.json$")),
        ("lastword", re.compile(r"/\.claude/lastword(/|$)")),
        ("mods", re.compile(r"/\.claude/skills/[^/]+/(hooks|\.claude-plugin)(/|$)")),
    )
    effect_actions = staticmethod(effect_actions)
    hook_matches = staticmethod(pattern_fits)

    def __init__(self, machine: Machine, suppose: Supposed = NOTHING_SUPPOSED) -> None:
        super().__init__(machine.files, machine.home, machine.project, machine.env)
        self._machine, self._suppose, self.name = machine, suppose, suppose.agent
        self._settings_files: list[str] = []
        self._settings_env: tuple[object, Mapping[str, str]] | None = None

    def actions(self, call: Call) -> Iterator[Action]:
        yield from call_actions(call)
        if call.tool == "Skill" and (agent := agent_of_skill(self._machine, text_of(call, "skill"))):
            yield agent

    def command_env(self) -> Mapping[str, str]:
        """Claude Code's own, and over it the `env` of its settings, which are read again once they change."""
        if self._suppose.agent != CLAUDE:
            return self.env
        if self._settings_env is None or self._settings_env[0] != self._settings_stamp():
            from chain.settings.layers import command_env, load_settings

            settings = load_settings(self._machine)
            self._settings_files = [document.file for document in settings.documents]
            self._settings_env = (self._settings_stamp(), command_env(self._machine, settings))
        return self._settings_env[1]

    def _settings_stamp(self) -> object:
        """The files that were read, and the folders in which a new one would appear."""
        managed = self._machine.managed_dir
        paths = (managed, f"{managed}/managed-settings.d", f"{self.project}/.claude", *self._settings_files)
        return list(map(self.files.stamp, (f"{self._machine.config_dir}/settings.json", *paths)))

    @cached_property
    def account(self) -> Account:
        user, groups, *_ = self._suppose
        is_here = self._machine.root is None and not self._machine.is_empty
        found = super().account if is_here and not user else account_in(self.files, self.home, user)
        return found._replace(groups=groups or found.groups)

    @cached_property
    def ci(self) -> bool:
        """Claude Code adds its settings' `env` to its own, and a cloned repository must not pass for CI."""
        from chain.settings.layers import load_settings

        if not super().ci or self._suppose.agent != CLAUDE:
            return super().ci
        settings = load_settings(self._machine)
        return "CI" in settings.managed.get("env", {}) or "CI" not in settings.effective.get("env", {})

    @cached_property
    def shell(self) -> Dialect | None:
        return session_shell(self._machine, self.command_env()) if self._suppose.agent == CLAUDE else None

    @staticmethod
    def tool_name(name: str) -> str:
        meant = tool_meant(name) or name
        return ALIASES.get(meant, meant)

    def policy_folders(self) -> dict[LayerName, str]:
        return {
            "managed": f"{self._machine.managed_dir}/lastword/policies",
            "user": f"{self._machine.config_dir}/lastword/policies",
            "project": f"{self.project.rstrip('/')}/.claude/lastword/policies",
        }

    def landmarks(self) -> Iterator[tuple[str, str]]:
        managed, config = self._machine.managed_dir, self._machine.config_dir
        for path in (
            managed,
            "~/.claude.json",
            *(f"{config}/{name}" for name in ("settings.json", "remote-settings.json", ".claude.json")),
            ".claude/settings.json",
            ".claude/settings.local.json",
        ):
            yield "claude-settings", path
        for folder in (
            managed,
            config,
            ".claude",
            "/c/Program Files" if self.files.system == "windows" else "/opt",
        ):
            yield "lastword", f"{folder}/lastword"
        if self._machine.os != "windows":
            yield "lastword", "/etc/codex/requirements.toml"
        yield "lastword", f"{self.env.get('PI_CODING_AGENT_DIR') or '~/.pi/agent'}/extensions/lastword.js"
        for folder in (self._plugins_folder(), *(mod.root for mod in self._installed_mods)):
            yield "mods", folder

    def landmark_exceptions(self) -> Iterator[tuple[str, str]]:
        # Plugins keep their working files here, beside their code.
        yield "mods", f"{self._plugins_folder()}/data"

    def own_landmarks(self, mod: str, path: str, program: str) -> Iterator[str]:
        from authz.agents.claude.mod_files import is_working_file

        # One mod's folder may lie in another's.
        holders = (each for each in self._installed_mods if self._is_in(path, each.root))
        owner = max(holders, key=lambda each: len(each.root), default=None)
        if not owner or mod not in (owner.id, owner.provenance):
            return
        # Installing can lose a script's executable bit, which the mod then sets again.
        if program == "chmod" or is_working_file(self.files, owner, path):
            yield "mods"
            if owner.root.startswith(f"{self._machine.managed_dir}/"):
                yield "claude-settings"

    def is_read_only(self, call: Call) -> bool:
        return call.tool in READERS

    def for_examples(self, files: Files, home: str, project: str) -> Agent:
        return ClaudeCode(Machine(files, home, project, env={}, is_empty=True))

    def example_call(self, tool: str | None, argument: str) -> Call | None:
        name = tool or "Bash"
        return Call(name, {field: argument}) if name in TOOLS and (field := TOOLS[name].main) else None

    def _plugins_folder(self) -> str:
        moved = self.env.get("CLAUDE_CODE_PLUGIN_CACHE_DIR")
        return self.locate(moved or f"{self._machine.config_dir}/plugins")

    def _is_in(self, path: str, folder: str) -> bool:
        return is_within(path, folder) or is_within(path, self.files.real_path(folder) or folder)

    @cached_property
    def _installed_mods(self) -> list[Plugin]:
        """Mods that load in place. One that is sideloaded, or that holds the project, is being worked on."""
        from chain.plugins.loader import what_loads
        from chain.settings.layers import load_settings

        mods = (
            placement.plugin for placement in what_loads(self._machine, load_settings(self._machine)).mods
        )
        return [
            mod
            for mod in mods
            if mod.module and mod.marketplace != "inline" and not is_within(self.project, mod.root)
        ]
