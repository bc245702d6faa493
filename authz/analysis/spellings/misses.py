"""Finds the spellings of `@match` examples that no policy stops."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from authz.analysis.calls import as_example
from authz.analysis.spellings.calls import spellings_of
from authz.decision import strictest
from authz.policy import Policies
from authz.policy.definitions import Policy
from authz.policy.examples import alone, staged
from authz.policy.policies import InForce
from chain.errors import InputError
from chain.trace import STRICTNESS

#: A policy that reads one of these tells such spellings apart on purpose. sudo also resets the environment.
_DELIBERATE = {
    "resource.wrappers": ("wrapper", "sudo", "path", "shell", "eval", "fed-to-shell"),
    "resource.env": ("sudo",),
    "resource.targets": ("sudo",),
    "context.tool": ("other-tool",),
    "context.program": ("other-tool",),
    "context.recursive": ("other-tool",),
}


class Miss(NamedTuple):
    """A call that does what an example does, and that gets through."""

    example: str
    kind: str
    #: Written as an example is.
    spelling: str


def misses(entry: InForce, policies: Policies) -> Iterator[Miss]:
    """A spelling that another policy of the same layer stops as strictly does not get through."""
    policy, layer = entry.policy, entry.layer
    own = alone(policy, layer)
    skipped = _skipped_kinds(policy)
    others = tuple(each for each in layer.policies if each is not policy and not each.observed)
    for example in policy.must_match:
        # An example that is wrong in itself is reported as a failure.
        with suppress(InputError, OSError):
            with staged(example, [own], policies.agent) as scene:
                found = spellings_of(scene.call, scene.agent) if scene.call and scene.votes else ()
                calls = {as_example(call): (kind, call) for kind, call in found if kind not in skipped}
                missed = {text: each for text, each in calls.items() if not scene.votes_on(each[1])}
            if missed:
                wanted = STRICTNESS[strictest(scene.votes)]
                with staged(example, [own._replace(policies=others)], policies.agent) as rest:
                    for text, (kind, call) in missed.items():
                        if STRICTNESS[strictest(rest.votes_on(call))] < wanted:
                            yield Miss(example, kind, text)


def _skipped_kinds(policy: Policy) -> set[str]:
    kinds = {kind for read in policy.reads for kind in _DELIBERATE.get(read, ())}
    # A policy that names a tool or a program, and no file or host, is about that tool or program.
    looks_at_input = any(holder in ("tags", "fields", "matches") for holder, _ in policy.members)
    if not (
        {"read", "write", "fetch"} & set(policy.actions) or ("call" in policy.actions and looks_at_input)
    ):
        kinds.add("other-tool")
    return kinds
