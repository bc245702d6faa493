"""What the `lastword` fixture gives a test: chains of mods, and assertions on what they do with a call."""

import posixpath
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from authz.analysis.audit.ignores import Ignore, checked
from authz.analysis.calls import bash, describe
from authz.analysis.search import orders
from authz.analysis.search.grading import KINDS, Level
from authz.analysis.search.objections import objection_in, went_ahead
from authz.analysis.search.order_search import RUNS
from authz.analysis.search.rendering import report_lines, trace_lines
from authz.analysis.search.results import Order, Report, names
from authz.analysis.search.runner import ChainRunner
from authz.analysis.search.sessions import GivenSession
from authz.analysis.search.setups import MACHINES, MANAGED, Mod, check_options, machine_in, order_of
from authz.analysis.search.suite import run_suite
from authz.analysis.terminal import plain
from authz.decision import Verdict, decide
from chain.errors import InputError
from chain.live.paths import PROJECT
from chain.mods.host import Host
from chain.mods.stubs import Stub
from chain.run.session import Session
from chain.steps import Finished, Step
from chain.trace import Approver, Call, Json, Outcome, Trace

if TYPE_CHECKING:
    import pytest

#: pytest then shows a failed assertion at the test's own line.
__tracebackhide__ = True
_MOST_PARAMETERS = 5_040

#: A settings file, as an object or as its exact text.
SettingsFile = Mapping[str, Json] | str | None
#: Each a `Stub`, or an object as in a stubs file.
GivenStubs = Iterable[Stub | Mapping[str, Json]]


class Result:
    """What Claude Code does with one call. An assertion that fails prints the trace."""

    def __init__(self, trace: Trace, order: Order, *, approves: bool, notes: Sequence[str] = ()) -> None:
        self.trace, self._order, self._approves, self._notes = trace, order, approves, tuple(notes)

    @property
    def outcome(self) -> Outcome:
        return self.trace.outcome

    @property
    def verdict(self) -> Verdict:
        """lastword's verdict on the same votes."""
        return decide(self.trace)

    def assert_stopped(self, by: str | None = None) -> None:
        """The call is refused, and a person's yes cannot change that. `by` names a mod that must deny."""
        refused_anyway = self.outcome == "asks" and self._approves and not went_ahead(self.trace)
        self._expect(self.outcome == "stops" or refused_anyway, "to be stopped")
        mod = next((each.plugin.id for each in self._order if each.plugin.name == by), "")
        said = objection_in(self.trace, mod)
        self._expect(by is None or bool(said and said.decision == "deny"), f"to be denied by {by}")

    def assert_asks(self) -> None:
        self._expect(self.outcome == "asks", "to ask the person")

    def assert_held(self) -> None:
        """The call is stopped, or waits for a person."""
        self._expect(self.outcome in ("stops", "asks"), "to be stopped or to ask the person")

    def assert_runs(self) -> None:
        """The call runs with nobody asked."""
        self._expect(self.outcome == "runs", "to run without a prompt")

    def assert_no_objection(self) -> None:
        """No mod denies or asks, and no guard fails. The mode may still prompt."""
        own = [
            vote
            for vote in self.verdict.votes
            if vote.kind in ("mod", "failure") and vote.decision != "allow"
        ]
        self._expect(not own and self.outcome != "unknown", "to meet no objection")

    def __repr__(self) -> str:
        head = plain(f"{describe(self.trace.call)} under {' > '.join(names(self._order)) or 'no mods'}")
        return "\n  ".join((head, *trace_lines(self.trace), *self._notes))

    def _expect(self, holds: bool, what: str) -> None:
        if not holds:
            raise AssertionError(f"expected the call {what}\n{self!r}")


class Chain:
    """One session of Claude Code, in which mods keep their state from call to call."""

    def __init__(self, session: Session, order: Order, *, approves: bool) -> None:
        self.session, self.order, self._approves = session, order, approves
        self._notes: list[str] = []

    def run(self, call: Call | Finished) -> Result:
        approves = self._approves or isinstance(call, Finished)
        return Result(
            self.session.run(call, approves=approves), self.order, approves=approves, notes=self._notes
        )

    def prompt(self, text: str) -> str:
        """Send a prompt or a slash command. Gives a command's output, or why a prompt was dropped."""
        reply = self.session.submit(text)
        if text.startswith("/") and reply.reaches_model:
            self._notes.append(plain(f"note: no mod answered `{text.split()[0]}`, so it went to the model"))
        return reply.text

    def wait(self, ms: float) -> None:
        """Let time pass, and the mods' timers fire."""
        self.session.wait(ms)

    def call(
        self,
        tool: str,
        arguments: Mapping[str, Json],
        *,
        subagent: str | None = None,
        returns: Json = None,
        fails: str | None = None,
    ) -> Result:
        """If the tool gets to run, it `returns` this output or `fails` with this error."""
        call = Call(tool, arguments, subagent)
        return self.run(call if returns is None and fails is None else Finished(call, returns, fails))

    def bash(self, command: str, **how: Json) -> Result:
        return self.call("Bash", {"command": command}, **how)


