"""Which names hold a secret, and which values could be one."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

#: A plain word, so that a masked command still parses as it did.
MARK = "REDACTED"
#: Every name that may hold a secret has one of these, in lower case.
KEYWORDS = "pass|pw|psk|secret|token|cred|key|auth|sig|cookie|dsn|salt|bearer|otp|pat(?![a-z])|pin(?![a-z])"


class Span(NamedTuple):
    """Where a secret stands in a text, and how it was recognised."""

    start: int
    end: int
    kind: str


class Hint(IntEnum):
    """What a name says about its value."""

    NONE = 0
    #: It is a secret if it looks like one.
    WEAK = 1
    STRONG = 2


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PASSWORD = r"pass(?:word|wd|phrase|code)s?$|secrets?$|(?:api|access|private|secret|auth|master|shared)keys?$"
_TOKEN = (
    r"tokens?$|(?<!by)(?<!com)(?<!sur)(?<!ask)pass$|"
    r"^(?:credentials?|creds|(?:root|bind|admin|db)?pwd?|psk|pat|dsn|cookies?|t?otp)$|auth$"
)
_WEAK = word_set("key keys sig signature salt bearer pin")
_KINDS_OF_KEY = word_set(
    "api access account admin app application client deploy encryption functions hmac jwt licence license "
    "master private service session shared signing storage subscription webhook"
)
#: After the telling word, these name something about the secret. Before it, those below do.
_ABOUT = word_set(
    "address audience backend engine project role strategy symbol "
    "algorithm arn cmd command count dir directory domain enabled endpoint env expires expiry fd field file "
    "files format header helper host issuer label len length lifetime limit location method mode name names "
    "path paths policy port prefix prompt provider ref region regex required scheme scope server size sock "
    "source stdin store timeout ttl type uri url usage user username var version"
)
_NOT_ONE = word_set(
    "ask cache disable enable foreign has is max min no num page partition primary pub public publishable "
    "require show skip sort total use with"
)
_SWITCHES = word_set(
    "true false yes no on off none null nil undefined allow ask deny include omit inherit read write "
    "string str number int bool boolean any bytes required optional bearer basic"
)
#: A task or an image, as in `rails credentials:edit`, which only looks like a name and its value.
TASK = (
    r"(?:auth|tokens|secrets|credentials):[a-z]++|"
    r"\w++:(?:check|create|generate|hash|list|refresh|reset|revoke|rotate|set|update|verify)"
)
#: A variable, a placeholder or a wildcard.
_STAND_IN = (
    rf"\W*+(?>{MARK}\W*+)*+|\d|\$(?:[A-Z_][A-Z0-9_]*+|[a-z_]++|\d|env:\w++)|"
    r"\$\{.*\}|\{\{.*\}\}|\{[\w.]*+\}|\$\(.*|%\w++%|%s|<[\w -]++>"
)
_PATH = r"(?:~|\.{0,2}|[A-Za-z]:|\$\w++|\$\{\w++\})[/\\][\w.@ /\\*-]*+"
_LOCATOR = (
    r"[-@^]|[a-z]{2}_[A-Z]{2}\.|\w++://|[\w.*~:@+-]*+[/\\][\w.*:@/\\+-]*+$|.*\.[a-z][a-z0-9]{0,4}(?::\d++)?$"
)


@lru_cache(maxsize=1024)
def hint_of(name: str) -> Hint:
    """For a name in any style: `DB_PASSWORD_STAGING`, `apiKeys`, `--client-secret`, `Password field`."""
    name = name[-100:]
    if not re.search(KEYWORDS, name.lower()) or name in ("PWD", "OLDPWD", "NOPASSWD", "PASS:"):
        return Hint.NONE
    words = [word.lower() for word in re.findall(r"[A-Z]++(?![a-z])|[A-Z]?[a-z]++|[A-Z]+(?=[A-Z])", name)]
    return max((_hint_at(words, at, name.isupper()) for at in range(len(words))), default=Hint.NONE)


def _hint_at(words: list[str], at: int, is_variable: bool) -> Hint:
    word, before, after = words[at], words[at - 1] if at else "", words[at + 1 :]
    if not _ABOUT.isdisjoint(after) or before in _NOT_ONE or words[0] in ("max", "no"):
        return Hint.NONE
    is_key = word in ("key", "keys") and (before in _KINDS_OF_KEY or (is_variable and at > 0))
    if re.search(_PASSWORD, word):
        return Hint.WEAK if after == ["id"] else Hint.STRONG
    if is_key or word == "authorization" or re.search(_TOKEN, word):
        return (
            Hint.STRONG if not after or (is_variable and "id" not in after and word != "auth") else Hint.WEAK
        )
    return Hint.WEAK if word in _WEAK else Hint.NONE


def is_secret(value: str, hint: Hint) -> bool:
    """Whether a value is a secret, given what its name or place says."""
    if hint < Hint.STRONG:
        return hint is Hint.WEAK and looks_like_password(value)
    is_path = re.fullmatch(_PATH, value) and not looks_random(value)
    return not (is_path or value.lower() in _SWITCHES or re.fullmatch(_STAND_IN, value))


def looks_like_password(word: str) -> bool:
    """Not a word, a number, a version, a path or an address."""
    if len(word) < 8 or re.search(r"\s|^[\[<>{]|\\n", word) or MARK in word or re.fullmatch(_STAND_IN, word):
        return False
    if re.match(_LOCATOR, word):
        return "://" not in word and len(word) >= 20 and looks_random(word)
    if not re.search("[A-Za-z]", word) or not re.search(r"\d|\w[!#%^&*]", word):
        return False
    changes = max(len(re.findall(r"\d(?=\D)|\D(?=\d)", part)) for part in re.split(r"[\W_]", word))
    return changes >= 3 or word not in (word.lower(), word.upper()) or bool(re.search(r"\w[!#%^&]", word))


def is_no_name(word: str) -> bool:
    """Whether a word looks like a password wherever it stands. Names like `OAuth2Client` do not."""
    if not looks_like_password(word) or word in (word.lower(), word.upper()) or len(word) < 10:
        return False
    has_digits_for_letters = len(re.findall(r"[a-z][013457](?=[a-z]{2})", word)) > 1
    numbers, has_words = len(re.findall(r"\d++", word)), bool(re.search(r"[A-Z][a-z]{3}", word))
    is_random = word.isalnum() and looks_random(word) and numbers > 1 + has_words
    return (
        has_digits_for_letters or is_random or bool(re.fullmatch(r"[A-Z][A-Za-z]{3,}[@#]?\d++[!#]++", word))
    )


def looks_random(word: str) -> bool:
    """Hashes have one case, and names change between cases and digits far less often than keys do."""
    changes = re.findall(r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9])|[0-9](?=[A-Za-z])", word)
    return word not in (word.lower(), word.upper()) and len(changes) * 4 >= len(word)
