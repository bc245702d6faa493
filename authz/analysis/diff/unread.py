"""What may have changed where the comparison cannot see: in a folder's other files, or behind a mask."""

import filecmp
import json
import re
from collections.abc import Iterator
from pathlib import Path

from authz.analysis.audit.hook_scripts import contents_named
from authz.analysis.audit.keys.misplaced import setting_meant
from authz.analysis.diff.results import Change
from authz.analysis.diff.sides import Side, is_policy
from authz.log.records import object_in
from authz.secrets import MARK
from chain.files import read_limited
from chain.settings.managed import DROP_INS

_READ = re.compile(rf"managed-(settings|mcp)\.json|{re.escape(DROP_INS)}/[^/]+|lastword/receipt\.json")
#: Settings, policies, and the code of hooks and mods.
_MAY_DECIDE = re.compile(
    r".*(\.(jsonc?|plist|mobileconfig|reg|cedar|(ba|z)?sh|ps1|py|rb|pl|[cm]?[jt]sx?)|(policies|requirements)\.toml)",
    re.IGNORECASE | re.DOTALL,
)
_OF_TESTS = re.compile(r"(^|[/_.])(conf)?tests?[/_.]")


def unread_changes(old: Side, new: Side) -> Iterator[Change]:
    if old.folder and new.folder:
        before, after = _unread_in(old.folder), _unread_in(new.folder)
        for name in sorted({*before, *after}):
            is_same = name in before and name in after and filecmp.cmp(before[name], after[name], False)
            if not is_same and not all(
                _is_other_tools(name, *each) for each in ((old, before), (new, after))
            ):
                message = f"`{name}` changed, and is not read as managed settings or as a policy."
                yield Change("file", name, message, "unknown")
    if old.mcp_servers != new.mcp_servers or not new.mcp_servers:
        state = "changed" if old.mcp_servers and new.mcp_servers else "are not in a snapshot of 0.1.0"
        yield Change("file", "mcpServers", f"The user's or the project's MCP servers {state}.", "unknown")
    if old.is_snapshot and new.is_snapshot:
        revision = old.deployment.full_revision
        is_same = revision is not None and revision == new.deployment.full_revision
        for subject in dict.fromkeys(_masked(new, with_policies=not is_same)):
            message = f"A snapshot withholds a part of `{subject}`, so it may have changed."
            yield Change("setting", subject, message, "unknown")


def _unread_in(folder: Path) -> dict[str, Path]:
    found = {}
    for path in folder.rglob("*"):
        parts = path.relative_to(folder).parts
        hidden, name = [part for part in parts if part.startswith(".")], "/".join(parts)
        if not all(part.startswith((".claude", ".mcp.json")) for part in hidden) or not path.is_file():
            continue
        is_read = _READ.fullmatch(name) or (is_policy(path) and not hidden)
        is_program = not path.suffix and path.stat().st_mode & 0o100
        if (is_program or _MAY_DECIDE.fullmatch(name)) and not (is_read or _OF_TESTS.search(name)):
            found[name] = path
    return found


def _is_other_tools(name: str, side: Side, unread: dict[str, Path]) -> bool:
    """Whether it is JSON like `renovate.json`: at the top, with no setting in it and no code to read it."""
    if name not in unread:
        return True
    written, context = object_in(read_limited(unread[name])), side.context
    has_code = context.hooks or any(not other.endswith(".json") for other in unread)
    if written is None or has_code or not re.fullmatch(r"\w[^/]*\.json", name):
        return False
    is_named = any(name in json.dumps(each.written, default=str) for each in context.settings.documents)
    return not is_named and not any(map(setting_meant, written.keys() - {"$schema"}))


def _masked(side: Side, *, with_policies: bool) -> Iterator[str]:
    context = side.context
    yield from (rule.text for rule in context.settings.rules if MARK in rule.text)
    for hook in context.hooks:
        if MARK in json.dumps(hook.handler) + repr(contents_named(context, hook)):
            yield str(hook.handler.get("command") or hook.handler.get("url") or hook.event)
    for policy, layer, waivers, *_ in side.policies.in_force if with_policies else ():
        if layer.name not in ("builtin", "baseline") and MARK in f"{policy.text}{layer.options}":
            yield policy.id
        yield from (policy.id for waiver in waivers if MARK in repr(waiver._replace(reason="")))
