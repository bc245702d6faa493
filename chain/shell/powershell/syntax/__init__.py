"""PowerShell's syntax. docs/architecture.md says why no library reads it."""

import re
from collections.abc import Callable

from chain.shell.powershell.syntax.statements import Parser
from chain.shell.powershell.syntax.tree import NOTHING, Block, Branches, Group
from chain.shell.syntax import ShellLimitError, ShellSyntaxError

MAX_LENGTH = 500_000


def parse(text: str, depth: int = 0, charge: Callable[[], None] = lambda: None) -> Block:
    """Raises ShellSyntaxError or ShellLimitError. `charge` is called for each token."""
    if len(text) > MAX_LENGTH:
        raise ShellLimitError(f"has more than {MAX_LENGTH:,} characters of PowerShell")
    if re.search("[\0\x1c-\x1f]", text):  # Python's patterns would take the last four for spaces.
        raise ShellSyntaxError("a control character", hint="Remove it.")
    parser = Parser(text.removeprefix("\ufeff"), depth, charge)
    script = parser.script()
    return script._replace(body=Group((script.body, Branches(Group(tuple(parser.checks)), (NOTHING,)))))
