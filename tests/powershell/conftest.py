import json
import subprocess
from pathlib import Path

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


@pytest.fixture(scope="session")
def run_pwsh(pwsh, tmp_path_factory):
    """Runs a script that prints JSON."""
    env = {
        "HOME": str(tmp_path_factory.mktemp("pwsh-home")),
        "PATH": "/usr/bin:/bin",
        "DOTNET_ROOT": str(Path(pwsh).parents[1] / "lib/dotnet"),
        "POWERSHELL_TELEMETRY_OPTOUT": "1",
        "POWERSHELL_UPDATECHECK": "Off",
    }

    def run(*arguments):
        words = [pwsh, "-NoProfile", "-NonInteractive", "-File", *arguments]
        return json.loads(subprocess.run(words, env=env, capture_output=True, check=True).stdout)

    return run
