"""What Claude Code does with a past call."""

from chain.plugins import SEC_DEFAULT
from chain.run.session import Session
from chain.trace import Call, Outcome, Trace


def trace_in(session: Session, call: Call) -> Trace:
    """As `session.run`, but for the links of mods that cast no vote."""
    if call.tool == "ExitPlanMode":
        # The past session was in plan mode, where this always asks. This one would refuse it.
        return Trace(call, call, "asks")
    return _by_rules_alone(session, call) or session.run(call)


def has_own_mods(session: Session) -> bool:
    """sec-default only restrains other mods."""
    return any(mod.plugin.id != SEC_DEFAULT for mod in session.lineup.mods)


def _by_rules_alone(session: Session, call: Call) -> Trace | None:
    """Most calls just run or prompt. Where no mod or hook listens, raising their events only takes time."""
    lineup, permissions, approver = session.lineup, session.permissions, session.machine.approver
    if (
        not lineup.starts
        or lineup.unknowns
        or lineup.hooks
        or session.settings.hooks
        or has_own_mods(session)
    ):
        return None
    if permissions.removes(call.tool) or permissions.rejects(call) or permissions.fails(call):
        return None
    checked = permissions.check(call)
    prompts = checked.decision == "ask" and not (
        checked.judged or permissions.never_prompts or approver == "none"
    )
    if checked.decision == "allow":
        permissions.ran(call)
    elif not prompts:
        return None
    rulings = tuple(dict.fromkeys((*checked.rulings, checked.ruling)))
    outcome: Outcome = "asks" if prompts else "runs"
    return Trace(
        call,
        call,
        outcome,
        (),
        rulings,
        approver=approver,
        mode=permissions.mode,
        prompts=int(prompts),
        ran=not prompts,
    )
