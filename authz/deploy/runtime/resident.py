"""`lastword-runtime ask OWNER MODULE ARG...`: a hook's input is answered by a process that stays. Linux only.

`MODULE.answerer(ARG...)` gives a function from the input to an exit status and a message. The process is a
fork of this one, and ends with the process OWNER. Each side talks only to a process that the kernel shows to
have been started just as it was. If there can be none, the status is 1 and the input is left unread.

It runs on every call, so it imports next to nothing.
"""

import _socket
import os
import sys

#: The status with which an answerer stops a call.
_STOP = 12
_SECONDS_TO_ANSWER = 8
_IDLE_SECONDS = 1800
_POLL_SECONDS = 2


def identity(pid: int | str) -> bytes:
    """All that decides what a Python process runs and sees."""
    parts = [os.readlink(f"/proc/{pid}/{name}".encode()) for name in ("exe", "root", "ns/mnt", "ns/user")]
    for name in ("cmdline", "environ"):
        with open(f"/proc/{pid}/{name}", "rb") as file:
            parts.append(file.read())
    return b"\n".join(parts)


def _checked_peer(connection: _socket.socket, own: bytes) -> int:
    """The other end's process. Raises OSError if it is not like this one."""
    credentials = connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
    if identity(pid := int.from_bytes(credentials[:4], sys.byteorder)) != own:
        raise OSError("another program is at the other end")
    return pid


def _all_from(connection: _socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 20), b""))


def _serve(address: str, own: bytes, ready: int) -> None:
    import runpy
    import socket

    owner, module, *arguments = sys.argv[1:]
    version = os.path.abspath(f"{__file__}/../../../../..")
    launcher = runpy.run_path(f"{version}/run.py")
    if not launcher["is_whole"](version):
        return
    launcher["enter"](version)
    answer = __import__(module, fromlist=["answerer"]).answerer(*arguments)
    listener, idle = socket.socket(socket.AF_UNIX), 0
    listener.bind(address)
    listener.listen()
    listener.settimeout(_POLL_SECONDS)
    os.close(ready)
    while idle < _IDLE_SECONDS and os.path.exists(f"/proc/{owner}"):
        try:
            with listener.accept()[0] as connection:
                connection.settimeout(_SECONDS_TO_ANSWER)
                _checked_peer(connection, own)
                status, message = answer(_all_from(connection))
                connection.sendall(bytes([status]) + message.encode(errors="replace"))
            idle = 0
        except OSError:
            idle += _POLL_SECONDS


def _start(address: str, own: bytes) -> None:
    """Returns once the new process listens, or has given up."""
    done, ready = os.pipe()
    if os.fork() == 0:
        try:
            os.setsid()
            # The agent waits until a hook's pipes are closed.
            for stream in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), stream)
            _serve(address, own, ready)
        finally:
            os._exit(0)
    os.close(ready)
    os.read(done, 1)


def main() -> int:
    own = identity("self")
    address = f"\0lastword-{os.getuid()}-{int.from_bytes(own) % (2**61 - 1):x}"
    connection = _socket.socket(_socket.AF_UNIX)
    connection.settimeout(_SECONDS_TO_ANSWER)
    if connection.connect_ex(address):
        _start(address, own)
        connection.connect(address)
    server, request = _checked_peer(connection, own), sys.stdin.buffer.read()
    try:
        connection.sendall(request)
        connection.shutdown(_socket.SHUT_WR)
        reply = _all_from(connection) or bytes([_STOP]) + b"lastword: its authorizer crashed."
    except OSError as error:
        os.kill(server, 9)
        reply = bytes([_STOP]) + f"lastword: its authorizer failed ({error}).".encode()
    os.write(2, reply[1:])
    return reply[0]


if __name__ == "__main__":
    try:
        os._exit(main())
    except OSError:
        os._exit(1)
