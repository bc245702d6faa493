"""What a deployment would change besides seating lastword, and where it would be weak."""

from collections.abc import Iterator, Sequence

from authz.agents.claude.config import SEAT_ID, Config
from authz.deploy.plan import Notice
from authz.deploy.settings_edits import ORDER
from authz.deploy.target import Target, deployed_scopes
from authz.deploy.trial import Trial
from chain.machine import Machine
from chain.mods.source import read_source
from chain.mods.source.summary import HookSource
from chain.plugins.lineup import line_up
from chain.plugins.plugin import Lineup, Placement
from chain.run.matching import pattern_fits
from chain.run.tool_matchers import share_a_tool
from chain.sec_default import SEC_DEFAULT, sec_default_skips
from chain.settings.layers import load_settings
from chain.versions import NEWEST, Version

_USER_INSTALL = Notice(
    "user-install",
    "A personal install is turned off by `--safe-mode`, `--bare`, `--setting-sources` without `user`, "
    "another `CLAUDE_CONFIG_DIR`, `disableAllHooks` in any settings file (a project's too), or an edit "
    "to its files. A project that disables the plugin, a sideloaded plugin named lastword, a Team or "
    "Enterprise login, or any managed settings leave at most the backstop, which applies policies only.",
    "Deploy without --user where it must hold against the user or a project.",
)


def about_the_order(target: Target, deployed: Target) -> Iterator[Notice]:
    """Compare the machine's lists of mods as they are now and as they would be."""
    old, new = load_settings(target.machine), load_settings(deployed.machine)
    listed = old.layer(target.scope).get(ORDER)
    before, after = (", ".join(dict.fromkeys(s.layer(target.scope).get(ORDER) or ())) for s in (old, new))
    if listed is not None and after and before != after:
        yield Notice(
            "order-changed",
            f"`{ORDER}` changes from {before or 'nothing'} to {after}.",
            "None is needed unless a mod must outrank lastword: the seat hears only those beneath it.",
            old.place(ORDER, scope=target.scope),
        )
    if target.is_managed and not old.is_managed:
        for key in (key for key in (ORDER, "appendPlugins") if old.layer("user").get(key)):
            yield Notice(
                "order-changed",
                f"The machine becomes managed, so Claude Code no longer reads the user's `{key}`.",
                "Make those mods the organization's if their place matters.",
                old.place(key, scope="user"),
            )


def about_the_chain(without: Target, after: Target) -> Iterator[Notice]:
    """Compare the machine without lastword and with it."""
    old, new = (line_up(each.machine, load_settings(each.machine)) for each in (without, after))
    yield from _dropped(old, new)
    hooks = [(mod, hook) for mod in _others(new) for hook in read_source(mod.plugin).hooks]
    if _has_sec_default(new) and not _has_sec_default(old):
        yield from _silenced(hooks)
    yield from _prompting(hooks)
    for unknown in new.unknowns:
        yield Notice("unknown", unknown, "Run `lastword verify` on a deployed machine.")


def about_the_install(target: Target, config: Config) -> Iterator[Notice]:
    if config.observe:
        message = "With --observe verdicts are logged and nothing is stopped."
        yield Notice("observing", message, "Read `lastword log`, then deploy again without --observe.")
    yield from _unchecked(target.machine.version)
    if not target.is_managed:
        yield _USER_INSTALL


def about_a_trial(machine: Machine, trial: Trial) -> Iterator[Notice]:
    """Warnings that apply even if the canary was denied."""
    if trial.seen.version:
        yield from _unchecked(trial.seen.version)
    if deployed_scopes(machine) == ["user"]:
        yield _USER_INSTALL
    if machine.files.exists(f"{machine.config_dir}/remote-settings.json"):
        yield Notice(
            "server-managed",
            "This user's login may fetch server-managed settings, which replace the managed files. "
            "The canary's session has no login, so it ran without them.",
            "Put lastword's keys in those settings, and check with `lastword chain --server-managed FILE`.",
        )


def _unchecked(version: Version) -> Iterator[Notice]:
    if version > NEWEST:
        message = f"Claude Code {version} is newer than {NEWEST}, the last release that was checked."
        yield Notice("claude-unchecked", message, "Run `lastword drift` to see whether it behaves otherwise.")


def _dropped(old: Lineup, new: Lineup) -> Iterator[Notice]:
    loaded = {mod.plugin.id for mod in _others(old)} - {mod.plugin.id for mod in new.mods}
    for mod in (mod for mod in new.excluded if mod.id in loaded):
        message = f"`{mod.id}` loads today and would not: {mod.reason}"
        yield Notice("mod-dropped", message, "Make it the organization's mod if it is needed.", mod.place)


def _silenced(hooks: Sequence[tuple[Placement, HookSource]]) -> Iterator[Notice]:
    for mod, hook in hooks:
        if hook.gating and sec_default_skips(hook.pattern, mod.tier):
            yield Notice(
                "guard-silenced",
                f"This seats sec-default, which skips the `{hook.pattern}` guard of `{mod.plugin.id}`.",
                "Move the guard to `tool.check`, or make it the organization's mod.",
                hook.place,
            )


def _prompting(hooks: Sequence[tuple[Placement, HookSource]]) -> Iterator[Notice]:
    checks = [(mod, hook) for mod, hook in hooks if pattern_fits(hook.pattern, "tool.check")]
    for position, (mod, hook) in enumerate(checks):
        if not any(move.ability == "approve" and move.skips_next for move in hook.handler.capabilities):
            continue
        beneath = checks[position + 1 :]
        unheard = (other.plugin.id for other, guard in beneath if guard.gating and share_a_tool(guard, hook))
        if guards := ", ".join(f"`{guard}`" for guard in dict.fromkeys(unheard) if guard != mod.plugin.id):
            yield Notice(
                "order-prompts",
                f"`{mod.plugin.id}` approves without calling `next`, so {guards} beneath it goes unheard. "
                "Each such call will prompt.",
                f"Put {guards} above `{mod.plugin.id}`, or have `{mod.plugin.id}` await `next` first.",
                hook.place,
            )


def _others(lineup: Lineup) -> list[Placement]:
    return [mod for mod in lineup.mods if mod.plugin.module and mod.plugin.id != SEAT_ID]


def _has_sec_default(lineup: Lineup) -> bool:
    return any(mod.plugin.id == SEC_DEFAULT for mod in lineup.mods)
