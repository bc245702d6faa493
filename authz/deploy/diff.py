"""A plan as a unified diff."""

import difflib
from collections.abc import Iterator

from authz.agents.config import CONFIG_FILE
from authz.deploy.plan import Plan, Write
from authz.policy.deployed import COPIES, PolicySet, parse_set
from authz.secrets import Masker
from chain.settings.reading import decode


def shown_writes(plan: Plan) -> list[Write]:
    """The changes worth reading: settings, each policy file, and of the runtime only its configuration."""
    target, writes = plan.target, []
    first, spare = (f"{target.policies}/{name}" for name in COPIES)
    for write in plan.writes:
        if write.path == first:
            old, new = (
                (parse_set(each or b"") or PolicySet({})).files for each in (write.before, write.after)
            )
            writes += [
                Write(f"{first}/{name}", old.get(name), new.get(name)) for name in sorted({*old, *new})
            ]
        elif write.path not in (spare, target.receipt, target.old_receipt):
            writes.append(write)
    for name, content in plan.runtime.files.items() if plan.runtime else ():
        if name.rpartition("/")[2] == CONFIG_FILE:
            writes.append(Write(path := f"{target.runtime}/{name}", target.machine.files.read(path), content))
    return [write for write in writes if write.changes]


def diff_lines(write: Write) -> Iterator[str]:
    """The lines of one file's diff, without their ends and without secrets."""
    old, new = (Masker().file(decode(content or b"")).splitlines() for content in (write.before, write.after))
    old_name, new_name = (
        "/dev/null" if content is None else write.path for content in (write.before, write.after)
    )
    return difflib.unified_diff(old, new, old_name, new_name, lineterm="")
