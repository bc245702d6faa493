"""What the headers of a program or shared library say: its platform, and the libraries that it loads."""

import mmap
import os
import struct
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from chain.files import System

PROCESSORS = ("x86_64", "arm64")
_MACHINES = {
    62: "x86_64",
    183: "arm64",
    0x1000007: "x86_64",
    0x100000C: "arm64",
    0x8664: "x86_64",
    0xAA64: "arm64",
}
_PT_LOAD, _PT_DYNAMIC = 1, 2
_DT_NEEDED, _DT_STRTAB, _DT_RPATH, _DT_RUNPATH = 1, 5, 15, 29
#: LC_LOAD_DYLIB, and its weak and re-exporting forms.
_LOADS_DYLIB = (0xC, 0x80000018, 0x8000001F)


class Platform(NamedTuple):
    system: System
    processor: str

    def __str__(self) -> str:
        return f"{self.system} on {self.processor}"


class Binary(NamedTuple):
    system: System
    #: More than one for a universal binary of macOS.
    processors: tuple[str, ...]
    needs: tuple[str, ...] = ()
    #: Each list of folders in which an ELF file looks for libraries, by its offset in the file.
    search_paths: tuple[tuple[int, str], ...] = ()

    def runs_on(self, target: Platform) -> bool:
        return self.system == target.system and target.processor in self.processors


def this_platform() -> Platform:
    systems: dict[str, System] = {"darwin": "macos", "win32": "windows"}
    # On Windows `platform` asks WMI, which can hang a busy machine's Python.
    name = sysconfig.get_platform().removeprefix("win-") if sys.platform == "win32" else os.uname().machine
    return Platform(
        systems.get(sys.platform, "linux"), {"amd64": "x86_64", "aarch64": "arm64"}.get(name, name)
    )


def read_binary(path: Path) -> Binary | None:
    """None for anything but a sound 64-bit ELF, Mach-O or PE file."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data[:6] == b"\x7fELF\x02\x01":
                return _elf(data)
            if data[:4] == b"\xcf\xfa\xed\xfe":
                return _mach_o(data, [0])
            if data[:4] == b"\xca\xfe\xba\xbe":
                slices = range(struct.unpack_from(">I", data, 4)[0])
                return _mach_o(data, [struct.unpack_from(">I", data, 16 + 20 * n)[0] for n in slices])
            return _pe(data) if data[:2] == b"MZ" else None
    except (OSError, ValueError, LookupError, struct.error):
        return None


def relocated(path: Path) -> bytes | Path:
    """The file, without this machine's folders in its search paths, where someone could plant a library."""
    binary, content = read_binary(path), None
    for offset, folders in binary.search_paths if binary else ():
        kept = ":".join(each for each in folders.split(":") if each.startswith("$")) or "$ORIGIN"
        if len(kept) < len(folders):
            content = content or bytearray(path.read_bytes())
            content[offset : offset + len(kept) + 1] = kept.encode() + b"\0"
    return bytes(content) if content else path


def _text(data: mmap.mmap, offset: int) -> str:
    return data[offset : data.find(b"\0", offset)].decode(errors="replace")


def _processor(code: int) -> str:
    return _MACHINES.get(code, f"processor {code}")


def _elf(data: mmap.mmap) -> Binary:
    machine, table, size, count = struct.unpack_from("<18xH12xQ14xHH", data)
    segments = [struct.unpack_from("<I4xQQ8xQ", data, table + n * size) for n in range(count)]
    entries = [
        struct.unpack_from("<qQ", data, at)
        for kind, start, _, length in segments
        for at in (range(start, start + length, 16) if kind == _PT_DYNAMIC else ())
    ]
    address = dict(entries).get(_DT_STRTAB, 0)
    loaded = (segment[1:] for segment in segments if segment[0] == _PT_LOAD)
    strings = next((start + address - at for start, at, length in loaded if 0 <= address - at < length), 0)
    needs = (_text(data, strings + value) for tag, value in entries if tag == _DT_NEEDED)
    paths = (strings + value for tag, value in entries if tag in (_DT_RPATH, _DT_RUNPATH))
    return Binary("linux", (_processor(machine),), tuple(needs), tuple((at, _text(data, at)) for at in paths))


def _mach_o(data: mmap.mmap, slices: list[int]) -> Binary:
    def needs(at: int) -> Iterator[str]:
        (count,) = struct.unpack_from("<I", data, at + 16)
        at += 32
        for _ in range(count):
            command, size, name = struct.unpack_from("<III", data, at)
            if command in _LOADS_DYLIB:
                yield _text(data, at + name)
            at += size

    processors = tuple(_processor(struct.unpack_from("<I", data, at + 4)[0]) for at in slices)
    return Binary("macos", processors, tuple(needs(slices[0])))


def _pe(data: mmap.mmap) -> Binary:
    (header,) = struct.unpack_from("<I", data, 60)
    machine, count, optional, imports = struct.unpack_from("<4xHH12xH122xI", data, header)
    sections = [struct.unpack_from("<8xII4xI", data, header + 24 + optional + 40 * n) for n in range(count)]

    def offset(address: int) -> int:
        return int({0 <= address - at < size: start + address - at for size, at, start in sections}[True])

    needs: list[str] = []
    while imports and (name := struct.unpack_from("<12xI", data, offset(imports) + 20 * len(needs))[0]):
        needs.append(_text(data, offset(name)))
    return Binary("windows", (_processor(machine),), tuple(needs))
