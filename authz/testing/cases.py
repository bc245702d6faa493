"""Runs the cases of a case file."""

from authz.analysis.search.results import CaseResult
from authz.analysis.search.setups import mod
from authz.analysis.search.stubs import QUIET
from authz.testing.case_file import Case
from authz.testing.kit import Kit
from chain.errors import InputError
from chain.mods.stubs import Stub
from chain.plugins import Placement
from chain.steps import Prompt, Wait
from chain.trace import Json


def run_case(kit: Kit, case: Case, own: Placement, stubs: tuple[Stub, ...], **start: Json) -> CaseResult:
    """`own` is the mod whose file holds the case. The case's own words come before `stubs` and `start`."""
    try:
        chain = kit.chain(
            *(case.mods or [mod(own, options=case.options)]),
            stubs=(*case.stubs, *stubs, *(QUIET if case.is_quiet else ())),
            **start | dict(case.start),
        )
    except InputError as error:
        raise InputError(f"in the case `{case.name}`: {error}", hint=error.hint, place=case.place) from None
    for number, (step, expected) in enumerate(case.steps, 1):
        if isinstance(step, Prompt):
            chain.prompt(step.text)
        elif isinstance(step, Wait):
            chain.wait(step.ms)
        else:
            result = chain.run(step)
            try:
                if expected:
                    getattr(result, f"assert_{expected.replace('-', '_')}")()
            except AssertionError as failure:
                return CaseResult(case.name, case.place, f"step {number}: {failure}")
    return CaseResult(case.name, case.place)
