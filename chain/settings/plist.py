"""Managed preferences on macOS: a property list, or the profile that installs one."""

import json
import plistlib
from xml.parsers import expat

from chain.errors import InputError, Place
from chain.jsontext import JsonPath, lookup
from chain.settings.accept import accept
from chain.settings.documents import Document
from chain.trace import Json
from chain.versions import Version

DOMAIN = "com.anthropic.claudecode"


def read_plist(document: Document, content: bytes, version: Version) -> Document:
    """Read an XML or binary property list into `document`."""
    is_xml = not content.startswith(b"bplist")
    document.text = content.decode("utf-8-sig", "replace") if is_xml else ""
    try:
        # Claude Code has the list converted to JSON, which fails on dates and data.
        top = json.loads(json.dumps(plistlib.loads(content)))
    except Exception as error:  # plistlib documents no closed set of errors.
        place = Place(document.file, getattr(error, "lineno", None))
        reason = f"it is not a property list of JSON values ({error})"
        return document.ignore(reason, "Check it with `plutil`.", place)
    if not isinstance(top, dict):
        return document.ignore("it does not hold a dictionary", "Put the settings inside `<dict>`.")
    base = _payload(document, top) if "PayloadContent" in top else ()
    found = _positions(content) if is_xml else {}
    document.positions = {path[len(base) :]: at for path, at in found.items() if path[: len(base)] == base}
    written = {key: value for key, value in lookup(top, *base).items() if not key.startswith("Payload")}
    return accept(document, written, version)


def _payload(document: Document, profile: Json) -> JsonPath:
    payloads = profile["PayloadContent"]
    for index, payload in enumerate(payloads if isinstance(payloads, list) else ()):
        if lookup(payload, "PayloadType") == DOMAIN:
            return ("PayloadContent", index)
        forced: JsonPath = ("PayloadContent", DOMAIN, "Forced", 0, "mcx_preference_settings")
        if isinstance(lookup(payload, *forced), dict):
            return ("PayloadContent", index, *forced)
    raise InputError(
        f"{document.file} has no payload for `{DOMAIN}`", hint="Check that it is the right profile."
    )


def _positions(content: bytes) -> dict[JsonPath, tuple[int, int]]:
    parser = expat.ParserCreate()
    found: dict[JsonPath, tuple[int, int]] = {}
    #: For each open container, the key or index of the member being read.
    path: list[str | int] = []
    text: list[str] = []
    key_at = (1, 1)

    def start(tag: str, _: object) -> None:
        nonlocal key_at
        here = (parser.CurrentLineNumber, parser.CurrentColumnNumber + 1)
        text.clear()
        if tag == "key":
            key_at = here
        elif tag != "plist":
            if path and isinstance(path[-1], int):
                path[-1] += 1
            found[tuple(path)] = key_at if path and isinstance(path[-1], str) else here
            if tag in ("dict", "array"):
                path.append("" if tag == "dict" else -1)

    def end(tag: str) -> None:
        if tag == "key":
            path[-1] = "".join(text)
        elif tag in ("dict", "array"):
            path.pop()

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = text.append
    parser.Parse(content, True)
    return found
