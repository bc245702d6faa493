"""Scripts as programs for Windows, which has no `#!`. Each is one file that names its version's Python."""

import io
import zipfile
from importlib.resources import files

from authz.deploy.runtime.launcher import VERSIONS
from authz.deploy.runtime.versions import LAUNCHER, PROGRAMS

#: What `start.sh` is elsewhere.
START_SCRIPT = f"""#!python
import os, runpy, sys
del sys.path[0]
sys.argv.insert(1, "--start")
runpy.run_path(os.path.join(os.path.dirname(sys.executable), os.pardir, {LAUNCHER!r}), run_name="__main__")
""".encode()

#: The launcher that pip gives every command. It passes on the streams and the exit status, and its child
#: ends with it.
_LAUNCHERS = {"x86_64": "t64.exe", "arm64": "t64-arm.exe"}


def as_programs(scripts: dict[str, bytes], version: str, processor: str) -> dict[str, bytes]:
    """The same files, with each script as an `.exe` that stands beside `versions/`."""
    return dict(
        (f"{name}.exe", _program(content, version, processor))
        if content.startswith(b"#!")
        else (name, content)
        for name, content in scripts.items()
    )


def _program(script: bytes, version: str, processor: str) -> bytes:
    python = f"<launcher_dir>/{VERSIONS}/{version}/{PROGRAMS['windows']}".replace("/", "\\")
    (entry := zipfile.ZipInfo("__main__.py")).create_system = 0
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as packed:
        packed.writestr(entry, script)
    launcher = files("distlib").joinpath(_LAUNCHERS[processor]).read_bytes()
    return launcher + f'#!"{python}" -I -S -B\r\n'.encode() + archive.getvalue()
