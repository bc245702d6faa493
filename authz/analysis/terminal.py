"""Text for a terminal. Users' text goes through `plain`, so that it shows no secret and no escape."""

import json
import os
import re
import shutil
import sys
from collections.abc import Sequence

from authz.secrets import masked
from chain.errors import Place
from chain.trace import Json

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "magenta": 35, "cyan": 36}
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200b-\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

#: The colour of each decision, outcome and severity.
COLOURS = {
    **dict.fromkeys(("allow", "runs", "pass"), "green"),
    **dict.fromkeys(("ask", "asks", "medium"), "yellow"),
    **dict.fromkeys(("deny", "stops", "high", "fail"), "red"),
    **dict.fromkeys(("answered", "low", "info"), "cyan"),
    "unknown": "magenta",
}


def plain(text: object, limit: int | None = None) -> str:
    """One line without secrets, with control and direction characters spelled out, cut to `limit`."""
    line = masked(str(text))
    if limit is not None and len(line) > limit:
        line = line[: limit - 3] + "..."
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), line)


def json_text(value: Json, indent: int | None = None) -> str:
    """JSON for output, without secrets."""
    return json.dumps(masked(value), indent=indent)


def styled(text: object, *styles: str) -> str:
    """`plain(text)`, in the given styles when a terminal is reading."""
    if not styles or not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        return plain(text)
    return f"\x1b[{';'.join(str(_CODES[style]) for style in styles)}m{plain(text)}\x1b[0m"


def show_progress(doing: str) -> None:
    """One line on standard error that the next replaces, if that is a terminal. An empty one clears it."""
    if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        width = shutil.get_terminal_size().columns
        print(f"\r\x1b[K{plain(doing, width - 2)}", end="", file=sys.stderr, flush=True)


def shortened(place: Place) -> str:
    """A place without its column, and relative to the current folder if it lies within."""
    return str(Place(place.file.removeprefix(os.getcwd() + os.sep), place.line))


def listed(words: Sequence[str]) -> str:
    """Like `a, b and c`."""
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
