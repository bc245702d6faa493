"""The policies that a deployment installs, as one set in one file of their layer's folder.

A copy that adds files and deletes none then still replaces the whole set. `cp` empties a file before it
writes it, so there is a spare, and at any moment one of the two is whole.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from chain.errors import InputError
from chain.files import Files

COPIES = ("deployed.json", "deployed.spare.json")
#: Beside the folder. It lists the loose files that lastword 0.1.0 installed, which a set supersedes.
OLD_RECEIPT = "deployment.json"
#: In a version of the runtime, the set that it was shipped with.
SHIPPED = "policies.json"
_FORMAT = 1
#: A copy may reach the spare while we turn to it from the other.
_ROUNDS = 3


class PolicySet(NamedTuple):
    #: Each file's content, by its relative path.
    files: Mapping[str, bytes]
    #: It was deployed together with a runtime on which it loads.
    with_runtime: bool = False

    @property
    def digest(self) -> str:
        return _sha256(ascii(sorted(self.files.items())).encode()).hex()[:16]

    def to_bytes(self, *, sealed: bool = True) -> bytes:
        """A snapshot's copy is not `sealed` with its digest, since names in it are replaced afterwards."""
        lines = {n: c.decode(errors="surrogateescape").split("\n") for n, c in sorted(self.files.items())}
        note = "Written by `lastword deploy`. Do not edit it: put your own policies beside it."
        head = {
            "format": _FORMAT,
            "note": note,
            "digest": sealed and self.digest,
            "with_runtime": self.with_runtime,
        }
        return padded(json.dumps({**head, "files": lines}, indent=1))


def repair(layer: str, file: str) -> str | None:
    """How to put right a file that is a layer's set, or in it. Those are never edited."""
    if COPIES[0] not in file or layer not in ("managed", "user"):
        return None
    command = f"lastword deploy{' --user' * (layer == 'user')} --policies-only --policy PATH --apply"
    return f"`{command}` writes the policies anew{', as does a bundle' * (layer == 'managed')}."


def padded(text: str) -> bytes:
    """rsync skips a file whose size and second are unchanged, so the size depends on the content."""
    return (text + " " * _sha256(text.encode())[0] + "\n").encode()


def read_set(files: Files, folder: str) -> PolicySet | None:
    """None if no set has arrived in `folder`. Raises OSError or ValueError if no copy is whole."""
    for _ in range(_ROUNDS):
        contents = []
        for name in COPIES:
            contents.append(content := files.read(f"{folder}/{name}"))
            if content and (found := parse_set(content)):
                return found
        if None in contents and not any(contents):
            return None
    raise ValueError("both copies are damaged, or were written by a newer lastword")


@lru_cache(maxsize=4)
def parse_set(content: bytes) -> PolicySet | None:
    try:
        written = json.loads(content)
        files = {
            n: "\n".join(lines).encode(errors="surrogateescape") for n, lines in written["files"].items()
        }
        found = PolicySet(files, written.get("with_runtime") is True)
        return found if written["format"] == _FORMAT and written["digest"] in (found.digest, False) else None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def superseded(files: Files, folder: str, by: PolicySet) -> set[str]:
    """The relative paths of the loose files that repeat one of the set, or that 0.1.0 installed."""
    digests = [(name, _sha256(content).hex()) for name, content in by.files.items()]
    with suppress(OSError, InputError, ValueError, LookupError, TypeError, AttributeError):
        listed = json.loads(files.read(f"{folder.rpartition('/')[0]}/{OLD_RECEIPT}") or b"{}")["policies"]
        digests += [(path.partition("/lastword/policies/")[2], digest) for path, digest in listed.items()]
    found = set()
    for name, digest in digests:
        with suppress(OSError, InputError):
            if (content := files.read(f"{folder}/{name}")) is not None and _sha256(content).hex() == digest:
                found.add(name)
    return found


def _sha256(content: bytes) -> bytes:
    # Loading OpenSSL takes 2 ms, which a machine with no deployed set need not wait for.
    from hashlib import sha256

    return sha256(content).digest()
