"""Plays a scenario on the Windows build of Claude Code, under Wine and bubblewrap.

`python -m tests.windows.wine KIT RELEASE` fills the folder KIT, as root. It plays scenarios with
`files`, `setup`, `env`, `flags`, `calls` and `after`, each on a fresh drive C with no network. Files are
named from the top of that drive, lines are cmd's, the project is `C:/work`, and nobody answers prompts.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from chain.live.observation import Observation
from chain.live.sandbox import SandboxError
from chain.live.scenario import Scenario

_PACKAGES = Path(__file__).parents[2]
# Debian 12's Wine 8 cannot load the binary.
_INSTALL = """
rm -rf root package python pwsh
mmdebstrap --quiet --mode=root --variant=essential --include=wine64,python3 trixie root
mkdir root/kit root/rig root/bound root/home/dev
tar xzf "$(npm pack --silent "@anthropic-ai/claude-code-win32-x64@$0")" && rm ./*.tgz
micromamba create -q -y -p "$PWD/python" --platform win-64 -c conda-forge python=3.12
micromamba create -q -y -p "$PWD/pwsh" --platform win-64 -c conda-forge powershell
touch ready
"""


def build_kit(kit: Path, release: str) -> None:
    """Debian 13 with Wine, and the Windows builds of Claude Code, Python and PowerShell: 2 GB in all."""
    if not (kit / "ready").exists():
        kit.mkdir(parents=True, exist_ok=True)
        subprocess.run(["sh", "-ec", _INSTALL, release], cwd=kit, check=True)


def observe_windows(scenario: Scenario, kit: Path, binds: Mapping[str, Path]) -> Observation:
    """Play a scenario on a fresh drive C, with no network. Each of `binds` is seen as `Z:/bound/NAME`."""
    if not (kit / "ready").exists() or not (bubblewrap := shutil.which("bwrap")):
        hint = f"Install `bubblewrap`, and run `python -m tests.windows.wine {kit} RELEASE`."
        raise SandboxError(f"{kit} holds no Wine that can be run", hint=hint)
    mounts = {"/kit": kit, "/rig": _PACKAGES, **{f"/bound/{name}": path for name, path in binds.items()}}
    with tempfile.TemporaryDirectory(prefix="lastword-") as home:
        command = [
            *(bubblewrap, "--unshare-net", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"),
            *("--die-with-parent", "--new-session", "--clearenv", "--ro-bind", str(kit / "root"), "/"),
            *("--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--tmpfs", "/run", "--tmpfs", "/bound"),
            *(word for inside, path in mounts.items() for word in ("--ro-bind", str(path), inside)),
            *("--bind", home, "/home/dev", "--chdir", "/rig"),
            *("/usr/bin/python3", "-m", "tests.windows.inside_wine"),
        ]
        done = subprocess.run(command, input=json.dumps(scenario), capture_output=True, text=True)
    if done.returncode:
        raise SandboxError(f"the session could not be run: {done.stderr.strip()[-2000:]}")
    return Observation.from_json(json.loads(done.stdout))


if __name__ == "__main__":
    build_kit(Path(sys.argv[1]), sys.argv[2])
