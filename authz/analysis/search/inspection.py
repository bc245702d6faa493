"""What `lastword inspect` says of a mod."""

from collections.abc import Iterator
from typing import NamedTuple

from authz.analysis.search.notes import notes_on
from authz.analysis.search.seeds import handles_calls
from authz.analysis.search.setups import Mod, mod
from authz.analysis.terminal import plain, styled
from chain.errors import Place
from chain.mods.hooks import Regex
from chain.mods.host import Hooks, Host, ModLoadError
from chain.mods.source import HookSource, ModSource, read_source
from chain.mods.source.summary import Ability, Computed, in_order
from chain.plugins import Plugin
from chain.run.dispatch import jump_error
from chain.trace import Json


class Inspection(NamedTuple):
    plugin: Plugin
    source: ModSource
    #: Why Claude Code would not load it.
    refusals: tuple[str, ...]
    #: Why it would unload it if it were a user's, and not an organization's.
    user_refusals: tuple[str, ...] = ()

    @property
    def abilities(self) -> tuple[Ability, ...]:
        """What it can do to a tool call. Nothing, if it hooks none of a call's events."""
        hooks = [hook for hook in self.source.hooks if handles_calls(hook.pattern)]
        found = (
            capability.ability
            for hook in hooks
            for each in hook.behaviours
            for capability in each.capabilities
        )
        return in_order(found) if hooks else ()

    @property
    def calls(self) -> list[str]:
        return sorted({use.name for use in self.source.calls})


def inspect_mod(given: Mod) -> Inspection:
    """Reads the source, then loads it in the host, since only an engine finds every syntax and link error."""
    plugin = mod(given).plugin
    source = read_source(plugin)
    refusals = tuple(f"{_local(plugin, each.place)}: {each.reason}" for each in source.refusals)
    as_users = [f"it skips to the {jump.name} tier" for jump in source.jumps if jump_error("user", jump.name)]
    if not refusals:
        try:
            with Host() as host:
                hooks = host.load(plugin)
            withheld = hooks.registry.withheld if isinstance(hooks, Hooks) else []
            as_users += (f"it withholds `$.{noun}`" for noun in withheld[:1])
        except ModLoadError as error:
            refusals = (error.reason,)
    return Inspection(plugin, source, refusals, tuple(dict.fromkeys(as_users)))


def as_json(found: Inspection) -> dict[str, Json]:
    source = found.source
    return {
        "name": found.plugin.name,
        "module": source.entry,
        "loads": not found.refusals,
        "refusals": list(found.refusals),
        "user_refusals": list(found.user_refusals),
        "can": list(found.abilities),
        "hooks": [_hook_as_json(found.plugin, hook) for hook in source.hooks],
        "calls": found.calls,
        "next_to": sorted({use.name for use in source.jumps}),
        "env": {"reads": list(source.env_reads), "writes": list(source.env_writes)},
    }


def lines_of(found: Inspection) -> Iterator[str]:
    plugin, source = found.plugin, found.source
    yield f"{styled(plugin.name, 'bold')}  {plain(source.entry)}"
    for hook in source.hooks:
        yield f"\n  {styled(hook.label, 'bold')}  {styled(_local(plugin, hook.place), 'dim')}"
        if handles_calls(hook.pattern):
            guard = "; a guard that fails " + ("closed" if hook.fails_closed else "open (no .catch denies)")
            yield f"    can    {', '.join(hook.abilities)}{guard if hook.gating else ''}"
        if calls := _calls_of(hook):
            yield f"    calls  {plain(', '.join(f'$.{name}' for name in calls))}"
        yield from (f"    {styled('note', 'yellow')}   {plain(note)}" for note in _notes(plugin, hook))
    rows = {
        "To a tool call it can": ", ".join(found.abilities) or "do nothing",
        "Calls": ", ".join(f"$.{name}" for name in found.calls) or "nothing on $",
        "Reads the variables": ", ".join(source.env_reads),
        "Writes the variables": ", ".join(source.env_writes),
    }
    yield ""
    yield from (f"{label}: {plain(text)}" for label, text in rows.items() if text)
    yield from (f"{styled('Does not load', 'bold', 'red')}: {plain(reason)}" for reason in found.refusals)
    label = styled("Does not load as a user's mod", "bold", "red")
    yield from (f"{label}: {plain(reason)}" for reason in found.user_refusals)
    if source.unparsed and not found.refusals:
        yield f"Perhaps incomplete: unknown syntax at {plain(_local(plugin, source.unparsed))}."


def _hook_as_json(plugin: Plugin, hook: HookSource) -> dict[str, Json]:
    return {
        "event": hook.pattern,
        "matcher": _matcher_as_json(hook.matcher),
        "hook": hook.label,
        "file": _local(plugin, hook.place).file,
        "line": hook.place.line,
        "can": list(hook.abilities) if handles_calls(hook.pattern) else [],
        "calls": _calls_of(hook),
        "gating": hook.gating and handles_calls(hook.pattern),
        "catch": hook.catch is not None,
        "fails_closed": hook.fails_closed,
        "conditional": hook.conditional,
        "notes": list(_notes(plugin, hook)),
    }


def _matcher_as_json(value: Json) -> Json:
    match value:
        case Regex(source, flags):
            return {"regex": source, "flags": flags}
        case Computed(text):
            return {"computed": text}
        case dict():
            return {key: _matcher_as_json(inner) for key, inner in value.items()}
        case list():
            return [_matcher_as_json(inner) for inner in value]
    return value


def _calls_of(hook: HookSource) -> list[str]:
    return sorted({use.name for behaviour in hook.behaviours for use in behaviour.calls})


def _notes(plugin: Plugin, hook: HookSource) -> Iterator[str]:
    if hook.conditional:
        yield "registered only under a condition, or in a loop"
    yield from (f"{_local(plugin, place)}: {text}" for place, text in notes_on(hook))


def _local(plugin: Plugin, place: Place) -> Place:
    return Place(place.file.removeprefix(f"{plugin.root}/"), place.line)
