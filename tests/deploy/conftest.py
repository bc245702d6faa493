import sys
from pathlib import Path

import pytest

from authz.deploy.runtime import contents, launcher, versions
from chain.live.scenario import lay_out


@pytest.fixture
def machine(tmp_path):
    """Lays out a scenario's machine, and gives its root."""

    def make(**scenario):
        lay_out(scenario, tmp_path / "root")
        return tmp_path / "root"

    return make


@pytest.fixture(autouse=True)
def small_runtime(request, monkeypatch):
    """Stands in for the interpreter and the libraries, which are most of a deployment's time."""
    tree = {
        "run.py": Path(launcher.__file__),
        "python/bin/python": f'#!/bin/sh\nexec {sys.executable} "$@"\n'.encode(),
        "lib/data": b"first",
    }
    if not request.node.get_closest_marker("live"):
        monkeypatch.setattr(contents, "sources", lambda *_: tree)
        monkeypatch.setattr(versions, "_settle", lambda _: None)
    return tree
