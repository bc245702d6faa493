"""The copied runtime holds all that the live path can import, and nothing else."""

import sys
from importlib.metadata import packages_distributions

import grimp
import pytest

from authz.deploy import runtime

PACKAGES = ("authz", "chain", "policies")


@pytest.fixture
def small_runtime():
    """These tests need the whole one."""


@pytest.fixture(scope="module")
def reached():
    """What the entry points import, with the packages above each module and what those import."""
    graph = grimp.build_graph(
        *PACKAGES, include_external_packages=True, exclude_type_checking_imports=True, cache_dir=None
    )
    found, pending = set(), set(runtime.ENTRY_POINTS)
    while pending:
        found.add(name := pending.pop())
        pending |= {name.rpartition(".")[0], *graph.find_modules_directly_imported_by(name)} - {"", *found}
    return found


def test_the_libraries_are_those_that_the_live_path_imports(reached):
    modules = {name.partition(".")[0] for name in reached} - {*sys.stdlib_module_names, *PACKAGES}
    providers = packages_distributions()
    assert {providers[module][0].replace("_", "-") for module in modules} == set(runtime._LIBRARIES)


def test_our_modules_are_those_that_the_live_path_imports(reached):
    files = (name.removeprefix("lib/") for name in runtime.code() if name.endswith(".py"))
    copied = {name.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for name in files}
    assert {name for name in copied if name.startswith(PACKAGES)} == {
        name for name in reached if name.startswith(PACKAGES)
    }


def test_no_tool_for_people_and_no_recording_is_deployed():
    folders = ("authz/cli", "authz/testing", "authz/analysis", "authz/deploy", "chain/live")
    assert not [name for name in runtime.code() if name.removeprefix("lib/").startswith(folders)]
