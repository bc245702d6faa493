"""Bytecode for the runtime, whose users may not write any. It is never compared with a source."""

import marshal
import struct
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import MAGIC_NUMBER, cache_from_source, source_hash
from pathlib import Path
from types import CodeType

_UNCHECKED = MAGIC_NUMBER + struct.pack("<I8x", 1)
#: This format records neither which objects are shared nor which strings are interned.
_PLAIN_FORMAT = 2
_REWRITE = """
import marshal, sys
plain = marshal.loads(sys.stdin.buffer.read())
sys.stdout.buffer.write(marshal.dumps([marshal.dumps(marshal.loads(each)) for each in plain]))
"""


def compiled(sources: Mapping[str, Path], *, reproducible: bool) -> dict[str, bytes]:
    """The `.pyc` of each source, by the same name.

    How code is marshalled depends on the process's history. For `reproducible` bytes, a new process
    is given the code in a format that does not, and writes it out again.
    """
    bodies = [_body(name, file) for name, file in sources.items()]
    if reproducible:
        codes = (_named(marshal.loads(body), name) for name, body in zip(sources, bodies, strict=True))
        plain = marshal.dumps([marshal.dumps(code, _PLAIN_FORMAT) for code in codes])
        command = [sys.executable, "-I", "-S", "-c", _REWRITE]
        bodies = marshal.loads(
            subprocess.run(command, input=plain, stdout=subprocess.PIPE, check=True).stdout
        )
    return {name: _UNCHECKED + body for name, body in zip(sources, bodies, strict=True)}


def _body(name: str, file: Path) -> bytes:
    """Bytecode that is at hand and up to date saves compiling."""
    with suppress(OSError):
        cached, status = Path(cache_from_source(file, optimization="")).read_bytes(), file.stat()
        by_time = struct.pack("<4xII", int(status.st_mtime) & 0xFFFFFFFF, status.st_size)
        if cached[:4] == MAGIC_NUMBER and (
            cached[4:16] == by_time or cached[8:16] == source_hash(file.read_bytes())
        ):
            return cached[16:]
    return marshal.dumps(compile(file.read_bytes(), name, "exec", dont_inherit=True, optimize=0))


def _named(code: CodeType, name: str) -> CodeType:
    inner = tuple(_named(each, name) if isinstance(each, CodeType) else each for each in code.co_consts)
    return code.replace(co_filename=name, co_consts=inner)
