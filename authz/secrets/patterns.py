"""Secrets in text that is no command: by shape, and by name in code, configuration and markup.

Every pattern takes time linear in the text, and is compiled only when a text has its keyword.
"""

import re
from collections.abc import Iterator

from authz.secrets.names import (
    KEYWORDS,
    TASK,
    Hint,
    Span,
    hint_of,
    is_no_name,
    is_secret,
    looks_like_password,
    looks_random,
)

_VENDOR_TOKENS = (
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    r"(?:gh[pousr]|github_pat|npm|hf|dop_v1|shp(?:at|ss)|whsec|lin_api|[sr]k_(?:live|test))_"
    r"(?=\w{0,30}?[A-Za-z0-9]{16})\w++",
    r"(?:sk|glpat|pypi|xapp|xox[a-z])-(?=[a-z_-]{0,40}[A-Z0-9])[\w-]{16,}",
    r"(?:AIza|ya29\.|hv[sb]\.|SG\.|AGE-SECRET-KEY-)[\w.-]{20,}",
    r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
)
#: Each kind, the keywords of which a text must have one, and a pattern whose last group is the secret.
_SHAPES = (
    (
        "private-key",
        ("private key",),
        r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----\s*+"
        r"""((?>\s*+(?:\\[rn]|[A-Z][\w-]{1,20}: [\w,-]++"""
        r"""|[\w+/=]{40,}+|[\w+/=]++(?= ?-----|[\r\n\\'"]|$)))++)""",
    ),
    ("token", ("_", "-", ".", "kia", "sia", "aiza"), rf"(?<![\w-])({'|'.join(_VENDOR_TOKENS)})"),
    (
        "token",
        ("hook", "/bot"),
        r"(?:slack\.com/(?:services|triggers)/|/api/webhooks/|/webhookb2/|telegram\.org/bot)([\w/:@-]{16,})",
    ),
    (
        "url-password",
        ("://",),
        r"""://[^\s/:@'"]{0,200}+:(?!\d++/|\$[{(A-Z_])([^\s'"`/]{1,500}|[^\s'"`@]{1,100})@""",
    ),
    ("url-password", ("://",), r"://([\w%-]{20,500}+)[@:](?!\d)"),
    ("url-password", ("@tcp(",), r"\w:([^\s:]{1,200})@tcp\("),
    ("header", ("bearer ",), r"(?i)\bbearer (?![a-z]{0,20}\b(?![-.]\w))([\w.~+/=-]{8,})"),
    (
        "password",
        ("password", "identified"),
        r"""(?i)\b(?:password|identified(?: with \w++)? by) N?'([^'\n]++)'""",
    ),
    ("password", ("identified",), r"""(?i)\bidentified by "?(?!password)([^\s'";]++)"""),
    (
        "password",
        ("auth(", "auth=("),
        r"""[aA]uth=?\([^,()\n]{1,200}+, ?["']([^"'\n]++)["']\)""",
    ),
    ("password", (".login(",), r"""\.login\([^,()\n]{1,200}+, ?["']([^"'\n]++)"""),
    (
        "password",
        ("create_user(", "create_superuser("),
        r"""\bcreate_(?:super)?user\((?:[^,()=\n]{1,200}+,){2} ?["']([^"'\n]++)""",
    ),
    ("password", ("bcrypt",), r"""\bbcrypt\.(?:hash|compare|check)\w*+\(b?["']([^"'\n]++)"""),
    ("password", ("login",), r"\blogin \S{1,100}+\s++password (\S++)"),
    (
        "password",
        ("ftp ", "| ftp", "|ftp"),
        r"""(?im)(?:^|[;'"]|\\n)[ \t]{0,40}+(?:(?:user|login) [^\s;'"\\]{1,100}+|(?:quote )?pass) """
        r"""["']?([^\s;'"\\]{1,100}+)(?=[;'"\r]|\\[rn]|$)""",
    ),
)
_LONG_WORD = r"(?<![\w+-])[\w+-]{32,}+|(?<![\w+/.~-])[A-Za-z0-9+][A-Za-z0-9+/]{39,}+"
#: What the model's providers call a tool call or a message.
_CALL_IDS = ("toolu_", "srvtoolu_", "tooluse_", "call_", "msg_")
_OPERAND = r"""(?:(?<=[\s'":])|(?<=['"]>))(?=[\w!#-]*?\d)\w[\w!#%^*+-]{9,}+(?=[\s'"@);]|:\*|$)"""

