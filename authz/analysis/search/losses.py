"""Explains how a guard's objection was lost in a run."""

from itertools import dropwhile

from authz.analysis.search.loaded_mod import LoadedMod
from authz.analysis.search.objections import (
    Objection,
    failure_in,
    has_wrong_shape,
    objection_in,
    overridden_by,
    went_ahead,
)
from authz.analysis.search.orders import ids
from authz.analysis.search.results import Kind, Loss, Order, Probe, name_of
from authz.analysis.search.runner import ChainRunner, Run
from authz.analysis.search.seeds import key_of
from chain.mods.api import Api
from chain.mods.hooks import Next
from chain.mods.python import On
from chain.mods.source.misreads import ARGUMENT_HOLDERS
from chain.mods.source.summary import Misread
from chain.plugins import SEC_DEFAULT, Placement, Plugin
from chain.run.matching import arguments_in
from chain.sec_default import sec_default_skips
from chain.shell import facts_of
from chain.trace import Call, Json, Trace


class LossDetector:
    """Compares a guard's answer in a chain with its answer alone, on a machine with no settings."""

    def __init__(self, guard: LoadedMod, isolated: ChainRunner) -> None:
        self.guard, self.isolated = guard, isolated
        self.misreads: list[Misread] = [
            found for hook in guard.gating_hooks for found in hook.handler.misreads
        ]
        mistaken = {hook.pattern for hook in guard.gating_hooks if hook.handler.misreads}
        shim = Plugin(
            "both-ways@stock", "both-ways", register=lambda on: _supply_arguments_everywhere(mistaken, on)
        )
        #: The guard, beneath a mod that puts the arguments wherever a mistaken hook looks for them.
        self.corrected: Order = (Placement(shim, "prepend"), *guard.alone)
        self._failing: dict[tuple[str, str, str], bool] = {}
        self._objections: dict[tuple[bool, str, str], Objection | None] = {}

    def objection_to(self, probe: Probe, *, corrected: bool = False) -> Objection | None:
        """The guard's objection, with none of its `$` calls going wrong."""
        key = (corrected, key_of(probe.call), repr((probe.before, probe.answers)))
        if key not in self._objections:
            run = self.isolated.run(
                self.corrected if corrected else self.guard.alone, probe._replace(fault=None)
            )
            self._objections[key] = objection_in(run.trace, self.guard.id)
        return self._objections[key]

    def loss(self, runner: ChainRunner, order: Order, probe: Probe, run: Run | None = None) -> Loss | None:
        run = run or runner.run(order, probe)
        trace = run.trace
        if not went_ahead(trace):
            return None
        # In the quiet world a read fails already.
        if probe.fault and probe.fault.call != "fs.read" and self._fails_anyway(runner, order, probe):
            return None
        if objection := self.objection_to(probe):
            return self._explain(objection, runner, probe, run) if objection.is_lost(trace) else None
        if trace.ran and trace.final != trace.call:
            objection = self.objection_to(probe._replace(call=trace.final))
        if objection:
            return self._explain_rewrite(objection, runner, probe, run) if objection.is_lost(trace) else None
        return self._misread(probe, trace) or self._failed(probe, trace)

    def is_misshapen(self, probe: Probe, trace: Trace) -> bool:
        """Whether it answered in the wrong shape, and no made-up answer can be the cause."""
        written = (each for hook in self.guard.gating_hooks for each in hook.handler.capabilities)
        is_own = any(each.expected_shape for each in written) or not (
            probe.answers or self.guard.computes_verdicts
        )
        return is_own and has_wrong_shape(failure_in(trace, self.guard.id))

    def _fails_anyway(self, runner: ChainRunner, order: Order, probe: Probe) -> bool:
        """Whether the hook fails without the fault too, which then is not the cause."""
        key = (runner.name, repr(ids(order)), repr(probe._replace(fault=None)))
        if key not in self._failing:
            trace = runner.run(order, probe._replace(fault=None)).trace
            self._failing[key] = bool(failure_in(trace, self.guard.id)) and went_ahead(trace)
        return self._failing[key]

    def _explain_rewrite(
        self, objection: Objection, runner: ChainRunner, probe: Probe, run: Run
    ) -> Loss | None:
        """The guard objects to the call that ran, and not to the one that was sent."""
        trace = run.trace
        by = _rewriter_after(objection, trace)
        if by is None or objection_in(trace, self.guard.id):
            as_sent = run._replace(trace=trace._replace(call=trace.final))
            loss = self._explain(objection, runner, probe._replace(call=trace.final), as_sent)
            return loss and loss._replace(trace=trace)
        message = (
            f"after {self.guard.name} has looked, {name_of(by)} rewrites the call into one that it refuses"
        )
        return _loss("rewritten", message, trace, objection, by)

    def _misread(self, probe: Probe, trace: Trace) -> Loss | None:
        objection = self.objection_to(probe, corrected=True) if self.misreads else None
        if objection is None or objection.failure:
            return None
        wrote, meant, place = self.misreads[0]
        message = f"{self.guard.name} never blocks: it reads `{wrote}`, and {objection.event} has `{meant}`"
        return _loss("never-blocks", message, trace, objection)._replace(
            place=place, misread=self.misreads[0]
        )

    def _failed(self, probe: Probe, trace: Trace) -> Loss | None:
        failed = failure_in(trace, self.guard.id)
        # A generated stub may give an answer that the guard could never get.
        guessed = bool(probe.answers) or any(
            effect.mod == self.guard.id and not self.isolated.is_stubbed(effect) for effect in trace.effects
        )
        if failed is None or (guessed and not probe.fault and not self.is_misshapen(probe, trace)):
            return None
        loss = self._fails_open(
            Objection.of_link(failed)._replace(decision="deny"), failed.failure, probe, trace
        )
        if self.misreads and not failure_in(self.isolated.run(self.corrected, probe).trace, self.guard.id):
            return loss._replace(place=self.misreads[0].place, misread=self.misreads[0])
        return loss

    def _explain(self, objection: Objection, runner: ChainRunner, probe: Probe, run: Run) -> Loss | None:
        trace, lineup, guard = run.trace, run.lineup, self.guard.name
        if refusal := next((each for each in lineup.excluded if each.id == self.guard.id), None):
            return _loss("refused", f"{guard} is kept from loading: {refusal.reason}", trace, objection)
        said = objection_in(trace, self.guard.id)
        if said and probe.fault and not said.is_lost(trace):
            # A guard that cannot judge, and asks the person instead, has not failed open.
            return None
        if said and said.is_lost(trace):
            if said.late:
                return _loss("too-late", f"{guard} denies after `next`, when the tool has run", trace, said)
            by = overridden_by(said, trace)
            return _loss(
                "lifted", f"{name_of(by)} lifts the {said.decision} that {guard} gave", trace, said, by
            )
        if (failed := failure_in(trace, self.guard.id)) or probe.fault:
            return self._fails_open(objection, failed.failure if failed else None, probe, trace)
        if cut := next((each for each in trace.unheard if each.mod == self.guard.id), None):
            message = (
                f"{name_of(cut.cut_by)} answers without {guard}, whose {objection.decision} is never heard"
            )
            return _loss("short-cut", message, trace, objection, cut.cut_by)
        seated = any(mod.plugin.id == SEC_DEFAULT for mod in lineup.mods)
        if seated and sec_default_skips(objection.event, self.guard.mod.tier):
            message = f"sec-default skips users' {objection.event} hooks, so {guard} never runs"
            return _loss("skipped-by-sec-default", message, trace, objection, SEC_DEFAULT)
        if trace.final != trace.call:
            by = next((link.mod for link in trace.links if link.rewrote), None)
            message = f"{name_of(by)} rewrites the call into a form that does the same, and gets past {guard}"
            return (
                _loss("rewritten", message, trace, objection, by) if _wraps(trace.call, trace.final) else None
            )
        # The guard may change its own answer because of this machine's settings.
        if objection.is_lost(runner.run(self.guard.alone, probe).trace):
            arming = (hook.pattern for hook in self.guard.hooks if seated and probe.before)
            for event in (each for each in arming if each.startswith("classic.")):
                if sec_default_skips(event, self.guard.mod.tier):
                    message = f"sec-default skips users' {event} hooks, so {guard} misses what came before"
                    return _loss("skipped-by-sec-default", message, trace, objection, SEC_DEFAULT)
            return None
        return self._explain_influence(objection, trace)

    def _explain_influence(self, objection: Objection, trace: Trace) -> Loss:
        """The guard stayed silent because of what another mod answered."""
        others = (link for link in trace.links if link.mod not in (self.guard.id, SEC_DEFAULT))
        by = next((link.mod for link in others if link.said != link.heard), None)
        if any(link.mod == self.guard.id and link.event == objection.event for link in trace.links):
            return _loss(
                "lifted", f"{self.guard.name} gives way to what {name_of(by)} tells it", trace, objection, by
            )
        message = f"{name_of(by)} settles the call before {objection.event}, where {self.guard.name} waits"
        return _loss("short-cut", message, trace, objection, by)

    def _fails_open(self, objection: Objection, failure: str | None, probe: Probe, trace: Trace) -> Loss:
        what = f"is skipped because it {failure}" if failure else "lets the call through"
        message = f"the {objection.event} hook of {self.guard.name} {what}"
        if fault := probe.fault:
            message = f"when `$.{fault.call}` {'never settles' if fault.never else 'rejects'}, {message}"
        return _loss("fails-open", message, trace, objection)


