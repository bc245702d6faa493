"""The model of a session with the real seat in it. Only the seat's pipe is replaced."""

from __future__ import annotations

from typing import TYPE_CHECKING

from authz import session as sessions
from authz.agents.claude import seat_source
from authz.agents.claude.conversation import Conversation
from authz.agents.claude.dependencies import Dependencies
from authz.agents.claude.open_call import OpenCall
from authz.agents.config import SEAT_ID, SEAT_NAME
from authz.agents.current_policies import CurrentPolicies
from authz.analysis.check.installation import Installation, without_lastword
from authz.log.records import Logged
from chain.machine import Machine
from chain.mods.host import Host
from chain.mods.stubs import Stubs
from chain.mods.world import session_variables
from chain.plugins import Lineup, Plugin
from chain.run.session import Session
from chain.settings import Settings
from chain.steps import Finished
from chain.trace import Call, Trace

if TYPE_CHECKING:
    from authz.agents.claude.messages import Message, Reply

_PIPE = """
export const open = async () => ({ project: '' })
export const send = ($, token, message) => $.pipe.send(message)
export const unhooked = (call) => call()
export const startUnhookedCalls = () => {}
export const close = async () => {}
export const handOver = async () => {}
"""


class SeatedSession(Session):
    """The authorizer runs in this process, and logs nothing."""

    def __init__(
        self,
        machine: Machine,
        settings: Settings,
        installation: Installation,
        policies: CurrentPolicies,
        host: Host,
        *,
        lineup: Lineup | None = None,
        stubs: Stubs | None = None,
        run_hooks: bool = False,
        state: sessions.Session | None = None,
    ) -> None:
        remembered = state or sessions.Session()
        plugins = {mod.plugin.name: mod.plugin for mod in installation.mods}
        self._deps = Dependencies(
            installation.config,
            policies,
            # A live authorizer inherits the variables that the settings give.
            machine._replace(env=session_variables(machine, settings)),
            host,
            settings=lambda: settings,
            rules_on=lambda call, _cwd: self.permissions.check(call).rulings,
            plugin_of=lambda mod: plugins[mod.name],
            source_of=lambda mod: host.source(plugins[mod.name]),
            options_of=lambda plugin, _flagged: plugin.options,
            store_of=lambda mod: self.world.memory.stored(mod.name),
            session_of=lambda _id: remembered,
            record=lambda *_decision, **_details: Logged(),
        )
        self._latest: OpenCall | None = None
        # The model of a newer release is that of the newest, so a probe of it would show nothing.
        modules = {**seat_source.modules([SEAT_NAME], installation.config, machine.version), "pipe.js": _PIPE}
        seat = host.embed(Plugin(SEAT_ID, SEAT_NAME), modules, seat_source.ENTRY, {"pipe.send": self._send})
        super().__init__(
            machine,
            settings=without_lastword(settings),
            lineup=lineup,
            mods=[
                mod._replace(plugin=seat) if mod.plugin.id == SEAT_ID else mod for mod in installation.mods
            ],
            stubs=stubs,
            run_hooks=run_hooks,
            host=host,
        )

    def run(self, call: Call | Finished, *, approves: bool = False) -> Trace:
        self._latest = None
        trace = super().run(call, approves=approves)
        return trace._replace(outcome="stops", unknowns=()) if self._is_stopped_by_policy(trace) else trace

    def _is_stopped_by_policy(self, trace: Trace) -> bool:
        """Relaying an unknown answer makes the seat's state unknown. No policy's deny depends on that."""
        if trace.outcome != "unknown" or trace.ran or not (call := self._latest) or not call.is_refused:
            return False
        is_seats = all(unknown.startswith(f"{SEAT_ID}: ") for unknown in trace.unknowns)
        return is_seats and any((vote.kind, vote.decision) == ("policy", "deny") for vote in call.votes)

    def with_replicas(self, trace: Trace) -> Trace:
        """Add to the latest call's trace without lastword the answers that only replicas gave."""
        if not (call := self._latest):
            return trace
        unheard = tuple(guard for guard in trace.unheard if (guard.event, guard.mod) not in call.answered_for)
        return trace._replace(links=(*trace.links, *call.opinions), unheard=unheard)

    def _send(self, message: Message) -> Reply:
        conversation = self._conversation_for(message)
        reply = conversation.reply_to(message)
        calls = conversation.authorizer.open_calls.values() if conversation.authorizer else ()
        self._latest = next((call for call in calls if call.caller == "engine"), self._latest)
        return reply

    def _conversation_for(self, message: Message) -> Conversation:
        if "hello" in message:
            self._conversation = Conversation(lambda _hello: self._deps)
        return self._conversation
