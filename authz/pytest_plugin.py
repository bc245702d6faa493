"""The pytest plugin. pytest imports this on every run, so the kit itself waits until a test asks for it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from authz.testing import Kit


@pytest.fixture(scope="session")
def lastword() -> Iterator["Kit"]:
    """Builds chains of Claude Code mods: `lastword.chain(approver, guard).bash("ls").assert_runs()`."""
    from authz.testing import Kit

    with Kit() as kit:
        yield kit
