"""A mod's files in the form that the host loads."""

import os
import posixpath
import re
import subprocess
import zlib
from collections.abc import Mapping
from pathlib import Path

from chain.mods import deno
from chain.mods.hooks import HookError
from chain.mods.source.events import NOUNS
from chain.mods.source.summary import ModSource
from chain.mods.timing import Clock
from chain.plugins.plugin import Plugin
from chain.trace import Json

_TYPED = (".ts", ".mts", ".cts")
_WITH_JSX = (".tsx", ".jsx")
_JSX_FACTORY = "/** @jsxRuntime classic */ /** @jsx h */ /** @jsxFrag Fragment */ "
_TRANSPILE_SECONDS = 30


def files_of(plugin: Plugin, source: ModSource) -> dict[str, Json]:
    """Each file with its imports. The host strips types, but cannot read JSX. Raises HookError."""
    texts = {**source.files, **_without_jsx(source.files)}
    return {
        name: {
            "source": text,
            "typed": name.endswith(_TYPED),
            "imports": source.imports.get(name, {}),
            "meta": _import_meta(posixpath.join(plugin.root, name)),
        }
        for name, text in texts.items()
    }


def setup_of(plugin: Plugin) -> dict[str, Json]:
    return {
        "plugin": {"name": plugin.name, "root": plugin.root},
        "options": plugin.options,
        "nouns": NOUNS,
        "now": Clock().now,
        "seed": zlib.crc32(ascii(plugin.id).encode()),
    }


def _import_meta(path: str) -> dict[str, str]:
    return {"url": f"file://{path}", "dir": posixpath.dirname(path), "file": path}


def _without_jsx(files: Mapping[str, str]) -> dict[str, str]:
    names = [name for name in files if name.endswith(_WITH_JSX)]
    if not names:
        return {}
    import tempfile

    with tempfile.TemporaryDirectory(prefix="lastword-") as folder:
        copies = {name: Path(folder, f"{number}{name[-4:]}") for number, name in enumerate(names)}
        for name, copy in copies.items():
            copy.write_text(_JSX_FACTORY + files[name], encoding="utf-8")
        command = [deno.binary(), "transpile", *deno.OFFLINE, "--outdir", "."]
        try:
            subprocess.run(
                [*command, *(copy.name for copy in copies.values())],
                cwd=folder,
                env=deno.ENVIRONMENT,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TRANSPILE_SECONDS,
                check=True,
            )
        except subprocess.SubprocessError as error:
            # Failing to write the result is no fault of the mod's.
            if found := re.search(rb"\(os error (\d+)\)", getattr(error, "stderr", None) or b""):
                raise OSError(int(found[1]), os.strerror(int(found[1])), folder) from error
            raise HookError("throw", f"the JSX in {', '.join(names)} does not compile") from error
        return {name: copy.with_suffix(".js").read_text(encoding="utf-8") for name, copy in copies.items()}
