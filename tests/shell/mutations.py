"""Seeded damage to text in any language: odd characters, its own tokens, raw bytes, repeats and cuts."""

import os
import re

#: Set these for a longer search, or for another one.
CASES = int(os.environ.get("LASTWORD_SHELL_CASES", "400"))
SEED = int(os.environ.get("LASTWORD_SHELL_SEED", "0"))

ODD = (
    *"\0\r\n\t\v\f\x1a\x1b\x1c\x7f\x85\xa0\xad\u200b\u2003\u2028\u202e\u3000\ufeff\ufdd0\udc80\ud800",
    *"\u2013\u2014\u2015\u2212\u2018\u2019\u201a\u201c\u201d\u201e\uff1b\u0130\u0131\u017f\u212a\u0663\xb2\xdf",
    *("\r\n", "\U0001f600", "e\u0301", "\ufdd00\ufdd0", "9" * 5000),
)
SHELL = (
    *"'\"\\`$(){}[]#;&|<> \n!=*~^:",
    *("\\\n", "$(", "<<", "${", "((", "))", "&&", "||", "{}", "$x", "=(", "**/", ">!", "2>&1", "<1-9>", "$'"),
    *(" if ", "; then ", "; fi", " end", "repeat 2 ", "noglob ", "$x[1]", "$x:h", "x='a b'; ", "x=(a b); "),
)
POWERSHELL = (
    *"'\"`$#@(){}[];|&,.<>-=:?!*+% \n",
    *(
        "$(x)",
        "; x ",
        "<#",
        "#>",
        "--% ",
        "$null ",
        " '' ",
        " @() ",
        "$x ",
        "::",
        "@'\n",
        "\n'@",
        "${",
        "`u{",
    ),
)
CMD = (*'"^%!&|()<>,;=@/\\: \n', "%CD%", "%%", " if exist a ", "call ", "2>&1", "^\n")
SQL = (
    *"'\"`[]();,.\\#$@ \n",
    *("--", "/*", "*/", "/**/", "-- a\n", "/*!", "$$", " where ", "''", " a ", "; select 1", "explain "),
)
PATCH = (*"+-* \n@/.~", "*** ", "\n*** End of File", "\n*** Move to: e", "\n@@", "\n ", "\n\n", "<<EOF\n")

_TOKEN = re.compile(r"\w+|\s+|.", re.S)


def mutated(random, text, tokens):
    """`tokens` are pieces of the language's syntax."""
    for _ in range(random.choice((1, 1, 2, 3))):
        text = _once(random, text, tokens)
    return text


def _once(random, text, tokens):
    pieces = _TOKEN.findall(text) if random.random() < 0.7 else list(text)
    at = random.randrange(len(pieces) + 1)
    end = min(at + random.randint(1, 4), len(pieces))
    match random.randrange(12):
        case 0 | 1 | 2 | 3:
            pieces[at : at + random.randrange(2)] = [random.choice(tokens)]
        case 4 | 5 | 6:
            pieces[at : at + random.randrange(2)] = [random.choice(ODD)]
        case 7:
            del pieces[at : end if random.random() < 0.7 else None]
        case 8:
            pieces[at:end] *= random.choice((2, 2, 3, 60))
        case 9:
            pieces[at:end] = [each.swapcase() for each in pieces[at:end]]
        case 10:
            return text.replace(*random.choice((("\n", "\r\n"), (" ", "\t"), (" ", "  "), ("; ", "\n"))))
        case _:
            data = bytearray(text.encode(errors="replace") or b" ")
            data[random.randrange(len(data))] = random.randrange(256)
            return data.decode(errors="surrogateescape")
    return "".join(pieces)
