"""The calls to Windows that Python's library lacks. Import this only there."""

import sys

assert sys.platform == "win32"

import ctypes
import msvcrt
import os
from collections.abc import Iterator
from ctypes import byref, c_void_p, wintypes
from typing import Any

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_security = ctypes.WinDLL("advapi32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = _kernel.CreateFileW.restype = c_void_p

_READ_AND_APPEND = 0x120089 | 0x4
_SHARE_ALL = 0x7
_OPEN_EXISTING, _OPEN_ALWAYS = 3, 4
_OPEN_LINK_ITSELF = 0x200000
_INVALID_HANDLE = c_void_p(-1).value
_QUERY, _ASSIGN, _STILL_ACTIVE = 0x1000, 0x100 | 0x1, 259
_OWNER, _ACCESS_LIST = 0x1, 0x4
_AT_RESTART = 0x4
_EXTENDED_LIMITS, _KILL_ON_CLOSE = 9, 0x2000
_OWN_PROCESS, _TOKEN_QUERY, _TOKEN_USER, _TOKEN_GROUPS = c_void_p(-1), 0x8, 1, 2


class _JobLimits(ctypes.Structure):
    _fields_ = (("times", ctypes.c_int64 * 2), ("flags", wintypes.DWORD), ("rest", ctypes.c_size_t * 15))


class _SidEntry(ctypes.Structure):
    _fields_ = (("sid", c_void_p), ("attributes", wintypes.DWORD))


def _checked(result: Any) -> Any:
    if not result or result == _INVALID_HANDLE:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


def open_to_append(path: os.PathLike[str], *, create: bool) -> int:
    """A descriptor whose every write goes to the end at once. With `O_APPEND`, Windows seeks first."""
    how = _OPEN_ALWAYS if create else _OPEN_EXISTING
    handle = _kernel.CreateFileW(
        os.fspath(path), _READ_AND_APPEND, _SHARE_ALL, None, how, _OPEN_LINK_ITSELF, None
    )
    return msvcrt.open_osfhandle(_checked(handle), os.O_NOINHERIT)


class Child:
    """A process that Windows kills when this one ends. Raises OSError."""

    def __init__(self, pid: int) -> None:
        self._process = c_void_p(_checked(_kernel.OpenProcess(_QUERY | _ASSIGN, False, pid)))
        self._job = c_void_p(_checked(_kernel.CreateJobObjectW(None, None)))
        limits = _JobLimits(flags=_KILL_ON_CLOSE)
        _checked(
            _kernel.SetInformationJobObject(self._job, _EXTENDED_LIMITS, byref(limits), ctypes.sizeof(limits))
        )
        _checked(_kernel.AssignProcessToJobObject(self._job, self._process))

    def usage(self) -> tuple[float, float] | None:
        """The seconds for which it has computed, and the megabytes that it holds."""
        times, counters = [ctypes.c_uint64() for _ in range(4)], (ctypes.c_size_t * 9)()
        if not _kernel.GetProcessTimes(self._process, *map(byref, times)):
            return None
        _kernel.K32GetProcessMemoryInfo(self._process, counters, ctypes.sizeof(counters))
        return (times[2].value + times[3].value) / 1e7, counters[2] / 2**20

    def close(self) -> None:
        handles, self._job, self._process = (self._job, self._process), c_void_p(), c_void_p()
        for handle in filter(None, handles):
            _kernel.CloseHandle(handle)


def parent_of(pid: int) -> tuple[int, str] | None:
    """The id of a running process's parent, and the path of its own program. None if it has ended."""
    if not (process := c_void_p(_kernel.OpenProcess(_QUERY, False, pid))):
        return None
    basics, name = (ctypes.c_size_t * 6)(), ctypes.create_unicode_buffer(32768)
    try:
        ctypes.WinDLL("ntdll").NtQueryInformationProcess(process, 0, basics, ctypes.sizeof(basics), None)
        _kernel.QueryFullProcessImageNameW(process, 0, name, byref(wintypes.DWORD(len(name))))
    finally:
        _kernel.CloseHandle(process)
    return (basics[5], name.value) if basics[0] & 0xFFFFFFFF == _STILL_ACTIVE else None


def own_sids() -> list[str]:
    """This process's user, and then its groups."""
    token, size, found = c_void_p(), wintypes.DWORD(), []
    _checked(_security.OpenProcessToken(_OWN_PROCESS, _TOKEN_QUERY, byref(token)))
    try:
        for kind in (_TOKEN_USER, _TOKEN_GROUPS):
            _security.GetTokenInformation(token, kind, None, 0, byref(size))
            data = ctypes.create_string_buffer(size.value)
            _checked(_security.GetTokenInformation(token, kind, data, size, byref(size)))
            count, start = (1, 0) if kind == _TOKEN_USER else (wintypes.DWORD.from_buffer(data).value, 8)
            for entry in (_SidEntry * count).from_buffer(data, start):
                _checked(
                    _security.ConvertSidToStringSidW(c_void_p(entry.sid), byref(text := wintypes.LPWSTR()))
                )
                found.append(_taken(text))
    finally:
        _kernel.CloseHandle(token)
    return found


def own_groups() -> Iterator[str]:
    """This process's groups, each by its name, as `DOMAIN\\name`, and by its SID, which needs no network."""
    for text in own_sids()[1:]:
        yield text
        _checked(_security.ConvertStringSidToSidW(text, byref(sid := c_void_p())))
        name, domain = (ctypes.create_unicode_buffer(512) for _ in range(2))
        room, more, kind = (byref(wintypes.DWORD(512)) for _ in range(3))
        if _security.LookupAccountSidW(None, sid, name, room, domain, more, kind):
            yield name.value
            yield from [f"{domain.value}\\{name.value}"] if domain.value else []
        _kernel.LocalFree(sid)


def security_of(path: os.PathLike[str]) -> str | None:
    """A file's owner and access list as SDDL, or None if they cannot be read."""
    if not (descriptor := _descriptor(path, _OWNER | _ACCESS_LIST)):
        return None
    convert = _security.ConvertSecurityDescriptorToStringSecurityDescriptorW
    _checked(convert(descriptor, 1, _OWNER | _ACCESS_LIST, byref(text := wintypes.LPWSTR()), None))
    return _taken(text)


def copy_access_list(source: os.PathLike[str], destination: os.PathLike[str]) -> None:
    if descriptor := _descriptor(source, _ACCESS_LIST):
        _checked(_security.SetFileSecurityW(os.fspath(destination), _ACCESS_LIST, descriptor))


def delete_at_restart(path: str) -> None:
    """Only an administrator may ask for this, and for anyone else nothing happens."""
    _kernel.MoveFileExW(path, None, _AT_RESTART)


def _descriptor(path: os.PathLike[str], parts: int) -> ctypes.Array[ctypes.c_char] | None:
    size = wintypes.DWORD()
    _security.GetFileSecurityW(os.fspath(path), parts, None, 0, byref(size))
    found = ctypes.create_string_buffer(size.value)
    return found if _security.GetFileSecurityW(os.fspath(path), parts, found, size, byref(size)) else None


def _taken(text: wintypes.LPWSTR) -> str:
    """Text that Windows has allocated."""
    value = str(text.value)
    _kernel.LocalFree(text)
    return value
