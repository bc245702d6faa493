"""A boundary: policies that are not in force, and whose every objection those in force must make too."""

from collections.abc import Iterable

from authz.policy import Policies
from authz.policy.layers import read_layers
from authz.policy.sources import PathLike, survey


def load_boundary(paths: Iterable[PathLike], beside: Policies) -> Policies:
    """The policies in these files and folders alone, on the same machine. Raises InputError."""
    sources = [each for each in survey(beside.agent, beside.project, paths) if each.layer == "given"]
    layers = [layer for layer in read_layers(sources, beside.agent, baseline=False) if layer.name == "given"]
    for layer in layers:
        for error in layer.errors:
            raise error
    boundary = Policies(beside.agent, layers, project=beside.project)
    boundary.time = beside.time
    return boundary
