"""An ignore: findings that someone has accepted, for a stated reason."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from chain.errors import Place


class Ignore(NamedTuple):
    """Covers one kind of finding: all, or those in files that fit `file` whose message has `containing`."""

    id: str
    reason: str
    file: str = "*"
    containing: str = ""

    def fits(self, kind: str, place: Place | None, message: str) -> bool:
        file = place.file if place else ""
        in_file = fnmatchcase(file, self.file) or fnmatchcase(file.replace("\\", "/"), f"*/{self.file}")
        return kind == self.id and in_file and self.containing in message
