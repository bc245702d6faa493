"""What may have changed where the comparison cannot see: in a folder's other files, or behind a mask."""

import filecmp
import json
import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from authz.analysis.audit.hook_scripts import command_words, contents_named
from authz.analysis.diff.results import Change
from authz.analysis.diff.sides import Side, is_policy
from authz.secrets import MARK
from chain.settings.managed import DROP_INS

_READ = re.compile(rf"managed-(settings|mcp)\.json|{re.escape(DROP_INS)}/[^/]+|lastword/receipt\.json")
#: Settings, policies, and the code of hooks and mods.
_MAY_DECIDE = re.compile(
    r".*(\.(jsonc?|plist|mobileconfig|reg|cedar|(ba|z)?sh|ps1|py|rb|pl|[cm]?[jt]sx?)|(policies|requirements)\.toml)",
    re.IGNORECASE | re.DOTALL,
)
#: These count only beside a hook, a mod or a helper, which may read them.
_DATA = re.compile(r".*(?<!ignores)\.(txt|list|csv|conf|cfg|ini|ya?ml|toml|rego)", re.IGNORECASE | re.DOTALL)
_OF_OTHER_TOOLS = re.compile(r"(renovate|package(-lock)?|[jt]sconfig|biome|cspell|dprint)\.json")
_OF_TESTS = re.compile(r"(^|[/_.])(conf)?tests?[/_.]")


def unread_changes(old: Side, new: Side) -> Iterator[Change]:
    if old.folder and new.folder:
        before, after = (dict(_unread_in(side, old, new)) for side in (old, new))
        for name in sorted({*before, *after}):
            if not (name in before and name in after and filecmp.cmp(before[name], after[name], False)):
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


def _unread_in(side: Side, *both: Side) -> Iterator[tuple[str, Path]]:
    assert side.folder
    hooks = [hook for each in both for hook in each.context.hooks]
    run_by_hooks = {PureWindowsPath(word).name for hook in hooks for word in command_words(hook)}
    settings = (each.context.settings.effective for each in both)
    has_code = hooks or any(each.get("enabledPlugins") or each.get("policyHelper") for each in settings)
    for path in filter(Path.is_file, side.folder.rglob("*")):
        parts = path.relative_to(side.folder).parts
        hidden, name = [part for part in parts if part.startswith(".")], "/".join(parts)
        is_drafted = is_policy(path) and not hidden and any(map(path.is_relative_to, side.drafts or ()))
        is_program = not path.suffix and path.stat().st_mode & 0o100
        may_decide = is_program or _MAY_DECIDE.fullmatch(name) or (has_code and _DATA.fullmatch(name))
        is_unrelated = _OF_TESTS.search(name) or (not has_code and _OF_OTHER_TOOLS.fullmatch(name))
        is_seen = all(part.startswith((".claude", ".mcp.json")) for part in hidden)
        counts = (may_decide and is_seen and not is_unrelated) or (
            path.name in run_by_hooks and ".git" not in parts
        )
        if counts and not (is_drafted or _READ.fullmatch(name)):
            yield name, path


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
