"""The secrets in a credential file or an environment that are distinctive enough to watch for."""

import binascii
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

from authz.secrets.digests import MIN_LENGTH
from authz.secrets.names import Hint, hint_of, is_secret, looks_like_password, looks_random
from authz.secrets.search import secrets_in

_SETTING = (
    r"""(?m)^[ \t#]*+(?:export |declare -\w++ |set )?["']?([\w./:@-]*?\w)["']?[ \t]*+(?:=|: )[ \t]*+"""
    r"""(?:"((?>[^"\\\n]|\\.)*+)"|'([^'\n]*+)'|((?>\S| (?![ #]))*+))"""
)
#: The names of values that are no secret, however random they look.
_PUBLIC = (
    r"(?i)public|publishable|(?:^|[_.-]|(?-i:(?=[A-Z][a-z])))(?:s?ids?|uuid|sha|commit|hash|rev|revision|version|"
    r"name|user|username|email|host|hostname|region|bucket|project|account|org|tenant|model|image|tag|branch|"
    r"database|db|domain|url|uri|path|dir|file|sock|arn|fingerprint|address)$"
)
#: Like `PASSWORD_HASHER` and `JIRA_PROJECT_KEY`, whose values are often plain names.
_MAY_BE_A_SETTING = (
    r"(?i)^password[_.-]|^(?!.*(?:secret|api|access|private|crypt|sign|master|auth|jwt)).*keys?$"
)
_PLACEHOLDER = (
    r"(?i)your|change|replace|example|placeholder|dummy|todo|xxxx|insert|here$|\$\{|^(?:pass(?:word)?|secret|"
    r"admin|root|test|postgres|dev)[\W_]?\d{0,6}\W?$"
)


def values_in(text: str) -> set[str]:
    """Each has at least MIN_LENGTH characters."""
    # Tools put a line's number before it.
    text = re.sub(r"(?m)^ *+\d++[\t→:]", "", text.replace("\r\n", "\n").replace("\0", "\n"))
    found: set[str] = set()
    public: set[str] = set()
    for setting in re.finditer(_SETTING, text):
        name, value = setting[1], setting[setting.lastindex or 0].rstrip()
        if _is_secret_setting(name, value):
            found |= {value, re.sub(r"\\(.)", r"\1", value)}
        elif re.search(_PUBLIC, name) or hint_of(name):
            public.add(value)
    for start, end, kind in secrets_in(text):
        value = text[start:end]
        if "\n" in value or kind == "private-key":
            found.update(re.findall(r"[\w+/=]{32,}+", value.replace("\\n", "\n")))
        elif kind != "random-text":
            found |= {value, unquote(value) if kind == "url-password" else value}
    found.update(re.findall(r"(?m)^[^:\s]++:(?:\d++|\*):[^:\s]++:[^:\s]++:(\S++)$", text))  # .pgpass
    if len(words := text.split(maxsplit=2)) == 1 and not re.search("[=:].", words[0].rstrip("=")):
        found.update(filter(looks_like_password, words))
    found |= {plain for value in found for plain in _decoded(value)}
    return set(filter(_is_distinctive, found - public))


def _is_secret_setting(name: str, value: str) -> bool:
    """An address is none, though it may have a password in it."""
    hint = hint_of(name)
    if re.match(r"\w++://|[\w./-]+\.(?:json|pem|key|txt|p12|ya?ml)$", value):
        return False
    if re.search("(?i)public|publishable", name) and not re.search("(?i)secret|pass|private", name):
        return False
    if hint is Hint.STRONG and re.search(r"(?i)pass|(?:secret|token|key)s?$", name):
        is_a_name = re.search(_MAY_BE_A_SETTING, name) and re.fullmatch(
            r"(?>[^\W_]{1,12}+(?:[_./:-]|$))++", value
        )
        return looks_like_password(value) if is_a_name else is_secret(value, hint)
    if hint is Hint.STRONG or (hint and not re.search(_PUBLIC, name)):
        return looks_like_password(value)
    # Under a name that says nothing, a value in one case or with a prefix is more likely a hash or an id.
    is_id = (
        re.search(_PUBLIC, name)
        or re.match(r"0x|[a-z]{2,8}_", value)
        or re.search("[;,]|=.", value.rstrip("="))
    )
    return not is_id and looks_like_password(value) and looks_random(value)


def _decoded(value: str) -> Iterator[str]:
    """Kubernetes and Docker keep secrets in base64."""
    with suppress(ValueError):
        if (plain := binascii.a2b_base64(value, strict_mode=True).decode("ascii").strip()).isprintable():
            yield from (plain, plain.partition(":")[2])


def _is_distinctive(value: str) -> bool:
    """A default like `postgres` or `changeme` is also a word of honest commit messages."""
    if len(value) < MIN_LENGTH or (re.search(_PLACEHOLDER, value) and not looks_random(value)):
        return False
    is_words = re.fullmatch(r"[a-z_ .-]++|[A-Z_]++|[A-Z][a-z]++|\d++", value)
    return len(value) >= 16 if is_words else True