#: A quote before a space or a separator more likely closes a string than opens one.
_QUOTED = (
    r'''[bru@$]?(?:(?:"""|\'{3})(?P<a>[^"']++(?>["'](?!["'])[^"']*+)*+)|'''
    r""""(?![ ;|&])(?P<b>(?>[^"\\\n`$]|\\.|\$(?!\())++)"""
    r"""|'(?![ ;|&])(?P<c>[^'\n]++)|\\"(?P<d>[^"\\\n]++))"""
)
_BARE = r"""(?P<bare>(?>[^\s"'`;&|<>()\\\[\]{},]|\\[^"\nn]|[,;&](?![\w.-]*+[=:\s]|["']|$))++)"""
_VALUE = rf"(?:{_QUOTED}|{_BARE})"
#: What may stand between a name and its value.
_LINKS = (
    # A prompt that `expect` answers, and SQL's SET PASSWORD.
    r"""(?P<typed>:? ?"[;\s]{1,9}send (?:-- )?| (?:FOR|for) \S{1,100}+ = )(?=["'])""",
    # name: value, name = value, name: Type = value, name type = value
    r"""\\?["'`]?\]?(?:\??: ?[\w&\[\]<>.|?' ]{1,40}?(?= ?= ?["'\[])"""
    r"""| \{ get;[^{}]{0,30}+\}| string| ?\[\d*+\])?"""
    r"[ \t]{0,40}+(?P<sign>=>|<-|\|\|=|\?\?=|[:?]=|:(?!:)|=(?!=))[ \t]{0,40}+(?:(?<=: )(?:!!|&)\w++ )?",
    # The name is itself a value, and the secret is the next.
    r"""\\?["']?(?:,|(?>\n ++(?!value)\w++: [^\n]{1,80}+){1,3}+"""
    r"""| \{(?>\s++(?!default)\w++ *+= [^\n]{1,200}+){0,4}+)?\s{1,80}+\\?["']?"""
    r"""(?P<field>[Vv]alue|default)\\?["']? {0,20}+[:=] ?""",
    r"""(?P<call>["']\)\.(?:fill|type)\(|["'], ?|\(|["']\)? ?(?:\|\||\?\?|or) | (?:\|\||\?\?) )(?=["'])""",
)
_ELEMENT = (
    r"""["']?(?: [^<>\n]{0,200}+)?>(?:\s{0,80}+(?:<string>|<value>|<!\[CDATA\[))?"""
    r"\s*+([^<\n]+?)\s{0,80}+(?:</|\]\]>)"
)
_BLOCK = r"""["']?:[ \t]*+(?:[|>][+-]?)?\r?\n"""
_ITEM = r"""(?m)^[ \t]*+(?:- ++|(?P<key>[\w.-]++):(?: ++|$))?["']?(?P<item>[^\n"']*+)"""
#: How lastword itself says that a setting has the wrong type.
_WRONG_VALUE = r'`([^`]{1,200}+)` must [^`]{1,500}?not `"?([^`"]++)'
_SCHEME = r"(?i)(?:bearer|basic|token|digest|apikey|bot|negotiate) ++"


def shaped(text: str) -> Iterator[Span]:
    """The secrets that need no name. They may overlap."""
    lowered = text.lower()
    has_long_word = re.search(r"[\w+/.-]{19}", text)
    for kind, keywords, pattern in _SHAPES:
        if (has_long_word or kind != "token") and any(map(lowered.__contains__, keywords)):
            for found in re.finditer(pattern, text):
                if is_secret(found[found.lastindex or 0], Hint.STRONG):
                    yield Span(*found.span(found.lastindex or 0), kind)
    for found in re.finditer(_LONG_WORD, text) if has_long_word else ():
        if looks_random(found[0]) and not found[0].startswith(_CALL_IDS):
            yield Span(*found.span(), "random-text")


