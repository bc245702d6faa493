"""Places in users' files, and the error that points at one."""

import errno
from typing import NamedTuple

#: The error numbers of a full disk, a quota and a limit on a file's size.
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Place(NamedTuple):
    """A position in a file, by its path on the machine described. Lines and columns count from 1."""

    file: str
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        return ":".join(str(part) for part in self if part is not None)


class InputError(Exception):
    """Input that lastword cannot use. The message names the cause, and the hint the next step."""

    def __init__(self, message: str, *, hint: str | None = None, place: Place | None = None) -> None:
        super().__init__(f"{place}: {message}" if place else message)
        self.message = message
        self.hint = hint
        self.place = place


def check_format(found: object, newest: int, place: Place | None, key: str = "format") -> None:
    """Raises InputError unless the version field `key` of one of our files has a format that we read."""
    if type(found) is not int or found < 1:
        import json

        shown = json.dumps(found, default=str, ensure_ascii=False)[:40]
        hint = f"Write it as {newest}, with no quotes or decimal point."
        raise InputError(f"`{key}` must be a whole number from 1, not `{shown}`", hint=hint, place=place)
    if found > newest:
        message = f"it has format {found}, and this lastword reads up to {newest}"
        raise InputError(message, hint="If a newer lastword wrote it, upgrade lastword.", place=place)
