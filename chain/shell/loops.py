"""A loop over every file that picks among them is a filter, as a `find` with a test is."""

import re

from chain.shell.syntax import Compound, Script, walk

#: The end of a word or a line that stands for all that is in a folder.
EVERY_NAME = re.compile(r"(?:^|(?<=/))\*\*?(?=/?$)", re.M)

_TESTS = ("[", "[[", "test", "grep", "cmp", "diff")
#: Asking whether each is there, or sparing one name, picks nearly all.
_PICKS_ALL = re.compile(r"(?:\[\[?|test) +(?:(?:! +)?-[defw] +\S+|\S+ +!= +[^\s*]+)(?: +\]\]?)?")


def picks_among_items(body: Script) -> bool:
    for command in walk(body):
        if isinstance(command, Compound) and command.kind == "case":
            return True
        if isinstance(command, Compound) and command.kind == "if":
            test = command.bodies[0][0].source
        elif command.source.partition(" ")[0] in _TESTS:
            test = command.source
        else:
            continue
        if not _PICKS_ALL.fullmatch(test):
            return True
    return False
