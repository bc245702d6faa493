"""Tells a mod's working files, such as its log, from its code and manifests."""

import json
import re
import stat
from itertools import islice

from chain.files import Files, is_within
from chain.plugins.plugin import Plugin

_MAX_ENTRIES = 2_000
#: What Claude Code loads from a plugin's folder, and what a mod can import or run. Paths are relative.
_CODE = re.compile(
    r"""
    (\.claude-plugin|\.claude|\.git|agents|bin|commands|monitors|output-styles|skills|workflows)(/.*)?
    | hooks | (.*/)?node_modules(/.*)?
    | (.*/)?(hooks|package|tsconfig|settings|\.mcp|\.lsp)\.json | skill\.md
    | .*\.([cm]?[jt]sx?|wasm|node|py[cw]?|pth|rb|pl|php|lua|(ba|z)?sh|fish|ps[dm]?1|bat|cmd)
    | .*\.(exe|dll|so|dylib|jar)
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


def is_working_file(files: Files, plugin: Plugin, path: str) -> bool:
    """Whether `path` is in the mod's folder, and neither is nor holds anything that makes up the mod."""
    roots = (plugin.root, files.real_path(plugin.root) or plugin.root)
    root = next((root for root in roots if path != root and is_within(path, root)), None)
    if root is None:
        return False
    named = [files.absolute(name, root) for name in re.findall(r'"(\./[^"]*)"', json.dumps(plugin.manifest))]
    pending = [path]
    for each in islice(pending, _MAX_ENTRIES):
        if _CODE.fullmatch(each[len(root) + 1 :]) or any(
            is_within(each, name) for name in named if name != root
        ):
            return False
        mode = status.st_mode if (status := files.stat(each)) else 0
        if stat.S_ISDIR(mode):
            pending += [f"{each}/{name}" for name in files.list(each)]
        elif mode & stat.S_IXUSR and "." not in each.rpartition("/")[2]:
            return False
    return len(pending) <= _MAX_ENTRIES
