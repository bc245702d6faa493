"""Backslash escapes, as `$'...'`, `printf` and `echo -e` read them."""

import re

_ESCAPE = r"\\(?:({octal})|x([0-9a-fA-F]{{1,2}})|u([0-9a-fA-F]{{1,4}})|U([0-9a-fA-F]{{1,8}})|c([@-_a-z])|(.))"
_NAMED = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))
_LAST_CODE_POINT = 0x10FFFF


def unescape(text: str, *, echo: bool = False) -> str:
    """`echo` writes an octal escape with a leading zero."""
    octal = "0[0-7]{0,3}" if echo else "[0-7]{1,3}"
    return re.sub(_ESCAPE.format(octal=octal), _character, text) if "\\" in text else text


def _character(escape: re.Match[str]) -> str:
    octal, byte, short, long, control, other = escape.groups()
    if octal:
        return chr(int(octal, 8) & 0xFF)
    if digits := byte or short or long:
        code = int(digits, 16)
        return chr(code) if code <= _LAST_CODE_POINT and not 0xD800 <= code <= 0xDFFF else "\ufffd"
    return chr(ord(control) & 0x1F) if control else _NAMED.get(other, escape[0])
