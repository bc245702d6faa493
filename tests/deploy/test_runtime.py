"""The copied runtime holds all that the live path can import, and nothing else."""

import re
import sys
from importlib.util import find_spec

import grimp
import pytest

from authz.agents.claude.install import ENTRY_POINTS
from authz.deploy.runtime import contents, versions
from authz.deploy.runtime.imports import SOURCE, own_modules
from authz.deploy.runtime.interpreter import this_python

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
    found, pending = set(), {*ENTRY_POINTS, versions.MANAGER, versions.SELF_TEST}
    # The shell imports its handlers by the names in its data.
    for package in ("programs", "targets", "powershell"):
        pending |= graph.find_descendants(f"chain.shell.{package}")
    while pending:
        found.add(name := pending.pop())
        pending |= {name.rpartition(".")[0], *graph.find_modules_directly_imported_by(name)} - {"", *found}
    return found


@pytest.fixture(scope="module")
def tree():
    return contents.sources(this_python(), ENTRY_POINTS)


def test_every_library_and_standard_module_that_the_live_path_imports_is_there(reached, tree):
    held = {part.partition(".")[0] for name in tree for part in name.split("/")}
    modules = {name.partition(".")[0] for name in reached} - set(sys.builtin_module_names)
    assert {name for name in modules - held if find_spec(name)} == set()


def test_our_modules_are_those_that_the_live_path_imports(reached, tree):
    files = (name.removeprefix("lib/") for name in tree if name.endswith(".py"))
    copied = {name.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for name in files}
    assert {name for name in copied if name.startswith(PACKAGES)} == {
        name for name in reached if name.startswith(PACKAGES)
    }


def test_no_tool_for_people_and_no_recording_is_deployed(tree):
    folders = (
        "authz/cli",
        "authz/testing",
        "authz/analysis",
        "chain/live",
        "chain/shell/respell",
        "hypothesis",
        "networkx",
        "jinja2",
    )
    assert not [name for name in tree if name.removeprefix("lib/").startswith(folders)]
    assert not [name for name in tree if re.search(r"/(test|tkinter|unittest|site-packages)/", name)]


def test_the_modules_that_program_data_names_are_deployed():
    named = set((SOURCE / "chain/shell/programs").glob("*.py"))
    assert named and named <= set(own_modules(["authz.agents.claude.server"]))
