"""A plan as a unified diff."""

import difflib
from collections.abc import Iterator

from authz.agents.claude.config import CONFIG_FILE
from authz.deploy.plan import Plan, Write
from authz.secrets import Masker
from chain.settings.reading import decode


def shown_writes(plan: Plan) -> list[Write]:
    """The changes worth reading: settings, policies, and of the runtime only its configuration."""
    writes = [write for write in plan.writes if write.path != plan.target.receipt]
    if plan.runtime and isinstance(config := plan.runtime[CONFIG_FILE], bytes):
        path = f"{plan.target.runtime}/{CONFIG_FILE}"
        writes.append(Write(path, plan.target.machine.files.read(path), config))
    return [write for write in writes if write.changes]


def diff_lines(write: Write) -> Iterator[str]:
    """The lines of one file's diff, without their ends and without secrets."""
    old, new = (Masker().file(decode(content or b"")).splitlines() for content in (write.before, write.after))
    old_name, new_name = (
        "/dev/null" if content is None else write.path for content in (write.before, write.after)
    )
    return difflib.unified_diff(old, new, old_name, new_name, lineterm="")
