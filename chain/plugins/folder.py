"""One plugin's folder: its manifest, its hooks and its module."""

import json
import os
import posixpath
from collections.abc import Iterator, Mapping
from types import MappingProxyType

from chain.errors import Place
from chain.files import Files, is_within
from chain.jsontext import JsonPath, JsonText, parse
from chain.machine import Machine, PathLike
from chain.plugins.options import USER_CONFIG, options_for
from chain.plugins.plugin import Plugin, UnavailableError
from chain.settings.documents import Document, SettingsHook
from chain.settings.hooks import read_hooks
from chain.settings.reading import diagnose_json
from chain.shapes import (
    BOOLEAN,
    OBJECT,
    STRING,
    STRINGS,
    Fields,
    ListOf,
    Predicate,
    Shape,
    either,
    shape_error,
)
from chain.trace import Json
from chain.versions import NEWEST, Since, Version

MANIFEST = ".claude-plugin/plugin.json"
HOOKS_FILE = "hooks/hooks.json"

_NAME = Predicate(
    "a name without spaces, `@`, `:` or slashes",
    lambda name: (
        isinstance(name, str) and name.isprintable() and bool(name) and not set(name) & set(" @:/\\")
    ),
)
_ESSENTIAL: Mapping[str, Shape] = {
    "version": STRING,
    "defaultEnabled": BOOLEAN,
    "userConfig": USER_CONFIG,
    "dependencies": ListOf(
        either("a name", STRING, Fields({"version": STRING, "marketplace": STRING}, {"name": STRING}))
    ),
}
_DESCRIPTIVE: Mapping[str, Shape] = {
    **dict.fromkeys(("description", "homepage", "repository", "license"), STRING),
    "author": Fields(required={"name": STRING}),
    "keywords": STRINGS,
}
_HOOKS_FILE = Fields(
    {
        "modules": Predicate(
            "a list that holds one path and no more",
            lambda paths: shape_error(STRINGS, paths) is None and len(paths) <= 1,
        )
    }
)


def read_document(files: Files, path: str, shape: Shape, *, allow_bom: bool = False) -> Document | None:
    """A JSON file of a plugin or a marketplace, or None if there is none. Raises UnavailableError."""
    document = Document("plugin", files.shown(path), files.host_path(path))
    name = posixpath.basename(path)
    try:
        if (content := files.read(path)) is None:
            return None
        document.text = content.decode("utf-8-sig" if allow_bom else "utf-8", "replace")
        document.data = document.written = parse(document.text)
    except OSError as error:
        raise UnavailableError(f"{name} cannot be read ({error.strerror})", document.place()) from None
    except json.JSONDecodeError as error:
        place = Place(document.file, *JsonText(document.text).position(error.pos))
        raise UnavailableError(f"{name} is not valid JSON: {diagnose_json(error)[0]}", place) from None
    document.json = JsonText(document.text)
    if fault := shape_error(shape, document.written):
        raise UnavailableError(f"in {name}, {fault}", document.place(*fault.path))
    return document


def read_folder(
    files: Files,
    root: str,
    marketplace: str,
    version: Version,
    entry: Mapping[str, Json] = MappingProxyType({}),
) -> Plugin:
    """The plugin at `root`, which `entry` lists if a marketplace does. Raises UnavailableError."""
    if not files.is_dir(root):
        raise UnavailableError("there is no such folder", Place(files.shown(root)), "missing")
    fields = _ESSENTIAL if version >= Since.TOLERANT_MANIFESTS else {**_ESSENTIAL, **_DESCRIPTIVE}
    document = read_document(files, f"{root}/{MANIFEST}", Fields(fields, {"name": _NAME}), allow_bom=True)
    manifest = document.written if document else {"name": entry.get("name", posixpath.basename(root))}
    plugin_id = f"{entry.get('name', manifest['name'])}@{marketplace}"
    module = None
    hooks: list[SettingsHook] = []
    sources = list(_hook_sources(files, root, document))
    if isinstance(entry.get("hooks"), dict):
        sources.append((Document("plugin", files.shown(root)), ("hooks",), entry["hooks"]))
    for source, path, events in sources:
        declared = read_hooks(source, events, path, version)
        if declared.fatal:
            raise UnavailableError(str(declared.fatal), source.place(*declared.fatal.path))
        hooks += (hook._replace(plugin=plugin_id, plugin_root=root) for hook in declared.hooks)
        if source is not document and source.written.get("modules"):
            module = module or _module(files, root, source)
    return Plugin(
        id=plugin_id,
        name=manifest["name"],
        root=root,
        folder=files.host_path(root),
        module=files.host_path(module) if module else None,
        manifest=manifest,
        options=options_for(manifest.get("userConfig", {}), {}),
        provenance=plugin_id,
        hooks=tuple(hooks),
    )


def read_plugin(folder: PathLike) -> Plugin:
    """The plugin in a folder on this host, as `--plugin-dir` loads it. Raises InputError if it cannot."""
    machine = Machine.describe(empty=True, plugin_dirs=[os.fspath(folder)], version=NEWEST)
    return read_folder(machine.files, machine.plugin_dirs[0], "inline", NEWEST)


def is_inside(files: Files, path: str, folder: str) -> bool:
    """Whether `path` is still in `folder` once links are followed."""
    inner, outer = files.real_path(path), files.real_path(folder)
    return inner is not None and outer is not None and is_within(inner, outer)


def _hook_sources(
    files: Files, root: str, manifest: Document | None
) -> Iterator[tuple[Document, JsonPath, Json]]:
    """Each place that declares hooks: the standard file, files that the manifest names, and the manifest."""
    paths = [f"{root}/{HOOKS_FILE}"]
    if manifest and (named := manifest.written.get("hooks")):
        for index, item in enumerate(named if isinstance(named, list) else [named]):
            if isinstance(item, str):
                paths.append(files.absolute(item, root))
            elif shape_error(OBJECT, item) is None:
                yield manifest, ("hooks", index) if isinstance(named, list) else ("hooks",), item
    for path in dict.fromkeys(paths):
        if is_inside(files, path, root) and (document := read_document(files, path, _HOOKS_FILE)):
            yield document, ("hooks",), document.written.get("hooks", {})


def _module(files: Files, root: str, hooks_file: Document) -> str:
    written = hooks_file.written["modules"][0]
    path = files.absolute(written, posixpath.dirname(files.absolute(hooks_file.file)))
    place = hooks_file.place("modules", 0)
    if not is_inside(files, path, root):
        raise UnavailableError(f"its module `{written}` lies outside its folder", place)
    if not files.is_file(path):
        raise UnavailableError(f"its module `{written}` does not exist beside hooks.json", place)
    return path