def passwords(command: str) -> Iterator[Span]:
    """The words and strings of a command that can hardly be anything else, whichever program gets them."""
    for found in re.finditer(_OPERAND, command):
        if is_no_name(found[0]):
            yield Span(*found.span(), "password")


def named(text: str) -> Iterator[Span]:
    """The values of names that hold a secret."""
    for found in re.finditer(_WRONG_VALUE, text) if "not `" in text else ():
        if is_secret(found[2], max(hint_of(found[1]), Hint.WEAK)):
            yield Span(*found.span(2), "named-value")
    done = 0
    for found in re.finditer(r"[\w.-]++", text) if re.search(KEYWORDS, text.lower()) else ():
        name, start = found[0], found.start()
        if start < done:
            continue
        if name in ("data", "stringData") and "kind: Secret" in text[max(start - 1000, 0) : start + 1000]:
            spans = _block(text, found, Hint.STRONG)
        elif hint := hint_of(name):
            if name.lower() in ("key", "sig", "signature") and text[start - 1 : start] in ("?", "&"):
                hint = Hint.STRONG
            spans = _block(text, found, hint) or _element(text, found, hint) or _linked(text, found, hint)
        else:
            continue
        yield from spans
        done = max(done, spans[-1].end) if spans else done


def _line_before(text: str, at: int) -> str:
    return text[max(at - 200, 0) : at].rpartition("\n")[2]


def _block(text: str, name: re.Match[str], hint: Hint) -> list[Span]:
    """What YAML indents beneath the name: text, a list or a mapping."""
    before = _line_before(text, name.start())
    if before.strip(" -\"'") or not (opening := re.compile(_BLOCK).match(text, name.end())):
        return []
    lines = re.compile(rf"(?: {{{len(before)}}}(?: |- )[^\n]*+\n?){{1,200}}").match(text, opening.end())
    is_data = name[0] in ("data", "stringData")
    return [
        Span(item.start("item"), item.start("item") + len(value), "named-value")
        for item in (re.compile(_ITEM).finditer(text, *lines.span()) if lines else ())
        for value in [item["item"].rstrip()]
        if is_secret(value, max(Hint.WEAK, hint_of(item["key"])) if item["key"] and not is_data else hint)
    ]


def _element(text: str, name: re.Match[str], hint: Hint) -> list[Span]:
    """The text of an XML element that has the name as its tag or attribute, or follows it in a plist."""
    if not re.search(r"<(?:\w++:|\w[^<>]*[\"']|key>|name>)?$", _line_before(text, name.start())[-80:]):
        return []
    at = _end_of(r"</(?:key|name)", text, name.end())
    found = re.compile(_ELEMENT).match(text, at, at + 5000)
    return [Span(*found.span(1), "named-value")] if found and is_secret(found[1], hint) else []


def _linked(text: str, name: re.Match[str], hint: Hint) -> list[Span]:
    link = next(filter(None, (re.compile(each).match(text, name.end()) for each in _LINKS)), None)
    if not link:
        return _unlinked(text, name, hint)
    # In a call that stores or types something, the string after a name is its value. In a list it is not.
    is_stored = re.search(r"""(?:put|set|fill|type)\w*\(["']#?$""", _line_before(text, name.start())[-40:])
    if link.lastgroup == "call" and not (
        is_stored
        or ")." in link[0]
        or name[0].rpartition(".")[2].isupper()
        or re.search(r"(?i)\bset|^x-|^auth", name[0])
    ):
        hint = Hint.WEAK
    if items := re.compile(r"[\[(][^\[\]()]{0,5000}+").match(text, link.end()):
        quoted = re.compile(r"""["']([^"'\n]*+)["']""").finditer(text, *items.span())
        return [Span(*each.span(1), "named-value") for each in quoted if is_secret(each[1], hint)]
    # In a shell, which has no spaces around `=`, a backtick starts a command.
    pattern = rf"`(?P<e>[^`$\n]++)`|{_VALUE}" if link[0].endswith(" = ") else _VALUE
    if not (found := re.compile(pattern).match(text, link.end())):
        return []
    start, end = found.span(found.lastgroup or 0)
    is_header = bool(re.search(r"(?i:authorization$|cookie$|^x-)|^[A-Z]\w*+-[A-Z]", name[0]))
    if found["bare"] and link.lastgroup == "sign":
        if is_header and link["sign"] == ":":
            end = _end_of(r"""(?>[^\n"'`\\|;&)]|; ?(?=[\w.-]++=))*+""", text, start)
        elif (stop := _end_of_bare(text, name, link, found)) is None:
            return []
        else:
            end = stop
    if scheme := re.compile(_SCHEME).match(text, start, end):
        start = scheme.end()
    value = text[start:end].removesuffix(":*").rstrip()
    if value.isdecimal() and "tokens" in name[0].lower():
        return []
    kind = "header" if is_header else "named-value"
    return [Span(start, start + len(value), kind)] if is_secret(value, hint) else []


