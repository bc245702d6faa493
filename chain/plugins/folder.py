"""One plugin's folder."""

import json
from pathlib import Path

from chain.files import Files
from chain.machine import PathLike
from chain.plugins.model import Plugin


def read_folder(files: Files, root: str, marketplace: str) -> Plugin:
    manifest = json.loads(files.read(f"{root}/.claude-plugin/plugin.json") or b"{}")
    modules = json.loads(files.read(f"{root}/hooks/hooks.json") or b"{}").get("modules")
    module = files.host_path(f"{root}/hooks/{modules[0]}") if modules else None
    name = manifest.get("name", root.rpartition("/")[2])
    options = {k: v["default"] for k, v in manifest.get("userConfig", {}).items() if "default" in v}
    key = f"{name}@{marketplace}"
    return Plugin(key, name, root, files.host_path(root), module, manifest, options, key)


def read_plugin(folder: PathLike) -> Plugin:
    """The plugin in a folder on this host, as `--plugin-dir` would load it."""
    return read_folder(Files({"/": Path("/")}), str(Path(folder).resolve()), "inline")
