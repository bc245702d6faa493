"""Runs mods together and finds the ways in which a guard's objection is lost."""

from authz.analysis.search.results import Advice, Failure, Report
from authz.analysis.search.setups import mod
from authz.analysis.search.stubs import QUIET
from authz.testing import stock
from authz.testing.kit import Chain, Kit, Result, every_order
from chain.mods.stubs import Stub
from chain.steps import Finished, Prompt, Wait
from chain.trace import Call

__all__ = [
    "QUIET",
    "Advice",
    "Call",
    "Chain",
    "Failure",
    "Finished",
    "Kit",
    "Prompt",
    "Report",
    "Result",
    "Stub",
    "Wait",
    "every_order",
    "mod",
    "stock",
]
