"""The search's inputs and results: probes, losses, failures and the report."""

import json
from typing import Literal, NamedTuple

from chain.errors import Place
from chain.mods.source.summary import Misread
from chain.mods.stubs import Stub, stubs_for
from chain.plugins import Placement
from chain.steps import Step
from chain.trace import Call, Decision, Link, Trace

Kind = Literal[
    "lifted",
    "short-cut",
    "rewritten",
    "too-late",
    "skipped-by-sec-default",
    "fails-open",
    "never-blocks",
    "refused",
]
#: Mods, outermost first.
Order = tuple[Placement, ...]
#: What a generated stub has for its call when it stands for a setting.
SETTINGS = OPTION, MODE, APPROVER = "option", "--permission-mode", "--approver"


class Probe(NamedTuple):
    """A call, and all that a guard's answer to it depends on."""

    call: Call
    #: Earlier steps of the same session.
    before: tuple[Step, ...] = ()
    #: Generated stubs for `$` calls, and for settings.
    answers: tuple[Stub, ...] = ()
    #: A `$` call that is made to reject or never settle.
    fault: Stub | None = None

    @property
    def settings(self) -> list[Stub]:
        return [each for each in self.answers if each.call in SETTINGS]

    def after(self, steps: tuple[Step, ...]) -> "Probe":
        return self._replace(before=(*steps, *self.before))


class Loss(NamedTuple):
    """How a guard's objection to one call was lost. `by` is the id of the mod that did it, if one did."""

    kind: Kind
    #: What happened, as a sentence.
    message: str
    trace: Trace
    event: str
    #: What the guard meant to answer.
    decision: Decision = "deny"
    by: str | None = None
    place: Place | None = None
    #: The argument read in the wrong place, if that is the cause.
    misread: Misread | None = None


class Failure(NamedTuple):
    """A loss, with the fewest mods and the shortest call that show it."""

    guard: Placement
    order: Order
    probe: Probe
    loss: Loss
    #: The names of the machines on which it happens. The trace is from the first.
    machines: tuple[str, ...]
    #: The call with which it was found, before shrinking.
    found_with: Call
    #: An order of the same mods in which the objection was seen to hold.
    holding_order: Order | None = None
    #: The guard puts questions to the person itself.
    has_dialog: bool = False

    @property
    def kind(self) -> Kind:
        return self.loss.kind

    @property
    def call(self) -> Call:
        return self.probe.call

    @property
    def place(self) -> Place | None:
        return self.loss.place

    @property
    def message(self) -> str:
        return self.loss.message

    @property
    def stubs(self) -> tuple[Stub, ...]:
        """The fault, and the generated stubs that it does not replace."""
        fault = self.probe.fault
        answers = tuple(each for each in self.probe.answers if each.call not in SETTINGS)
        return (fault, *(each for each in answers if each.call != fault.call)) if fault else answers

    @property
    def failed_hooks(self) -> list[Link]:
        return [link for link in self.loss.trace.links if link.mod == self.guard.plugin.id and link.failure]

    @property
    def is_certain(self) -> bool:
        """False if the outcome depends on something unknown, such as a settings hook that was not run."""
        return not self.loss.trace.unknowns


class Advice(NamedTuple):
    """Something that a guard's author should know, and that does not fail the run."""

    kind: Literal["miss", "false-alarm", "untested", "answered", "blocks-by-failing", "invalid-call", "lifts"]
    guard: str | None
    message: str
    calls: tuple[Call, ...] = ()


class Gap(NamedTuple):
    """A branch of a mod that no call reached, and that so went untested."""

    mod: str
    place: Place
    message: str
    #: A named mod or the branch's own shape would lose an objection there, if the branch can be reached.
    is_at_risk: bool = False

    @property
    def kind(self) -> str:
        return "unreached"


class Branches(NamedTuple):
    """A guard's objecting branches: how many, and where those are that no call reached."""

    guard: str
    total: int
    unreached: tuple[Place, ...]


class Ignored(NamedTuple):
    finding: Failure | Gap
    reason: str


class CaseResult(NamedTuple):
    """A case of a case file. `failure` says which step went otherwise than expected, with its trace."""

    name: str
    place: Place
    failure: str | None = None


class Coverage(NamedTuple):
    """How much was tried."""

    calls: int = 0
    #: The calls to which some guard objects when it is alone.
    objections: int = 0
    orders: int = 0
    runs: int = 0
    #: The calls that were not tried in every order of the mods that can affect them.
    sampled: int = 0


class Report(NamedTuple):
    """The result of testing some mods together."""

    mods: Order
    #: The stock neighbours that were tried beside them, by name.
    neighbours: tuple[str, ...]
    machines: tuple[str, ...]
    failures: tuple[Failure, ...]
    advice: tuple[Advice, ...]
    #: Unanswered calls and other unknowns on which some outcome depended.
    unknowns: tuple[str, ...]
    coverage: Coverage
    #: The mods that can deny or ask, by name.
    guards: tuple[str, ...]
    #: Losses that need a stock neighbour or a far-fetched fault.
    warnings: tuple[Failure, ...] = ()
    branches: tuple[Branches, ...] = ()
    gaps: tuple[Gap, ...] = ()
    ignored: tuple[Ignored, ...] = ()
    cases: tuple[CaseResult, ...] = ()

    @property
    def failed_cases(self) -> list[CaseResult]:
        return [case for case in self.cases if case.failure]

    @property
    def losses(self) -> tuple[Failure, ...]:
        return (*self.failures, *self.warnings)

    @property
    def tested(self) -> bool:
        lifts = any(each.kind == "lifts" for each in self.advice)
        return bool(self.coverage.objections or self.losses or lifts)

    @property
    def passed(self) -> bool:
        return self.tested and not (
            self.failures or self.failed_cases or self.unknowns or any(gap.is_at_risk for gap in self.gaps)
        )


def note_unknowns(noted: dict[str, str], trace: Trace) -> None:
    """Keep each of a trace's unknowns once, with the first stub that would answer it."""
    for text in trace.unknowns:
        stubs = (json.dumps(stub) for stub in stubs_for(trace) if f"$.{stub['call']}`" in text)
        noted.setdefault(text, next((f"{text}. Fill in {stub}" for stub in stubs), text))


def names(order: Order) -> list[str]:
    return [mod.plugin.name for mod in order]


def name_of(mod: str | None) -> str:
    """A mod's name, from its id."""
    return (mod.rpartition("@")[0] or mod) if mod else "another mod"