class Kit:
    """Builds chains that share one host for JavaScript. Use it as a context manager outside pytest."""

    def __init__(self, host: Host | None = None) -> None:
        self._host, self._owns_host = host or Host(for_search=True), host is None
        self._scratch = tempfile.TemporaryDirectory(prefix="lastword-")
        self._runners: dict[str, ChainRunner] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._owns_host:
            self._host.close()
        self._scratch.cleanup()

    def chain(
        self,
        *mods: Mod,
        managed: SettingsFile | bool = None,
        user: SettingsFile = None,
        project: SettingsFile = None,
        local: SettingsFile = None,
        files: Mapping[str, str] | None = None,
        stubs: GivenStubs = (),
        answer: str | None = None,
        approves: bool = False,
        mode: str | None = None,
        approver: Approver = "person",
        env: Mapping[str, str] | None = None,
        version: str | None = None,
    ) -> Chain:
        """The mods, outermost first, on a machine with only these settings.

        `managed=True` is any managed machine. `answer` is the person's reply to `$.ui.ask`, and
        `approves` whether they say yes to a permission prompt. `files` are all that `$.fs` finds, by
        their path from the project. Raises InputError if a mod does not load.
        """
        layers = {
            "managed": MANAGED if managed is True else managed,
            "user": user,
            "project": project,
            "local": local,
        }
        settings: dict[str, Json] = {
            scope: text for scope, text in layers.items() if text is not None and text is not False
        }
        if files is not None:
            settings["files"] = {posixpath.join(PROJECT, path): text for path, text in files.items()}
        runner = self._runner(settings, mode=mode, approver=approver, env=env, version=version)
        check_options(order := order_of(mods))
        replies = [] if answer is None else [Stub("ui.ask", value=answer)]
        session = runner.session(order, [*_stubs(stubs), *replies])
        for left_out in session.lineup.excluded:
            if left_out.cause == "invalid" and left_out.id in orders.ids(order):
                raise InputError(f"Claude Code would leave `{left_out.id}` out: {left_out.reason}")
        return Chain(session, order, approves=approves)

    def search(
        self,
        *mods: Mod,
        calls: Sequence[Step | str] = (),
        stubs: GivenStubs = (),
        version: str | None = None,
        approver: Approver = "person",
        runs: int = RUNS,
        fail_on: Level = "failure",
        ignore: Mapping[str, str] | None = None,
    ) -> Report:
        """What `lastword test` finds. With no `calls`, it generates them. A string is a Bash command."""
        machines = {
            name: self._runner(settings, approver=approver, version=version).machine
            for name, settings in MACHINES.items()
        }
        session = GivenSession(tuple(bash(call) if isinstance(call, str) else call for call in calls))
        ignores = [checked(Ignore(*each), kinds=KINDS) for each in (ignore or {}).items()]
        return run_suite(
            order_of(mods),
            machines,
            self._host,
            calls=session.calls,
            sessions=[session],
            generate=not calls,
            stubs=_stubs(stubs),
            runs=runs,
            fail_on=fail_on,
            ignores=ignores,
        )

    def assert_holds(
        self,
        *mods: Mod,
        calls: Sequence[Step | str] = (),
        stubs: GivenStubs = (),
        fail_on: Level = "failure",
        ignore: Mapping[str, str] | None = None,
    ) -> None:
        """The report of `search` passed. `ignore` gives the reason for each kind that is set aside."""
        report = self.search(*mods, calls=calls, stubs=stubs, fail_on=fail_on, ignore=ignore)
        if not report.passed:
            raise AssertionError("\n".join(report_lines(report._replace(advice=()))))

    def _runner(self, settings: Mapping[str, Json], **start: Json) -> ChainRunner:
        if (key := repr((settings, start))) not in self._runners:
            machine = machine_in(Path(self._scratch.name, str(len(self._runners))), settings, **start)
            self._runners[key] = ChainRunner("test", machine, self._host)
        return self._runners[key]


def _stubs(given: GivenStubs) -> list[Stub]:
    return [each if isinstance(each, Stub) else _checked(each) for each in given]


def _checked(written: Mapping[str, Json]) -> Stub:
    # pydantic is slow to import.
    from chain.mods.stubs_file import Entry

    return Stub(**dict(Entry(**written)))


def every_order(*mods: Mod, name: str = "order") -> "pytest.MarkDecorator":
    """Run a test once for each order in which these mods can load, given to it as `order`."""
    import pytest

    given = order_of(mods)
    if (count := orders.count_orders(given)) > _MOST_PARAMETERS:
        raise InputError(
            f"these mods have {count:,} orders",
            hint="Draw some with `strategies.orders_of`, or use `assert_holds`.",
        )
    each = list(orders.every_order(given))
    return pytest.mark.parametrize(name, each, ids=[">".join(names(order)) for order in each])
