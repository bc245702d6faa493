"""Run by a new version of the runtime, before anything leads to it. A failure's last line says why."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

from authz.agents.claude.policies import load_policies
from authz.deploy.runtime.versions import IMPORTS
from authz.policy import CANARY_FILE, CANARY_ID
from chain.machine import Machine
from chain.mods import deno
from chain.trace import Call


def main() -> None:
    version = Path(__file__).parents[3].resolve()
    for name in (version / IMPORTS).read_text().split():
        importlib.import_module(name)
    votes = load_policies(Machine.describe(empty=True)).votes(
        Call("Bash", {"command": f"touch {CANARY_FILE}"})
    )
    if [vote.source for vote in votes] != [CANARY_ID]:
        sys.exit(f"it judges the canary wrongly: {' '.join(vote.reason for vote in votes)}")
    subprocess.run([deno.binary(), "--version"], env=deno.ENVIRONMENT, check=True)
    used = [*sys.path, deno.binary()]
    if (maps := Path("/proc/self/maps")).exists():
        used += re.findall(r" (/.*/libpython[^/]*)$", maps.read_text(errors="surrogateescape"), re.MULTILINE)
    for path in (path for path in used if not Path(path).resolve().is_relative_to(version)):
        sys.exit(f"it still depends on {path}")


if __name__ == "__main__":
    main()
