"""What a deployment would change besides seating lastword, and where it would be weak."""

from collections.abc import Iterator

from authz.agents.adapters import ADAPTERS
from authz.agents.config import Config
from authz.deploy.plan import Notice, Plan
from authz.deploy.settings_edits import HOST_POLICY, ORDER
from authz.deploy.target import Target
from chain.plugins.plugin import Lineup
from chain.sec_default import SEC_DEFAULT
from chain.settings.layers import load_settings
from chain.versions import NEWEST, Version

USER_INSTALL = Notice(
    "user-install",
    "`--safe-mode`, `--bare` and `disableAllHooks` turn a personal install off. A project or a Team or "
    "Enterprise login can leave only its policies.",
    "Deploy without --user where it must always hold.",
)


def about_the_order(target: Target, deployed: Target) -> Iterator[Notice]:
    """Compare the machine's lists of mods as they are now and as they would be."""
    old, new = load_settings(target.machine), load_settings(deployed.machine)
    listed = old.layer(target.scope).get(ORDER)
    before, after = (", ".join(dict.fromkeys(s.layer(target.scope).get(ORDER) or ())) for s in (old, new))
    # With sec-default alone in the list, no mod loses its place.
    if listed is not None and after and before not in (after, SEC_DEFAULT):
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


def about_unknowns(lineup: Lineup) -> Iterator[Notice]:
    for unknown in lineup.unknowns:
        yield Notice("unknown", unknown, "Run `lastword verify` on a deployed machine.")


def about_a_bundle(plan: Plan) -> Iterator[Notice]:
    shared = {adapter.settings_file(plan.target.machine) for adapter in ADAPTERS.values()}
    for path in shared.intersection(write.path for write in plan.writes):
        yield Notice(
            "replaces-file",
            f"Copying this bundle onto a machine replaces its {path}.",
            "Run the bundle's `install`, which adds to the file that is there.",
        )
    ours = (write.after for write in plan.writes if write.path == plan.target.settings_file)
    if any(content and HOST_POLICY.encode() in content for content in ours):
        yield Notice(
            "host-policy",
            f"This bundle is for machines with no other managed settings. Beside some, its `{HOST_POLICY}` "
            "would let the settings that a host passes loosen them.",
            "For machines that have managed settings, write the bundle with `--managed FILE`.",
        )


def about_the_mode(config: Config) -> Iterator[Notice]:
    if config.observe:
        message = "With --observe verdicts are logged and nothing is stopped."
        yield Notice("observing", message, "Read `lastword log`, then deploy again without --observe.")


def about_the_install(target: Target) -> Iterator[Notice]:
    yield from about_the_release(target.machine.version)
    if not target.is_managed:
        yield USER_INSTALL


def about_the_release(version: Version) -> Iterator[Notice]:
    if version > NEWEST:
        message = f"Claude Code {version} is newer than {NEWEST}, the last release that was checked."
        yield Notice("claude-unchecked", message, "Run `lastword drift` to see whether it behaves otherwise.")
