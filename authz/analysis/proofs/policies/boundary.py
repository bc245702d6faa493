"""A boundary: policies that are not in force, and whose every objection those in force must make too."""

from collections.abc import Iterable, Iterator

from authz.analysis.calls import describe
from authz.analysis.proofs.policies.claims import PolicySet, is_enforced
from authz.analysis.proofs.policies.comparison import gaps_between
from authz.analysis.proofs.policies.witnesses import Witnesses
from authz.policy import Policies
from authz.policy.examples import Failure
from authz.policy.layers import read_layers
from authz.policy.sources import PathLike, survey
from chain.errors import InputError


def load_boundary(paths: Iterable[PathLike], beside: Policies) -> Policies:
    """The policies in these files and folders alone, on the same machine. Raises InputError."""
    sources = [each for each in survey(beside.agent, beside.project, paths) if each.layer == "given"]
    layers = [layer for layer in read_layers(sources, beside.agent, baseline=False) if layer.name == "given"]
    for layer in layers:
        for error in layer.errors:
            raise error
    boundary = Policies(beside.agent, layers, project=beside.project)
    if not any(is_enforced(entry) and not entry.policy.mark for entry in boundary.in_force):
        raise InputError("the boundary has no policy that denies or asks", hint="Add one that must hold.")
    boundary.time = beside.time
    return boundary


def breaches(boundary: Policies, policies: Policies) -> Iterator[Failure]:
    """Each policy of the boundary that is not proved to hold, with a call that shows it if one is found."""
    witnesses, seen = Witnesses(boundary, policies), set()
    for gap in gaps_between(PolicySet(boundary), PolicySet(policies)):
        if (policy := gap.entry.policy).id not in seen:
            seen.add(policy.id)
            message = f"this boundary is not proved to hold: {gap.why}"
            for scene, wanted, given in witnesses.showing(gap):
                subject = f"`{describe(scene.call)}`" if scene.call else "a load"
                conditions = "".join(f", if {each}" for each in scene.conditions())
                message = f"this boundary does not hold: {subject} gets {given}, not {wanted}{conditions}"
                break
            yield Failure(policy.id, message, policy.place)
