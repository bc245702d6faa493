"""Claude Code's version numbers, and the one table of what differs between them."""

import re
from typing import NamedTuple

from chain.errors import InputError


class Version(NamedTuple):
    """A Claude Code release."""

    major: int
    minor: int
    patch: int

    @classmethod
    def parse(cls, text: str) -> "Version":
        """Read `2.1.358`, alone or at the start of what `claude --version` prints."""
        if not (found := re.match(r"v?(\d{1,6})\.(\d{1,6})\.(\d{1,6})(?![\d.])", text.strip())):
            raise InputError(f"`{text}` is not a Claude Code version", hint=f"Write it like `{NEWEST}`.")
        return cls(*map(int, found.groups()))

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"


OLDEST = Version(2, 1, 287)
NEWEST = Version(2, 1, 358)


class Since:
    """The first release with each behaviour. Test for one with `version >= Since.NAME`."""

    MODS = OLDEST
    HOOK_ON_FAILURE = Version(2, 1, 295)
    MOD_ASK_NEEDS_A_PERSON = Version(2, 1, 307)
    NEXT_TO_USER = Version(2, 1, 311)
    MANIFEST_ENGINES = Version(2, 1, 323)
    REMOTE_ORGANIZATION_MODS = Version(2, 1, 325)
    TOOL_JUDGE_AND_RUN = Version(2, 1, 326)
    SAFE_MODE_KEEPS_ORGANIZATION_MODS = NEWEST
    SEC_DEFAULT_HOLDS_ASKS_AND_HOOKS = NEWEST
    SEC_DEFAULT_HOLDS_ORGANIZATION_VERDICTS = NEWEST
    SEC_DEFAULT_CHECKS_ANSWERED_CALLS = NEWEST
    ENFORCEABLE = NEWEST
