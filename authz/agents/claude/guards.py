"""Gets the answers of guards that the engine does not ask, or does not show in time, from their replicas."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from authz.agents.claude.dependencies import Dependencies
from authz.agents.claude.events import ACTIONS, READS
from authz.agents.claude.open_call import OpenCall
from authz.agents.claude.passes import Pass
from authz.agents.claude.replicas.instance import Kind
from authz.agents.claude.replicas.replica import Opinion, Question, Steps
from authz.agents.claude.roster import Hooked, Member, may_rewrite
from authz.agents.claude.state import SessionState
from authz.agents.wording import HALTED
from authz.decision import Vote, strictest, vote_of
from authz.policy import SessionFacts
from chain.mods.calls import event_of
from chain.mods.hooks import RejectedError
from chain.run import results
from chain.run.early_run import repeats
from chain.run.matching import arguments_in
from chain.sec_default import sec_default_skips
from chain.tools import MAIN_FIELDS
from chain.trace import Call, Effect, Json, Link

#: The shortest time that any build gives a hook before it skips it.
_SHORTEST_BUDGET_MS = 10_000


class Guards:
    """Each method adds to a call the links of the guards that it consults."""

    def __init__(self, deps: Dependencies, state: SessionState) -> None:
        self._deps, self._state, self._roster, self._pool = deps, state, state.roster, state.replicas
        #: The signs of failure that a mod has been seen to survive, by its name.
        self._survived: set[tuple[str, str]] = set()

    def hear_unheard(self, call: OpenCall, kind: Kind = "unheard") -> Steps[None]:
        """Ask the guards that were cut off. One whose answer cannot be known stays unheard."""
        self.use_predictions(call)
        for mod, event in dict.fromkeys((mod, guard.event) for mod, guard in call.unheard()):
            if call.is_denied() or not call.first_time("unheard", event, mod, kind):
                continue
            opinion = yield from self._ask(call, mod, event, call.running, kind, acts=True)
            if opinion.is_complete and self._is_trusted(mod):
                call.answer_for(mod, event, opinion.links)
                call.note_done("judged", event, mod, call.running)
            self._state.wants_may_change()

    def use_predictions(self, call: OpenCall) -> None:
        """A `tool.call` guard that another mod jumped past has been asked already."""
        for mod, guard in list(call.unheard()):
            opinion = call.predictions.get(mod.name, Opinion())
            if guard.event == "tool.call" and opinion.is_complete and self._is_trusted(mod):
                call.answer_for(mod, guard.event, opinion.links)

    def look_inside(self, call: OpenCall, heard: Pass) -> Steps[None]:
        """Find what a guard's entry hides: its error, its inner hooks, an ask like the one it heard."""
        for entry, beneath in heard.with_beneath():
            hooked = [each for each in call.hooks_on(heard.event) if each.mod.name == entry.name]
            if entry.bypassed_by or not any(hook.gating for _, hook in hooked):
                continue
            mod = hooked[0].mod
            may_ask = any("ask" in hook.abilities or hook.handler.opaque for _, hook in hooked)
            repeats_an_ask = may_ask and entry.returned == beneath and heard.is_ask(beneath)
            if not (replica := self._pool.get(mod.name)):
                continue
            may_hide = entry.failure or repeats_an_ask or len(hooked) > 1 or replica.has_stood_in
            if not may_hide or not call.first_time("inside", heard.event, mod):
                continue
            if run := call.followed.get((heard.event, mod.name)):
                opinion = replica.opinion_of(run)
            else:
                opinion = yield from self._ask(call, mod, heard.event, call.running, "trial", beneath=beneath)
            if entry.failure:
                call.explain_failure(mod, heard.event, opinion.links)
            elif replica.is_trusted and (
                replica.has_stood_in or heard.means_the_same(opinion.result, entry.returned)
            ):
                call.links += (link for link in opinion.links if not link.failure)

    def predict(self, call: OpenCall) -> Steps[set[str]]:
        """The call has passed the `tool.call` hooks. Gives the guards that may have failed on the way."""
        hooked, suspects, call.rewrites = call.hooks_on("tool.call"), set(), {}
        for mod in dict.fromkeys(mod for mod, hook in hooked if hook.gating):
            at = [position for position, each in enumerate(hooked) if each.mod is mod]
            above, own, beneath = hooked[: at[0]], hooked[at[0] : at[-1] + 1], hooked[at[-1] + 1 :]
            if (yield from self._predict_one(call, above, own, beneath)):
                suspects.add(mod.name)
        return suspects

    def _predict_one(
        self, call: OpenCall, above: list[Hooked], own: list[Hooked], beneath: list[Hooked]
    ) -> Steps[bool]:
        mod, is_rewritten = own[0].mod, call.running != call.sent
        received = yield from self._input_of(call, above, [*own, *beneath])
        is_input_known, received = received is not None, received or call.running
        missed_sent = received != call.sent
        may_be_skipped = any(hook.handler.jumps for _, hook in above)

        opinion = yield from self._ask(
            call,
            mod,
            "tool.call",
            received,
            "trial",
            acts=may_be_skipped,
            is_repeat=is_input_known and not may_be_skipped,
        )
        call.predictions[mod.name] = call.rewrites[mod.name] = opinion
        passed_it = any(arguments_in("tool.call", e) == call.running.input for e in opinion.passed)
        if (is_input_known and passed_it) or not (is_rewritten and may_rewrite(beneath)):
            call.note_done("judged", "tool.call", mod, call.running)
        if not missed_sent:
            call.note_done("judged", "tool.call", mod, call.sent)

        links = [*opinion.links, *(self._follow(call, mod, received) if is_input_known else ())]
        links = [link for link in links if vote_of(link) and (is_input_known or link.failure)]
        # The real guard will not give these in time, or at all.
        has_stood_in = bool((replica := self._pool.get(mod.name)) and replica.has_stood_in)
        denies = [link for link in links if (link.late or has_stood_in) and not link.failure]
        if self._is_trusted(mod) and denies:
            call.answer_for(mod, "tool.call", denies)
            return False
        if call.is_concurrent and not may_be_skipped and replica and replica.remembers:
            # The real guard let it by. Its replica may have counted the calls in another order.
            links = [link for link in links if link.failure or link.late]
        decision = strictest(filter(None, map(vote_of, links)))
        if decision == "deny" or (decision == "ask" and may_be_skipped):
            return True
        sign = None if opinion.is_complete else self._sign_of_failure(call, own)
        if sign and (mod.name, sign) not in self._survived:
            call.signs[mod.name] = sign
        return mod.id in self._state.suspects or mod.name in call.signs

    def _input_of(self, call: OpenCall, above: list[Hooked], rest: list[Hooked]) -> Steps[Call | None]:
        """What the hooks `above` passed on. The engine shows only what the last of the `rest` did."""
        if not may_rewrite(above):
            return call.sent
        if not may_rewrite(rest):
            return call.running
        version = call.sent
        for mod in dict.fromkeys(each.mod for each in above if may_rewrite([each])):
            if not (opinion := call.rewrites.get(mod.name)):
                opinion = yield from self._ask(call, mod, "tool.call", version, "trial", is_repeat=True)
                call.rewrites[mod.name] = opinion
            if len(opinion.passed) != 1 or not self._is_trusted(mod):
                return call.sent if call.running == call.sent else None
            version = version._replace(input=arguments_in("tool.call", opinion.passed[0]))
        return version

    def confirm(self, call: OpenCall, heard: Pass) -> None:
        """Read a pass that the seat halted. What a mod made of that false error is not held against it."""
        counted = []
        for link in heard.links(self._roster):
            name = self._roster.name_of(link.mod)
            foreseen = call.predictions.get(name, Opinion()).links
            failed_early = link.failure and heard.outcome_of(name) in ("skipped", "expired")
            echoes = link.said and HALTED in link.said.reason
            is_like = any(bool(each.failure) == bool(link.failure) for each in foreseen)
            rescued_early = link.caught and name in call.suspects and not foreseen
            if failed_early or rescued_early or (is_like and not echoes):
                counted.append(link)
        call.hear(heard, counted)
        self.explain_failures(call)
        for name in call.suspects & {name for _, name in heard.heard()}:
            if not any(self._roster.name_of(link.mod) == name for link in counted):
                self._state.clear_suspect(self._roster.id_of(name))
                self._survived.add((name, call.signs.get(name, "")))
                if call.predictions[name].links and (replica := self._pool.get(name)):
                    replica.is_broken = True

    def explain_failures(self, call: OpenCall) -> None:
        """Add to each failure on `tool.call` what the guard's replica ran into."""
        for name, opinion in call.predictions.items():
            if mod := self._roster.members.get(name):
                call.explain_failure(mod, "tool.call", opinion.links)

    def judge_both_inputs(self, call: OpenCall, events: Iterable[str]) -> Steps[None]:
        """Have each guard judge the input that was sent and the one that will run, if it saw only one."""
        for event in events if call.running != call.sent else ():
            for version in (call.running, call.sent):
                guards = (mod for mod, hook in call.hooks_on(event, version) if hook.gating)
                for mod in dict.fromkeys(guards):
                    if call.first_time("judged", event, mod, version) and not call.is_denied():
                        yield from self._judge(call, mod, event, version)

    def predict_prompt(self, call: OpenCall) -> Steps[None]:
        """A guard on the prompt races whoever answers it, so its replica is asked before there is one."""
        event = "classic.PermissionRequest"
        for mod in dict.fromkeys(mod for mod, hook in call.hooks_on(event) if hook.gating):
            if call.first_time("prompt", mod):
                is_skipped = self._deps.config.managed and sec_default_skips(event, mod.tier)
                kind: Kind = "unheard" if is_skipped else "trial"
                opinion = yield from self._ask(call, mod, event, call.running, kind, acts=is_skipped)
                if opinion.is_complete and self._is_trusted(mod):
                    call.answer_for(mod, event, [k for k in opinion.links if is_skipped or not k.failure])

    def predict_run(self, call: OpenCall) -> Steps[None]:
        """Nothing lies between a `tool.run` guard and the tool, so only its replica can fail in time."""
        for mod in dict.fromkeys(mod for mod, hook in call.hooks_on("tool.run") if hook.gating):
            opinion = yield from self._ask(call, mod, "tool.run", call.running, "trial")
            if self._is_trusted(mod):
                call.answer_for(mod, "tool.run", [k for k in opinion.links if k.failure or k.late])

    def note_denies(self, call: OpenCall) -> None:
        """The call has ended. Some guards deny a call once, and let it pass when it is made again."""
        for link in call.links:
            replica = self._pool.get(self._roster.name_of(link.mod))
            if replica and link.said and link.said.decision == "deny":
                replica.denied.append(_subject_of(call.sent))

    def _judge(self, call: OpenCall, mod: Member, event: str, version: Call) -> Steps[None]:
        will_run = version is call.running
        opinion = yield from self._ask(call, mod, event, version, "trial", acts=will_run)
        if opinion.is_complete and self._is_trusted(mod):
            # An input that will not run needs nobody's yes, and a failure on it harms nothing.
            said = (link for link in opinion.links if not link.failure and link not in opinion.dialogs)
            call.add_opinion(opinion.links if will_run else said)
        elif will_run and call.has_new_subject():
            reason = f"its {event} guard did not see the input that will run, which something rewrote"
            call.votes.append(Vote("unheard", mod.id, "ask", reason))

    def _ask(
        self,
        call: OpenCall,
        mod: Member,
        event: str,
        version: Call,
        kind: Kind,
        *,
        acts: bool = False,
        is_repeat: bool = False,
        beneath: Json = None,
    ) -> Steps[Opinion]:
        """With `acts`, the seat also runs the guard's processes and requests, which it did not get to."""
        if not (replica := self._pool.get(mod.name)):
            return Opinion()
        replica.answers.files.cwd = call.cwd
        replica.catch_up(call.now)
        if event != "tool.call":
            self._follow_outer_hook(call, mod)
        if beneath is None:
            beneath = _beneath(call, event, version)
        may_perform = partial(self._may_perform, call, mod, acts and not self._deps.config.observe)
        e, followed = call.input_of(event, version), call.followed.get((event, mod.name))
        is_retry = kind == "trial" and not is_repeat and _subject_of(call.sent) in replica.denied
        question = Question(
            event, e, call.origin, call.since, beneath, may_perform, is_repeat, followed, is_retry
        )
        return (yield from replica.ask(question, kind))

    def _follow_outer_hook(self, call: OpenCall, mod: Member) -> None:
        """A mod's `tool.call` hook may note something for its guard on a later event."""
        hooked = call.hooks_on("tool.call") if call.use_id and call.event != "tool.call" else []
        if (at := next((at for at, each in enumerate(hooked) if each.mod is mod), None)) is not None:
            self._follow(call, mod, call.running if may_rewrite(hooked[:at]) else call.sent)

    def _follow(self, call: OpenCall, mod: Member, received: Call) -> tuple[Link, ...]:
        """Take a guard that keeps state as far as `next`. It gets the real result when the call ends."""
        replica = self._pool.get(mod.name)
        if not replica or not replica.keeps_state or ("tool.call", mod.name) in call.followed:
            return ()
        run = replica.follow("tool.call", call.input_of("tool.call", received), call.origin, call.since)
        call.followed["tool.call", mod.name] = run
        links = replica.opinion_of(run).links
        if any(link.failure for link in links):
            call.predictions[mod.name] = Opinion(links, is_complete=True)
        return links

    def _sign_of_failure(self, call: OpenCall, own: list[Hooked]) -> str | None:
        """What shows of a failure with no replica: a `$` call that was rejected, or a long silence."""
        mod = own[0].mod
        if not mod.is_organizations and all(hook.catch for _, hook in own):
            return None
        replica = self._pool.get(mod.name)
        answers = replica.answers.since(call.since) if replica else []
        is_silent = call.now - max([call.began, *(each["now"] for each in answers)]) >= _SHORTEST_BUDGET_MS
        return "silence" if is_silent else answers[-1].get("error") if answers else None

    def _may_perform(self, call: OpenCall, mod: Member, acts: bool, name: str, args: list[Json]) -> bool:
        """The seat outranks the mod, so it does nothing that a policy or a managed hook could refuse."""
        if name not in READS and not (acts and name in ACTIONS):
            return False
        if name != "tool.check" and any(
            m.is_organizations and m is not mod for m, _ in self._roster.on(name)
        ):
            return False
        try:
            effect = Effect(mod.id, name, event_of(name, args))
        except RejectedError:
            return False
        session = SessionFacts(call.cwd, tiers={mod.id: mod.tier})
        votes = self._deps.policies.now().effect_votes(effect, session)
        return strictest(votes) == "allow" and not repeats(name, effect.input, call.running)

    def _is_trusted(self, mod: Member) -> bool:
        return bool((replica := self._pool.get(mod.name)) and replica.is_trusted)


def _subject_of(call: Call) -> str:
    """The model words a call's description anew each time."""
    field = MAIN_FIELDS.get(call.tool)
    return f"{call.tool} {hash(repr(call.input.get(field) if field else call.input))}"


def _beneath(call: OpenCall, event: str, version: Call) -> Json:
    """What a guard would hear from `next` if nothing beneath it objected."""
    if event in ("tool.call", "tool.run"):
        return results.ran(version.tool)
    if event == "tool.check" and version is call.running and call.engine_verdict:
        return call.engine_verdict
    return {"decision": "allow"} if event in ("tool.check", "tool.judge") else {}
