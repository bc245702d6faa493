import shutil

import pytest

from authz.log import read_log
from chain.live.paths import HOME
from chain.live.sandbox import observe
from tests.support.deploying import deployed
from tests.support.enforcing import scope_of
from tests.support.seat_messages import Seat


@pytest.fixture
def enforce(claude, tmp_path):
    """Run a scenario with lastword deployed. `then(root)` alters the machine after that."""

    def run(scenario, *options, then=lambda root: None, binary=claude):
        def prepare(root):
            deployed(*scope_of(scenario), *options)(root)
            then(root)

        run.root = tmp_path / f"machine-{len(list(tmp_path.iterdir()))}"
        run.root.mkdir()
        return observe({"name": "enforced", **scenario}, binary, prepare=prepare, root=run.root)

    run.log = lambda: list(read_log(run.root / HOME.lstrip("/") / ".claude/lastword/log"))
    yield run
    # Each machine holds a copy of the runtime.
    shutil.rmtree(tmp_path, ignore_errors=True)


@pytest.fixture
def seat(tmp_path, monkeypatch):
    return Seat(tmp_path, monkeypatch)