def _unlinked(text: str, name: re.Match[str], hint: Hint) -> list[Span]:
    """A line of a name and a value, as in `#define` or redis.conf; or a YAML value that precedes its name."""
    before, found = _line_before(text, name.start()), None
    if re.fullmatch(r"\s*+(?:#define +)?", before) and re.search(r"_|\w(?i:pass|pw)|^password$", name[0]):
        found = re.compile(r"""(?m)[ \t]++["']?([^\s"'`]++)["']?\r?$""").match(text, name.end())
    elif re.fullmatch(r"\s*+name: [\"']?", before):
        at = name.start() - len(before)
        found = re.compile(r"""- value: ["']?([^\n"']++)["']?\n\Z""").search(text, max(at - 500, 0), at)
    elif hint is Hint.STRONG:
        # Failing all else, the next string on the line counts if it looks like a password.
        hint = Hint.WEAK
        found = re.compile(r"""["']?[^"'\n]{1,80}+["']([^"'\s]{8,200}+)["']""").match(text, name.end())
    return [Span(*found.span(1), "named-value")] if found and is_secret(found[1], hint) else []


def _end_of(pattern: str, text: str, start: int) -> int:
    found = re.compile(pattern).match(text, start)
    return found.end() if found else start


def _end_of_bare(text: str, name: re.Match[str], link: re.Match[str], found: re.Match[str]) -> int | None:
    """Where a value without quotes ends. None if it is code or prose."""
    value, (start, end) = found["bare"], found.span()
    is_tight = link[0] in ("=", "]=")
    if (
        link[0].startswith("= ")
        or value.endswith("$")
        or value.startswith(("id=", "type="))  # As in Docker's `--secret=id=npm,src=.npmrc`.
        or re.fullmatch(r"[A-Za-z_]++(?>\.[A-Za-z_]++)++", value)
        or re.fullmatch(TASK, name[0] + link[0] + value)
    ):
        return None
    if text.startswith(("(", "["), end) and re.fullmatch(r"[\w.]++", value):
        return end if looks_like_password(value) and is_tight else None
    # Configuration gives a line to each name, and the value is the rest of it.
    starts_line = re.fullmatch(r"[\s\d>+#→-]*+(?:export )?[\"']?", _line_before(text, name.start()))
    line = text[start : _end_of(r"(?>[^\r\n ]| (?!#))*+", text, start)].rstrip() if starts_line else ""
    is_one_word = line and " " not in line and not re.search(r"[\"',;]$|[&;]\w++=", line)
    is_phrase = link[0] == ": " and "pass" in name[0].lower() and re.fullmatch(r"[\w -]++", line)
    if is_phrase or (is_one_word and not (link[0] == " = " and value.isidentifier() and hint_of(value))):
        return start + len(line)
    if is_tight:
        return None if value.lower() == name[0].lower() else end
    ends_line = link[0] == ": " and "pass" in name[0].lower() and text[end : end + 1] in ("", "\r", "\n")
    return (
        end if ends_line or looks_like_password(value) or re.search(r"(?i)[a-z]{3}\d|^\d{4}", value) else None
    )
