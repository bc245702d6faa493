"""The final authorizer: every answer is a vote, and deny wins. See `docs/reference/api.md`."""

import importlib

# Every command imports this package, so each name is loaded only when it is first used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from authz.agents.claude.policies import load_policies
    from authz.analysis.calls import bash
    from authz.analysis.check.checker import Checker, Report
    from authz.decision import Verdict, Vote, decide
    from authz.policy import Policies, authorize

_HOMES = {
    "bash": "analysis.calls",
    **dict.fromkeys(("Checker", "Report"), "analysis.check.checker"),
    **dict.fromkeys(("Verdict", "Vote", "decide"), "decision"),
    **dict.fromkeys(("Policies", "authorize"), "policy"),
    "load_policies": "agents.claude.policies",
}
__all__ = ["Checker", "Policies", "Report", "Verdict", "Vote", "authorize", "bash", "decide", "load_policies"]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