def _loss(kind: Kind, message: str, trace: Trace, objection: Objection, by: str | None = None) -> Loss:
    return Loss(kind, message, trace, objection.event, objection.decision, by, objection.place)


def _rewriter_after(objection: Objection, trace: Trace) -> str | None:
    """The first mod to rewrite the call after the objecting hook saw it."""
    links = list(
        dropwhile(lambda link: (link.mod, link.event) != (objection.name, objection.event), trace.links)
    )
    if not links and objection.event == "tool.call" and not trace.unheard:
        # A matcher that misses leaves no link, and then any rewrite may be the one.
        links = list(trace.links)
    return next((link.mod for link in links if link.rewrote), None)


def _wraps(sent: Call, final: Call) -> bool:
    """Whether a rewrite wraps the command, as `sh -c` does. One that swaps in a safer flag loses nothing."""
    before, after = sent.input.get("command"), final.input.get("command")
    if not isinstance(before, str) or not isinstance(after, str):
        return False
    runs = [[run.words for run in facts_of(text, cwd="/", home="/").runs] for text in (before, after)]
    return all(any(words == other[-len(words) :] for other in runs[1]) for words in runs[0])


def _supply_arguments_everywhere(events: set[str], on: On) -> None:
    def offer(_api: Api, e: Json, next: Next) -> Json:
        given = arguments_in(next.event, e)
        return next({**given, **dict.fromkeys(ARGUMENT_HOLDERS, given), **e})

    for event in events:
        on(event, offer, gating=False)
