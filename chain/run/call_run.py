"""Runs one tool call through Claude Code's steps, from the model's request to the tool."""

from typing import NamedTuple

from chain.machine import Machine
from chain.permissions import Permissions
from chain.run import results
from chain.run.conversation import Conversation
from chain.run.dispatch import CoreHandler, Dispatcher
from chain.run.early_run import EarlyRun
from chain.run.matching import arguments_in, event_input
from chain.run.record import ONLY_STOPS, Record, Unknown
from chain.run.settings_hooks import HookResults, SettingsHooks, strictest_answer
from chain.run.shapes import answer_in
from chain.run.verdicts import check_input, core_verdict, hook_counts
from chain.sec_default import SEC_DEFAULT, sec_default_skips
from chain.steps import Finished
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
    conversation: Conversation


class _RefusedError(Exception):
    """The engine ends the call here. Mods above see an error result."""


class CallRun:
    """The steps of one call, in order. `approves` is the person's answer, should they be asked."""

    def __init__(
        self, engine: Engine, record: Record, step: Finished, use_id: str, *, approves: bool
    ) -> None:
        self._engine, self._record, self._use_id, self._approves = engine, record, use_id, approves
        self._step = step
        self._sent = self._call = step.call
        #: What the model is given, once `run` has returned.
        self.result: Json = None
        self._rulings: list[Ruling] = []
        self._managed = HookResults()
        self._other_hooks_ran = self._reached_engine = self._denied = self._hook_counts = False
        self._checked: Call | None = None
        self._judged: str | None = None
        self._prompts = 0

    def run(self) -> Trace:
        """Run every step and return the trace."""
        try:
            result = self._run_mods()
        except _RefusedError as refusal:
            result = results.failed(str(refusal))
        self.result, outcome = result, self._outcome_of(result)
        self._collect_skipped_votes(outcome)
        # A call that stops only because nobody approved it might be approved by something unknown.
        is_final = outcome != "stops" or self._denied or "deny" in result
        unknowns = [
            unknown
            for unknown in self._record.unknowns
            if not (is_final and outcome in unknown.unaffected_outcomes)
        ]
        return Trace(
            call=self._sent,
            final=self._call,
            outcome="unknown" if unknowns else outcome,
            links=self._record.links(),
            rulings=tuple(dict.fromkeys(self._rulings)),
            unheard=tuple(self._record.unheard()),
            unknowns=tuple(dict.fromkeys(unknown.text for unknown in unknowns)),
            unanswered=tuple(filter(None, (unknown.effect for unknown in unknowns))),
            approver=self._engine.machine.approver,
            mode=self._engine.permissions.mode,
            prompts=self._prompts,
            ran=self._record.ran,
        )

    def _run_mods(self) -> Json:
        if removed := self._engine.permissions.removes(self._call.tool):
            raise self._refusal_by(removed)
        self._engine.early_run.sent(self._call)
        self._run_managed_hooks()
        return self._send("tool.call", self._run_engine)

    def _run_engine(self, e: Json) -> Json:
        self._reached_engine = True
        try:
            if self._apply_rewrite(arguments_in("tool.call", e)):
                self._run_managed_hooks()
            self._validate()
            self._enforce(self._check(self._run_other_hooks()))
            return self._run_tool()
        except _RefusedError as refusal:
            return results.failed(str(refusal))

    def _run_managed_hooks(self) -> None:
        self._managed = self._run_hooks("PreToolUse", managed=True)
        if self._managed.answer and self._managed.answer.decision == "deny":
            raise self._refusal(self._managed.answer.reason)
        self._apply_rewrite(self._managed.updated_input)

    def _run_other_hooks(self) -> Answer | None:
        """`classic.PreToolUse`: mods wrap the hooks that are not managed, and may answer in their place."""
        before = self._call.input

        def core(e: Json) -> Json:
            self._apply_rewrite(arguments_in("classic.PreToolUse", e))
            self._other_hooks_ran = True
            answer, updated, _ = self._run_hooks("PreToolUse", managed=False)
            said = {answer.decision: answer.decision == "allow" or answer.reason} if answer else {}
            updated = self._call.input if updated is None else updated
            return said if updated == before else {**said, "updatedInput": updated}

        result = self._send("classic.PreToolUse", core)
        self._apply_rewrite(result.get("updatedInput", before))
        if self._call.input != before:
            self._validate()
        return strictest_answer((self._managed.answer, answer_in("classic.PreToolUse", result)))

    def _check(self, hook_answer: Answer | None) -> Json:
        permissions = self._engine.permissions
        checked, self._checked = permissions.check(self._call), self._call
        verdict = core_verdict(checked, hook_answer)
        self._rulings += (*checked.rulings, checked.ruling)
        if checked.decision == "unknown":
            self._record.unknowns.append(Unknown(checked.ruling.reason, ONLY_STOPS))
        hook_allows = any(ruling.kind == "hook" and ruling.decision == "allow" for ruling in self._rulings)
        if permissions.never_prompts and checked.decision == "ask" and not hook_allows:
            self._rulings.append(
                Ruling("mode", permissions.mode, "deny", "this mode denies what would prompt")
            )
        self._judged = checked.judged
        self._hook_counts = hook_counts(checked, hook_answer)
        answer = self._send("tool.check", lambda _e: verdict)
        return verdict if checked.pinned and answer["decision"] == "allow" else answer

    def _enforce(self, verdict: Json) -> None:
        """Return only if the call may run."""
        by_mod = "plugin" in verdict and self._engine.machine.version >= Since.MOD_ASK_NEEDS_A_PERSON
        by_hook = "hook" in verdict and "rule" not in verdict
        if verdict["decision"] == "ask" and self._judged and not (by_mod or by_hook):
            verdict = self._classify()
        if verdict["decision"] == "deny":
            raise self._refusal(verdict.get("reason", "denied"))
        if verdict["decision"] == "ask":
            if self._engine.permissions.never_prompts and (by_mod or not by_hook):
                raise _RefusedError("this mode denies what would prompt")
            self._prompt(hooks_first=by_mod)

    def _classify(self) -> Json:
        """Auto mode's verdict on an ask. Once the classifier is consulted, only a deny is certain."""
        if self._judged == "allow":
            return {"decision": "allow"}
        consulted = []

        def classifier(_e: Json) -> Json:
            consulted.append(True)
            return {"decision": "ask", "reason": _CLASSIFIER}

        verdict = self._send("tool.judge", classifier)
        if consulted and verdict["decision"] != "deny":
            self._record.unknowns.append(Unknown(_CLASSIFIER))
            return {"decision": "allow"}
        return verdict

    def _prompt(self, *, hooks_first: bool) -> None:
        def core(_e: Json) -> Json:
            answer, updated, _ = self._run_hooks("PermissionRequest")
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
        # An allow settles a mod's ask only for the same input, and not if the ask overrules `PreToolUse`.
        if hooks_first and answer and answer.decision == "allow":
            is_changed = (result["decision"].get("updatedInput") or self._call.input) != self._call.input
            answer = None if is_changed or self._hook_counts else answer
        self._prompts += races or (answer is None and approver != "none")
        if answer is None:
            if approver == "none" or not self._approves:
                raise _RefusedError("nobody approved the call")
        elif answer.decision == "deny":
            raise self._refusal(answer.reason)
        elif self._apply_rewrite(result["decision"].get("updatedInput")):
            self._validate()
            for ruling in self._engine.permissions.check(self._call).rulings:
                raise self._refusal_by(ruling)

    def _run_tool(self) -> Json:
        self._engine.early_run.allowed(self._sent)

        def tool(_e: Json) -> Json:
            if refused := self._engine.permissions.fails(self._call):
                return results.failed(str(self._refusal_by(refused)))
            starts_agent = self._call.tool in ("Agent", "Task") and self._step.fails is None
            if starts_agent and (refusal := self._engine.conversation.spawn(self._call, self._use_id)):
                self._record.note_refusal(refusal.link, refusal.unknowns)
                return results.failed(str(self._refusal("Subagent spawn denied by a plugin")))
            self._record.ran = True
            self._engine.permissions.ran(self._call)
            if self._step.fails is not None:
                return results.failed(self._step.fails)
            self._engine.dispatcher.world.disk.note_ran(self._call)
            return results.ran(self._call.tool, self._step.returns)

        result = self._send("tool.run", tool)
        if "deny" in result:
            raise self._refusal(result["deny"])
        made = {"tool_name": self._call.tool, "tool_input": self._call.input, "tool_use_id": self._use_id}
        if result.get("isError"):
            name, ending = "PostToolUseFailure", {"error": result.get("text"), "is_interrupt": False}
        else:
            name, ending = "PostToolUse", {"tool_response": result["result"]}
        self._engine.conversation.classic(name, self._call.agent, None, **made, **ending)
        return result

    def _outcome_of(self, result: Json) -> Outcome:
        if self._prompts:
            return "asks"
        if self._record.ran:
            return "runs"
        is_error = "deny" in result or result.get("isError")
        return "stops" if is_error or not results.is_usable(self._sent.tool, result["result"]) else "answered"

    def _collect_skipped_votes(self, outcome: Outcome) -> None:
        """Rules judge the input as sent and as it would run; hooks and guards count even if skipped."""
        for call in [self._sent] if self._call == self._sent else [self._sent, self._call]:
            if call != self._checked:
                self._rulings += self._engine.permissions.check(call).rulings
        if outcome == "stops":
            return
        self._rulings += filter(None, [self._engine.permissions.fails(self._call)])
        if not self._other_hooks_ran:
            self._rulings += self._engine.hooks.run(
                "PreToolUse", self._call, self._use_id, managed=False
            ).rulings
        if not self._reached_engine and (answerer := self._record.answerer()):
            for event in ("classic.PreToolUse", "tool.check"):
                steps = self._engine.dispatcher.steps(event)
                if any(step.mod == SEC_DEFAULT for step in steps):
                    steps = [step for step in steps if not sec_default_skips(event, step.tier)]
                self._record.note_skipped(event, steps, self._input_for(event), answerer)

    def _send(self, event: str, core: CoreHandler) -> Json:
        if event in ("tool.judge", "tool.run") and self._engine.machine.version < Since.TOOL_JUDGE_AND_RUN:
            return core(None)
        return self._engine.dispatcher.send(event, self._input_for(event), core, record=self._record)

    def _input_for(self, event: str) -> Json:
        if event in ("tool.check", "tool.judge"):
            return check_input(self._engine.machine, self._engine.permissions, self._call, self._use_id)
        return event_input(event, self._call, self._use_id)

    def _run_hooks(self, event: str, *, managed: bool | None = None) -> HookResults:
        hook_results = self._engine.hooks.run(event, self._call, self._use_id, managed=managed)
        self._rulings += hook_results.rulings
        not_run = (ruling for ruling in hook_results.rulings if ruling.decision == "unknown")
        self._record.unknowns += (
            Unknown(f"{ruling.place}: {ruling.reason}", ONLY_STOPS) for ruling in not_run
        )
        return hook_results

    def _apply_rewrite(self, arguments: Json) -> bool:
        """Continue with a rewritten input. False if nothing changed."""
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
