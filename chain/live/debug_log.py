"""Facts that Claude Code states only in its debug log."""

import re

from chain.sec_default import SEC_DEFAULT, SEC_DEFAULT_CONFIG

_LINE = r"^\S+ \[[A-Z]+\] "
_LOADED = re.compile(_LINE + r"hooks module (\S+) loaded \([^)]*tier (\w+)", re.MULTILINE)
_JUDGED = re.compile(_LINE + r"plugin\.register: \S+ \(\w+, (\S+)\), judged by [^:]+: (.*)", re.MULTILINE)
_DISPATCHED = re.compile(_LINE + r"\[Stall\] tool_dispatch_start tool=\S+ toolUseId=(\S+)", re.MULTILINE)
#: Logged the first time that a mod answers `tool.run` by itself, and not again.
_ANSWERED_AT_RUN = re.compile(r"answered tool\.run without next|hook failed closed: .*\(tool\.run;")
#: A `tool.run` hook's deny is logged as this kind of error of the tool's.
_REFUSED_AT_RUN = re.compile(
    r"tool_dispatch_end tool=\S+ toolUseId=(\S+) outcome=error .*\n"
    r".* tool error \(\d+ms\): code=tool_telemetry_safe_error "
)
_NEXT_END = r"(?>(?!.*tool_dispatch_end).*\n)*+.* toolUseId=(\S+) "
_FIRST_RESULT_AT_RUN = re.compile(r"answered tool\.run without next.*\n" + _NEXT_END + "outcome=ok")
_REFUSED_LATE = re.compile(r"tool\.run hook refused after its next.*\n" + _NEXT_END)


def loaded_chain(log: str) -> tuple[tuple[str, str], ...]:
    """Each admitted mod's id and tier, outermost first. Of the built-in mods, only sec-default."""
    verdicts = dict(_JUDGED.findall(log))
    return tuple(
        (SEC_DEFAULT if mod == SEC_DEFAULT_CONFIG else mod, tier)
        for mod, tier in dict(_LOADED.findall(log)).items()
        if verdicts.get(mod, "admitted").startswith("admitted")
        and (mod == SEC_DEFAULT_CONFIG or not mod.endswith("@builtin"))
    )


def dispatched_calls(log: str) -> set[str]:
    """The ids of the calls that passed every permission check."""
    return set(_DISPATCHED.findall(log))


def refused_at_run(log: str) -> set[str]:
    """The ids of the dispatched calls that failed the way a `tool.run` hook's timely deny makes them."""
    first = _ANSWERED_AT_RUN.search(log)
    refused = set(_REFUSED_AT_RUN.findall(log, first.end())) if first else set()
    return refused - set(_REFUSED_LATE.findall(log))


def first_results_at_run(log: str) -> set[str]:
    """The ids of the calls for which a mod, on first answering `tool.run` by itself, gave a result."""
    return set(_FIRST_RESULT_AT_RUN.findall(log))
