"""The seat as a Python mod, for the model."""

from authz.agents.claude.authorizer import Authorizer
from authz.agents.claude.config import SEAT_ID, SEAT_NAME
from authz.agents.claude.current_policies import CurrentPolicies
from authz.agents.claude.dependencies import Dependencies, Reply
from authz.agents.claude.state import SessionState
from authz.agents.claude.tools import EFFECTS
from authz.agents.claude.wording import REHEARSAL
from authz.analysis.check.installation import Installation
from authz.policy import Policies
from chain.mods.api import Api
from chain.mods.hooks import Next
from chain.mods.host import Host
from chain.mods.python import On
from chain.permissions import Permissions
from chain.plugins import Placement, Plugin
from chain.trace import Json


class ModelSeat:
    """Sends the reports that seat/register.js sends. `permissions` serve until `follow` gives others."""

    def __init__(
        self, seating: Installation, policies: Policies, host: Host, permissions: Permissions
    ) -> None:
        self._mods, self._permissions = seating.mods, permissions
        plugins = {mod.plugin.name: mod.plugin for mod in seating.mods}
        state = SessionState(
            "", None, lambda mod: host.source(plugins[mod.name]), managed=seating.config.managed
        )
        state.note_mode(permissions.mode)
        deps = Dependencies(
            seating.config,
            CurrentPolicies(lambda: policies, follows=False),
            rules_on=lambda call, _cwd: self._permissions.check(call).rulings,
            record=lambda *_decision, **_details: None,
        )
        self._hear = Authorizer(deps, state).hear
        self._opened = 0
        #: The open calls' numbers, and where their rehearsals ended, by `tool_use_id`.
        self._calls: dict[str, int] = {}
        self._rehearsals: dict[str, list[Json]] = {}

    def lineup(self) -> list[Placement]:
        """The mods of the deployment, with this in the seat's place."""
        plugin = Plugin(SEAT_ID, SEAT_NAME, register=self._register)
        return [mod._replace(plugin=plugin) if mod.plugin.id == SEAT_ID else mod for mod in self._mods]

    def follow(self, permissions: Permissions) -> None:
        """Take the working folder from the session that the seat now sits in."""
        self._permissions = permissions

    def _register(self, on: On) -> None:
        on("tool.check", {}, _shield, gating=False)
        gates = {
            "plugin.register": self._admit,
            "tool.call": self._call,
            "classic.PreToolUse": self._hear_hooks,
            "tool.check": self._check,
            "tool.judge": self._judge,
            "classic.PermissionRequest": self._prompt,
            "tool.run": self._run,
            **dict.fromkeys(EFFECTS, self._effect),
        }
        for event, gate in gates.items():
            on(event, gate)

    def _admit(self, _api: Api, e: Json, next: Next) -> Json:
        result = next(e)
        return self._hear({"kind": "register", "e": e, "result": result}).get("answer", result)

    def _call(self, api: Api, e: Json, next: Next) -> Json:
        first, use_id, last = self._opening(e, next), e["tool_use_id"], {}
        number = self._calls[use_id] = first["call"]
        try:
            reply, result = self._consult(api, first), None
            while "rehearse" in reply:
                self._rehearsals[use_id] = []
                result = next({**e, **reply["rehearse"]})
                if not (reached := self._rehearsals.pop(use_id)):
                    break
                rehearsed = {"kind": "rehearsed", "call": number, **reached[0], "pass": next.trace}
                reply, result = self._consult(api, rehearsed), None
            if "answer" in reply:
                return reply["answer"]
            result = next(e) if result is None else result
            if _reached_engine(trace := next.trace):
                last = {"pass": trace}
                return result
            answered = {"kind": "answered", "call": number, "pass": trace, "result": result}
            return self._consult(api, answered).get("answer", result)
        finally:
            self._calls.pop(use_id, None)
            self._hear({"kind": "close", "call": number, **last})

    def _hear_hooks(self, _api: Api, e: Json, next: Next) -> Json:
        if self._ends_rehearsal(e, next):
            return {"deny": REHEARSAL}
        result, passes = next(e), [next.trace]
        if not _reached_engine(passes[0]) and "deny" not in result:
            next.to(e, "core")
            passes.append(next.trace)
        self._hear({"kind": "hooks", "call": self._calls[e["tool_use_id"]], "e": e, "passes": passes})
        return result

    def _check(self, api: Api, e: Json, next: Next) -> Json:
        if next.origin["plugin"] == SEAT_NAME:
            return next(e)
        if self._ends_rehearsal(e, next):
            return {"decision": "deny", "reason": REHEARSAL}
        result, passes = next(e), [next.trace]
        for tier in ("append", "core"):
            if not _reached_engine(passes[-1]) and result["decision"] != "deny":
                next.to(e, tier)
                passes.append(next.trace)
        return self._consult_at(api, e, next, kind="check", passes=passes, result=result).get(
            "answer", result
        )

    def _judge(self, api: Api, e: Json, next: Next) -> Json:
        result, passes = next(e), [next.trace]
        return self._consult_at(api, e, next, kind="judge", passes=passes, result=result).get(
            "answer", result
        )

    def _prompt(self, _api: Api, e: Json, next: Next) -> Json:
        result = next(e)
        if len(trace := next.trace) == 1 and _reached_engine(trace):
            return result
        return self._hear({"kind": "prompt", "e": e, "pass": trace, "result": result}).get("answer", result)

    def _run(self, api: Api, e: Json, next: Next) -> Json:
        if answer := self._consult_at(api, e, next, kind="run").get("answer"):
            return answer
        result = next(e)
        self._hear({"kind": "ran", "call": self._calls[e["tool_use_id"]], "pass": next.trace})
        return result

    def _effect(self, _api: Api, e: Json, next: Next) -> Json:
        return self._hear({**self._opening(e, next), "kind": "effect"}).get("answer") or next(e)

    def _ends_rehearsal(self, e: Json, next: Next) -> bool:
        if (reached := self._rehearsals.get(e.get("tool_use_id"))) is not None:
            reached.append({"event": next.event, "e": e})
        return reached is not None

    def _opening(self, e: Json, next: Next) -> Json:
        self._opened += 1
        about = {
            "event": next.event,
            "e": e,
            "origin": next.origin,
            "cwd": self._permissions.cwd,
            "session": "",
        }
        return {"kind": "open", "call": self._opened, **about}

    def _consult_at(self, api: Api, e: Json, next: Next, **report: Json) -> Reply:
        if number := self._calls.get(e.get("tool_use_id")):
            return self._consult(api, {**report, "call": number, "e": e})
        self._hear(first := self._opening(e, next))
        try:
            return self._consult(api, {**report, "call": first["call"], "e": e})
        finally:
            self._hear({"kind": "close", "call": first["call"]})

    def _consult(self, api: Api, report: Json) -> Reply:
        reply = self._hear(report)
        while "query" in reply:
            verdict = api.tool.check(reply["query"])
            reply = self._hear({"kind": "queried", "call": report["call"], "verdict": verdict})
        return reply


def _shield(_api: Api, e: Json, next: Next) -> Json:
    """The seat's own queries go straight to the engine."""
    return next.to(e, "core") if next.origin["plugin"] == SEAT_NAME else next(e)


def _reached_engine(trace: Json) -> bool:
    return bool(trace[-1]["tier"] == "core")
