"""Remembers secrets by salted digests, and finds them again in a text, in time linear in its length."""

import binascii
import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from urllib.parse import unquote_to_bytes

from authz.secrets.names import Span

#: A shorter value would be met by chance. It is also the width of the window that is moved over a text.
MIN_LENGTH = 8
#: Only a secret's end is digested, so that each try costs the same. Tokens differ most at their ends.
_TAIL = 32
_ENTRY = re.compile(r"([0-9a-f]{32}):(\d{1,9}):(\d{1,9}):([0-9a-f]{32})")
_LINE_BREAK = rb"\r?\n|\\n"
_BASE64 = rb"(?<![\w+/-])[\w+/-]{11,}+(?>(?:%s)[\w+/-]++)*+" % _LINE_BREAK
_HEX_GAP = rb"\\x|0x|[\s:.,-]"
_HEX = rb"[0-9a-fA-F]{2}(?>(?>%s){0,3}+[0-9a-fA-F]){14,}+" % _HEX_GAP
_ESCAPED = rb"\\(?:u00|x)([0-9a-fA-F]{2})|\\(.)"
_URL_SAFE = bytes.maketrans(b"-_", b"+/")


class Digests:
    """An entry is `salt:window:length:digest`. `window`, 20 bits, says where a digest is worth computing."""

    def __init__(self) -> None:
        self.entries: set[str] = set()
        self._by_salt: dict[bytes, dict[int, dict[int, set[bytes]]]] = {}

    def entry_for(self, value: str) -> str:
        """For a value of at least MIN_LENGTH bytes."""
        if not self._by_salt:
            self._by_salt[os.urandom(16)] = {}
        salt, data = next(iter(self._by_salt)), _encoded(value)
        window = memoryview(data[-_TAIL:][:MIN_LENGTH]).cast("Q")[0] % _modulus(salt)
        return f"{salt.hex()}:{window}:{len(data)}:{_digest(data[-_TAIL:], salt).hex()}"

    def add(self, entries: Iterable[str]) -> None:
        """Raises ValueError for a damaged entry."""
        for entry in set(entries) - self.entries:
            if not (parts := _ENTRY.fullmatch(entry)):
                raise ValueError("a secret's digest is damaged")
            windows = self._by_salt.setdefault(bytes.fromhex(parts[1]), {})
            windows.setdefault(int(parts[2]), {}).setdefault(int(parts[3]), set()).add(
                bytes.fromhex(parts[4])
            )
            self.entries.add(entry)

    def found_in(self, text: str) -> list[Span]:
        """Where a secret stands. For an encoded one, that is all of the encoded word."""
        if not self.entries or len(text) < MIN_LENGTH:
            return []
        data = _encoded(text)
        decoded = [
            (found.span(), each)
            for found, once in _decodings(data)
            for each in (once, *(twice for _, twice in _decodings(once)))
        ]
        pieces = [data, *(each for _, each in decoded)]
        ends = list(accumulate(len(piece) + 1 for piece in pieces))
        places = {
            decoded[at - 1][0] if (at := bisect_right(ends, end - 1)) else (max(end - length, 0), end)
            for end, length in self._matches(b"\0".join(pieces))
        }
        if places and not text.isascii():
            starts = list(accumulate((len(_encoded(char)) for char in text), initial=0))
            places = {(bisect_right(starts, a) - 1, bisect_right(starts, b) - 1) for a, b in places}
        return [Span(start, end, "read-secret") for start, end in places]

    def _matches(self, data: bytes) -> Iterator[tuple[int, int]]:
        """The end and the length of each."""
        for salt, windows in self._by_salt.items():
            remainder = _modulus(salt).__rmod__
            for offset in range(MIN_LENGTH):
                size = (len(data) - offset) // MIN_LENGTH * MIN_LENGTH
                row = list(map(remainder, memoryview(data)[offset : offset + size].cast("Q")))
                for number, window in () if windows.keys().isdisjoint(row) else enumerate(row):
                    start = offset + number * MIN_LENGTH
                    for length, digests in windows[window].items() if window in windows else ():
                        end = start + min(length, _TAIL)
                        if _digest(data[start:end], salt) in digests:
                            yield end, length


def _decodings(data: bytes) -> Iterator[tuple[re.Match[bytes], bytes]]:
    """Each run that could be an encoding, with what it decodes to from each place at which it could start."""
    for found in re.finditer(_BASE64, data):
        run = re.sub(_LINE_BREAK, b"", found[0]).translate(_URL_SAFE)
        for part in (run[skipped:] for skipped in range(4)):
            yield found, binascii.a2b_base64(part + b"A" * (-len(part) % 4))
    for found in re.finditer(_HEX, data):
        run = re.sub(_HEX_GAP, b"", found[0])
        for part in (run, run[1:]):
            yield found, binascii.a2b_hex(part[: len(part) // 2 * 2])
    for found in re.finditer(rb"\S{8,}+", data) if re.search(rb"[%+\\]", data) else ():
        word = found[0]
        if b"%" in word:
            yield found, unquote_to_bytes(word)
        if b"+" in word:
            yield found, unquote_to_bytes(word.replace(b"+", b" "))
        if b"\\" in word:
            yield found, re.sub(_ESCAPED, lambda each: each[2] or binascii.a2b_hex(each[1]), word)


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _modulus(salt: bytes) -> int:
    return 2**20 + int.from_bytes(salt) % 2**20 | 1


def _digest(data: bytes, salt: bytes) -> bytes:
    from hashlib import blake2b

    return blake2b(data, digest_size=16, salt=salt).digest()
