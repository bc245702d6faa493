import pytest

from authz.agents.claude.policies import load_policies
from chain.machine import Machine


@pytest.fixture(scope="session")
def policies(tmp_path_factory):
    root = tmp_path_factory.mktemp("machine")
    project = root / "home/dev/project"
    for folder in ("src", ".git"):
        (project / folder).mkdir(parents=True)
    (project / ".env").write_text("KEY=1\n")
    return load_policies(Machine.describe(root=root, home="/home/dev", project="/home/dev/project"))
