"""The copied runtime holds all that the authorizer can import."""

import sys
from importlib.metadata import packages_distributions

import grimp

from authz.deploy.runtime import _LIBRARIES, _PACKAGES


def test_every_library_that_the_authorizer_can_reach_is_copied():
    graph = grimp.build_graph(
        *_PACKAGES, include_external_packages=True, exclude_type_checking_imports=True, cache_dir=None
    )
    reached = set().union(
        *map(graph.find_upstream_modules, ("authz.agents.claude.server", "authz.agents.claude.backstop"))
    )
    modules = {name.partition(".")[0] for name in reached} - {*sys.stdlib_module_names, *_PACKAGES}
    providers = packages_distributions()
    assert {providers[module][0].replace("_", "-") for module in modules} == set(_LIBRARIES)
