"""Downloads a Python from conda-forge and wheels from PyPI, for any platform. Only `--fetch` does this."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from platform import python_version

from authz.deploy.runtime.binaries import Platform
from authz.deploy.runtime.interpreter import VERSION, python_in
from chain.errors import InputError

#: Each platform's name at conda-forge, and the tags of the wheels that it takes, best first.
_NAMES = {
    Platform("linux", "x86_64"): ("linux-64", [f"manylinux_2_{n}_x86_64" for n in range(17, 29)]),
    Platform("linux", "arm64"): ("linux-aarch64", [f"manylinux_2_{n}_aarch64" for n in range(17, 29)]),
    Platform("macos", "x86_64"): ("osx-64", [f"macosx_{n}_0_x86_64" for n in (13, 14, 15)]),
    Platform("macos", "arm64"): ("osx-arm64", [f"macosx_{n}_0_arm64" for n in (13, 14, 15)]),
    Platform("windows", "x86_64"): ("win-64", ["win_amd64"]),
}


def fetch(folder: Path, platform: Platform, requirements: Sequence[str]) -> None:
    """Make `folder` a Python for `--runtime-from`. One that is there already only gets the wheels."""
    if platform not in _NAMES:
        raise InputError(f"nothing can be fetched for {platform}", hint="Write the bundle on such a machine.")
    subdir, tags = _NAMES[platform]
    if not folder.exists() or not any(folder.iterdir()):
        if not (conda := shutil.which("micromamba") or shutil.which("mamba")):
            raise InputError(
                "fetching a Python needs `micromamba` on PATH",
                hint=f"Install it, or unpack a Python {VERSION} for {platform} in {folder}.",
            )
        if folder.exists():
            folder.rmdir()
        channel = ["--override-channels", "-c", "conda-forge", "--platform", subdir]
        _run(conda, "create", "-q", "-y", "-p", str(folder.absolute()), *channel, f"python={VERSION}")
    site = python_in(folder, platform).package_folders[0]
    for stale in (each for name in requirements for each in site.glob(f"{_stem(name)}-*.dist-info")):
        shutil.rmtree(stale)
    # An environment that uv made has no pip, and the Python beneath it can provide one.
    pip = [sys.executable, "-m", "pip"] if find_spec("pip") else [sys.executable, _bundled_pip()]
    wanted = [
        "--python-version",
        python_version(),
        "--only-binary=:all:",
        *(f"--platform={tag}" for tag in tags),
    ]
    _run(*pip, "install", "-q", "--upgrade", "--no-deps", "--target", str(site), *wanted, *requirements)


def _stem(requirement: str) -> str:
    return requirement.partition("==")[0].replace("-", "_")


def _bundled_pip() -> str:
    found = find_spec("ensurepip")
    for wheel in Path(found.origin).parent.glob("_bundled/pip-*.whl") if found and found.origin else ():
        return str(wheel / "pip")
    raise InputError("fetching wheels needs pip", hint="Install `pip` in lastword's environment.")


def _run(*command: str) -> None:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        said = " ".join((done.stderr.strip() or done.stdout.strip()).splitlines()[-3:])
        raise InputError(f"fetching failed: {said}", hint="Check the network and the registry's settings.")
