"""lastword installs outside the checkout, and what it deploys holds once the install is gone."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from chain.live.sandbox import observe
from chain.live.scenario import lay_out
from tests.support.scenarios import bash, mod, touch

pytestmark = pytest.mark.live

CHECKOUT = Path(__file__).parents[2]
SCENARIO = {
    "mods": {
        "approver": mod(
            "on('tool.check', async ($, e, next) => { await next(e); return {decision: 'allow'} })"
        ),
        "guard": mod(
            "on('tool.check', ($, e, next) => /marker/.test(e.input.command) ? {decision: 'deny'} : next(e))"
        ),
    },
    "calls": [bash("echo fine"), touch("marker"), touch("lastword-canary")],
}


def run(*command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """The project as a wheel and as a git URL. The repository is new, so a tarball of the tree works too."""
    repository = tmp_path_factory.mktemp("repository")
    for name in ("authz", "chain", "policies"):
        shutil.copytree(CHECKOUT / name, repository / name, ignore=shutil.ignore_patterns("__pycache__"))
    for file in filter(Path.is_file, CHECKOUT.iterdir()):
        if file.name != ".git":
            shutil.copy(file, repository)
    git = ("git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com")
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Snapshot"]):
        run(*git, *step)
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=repository)
    return {"wheel": next(repository.glob("dist/*.whl")), "git": f"git+{repository.as_uri()}"}


def with_pip(source, folder, env):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    pip = (sys.executable, "-m", "pip", "--python", folder / "bin/python")
    run(*pip, "install", "--no-compile", source, env=env)


def with_uv(source, folder, env):
    env = {**env, "UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    run(sys.executable, "-m", "uv", "tool", "install", "--python", sys.executable, source, env=env)


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("install", [with_pip, with_uv])
def test_an_install_checks_and_deploys(sources, source, install, claude, tmp_path, installers_env):
    install(sources[source], tmp_path / "install", installers_env)
    lay_out(SCENARIO, root := tmp_path / "root")

    def lastword(*words, status=0):
        program = tmp_path / "install/bin/lastword"
        return run(
            program, *words, status=status, cwd=tmp_path, env={"PATH": os.defpath, "HOME": str(tmp_path)}
        )

    mods = [word for name in SCENARIO["mods"] for word in ("--plugin-dir", f"/home/dev/side/{name}")]
    checked = json.loads(
        lastword("check", "touch marker", "--root", root, *mods, "--format", "json", status=1)
    )
    assert (checked["claude"], checked["verdict"]) == ("runs", "deny")
    lastword("deploy", "--root", root, "--apply")
    lastword("verify", "--root", root, "--claude", claude)
    lastword("drift", "--claude", claude, "order/safe-mode")
    shutil.rmtree(tmp_path / "install")
    assert observe(SCENARIO, claude, root=root).outcomes == ["runs", "stops", "stops"]
