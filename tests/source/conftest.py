import itertools

import pytest

from chain.mods.source import read_source
from chain.plugins.folder import read_plugin
from tests.support.hosted import host, rig
from tests.support.kit_mods import write_mod

__all__ = ["host", "rig"]


@pytest.fixture
def read(tmp_path):
    """Reads a mod from the body of its `register`, or from its files."""
    numbers = itertools.count()
    return lambda files: read_source(read_plugin(write_mod(tmp_path, f"mod{next(numbers)}", files)))
