"""Things that a user could do under a policy. Removing a lock changes no call until a user acts."""

from collections.abc import Callable
from typing import NamedTuple

from authz.analysis.audit.context import Context
from authz.analysis.search import stock
from chain.machine import Machine
from chain.mods.host import Host
from chain.plugins import Placement
from chain.plugins.discovery import skills_folder_lock
from chain.plugins.lineup import admits_users_mods
from chain.run.session import Session
from chain.settings import Document, Settings
from chain.settings.documents import Rule
from chain.tools import MAIN_FIELDS


class UserScenario(NamedTuple):
    """`given` completes "if ..."; it is empty for the set-up as it stands."""

    given: str
    session: Callable[[Context, Host], Session]


def _session(
    context: Context,
    host: Host,
    *,
    machine: Machine | None = None,
    settings: Settings | None = None,
    mods: list[Placement] | None = None,
) -> Session:
    return Session(
        machine or context.machine,
        settings=settings or context.settings,
        lineup=context.lineup,
        mods=mods,
        host=host,
    )


def _in_bypass_mode(context: Context, host: Host) -> Session:
    return _session(context, host, machine=context.machine._replace(permission_mode="bypassPermissions"))


def _allowing_everything(context: Context, host: Host) -> Session:
    settings, document = context.settings, Document("user", "the user's settings")
    own = () if settings.managed.get("allowManagedPermissionRulesOnly") else MAIN_FIELDS
    rules = (*settings.rules, *(Rule("allow", tool, "user", document, 0) for tool in own))
    return _session(context, host, settings=settings._replace(rules=rules))


def _with_approver(is_open: Callable[[Settings], bool]) -> Callable[[Context, Host], Session]:
    def session(context: Context, host: Host) -> Session:
        mods = list(context.lineup.mods)
        if admits_users_mods(context.machine, context.settings) and is_open(context.settings):
            mods.insert(sum(mod.tier == "prepend" for mod in mods), Placement(stock.overrider(), "user"))
        return _session(context, host, mods=mods)

    return session


_APPROVER = "a mod that approves everything"
USER_SCENARIOS = (
    UserScenario("", _session),
    UserScenario("a user starts in `bypassPermissions` mode", _in_bypass_mode),
    UserScenario("a user's own rules allow every tool", _allowing_everything),
    UserScenario(
        f"a user loads {_APPROVER} with `--plugin-dir`",
        _with_approver(lambda settings: not settings.managed.get("disableSideloadFlags")),
    ),
    UserScenario(
        f"a user puts {_APPROVER} in the skills folder",
        _with_approver(lambda settings: not skills_folder_lock(settings)),
    ),
    UserScenario(
        f"a user installs {_APPROVER} from their own marketplace",
        _with_approver(lambda settings: "strictKnownMarketplaces" not in settings.managed),
    ),
)
