"""What a secret looks like in text. Every pattern takes time linear in the text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

#: The end of a name that holds a secret: `DB_PASSWORD`, `apiKey`, `--client-secret`.
_NAME = (
    r"(?:pass(?:word|wd|phrase)|secret|token|credentials?|(?:api|access|private|account|license|signing)key"
    r"|(?<=[_.-])(?:pwd|pw|pat|dsn)|(?<=\w[_.-])key|(?<![a-z])(?:pass|auth)|(?<=[?&])(?:key|sig)|signature"
    r"|secret_key_base)(?:[_-]?(?:\d{1,2}|value|string|prod|live|dev|test))?"
)
#: A value as the shell or JSON would end it. Expansions are left, so that redaction hides no command.
_VALUE = (
    r"""(?:\$?'(?P<single>(?! )[^'\n]++)|"(?P<double>(?! |\$[{A-Z_])(?:[^"\\`$\n]|\\.|\$(?!\())++)"""
    r"""|\\"(?P<escaped>[^"\\`\n]++)"""
    r"""|(?P<bare>(?![$=])(?:[^\s"'`;&|<>()\\$]|\\[^"\n]|\$(?!\())++))"""
)
#: Up to 300 more characters of the same command.
_SAME_COMMAND = r"\b[^\n;|&]{0,300}?\s"

_VENDOR_TOKENS = (
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    r"(?:gh[pousr]|github_pat|npm|hf|dop_v1|shp(?:at|ss)|whsec|lin_api|[sr]k_(?:live|test))_\w{16,}",
    r"(?:sk|glpat|pypi|xapp|xox[a-z])-(?=[a-z_-]{0,40}[A-Z0-9])[\w-]{16,}",
    r"(?:AIza|ya29\.|hv[sb]\.|SG\.|AGE-SECRET-KEY-)[\w.-]{20,}",
    r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
)


class _Rule(NamedTuple):
    kind: str
    #: The pattern is tried only on text that has one of these, in lower case. None: on any text.
    keywords: tuple[str, ...] | None
    #: Its last group is the secret.
    pattern: str


_NAME_KEYWORDS = ("pass", "secret", "token", "credential", "key", "pw", "pat", "dsn", "auth", "sig")
_RULES = (
    _Rule(
        "private-key",
        ("private key",),
        r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----\s*+"
        r"""((?:\s*+(?:\\[rn]|[A-Z][\w-]{1,20}: [\w,-]++"""
        r"""|[\w+/=]{40,}+|[\w+/=]++(?= ?-----|[\r\n\\'"]|$)))++)""",
    ),
    _Rule("token", None, rf"(?<![\w-])({'|'.join(_VENDOR_TOKENS)})"),
    _Rule(
        "token", ("hooks", "/bot"), r"(?:slack\.com/services/|/api/webhooks/|telegram\.org/bot)([\w/:-]{16,})"
    ),
    _Rule("url-password", ("://",), r"""://[^\s/:@'"]{0,200}+:(?!\$)([^\s/'"`]{1,500})@"""),
    _Rule("url-password", ("://",), r"://([\w%-]{20,500}+)[@:](?!\d)"),
    _Rule(
        "header",
        ("authorization", "cookie"),
        r"""(?i)(?:authorization|cookie)\\?["']?[ ]?[:=][ ]?\\?["']?(?:(?:bearer|basic|token)[ ])?+"""
        r"""([^\s"'`\\$][^\n"'`\\$|]*+)""",
    ),
    _Rule("header", ("curl",), rf"\bcurl{_SAME_COMMAND}(?:-b|--cookie) (?=\S{{1,100}}=){_VALUE}"),
    _Rule("header", ("bearer ",), r"(?i)\bbearer ([\w.~+/=-]{12,})"),
    _Rule(
        "named-value",
        _NAME_KEYWORDS,
        rf"""(?i){_NAME}\\?["']?\]?[ \t]{{0,8}}(?:=>|[:=])[ \t]{{0,8}}{_VALUE}""",
    ),
    _Rule(
        "named-value",
        _NAME_KEYWORDS,
        rf"(?i)(?:\s--?[\w-]{{0,40}}?|\sset [\w./:-]{{0,80}}?){_NAME} +(?!-){_VALUE}",
    ),
    _Rule("password", ("password", "identified"), rf"(?i)\b(?:password|identified by) (?=['\"]){_VALUE}"),
    _Rule("password", ("machine",), rf"\blogin \S{{1,100}}\s+password {_VALUE}"),
    _Rule(
        "password",
        ("curl", "http"),
        rf"""\b(?:curl|https?(?= )){_SAME_COMMAND}(?:-[a-zA-Z]{{0,6}}[ua]|--(?:proxy-)?user|--auth)"""
        rf"""[ =]?["']?[^\s:'"]{{0,100}}+:(?!//){_VALUE}""",
    ),
    _Rule(
        "password", ("mysql", "maria", "7z"), rf"\b(?:mysql\w{{0,8}}|mariadb|7z\w?){_SAME_COMMAND}-p{_VALUE}"
    ),
    _Rule("password", ("sshpass",), rf"\bsshpass +-p ?{_VALUE}"),
    _Rule("password", ("login", "mongo"), rf"\b(?:login|mongo\w{{0,8}}){_SAME_COMMAND}-p +{_VALUE}"),
    _Rule("password", ("redis-cli",), rf"\bredis-cli{_SAME_COMMAND}-a +{_VALUE}"),
    _Rule("password", ("zip", "sqlcmd"), rf"\b(?:(?:un)?zip|sqlcmd){_SAME_COMMAND}-P +{_VALUE}"),
    _Rule(
        "password", ("secret",), rf"\bsecrets?(?:manager)?{_SAME_COMMAND}(?:-b|--body|--value)[ =]{_VALUE}"
    ),
    _Rule("password", ("--from-literal",), rf"--from-literal[ =][\w.-]{{1,100}}={_VALUE}"),
    _Rule(
        "password",
        ("passw", "sudo -", "-token"),
        rf"""\b(?:echo|printf) (?:-n |'?%s'? )?{_VALUE}["']? ?\|[^\n;|&]{{0,300}}?"""
        r"(?:--password-stdin|--with-token|passwd|sudo -S)",
    ),
)
#: A match that reaches the next command took a closing quote for an opening one, and is cut there.
_NEXT_COMMAND = r"[;&|]\s*+[\w./-]++\s"
_SECRET_FIELD = rf"(?i)(?:{_NAME}s?|authorization|cookie)$"
_LONG_WORD = r"(?<![\w+-])[\w+-]{32,}+|(?<![\w+/.~-])[A-Za-z0-9+][A-Za-z0-9+/]{39,}+"
_CHANGE_OF_CLASS = r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9])|[0-9](?=[A-Za-z])"


def names_a_secret(field: str) -> bool:
    """Whether a field of this name holds a secret, whatever its value looks like."""
    return bool(re.search(_SECRET_FIELD, field[-100:]))


def secrets_in(text: str) -> Iterator[tuple[int, int, str]]:
    """The start, end and kind of each likely secret. They may overlap."""
    lowered = text.lower()
    for kind, keywords, pattern in _RULES:
        if keywords is None or any(map(lowered.__contains__, keywords)):
            for found in re.finditer(pattern, text):
                start, end = found.span(found.lastindex or 0)
                command = re.search(_NEXT_COMMAND, text[start:end])
                end = start + command.start() if command else end
                if start < end:
                    yield start, end, kind
    for found in re.finditer(_LONG_WORD, text):
        if _looks_random(found[0]):
            yield *found.span(), "random-text"


def _looks_random(word: str) -> bool:
    """Hashes have one case, and names change between cases and digits far less often than keys do."""
    mixed = word != word.lower() and word != word.upper()
    return mixed and len(re.findall(_CHANGE_OF_CLASS, word)) * 4 >= len(word)
