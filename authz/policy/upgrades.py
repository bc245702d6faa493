"""Keeps a runtime working while the policies of a newer one, which it cannot load, are in place.

That is so for a session that began before an upgrade, and while a copy has brought `etc/` and not yet `opt/`.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from authz.policy.deployed import COPIES, SHIPPED, PolicySet, parse_set, read_set
from authz.policy.policies import Policies
from chain.errors import InputError
from chain.files import Files

#: The version of the runtime that holds this file, once it is installed.
_VERSION = Path(__file__).parent.parent.parent.parent


class _WithEarlierSet(Files):
    """A machine's files, with one set read in place of another. Any later set is read as it is."""

    def __init__(self, files: Files, unloadable: PolicySet, earlier: PolicySet) -> None:
        vars(self).update(vars(files))
        self._unloadable, self._earlier = unloadable, earlier.to_bytes()

    def read(self, path: str) -> bytes | None:
        content = super().read(path)
        is_unloadable = content and path.endswith(COPIES) and parse_set(content) == self._unloadable
        return self._earlier if is_unloadable else content


def across_upgrades(load: Callable[[Files], Policies], files: Files, folder: str) -> Callable[[], Policies]:
    """Like `load`, but a set in `folder` that came with another runtime gives way to the last that loaded."""
    last: PolicySet | None = None

    def load_or_keep() -> Policies:
        nonlocal last
        policies, found = load(files), None
        with suppress(OSError, ValueError, InputError):
            found = read_set(files, folder)
        places = (error.place for layer in policies.layers for error in layer.errors if error.place)
        if not any(place.file.startswith(files.shown(f"{folder}/{COPIES[0]}/")) for place in places):
            last = found
            return policies
        with suppress(OSError):
            last = last or parse_set((_VERSION / SHIPPED).read_bytes())
        return (
            load(_WithEarlierSet(files, found, last)) if found and found.with_runtime and last else policies
        )

    return load_or_keep
