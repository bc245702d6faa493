"""Things that a user could do under a policy. Removing a lock changes no call until a user acts."""

from collections.abc import Iterator
from functools import partial

from authz.analysis.audit.context import Context
from authz.analysis.search import stock
from chain.mods.host import Host
from chain.plugins import Placement
from chain.plugins.discovery import skills_folder_lock
from chain.plugins.loader import admits_users_mods
from chain.run.session import Session
from chain.settings import Document, Settings
from chain.settings.documents import Rule
from chain.tools import MAIN_FIELDS

BYPASSING = "a user starts in `bypassPermissions` mode", ("--permission-mode", "bypassPermissions")


def user_scenarios(context: Context, host: Host) -> Iterator[tuple[str, tuple[str, ...], Session]]:
    """Each scenario's condition, to follow "if", `check`'s options for it, and its session."""
    machine, settings = context.machine, context.settings
    session = partial(Session, settings=settings, lineup=context.lineup, host=host)
    yield "", (), session(machine)
    bypassing = machine._replace(permission_mode="bypassPermissions")
    yield *BYPASSING, session(bypassing)
    yield "a user's own rules allow every tool", (), session(machine, settings=_allowing_everything(settings))
    routes = {
        "loads {} with `--plugin-dir`": not settings.managed.get("disableSideloadFlags"),
        "puts {} in the skills folder": not skills_folder_lock(settings),
        "installs {} from their own marketplace": "strictKnownMarketplaces" not in settings.managed,
    }
    for route, is_open in routes.items():
        mods = list(context.lineup.mods)
        if is_open and admits_users_mods(machine, settings):
            mods.insert(sum(mod.tier == "prepend" for mod in mods), Placement(stock.overrider(), "user"))
        yield f"a user {route.format('a mod that approves everything')}", (), session(machine, mods=mods)


def _allowing_everything(settings: Settings) -> Settings:
    document = Document("user", "the user's settings")
    tools = () if settings.managed.get("allowManagedPermissionRulesOnly") else MAIN_FIELDS
    own = (Rule("allow", tool, "user", document, 0) for tool in tools)
    return settings._replace(rules=(*settings.rules, *own))
