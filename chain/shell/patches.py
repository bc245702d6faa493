"""The files in a patch of the `*** Begin Patch` kind, which OpenAI's models write."""

from typing import NamedTuple

_ADD, _DELETE, _UPDATE, _MOVE = "*** Add File: ", "*** Delete File: ", "*** Update File: ", "*** Move to: "
#: Unicode's White_Space. `str.strip` would also take four control characters.
_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


class FileChange(NamedTuple):
    """What a patch does to one file. A move is a deletion and a change of the new path."""

    path: str
    deletes: bool
    creates: bool
    removed: list[str]
    added: list[str]


def path_of(name: str) -> str:
    """The file that Codex opens by this name. It drops tabs and line breaks, and does not expand or trim."""
    path = name.translate(dict.fromkeys(b"\t\r\n"))
    return f"./{path}" if path[:1] == "~" or path[:1].isspace() else path


def changes_in(patch: str) -> list[FileChange]:
    """Every file that it names, even in a patch that would be refused as malformed."""
    changes: list[FileChange] = []
    is_updating = False
    for raw in patch.split("\n"):
        # Within an update, a line that starts with a space is context.
        line = raw.rstrip(_SPACE) if is_updating else raw.strip(_SPACE)
        if header := next((each for each in (_ADD, _DELETE, _UPDATE, _MOVE) if line.startswith(each)), None):
            if header == _MOVE and changes:
                # After a file's first change, Codex may ignore the move and keep the change.
                old = changes[-1] if changes[-1].added or changes[-1].removed else changes.pop()
                changes.append(FileChange(old.path, True, False, [], []))
            path = path_of(line.removeprefix(header))
            changes.append(FileChange(path, header == _DELETE, header == _ADD, [], []))
            is_updating = header in (_UPDATE, _MOVE)
        elif changes and raw.startswith(("+", "-")):
            (changes[-1].added if raw[0] == "+" else changes[-1].removed).append(raw[1:])
    return changes
