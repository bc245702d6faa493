"""Tools' names as people write them."""

from chain import tools

#: Claude Code has more tools than these, so a name that is not here proves nothing.
KNOWN_TOOLS = frozenset({*tools.BUILT_IN, *tools.ALIASES, *tools.RETIRED})
_BY_LOWER_CASE = {name.lower(): name for name in KNOWN_TOOLS - tools.RETIRED}


def tool_meant(name: str) -> str | None:
    """The present tool that `name` spells, in any case and with any spaces around it."""
    return _BY_LOWER_CASE.get(name.strip().lower())
