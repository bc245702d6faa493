import pytest

from tests.support.kit_mods import BODIES, write_mod


@pytest.fixture(scope="session")
def mods(tmp_path_factory):
    """Gives the folders of the named mods."""
    parent = tmp_path_factory.mktemp("mods")
    folders = {name: write_mod(parent, name) for name in BODIES}
    return lambda names: [folders[name] for name in names.split()]
