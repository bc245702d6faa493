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
        if not (found := cls.find(text)):
            raise InputError(f"`{text}` is not a Claude Code version", hint=f"Write it like `{NEWEST}`.")
        return found

    @classmethod
    def find(cls, text: str) -> "Version | None":
        """As `parse`, but None for any other text."""
        found = re.match(r"v?(\d{1,6})\.(\d{1,6})\.(\d{1,6})(?![\d.])", text.strip())
        return cls(*map(int, found.groups())) if found else None

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"


#: The range of releases that were checked. It moves, so never use it to date a behaviour.
OLDEST = Version(2, 1, 287)
NEWEST = Version(2, 1, 358)


class Since:
    """The first release with each behaviour. Test for one with `version >= Since.NAME`."""

    MODS = Version(2, 1, 287)

    MANAGED_MCP_SEATS_SEC_DEFAULT = Version(2, 1, 299)
    DECLARED_MARKETPLACES_WIN = Version(2, 1, 321)
    REMOTE_ORGANIZATION_MODS = Version(2, 1, 324)
    SAFE_MODE_KEEPS_ORGANIZATION_MODS = Version(2, 1, 326)
    TOLERANT_MANIFESTS = Version(2, 1, 326)
    CACHED_COPIES_ADOPTED = Version(2, 1, 334)
    MANAGED_PLUGINS_KEEP_THEIR_NAMES = Version(2, 1, 347)
    PROJECTS_CANNOT_TURN_HOOKS_ON = Version(2, 1, 353)

    ADDED_FOLDERS_NEED_TRUST = Version(2, 1, 319)
    HOSTS_SET_MODS_ONLY = Version(2, 1, 328)
    #: These came after 2.1.287, and are known to this release.
    HOSTS_SET_MORE_LOCKS = Version(2, 1, 358)

    MANAGED_SOURCES_MERGE = Version(2, 1, 242)

    HOOK_ARGS = Version(2, 1, 139)
    HOOK_ON_FAILURE = Version(2, 1, 295)
    MOD_ASK_NEEDS_A_PERSON = Version(2, 1, 307)
    NEXT_TO_USER = Version(2, 1, 311)
    TOOL_JUDGE_AND_RUN = Version(2, 1, 326)
    MOD_CALLS_PASS_DENY_RULES = Version(2, 1, 326)
    USERS_MISS_ORGANIZATION_CALLS = Version(2, 1, 358)
    LONG_HOOK_BUDGETS = Version(2, 1, 339)

    SEC_DEFAULT_HOLDS_ASKS_AND_HOOKS = Version(2, 1, 299)
    SEC_DEFAULT_HOLDS_ORGANIZATION_VERDICTS = Version(2, 1, 299)
    SEC_DEFAULT_HOLDS_HOST_PROMPTS = Version(2, 1, 300)
    SEC_DEFAULT_CHECKS_ANSWERED_CALLS = Version(2, 1, 326)
    SEC_DEFAULT_HOLDS_EVERY_PROMPT = Version(2, 1, 326)
    #: From here that hold needs managed settings which govern permissions.
    SEC_DEFAULT_YIELDS_UNGOVERNED_PROMPTS = Version(2, 1, 337)

    PLAN_MODE_PINS_WRITES = Version(2, 1, 299)
    MCP_ALLOW_NAMES_ONE_SERVER = Version(2, 1, 299)
    RULES_SEE_PROGRAM_PATHS = Version(2, 1, 309)
    BLOCK_WRITES_OUTSIDE = Version(2, 1, 314)
    RULES_SEE_UNQUOTED_WORDS = Version(2, 1, 319)
    DENY_INSTEAD_OF_PROMPTING = Version(2, 1, 319)
    STRICTER_SHELL_CHECKS = Version(2, 1, 325)
    RULES_MATCH_UNICODE_DOMAINS = Version(2, 1, 335)
    HOST_APPROVES_SHELL_SYNTAX = Version(2, 1, 347)
    PARAMETER_RULES_MATCH_MCP_TOOLS = Version(2, 1, 352)

    #: These keys came one by one; all are known to this release.
    NEWER_SETTINGS_KEYS = Version(2, 1, 358)
    #: The release after the one whose events `mods/source/events.py` lists. It may have others.
    UNLISTED_EVENTS = Version(2, 1, 359)
    #: The oldest release on which the seat runs: the first with `$.process.open`, its pipe to the authorizer.
    ENFORCEABLE = Version(2, 1, 336)
