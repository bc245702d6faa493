"""A scenario is a machine and the calls to try on it, as JSON. `docs/reference/drift.md` gives the format."""

import json
import sys
from collections.abc import Mapping
from itertools import pairwise, takewhile
from pathlib import Path

from chain.errors import InputError
from chain.live.paths import HOME, MOD_FOLDERS, PROJECT, SETTINGS_FILES
from chain.machine import Machine
from chain.trace import Json
from chain.versions import NEWEST, Version

Scenario = Mapping[str, Json]

RECORDINGS = Path(__file__).with_name("recorded.jsonl")
_MCP_CONFIG = f"{HOME}/mcp.json"


def recorded() -> list[Scenario]:
    """The scenarios that ship with lastword, each with what real releases did under `recorded`."""
    return [json.loads(line) for line in RECORDINGS.read_bytes().splitlines()]


def lay_out(scenario: Scenario, root: Path) -> None:
    """Write the scenario's machine under `root`."""
    for folder in ("/etc", "/opt", PROJECT):
        _under(root, folder).mkdir(parents=True, exist_ok=True)
    for path, content in _files(scenario).items():
        text = content if isinstance(content, str) else json.dumps(content, indent=2)
        file = _under(root, path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "utf-8", newline="")
        if text.startswith("#!"):
            file.chmod(0o755)
    for path, target in scenario.get("links", {}).items():
        link = _under(root, path)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(target)


def flags_of(scenario: Scenario) -> list[str]:
    """The options with which Claude Code is started."""
    flags = ["--permission-mode", scenario.get("mode", "manual")]
    for name, mod in scenario.get("mods", {}).items():
        if mod["from"] == "sideload":
            flags += ["--plugin-dir", f"{MOD_FOLDERS['sideload']}/{name}"]
    if scenario.get("approver") == "none":
        flags += ["--permission-prompts", "none"]
    if scenario.get("mcp"):
        flags += ["--mcp-config", _MCP_CONFIG]
    return [*flags, *scenario.get("flags", [])]


def machine_for(scenario: Scenario, root: Path, version: Version | str = NEWEST) -> Machine:
    """The model's view of a scenario that has been laid out under `root`."""
    flags = flags_of(scenario)
    pairs = list(pairwise(flags))
    return Machine.describe(
        root=root,
        home=HOME,
        project=PROJECT,
        env=scenario.get("env", {}),
        plugin_dirs=[value for flag, value in pairs if flag == "--plugin-dir"],
        settings=dict(pairs).get("--settings"),
        managed_settings=dict(pairs).get("--managed-settings"),
        add_dirs=[
            folder
            for at, flag in enumerate(flags)
            if flag == "--add-dir"
            for folder in takewhile(lambda word: not word.startswith("-"), flags[at + 1 :])
        ],
        safe_mode="--safe-mode" in flags,
        bare="--bare" in flags,
        permission_mode=dict(pairs)["--permission-mode"],
        approver=scenario.get("approver", "host"),
        version=version,
    )


def _files(scenario: Scenario) -> dict[str, Json]:
    files: dict[str, Json] = {}
    for name, mod in scenario.get("mods", {}).items():
        origin = mod["from"]
        folder = f"{MOD_FOLDERS[origin]}/{name}"
        manifest = {"name": name, "version": "1.0.0", **mod.get("manifest", {})}
        files[f"{folder}/.claude-plugin/plugin.json"] = manifest
        files[f"{folder}/hooks/hooks.json"] = {"modules": ["./register.js"]}
        files[f"{folder}/hooks/register.js"] = mod["source"]
        if origin != "sideload":
            empty = {"name": origin, "owner": {"name": origin}, "plugins": []}
            catalog = files.setdefault(f"{MOD_FOLDERS[origin]}/.claude-plugin/marketplace.json", empty)
            catalog["plugins"].append({"name": name, "source": f"./{name}"})
    if servers := scenario.get("mcp"):
        program = str(Path(__file__).with_name("mcp_server.py"))
        server = {"command": sys.executable, "args": ["-I", "-S", program], "alwaysLoad": True}
        files[_MCP_CONFIG] = {"mcpServers": dict.fromkeys(servers, server)}
    files |= {path: scenario[scope] for scope, path in SETTINGS_FILES.items() if scope in scenario}
    return {**files, **scenario.get("files", {})}


def _under(root: Path, path: str) -> Path:
    """The host path of a machine path. Neither `..` nor an earlier link may lead out of `root`."""
    found = root / path.lstrip("/")
    if found.name == ".." or not found.parent.resolve().is_relative_to(root.resolve()):
        raise InputError(f"`{path}` leads outside the scenario's machine", hint="Write the path in full.")
    return found
