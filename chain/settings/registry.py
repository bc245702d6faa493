"""Managed settings in the Windows registry, or in a `.reg` export of it."""

import re
import sys
from collections.abc import Mapping

from chain.errors import InputError, Place
from chain.settings.documents import Document, Source
from chain.settings.reading import decode, read_json
from chain.versions import Version

KEY = r"SOFTWARE\Policies\ClaudeCode"
_HIVES: Mapping[str, Source] = {"HKEY_LOCAL_MACHINE": "mdm", "HKEY_CURRENT_USER": "user-registry"}
_SOURCES = {f"{hive}\\{KEY}".upper(): source for hive, source in _HIVES.items()}
_LINE = re.compile(
    r'^[ \t]*(?:\[(?P<key>.*)\]|"Settings"[ \t]*=[ \t]*(?P<value>(?:.*\\\r?\n)*.*))', re.I | re.M
)
_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"\s*')
_BYTES = re.compile(r"hex\([12]\):([0-9a-f,\\\s]*)", re.I)


def read_export(file: str, content: bytes, version: Version) -> list[Document]:
    """The machine's and the user's `Settings` values in an export, whichever it holds."""
    text = decode(content)
    values: dict[Source, re.Match[str]] = {}
    source = None
    for found in _LINE.finditer(text):
        if found["key"] is not None:
            source = _SOURCES.get(found["key"].upper())
        elif source:
            values[source] = found
    if not values:
        hint = rf"Export it with `reg export HKLM\{KEY} FILE`."
        raise InputError(f"{file} has no `Settings` value under {KEY}", hint=hint)
    documents = []
    for source, found in values.items():
        line = text.count("\n", 0, found.start()) + 1
        document = Document("managed", file, source=source)
        document.text = text
        documents.append(read_json(document, _value(found["value"], Place(file, line)), version, line=line))
    return documents


def read_registry(version: Version) -> list[Document]:
    """The values in this host's own registry."""
    documents: list[Document] = []
    if sys.platform == "win32":
        import winreg

        for hive, source in _HIVES.items():
            try:
                with winreg.OpenKey(getattr(winreg, hive), KEY) as key:
                    text = winreg.QueryValueEx(key, "Settings")[0]
            except FileNotFoundError:
                continue
            documents.append(
                read_json(Document("managed", f"{hive}\\{KEY}", source=source), str(text), version)
            )
    return documents


def _value(written: str, place: Place) -> str:
    if string := _STRING.fullmatch(written):
        return re.sub(r'\\(["\\])', r"\1", string[1])
    if (listed := _BYTES.fullmatch(written)) and len(digits := re.sub(r"[,\\\s]", "", listed[1])) % 4 == 0:
        return bytes.fromhex(digits).decode("utf-16-le", "replace").rstrip("\0")
    raise InputError(
        "`Settings` is not a string that regedit could import",
        hint='Write it on one line with `\\"` for each quote, or export it again.',
        place=place,
    )
