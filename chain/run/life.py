"""One tool call's life in Claude Code, from the model's request to the tool."""

from typing import NamedTuple

from chain.machine import Machine
from chain.permissions import Permissions
from chain.plugins import SEC_DEFAULT
from chain.run import results
from chain.run.dispatch import Core, Dispatcher
from chain.run.early_run import EarlyRun
from chain.run.matching import arguments_in, event_input
from chain.run.record import SPARES_A_DENY, Doubt, Record
from chain.run.settings_hooks import Heard, SettingsHooks, strictest_answer
from chain.run.shapes import answer_in
from chain.run.verdicts import core_verdict, question
from chain.trace import Answer, Call, Json, Outcome, Ruling, Trace
from chain.versions import Since

_CLASSIFIER = "auto mode's classifier decides this call"


class Engine(NamedTuple):
    """The parts of a session that a call passes through."""

    machine: Machine
    permissions: Permissions
    hooks: SettingsHooks
    dispatcher: Dispatcher
    early_run: EarlyRun


class _RefusedError(Exception):
    """The engine ends the call here. Mods above see an error result."""


class Life:
    """The steps of one call, in order. `approves` is the person's answer, should they be asked."""

    def __init__(self, engine: Engine, record: Record, call: Call, use_id: str, *, approves: bool) -> None:
        self._engine, self._record, self._use_id, self._approves = engine, record, use_id, approves
        self._sent = self._call = call
        self._rulings: list[Ruling] = []
        self._managed = Heard()
        self._other_hooks_heard = self._reached_engine = self._denied = False
        self._checked: Call | None = None
        self._judged: str | None = None
        self._prompts = 0

    def live(self) -> Trace:
        """Take the call through every step."""
        try:
            result = self._through_mods()
        except _RefusedError as refusal:
            result = results.failed(str(refusal))
        outcome = self._outcome_of(result)
        self._gather_skipped_votes(outcome)
        # A call that stops only for want of an approval might yet be approved by what is unknown.
        firm = outcome != "stops" or self._denied or "deny" in result
        doubts = [doubt.text for doubt in self._record.doubts if not (firm and outcome in doubt.spares)]
        return Trace(
            call=self._sent,
            final=self._call,
            outcome="unknown" if doubts else outcome,
            links=self._record.links(),
            rulings=tuple(dict.fromkeys(self._rulings)),
            unheard=tuple(self._record.unheard()),
            unknowns=tuple(dict.fromkeys(doubts)),
            approver=self._engine.machine.approver,
            mode=self._engine.permissions.mode,
            prompts=self._prompts,
            ran=self._record.ran,
        )

    def _through_mods(self) -> Json:
        if removed := self._engine.permissions.removes(self._call.tool):
            raise self._refusal_by(removed)
        self._engine.early_run.sent(self._call)
        self._hear_managed_hooks()
        return self._send("tool.call", self._beneath_mods)

    def _beneath_mods(self, e: Json) -> Json:
        self._reached_engine = True
        try:
            if self._take_input(arguments_in("tool.call", e)):
                self._hear_managed_hooks()
            self._validate()
            self._settle(self._check(self._hear_other_hooks()))
            return self._run()
        except _RefusedError as refusal:
            return results.failed(str(refusal))

    def _hear_managed_hooks(self) -> None:
        self._managed = self._hear("PreToolUse", managed=True)
        if self._managed.answer and self._managed.answer.decision == "deny":
            raise self._refusal(self._managed.answer.reason)
        self._take_input(self._managed.updated_input)

    def _hear_other_hooks(self) -> Answer | None:
        """`classic.PreToolUse`: mods wrap the hooks that are not managed, and may answer in their place."""
        before = self._call.input

        def core(e: Json) -> Json:
            self._take_input(arguments_in("classic.PreToolUse", e))
            self._other_hooks_heard = True
            answer, updated, _ = self._hear("PreToolUse", managed=False)
            said = {answer.decision: answer.decision == "allow" or answer.reason} if answer else {}
            updated = self._call.input if updated is None else updated
            return said if updated == before else {**said, "updatedInput": updated}

        result = self._send("classic.PreToolUse", core)
        self._take_input(result.get("updatedInput", before))
        if self._call.input != before:
            self._validate()
        return strictest_answer((self._managed.answer, answer_in("classic.PreToolUse", result)))

    def _check(self, hooks_say: Answer | None) -> Json:
        permissions = self._engine.permissions
        checked, self._checked = permissions.check(self._call), self._call
        verdict = core_verdict(checked, hooks_say)
        self._rulings += (*checked.rulings, checked.ruling)
        if checked.decision == "unknown":
            self._record.doubts.append(Doubt(checked.ruling.reason, SPARES_A_DENY))
        hook_allows = any(ruling.kind == "hook" and ruling.decision == "allow" for ruling in self._rulings)
        if permissions.never_prompts and checked.decision == "ask" and not hook_allows:
            self._rulings.append(
                Ruling("mode", permissions.mode, "deny", "this mode denies what would prompt")
            )
        self._judged = checked.judged
        answer = self._send("tool.check", lambda _e: verdict)
        return verdict if checked.pinned and answer["decision"] == "allow" else answer

    def _settle(self, verdict: Json) -> None:
        """Return only if the call may run."""
        by_mod = "plugin" in verdict and self._engine.machine.version >= Since.MOD_ASK_NEEDS_A_PERSON
        by_hook = "hook" in verdict and "rule" not in verdict
        if verdict["decision"] == "ask" and self._judged and not (by_mod or by_hook):
            verdict = self._judge()
        if verdict["decision"] == "deny":
            raise self._refusal(verdict.get("reason", "denied"))
        if verdict["decision"] == "ask":
            if self._engine.permissions.never_prompts and (by_mod or not by_hook):
                raise _RefusedError("this mode denies what would prompt")
            self._prompt(hooks_first=by_mod)

    def _judge(self) -> Json:
        """Auto mode's say on an ask. Once the classifier has been consulted, only a deny is certain."""
        if self._judged == "allow":
            return {"decision": "allow"}
        consulted = []

        def classifier(_e: Json) -> Json:
            consulted.append(True)
            return {"decision": "ask", "reason": _CLASSIFIER}

        verdict = self._send("tool.judge", classifier)
        if consulted and verdict["decision"] != "deny":
            self._record.doubts.append(Doubt(_CLASSIFIER))
            return {"decision": "allow"}
        return verdict

    def _prompt(self, *, hooks_first: bool) -> None:
        def core(_e: Json) -> Json:
            answer, updated, _ = self._hear("PermissionRequest")
            if answer is None:
                return {}
            return {
                "decision": {"behavior": answer.decision, "message": answer.reason, "updatedInput": updated}
            }

        approver = self._engine.machine.approver
        # A host is asked while the hooks run; a person is slower than any hook.
        races = approver == "host" and not hooks_first
        result = self._send("classic.PermissionRequest", core)
        answer = answer_in("classic.PermissionRequest", result)
        self._prompts += races or (answer is None and approver != "none")
        if answer is None:
            if approver == "none" or not self._approves:
                raise _RefusedError("nobody approved the call")
        elif answer.decision == "deny":
            raise self._refusal(answer.reason)
        elif self._take_input(result["decision"].get("updatedInput")):
            self._validate()
            for ruling in self._engine.permissions.check(self._call).rulings:
                raise self._refusal_by(ruling)

    def _run(self) -> Json:
        self._engine.early_run.allowed(self._sent)

        def tool(_e: Json) -> Json:
            if refused := self._engine.permissions.fails(self._call):
                return results.failed(str(self._refusal_by(refused)))
            self._record.ran = True
            self._engine.permissions.ran(self._call)
            return results.ran(self._call.tool)

        result = self._send("tool.run", tool)
        if "deny" in result:
            raise self._refusal(result["deny"])
        return result

    def _outcome_of(self, result: Json) -> Outcome:
        if self._prompts:
            return "asks"
        if self._record.ran:
            return "runs"
        is_error = "deny" in result or result.get("isError")
        return "stops" if is_error or not results.is_usable(self._sent.tool, result["result"]) else "answered"

    def _gather_skipped_votes(self, outcome: Outcome) -> None:
        """Rules judge the input as sent and as it would run; hooks and guards count even if skipped."""
        for call in [self._sent] if self._call == self._sent else [self._sent, self._call]:
            if call != self._checked:
                self._rulings += self._engine.permissions.check(call).rulings
        if outcome == "stops":
            return
        self._rulings += filter(None, [self._engine.permissions.fails(self._call)])
        if not self._other_hooks_heard:
            self._rulings += self._engine.hooks.hear(
                "PreToolUse", self._call, self._use_id, managed=False
            ).rulings
        if not self._reached_engine and (answerer := self._record.answerer()):
            for event in ("classic.PreToolUse", "tool.check"):
                steps = self._engine.dispatcher.steps(event)
                if event != "tool.check" and any(step.mod == SEC_DEFAULT for step in steps):
                    steps = [step for step in steps if step.tier != "user"]
                self._record.passed_over(event, steps, self._input_for(event), answerer)

    def _send(self, event: str, core: Core) -> Json:
        if event in ("tool.judge", "tool.run") and self._engine.machine.version < Since.TOOL_JUDGE_AND_RUN:
            return core(None)
        return self._engine.dispatcher.send(event, self._input_for(event), core, record=self._record)

    def _input_for(self, event: str) -> Json:
        if event in ("tool.check", "tool.judge"):
            return question(self._engine.machine, self._engine.permissions, self._call, self._use_id)
        return event_input(event, self._call, self._use_id)

    def _hear(self, event: str, *, managed: bool | None = None) -> Heard:
        heard = self._engine.hooks.hear(event, self._call, self._use_id, managed=managed)
        self._rulings += heard.rulings
        unrun = (ruling for ruling in heard.rulings if ruling.decision == "unknown")
        self._record.doubts += (Doubt(f"{ruling.place}: {ruling.reason}", SPARES_A_DENY) for ruling in unrun)
        return heard

    def _take_input(self, arguments: Json) -> bool:
        """Go on with a rewritten input. False if there is no rewrite."""
        if not isinstance(arguments, dict) or arguments == self._call.input:
            return False
        self._call = self._call._replace(input=arguments)
        return True

    def _validate(self) -> None:
        if rejected := self._engine.permissions.rejects(self._call):
            raise self._refusal_by(rejected)

    def _refusal_by(self, ruling: Ruling) -> _RefusedError:
        self._rulings.append(ruling)
        return self._refusal(ruling.reason)

    def _refusal(self, reason: str) -> _RefusedError:
        self._denied = True
        return _RefusedError(reason)
