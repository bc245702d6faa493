"""Server-managed settings under which lastword's drop-in stays in force, and nobody is locked out unawares.

They hold no path but in hooks that look first, since one document reaches Linux, macOS and Windows.
"""

from collections.abc import Iterator, Mapping
from copy import deepcopy

from authz.agents.claude.backstop_hook import is_backstop
from authz.agents.config import SEAT_ID
from authz.deploy import server_hooks
from authz.deploy.plan import Notice
from authz.deploy.server_hooks import RUNTIME, WINDOWS_RUNTIME, NoRuntime, is_server_hook
from authz.deploy.settings_edits import HOST_POLICY, ORDER
from authz.deploy.target import MARKETPLACE
from chain.jsontext import lookup
from chain.plugins.sources import blocking_key
from chain.sec_default import SEC_DEFAULT, SEC_DEFAULT_CONFIG
from chain.settings.documents import Document
from chain.trace import Json
from chain.versions import Since

_MERGE = "managedSourcesBehavior"


def with_lastword(written: Mapping[str, Json], no_runtime: NoRuntime) -> dict[str, Json]:
    """The organization's settings, with these keys in place of any of lastword's that they had."""
    settings = deepcopy(dict(written))
    for key, name in (("extraKnownMarketplaces", MARKETPLACE), ("enabledPlugins", SEAT_ID)):
        if lookup(settings, key, name):
            del settings[key][name]
    # A name that a machine lacks is skipped there. With no list here, the drop-in's own stands.
    if (listed := settings.get(ORDER)) is not None:
        rest = [mod for mod in listed if mod not in (SEC_DEFAULT, SEC_DEFAULT_CONFIG, SEAT_ID)]
        settings[ORDER] = [SEC_DEFAULT, SEAT_ID, *rest]
    if written and written.get(_MERGE) != "merge":
        # These settings drop a host's policy today. Merged in, a drop-in's own value would admit it.
        settings.setdefault(HOST_POLICY, "first-wins")
    hooks = settings["hooks"] = settings.get("hooks") or {}
    for event, groups in server_hooks.hooks(no_runtime).items():
        hooks[event] = [*_without_ours(hooks.get(event) or []), *groups]
    return {**settings, _MERGE: "merge"}


def _without_ours(groups: list[Json]) -> Iterator[Json]:
    for group in groups:
        if kept := [each for each in group["hooks"] if not (is_backstop(each) or is_server_hook(each))]:
            yield {**group, "hooks": kept}


def refusals(document: Document) -> Iterator[Notice]:
    """What in the organization's settings would keep lastword off."""
    data = document.data
    if data.get("disableAllHooks") is True:
        yield Notice(
            "hooks-disabled",
            "`disableAllHooks` turns off every mod and hook, the seat and the backstop too.",
            "Use `allowManagedHooksOnly: true` in its place.",
            document.place("disableAllHooks"),
        )
    if lookup(data, "enabledPlugins", SEAT_ID) is False:
        place = document.place("enabledPlugins", SEAT_ID)
        yield Notice("seat-not-loaded", "These settings turn the seat off.", "Remove that entry.", place)
    keys = [blocking_key(data, {"source": "directory", "path": path}) for path in (RUNTIME, WINDOWS_RUNTIME)]
    if all(keys) and (key := keys[0]):
        entry = f'{{"source": "directory", "path": "{RUNTIME}"}}'
        yield Notice(
            "marketplace-not-allowed",
            f"`{key}` does not admit the folder that holds the seat.",
            "Remove the entry that covers it."
            if key == "blockedMarketplaces"
            else f"Add {entry} to it, or for Windows {WINDOWS_RUNTIME}.",
            document.place(key),
        )


def warnings(written: Mapping[str, Json], no_runtime: NoRuntime) -> Iterator[Notice]:
    if not written:
        yield Notice(
            "first-server-settings",
            "These are taken for your only server-managed settings. With any, Claude Code drops the policy "
            f"of an SDK or desktop host, and before {Since.MANAGED_SOURCES_MERGE} all managed files.",
            "If you have some, give them as --server-managed FILE. If not, a bundle needs none.",
        )
    elif written.get(_MERGE) != "merge":
        yield Notice(
            "sources-merged",
            "Machines' other managed files and profiles, which these settings replaced, come into force too.",
            "See what that changes with `lastword audit --server-managed FILE --root COPY`.",
        )
    if no_runtime.blocks:
        yield Notice(
            "cloud-blocked",
            "Every call is blocked in a cloud session or on a CI runner whose image lacks the runtime.",
            "Install the bundle there first, or use --without-runtime report.",
        )
    elif not no_runtime.url:
        message = "Only its user hears of a machine that lacks the runtime."
        yield Notice("unreported", message, "Add --report-to URL, or collect snapshots for `lastword fleet`.")
