"""Places in users' files, and the error that points at one."""

from typing import NamedTuple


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
