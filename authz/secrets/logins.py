"""Passwords that are plain words, told by the shape of a login to a program that lastword does not know."""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import dropwhile

from authz.secrets.names import word_set
from authz.secrets.programs import TAKE_NO_LOGIN
from authz.secrets.words import EXPANDED, Word

#: A word, and where in it the password starts and ends.
Password = tuple[Word, int, int]

_USER_FLAG = r"-[uU]|--?(?:[a-z]++-)?(?:user(?:-?name|id)?|login|account|email|uid)|/(?i:u|user(?:name)?)"
_PASSWORD_FLAG = r"-[pPwW]|/[pP]"
#: A small number, a script or a level of logging, after `-u` or `-l`.
_NO_USER = r"\d{1,3}|.*\.(?:py|m?[jt]s|rb|pl|php|sh)|(?i:trace|debug|info|warn(?:ing)?|error)"
#: An address, or a name in a directory.
_ACCOUNT = r"[\w.-]++@(?!(?:latest|next|lts)$)[\w.-]++|(?:-D)?(?i:cn|uid)=.++"
#: Words after one dash that are options, and not `-u` or `-p` with a value attached.
_LONG_OPTION = (
    r"(?i)-p(?:ass|ort|rofile|roject|ath|rint|retty|rune|erm)|"
    r"-(?:parallel\w*|packages?|plugins?|prefix|preset|update|upgrade|url|unused)(?:=|$)"
)
_ARCHIVE = r".*\.(?i:7z|zip|rar|pdf|p12|pfx|jks|kdbx|enc)"
_ORACLE = r"(?i).*(?:sql|ora|db|rman|^imp|^exp)"
#: Like `name:tag@sha256:...`, `npm:left-pad@1` and `user:ann@example.com`.
_NO_LOGIN = (
    r"(?i)(?:npm|jsr|github|mailto|from|to|user|group|serviceaccount):|.*@(?:sha\d|v?\d++(?:\.\d++){0,2}$)"
)
_INTERPRETER = r"python[\d.]*|node|deno|bun|ruby|perl|php|java|dotnet|(?:ba|z)?sh"
#: The verbs, in the words of a subcommand or a script's name, that take a user and then a password.
_TAKES_LOGIN = (
    r"\b(?:log ?[io]n|sign ?(?:in|up)|auth(?:enticate)?|register|"
    r"(?:set|change|ch|reset|update)? ?pass(?:w(?:or)?d)?|"
    r"(?:add|create|new|mk) ?(?:super|admin )?(?:user|account|admin)|(?:user|account)s? ?(?:add|create|new))$"
)
_TAKES_PASSWORD = (
    r"\b(?:log ?[io]n|sign ?in|auth\w*|unlock|unseal|(?:en|de)crypt|\w*pass(?:w(?:or)?d|phrase))\b"
)
_NAMES = word_set("password passwd passphrase passcode pass pw pwd psk")
_WORKS_ON_CODE = word_set(
    "bench black build check compile eslint flake8 fmt format isort jest lint mocha mypy prettier pylint "
    "pyright pytest rspec ruff test tsc unittest vitest g makemigrations migrate startapp"
)
_GENERATED = word_set("component controller lib library model module scaffold service")
#: Subcommands, roles and stages, which stand where a password could.
_ORDINARY = word_set(
    "add change check create default delete expire file generate get help init list login logout new policy "
    "prompt refresh remove reset revoke rotate set show status test token update validate verify whoami "
    "admin editor guest member owner root staff user users viewer wheel nobody nogroup "
    "dev development local prod production staging"
)


def passwords_in(words: Sequence[Word]) -> Iterator[Password]:
    """Those among one command's words."""
    if any(_guesses(words)):
        for own in _of_unknown_programs(words):
            yield from _guesses(own)


def reads_password(words: Sequence[Word]) -> bool:
    """Whether a command looks as if it would prompt for one, so that it is what the command is fed."""
    return _is_about_password(words) and any(map(_is_about_password, _of_unknown_programs(words)))


def names_a_user(words: Sequence[Word], flag: str = f"-l|{_USER_FLAG}") -> bool:
    values = (word.text[start:] for word, start in _values_of(flag, words))
    return not all(re.fullmatch(_NO_USER, value) for value in values)


def _is_about_password(words: Sequence[Word]) -> bool:
    return any(re.search(_TAKES_PASSWORD, _verb(word)) for word in _operands(words)[:5])


def _operands(words: Sequence[Word]) -> list[Word]:
    """The program, and the words that are no option or its value. Those of a test or a lint are names."""
    found = [
        word
        for at, word in enumerate(words[:40])
        if not word.text.startswith("-") and not (at > 1 and re.fullmatch(r"-[^=]*+", words[at - 1].text))
    ]
    is_generator = [word.text for word in found[1:3]] in (["generate", kind] for kind in _GENERATED)
    return [] if is_generator or any(word.text in _WORKS_ON_CODE for word in found[:2]) else found


def _verb(word: Word) -> str:
    """`bin/createUser.sh` as `create user`. Any file but a script says nothing."""
    name = re.sub(r"\.(?:py|m?[jt]s|rb|pl|php|sh|jar|exe)$", "", word.text[-80:].rpartition("/")[2])
    return "file" if "." in name else re.sub(r"[\W_]++|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()


def _of_unknown_programs(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """The words of each unlisted program or script that the command starts, also by `sudo` or `ssh`."""
    from chain.shell import facts_of
    from chain.shell.catalog import program_named

    texts = [word.text for word in words]
    first = next((at for at, text in enumerate(texts) if not re.match(r"\w++=", text)), 0)
    for run in facts_of(shlex.join(texts[first:]), cwd="/", home="/").runs:
        own = words[len(words) - len(run.words) :]
        if not run.words or [word.text for word in own[1:]] != list(run.words[1:]):
            continue
        if re.fullmatch(_INTERPRETER, run.program):
            if script := list(dropwhile(lambda word: word.text.startswith("-"), own[1:])):
                yield script
        elif not program_named(run.program).key and not re.fullmatch(TAKE_NO_LOGIN, run.program):
            yield own


def _guesses(words: Sequence[Word]) -> Iterator[Password]:
    for word, start, end in (*_after_flags(words), *_beside_users(words), *_after_verbs(words)):
        value = word.text[start:end]
        is_other = re.search(rf"^[-~.@{EXPANDED}]|[/=]|^[\d:.,]*+$|\.[a-z]{{2,4}}(?::\d++)?$", value)
        if len(value) > 3 and not is_other and value.lower() not in _ORDINARY:
            yield word, start, end


def _values_of(flag: str, words: Sequence[Word]) -> Iterator[tuple[Word, int]]:
    """Each value with its start: the next word, after `=` or `:`, or attached to a short flag."""
    for at, word in enumerate(words[1:], 1):
        if re.fullmatch(flag, word.text):
            yield from ((value, 0) for value in words[at + 1 : at + 2] if not value.text.startswith("-"))
        elif found := re.match(rf"(?:{flag})[=:]", word.text):
            yield word, found.end()
        elif (
            re.match(r"-[uUpP]\w", word.text)
            and re.fullmatch(flag, word.text[:2])
            and not re.match(_LONG_OPTION, word.text)
        ):
            yield word, 2


def _after_flags(words: Sequence[Word]) -> Iterator[Password]:
    """`-p` also stands for a port, a path or a profile, so something else must show that this is a login."""
    if values := list(_values_of(_PASSWORD_FLAG, words)):
        is_login = (
            names_a_user(words)
            or any(re.fullmatch(rf"{_ACCOUNT}|{_ARCHIVE}", word.text) for word in words)
            or _is_about_password(words)
        )
        yield from ((word, start, len(word.text)) for word, start in values if is_login)


def _beside_users(words: Sequence[Word]) -> Iterator[Password]:
    """`-u ann:secret`, `-U ann%secret`, `ann:secret@host` and Oracle's `ann/secret@db`."""
    for word, start in _values_of(_USER_FLAG, words):
        found = re.compile(r"([\w.@\\/-]++)[:%,](.++)").fullmatch(word.text, start)
        if found and found[1] != found[2]:
            yield word, *found.span(2)
    for word in (word for word in words[1:] if "@" in word.text and not re.match(_NO_LOGIN, word.text)):
        separators = ":/" if re.match(_ORACLE, words[0].text) else ":"
        if found := re.fullmatch(
            rf"(?:[\w-]++=)?(?:[\w.-]++[/\\])?[\w.-]++[{separators}]([^\s/]+)@[\w.:/-]++", word.text
        ):
            yield word, *found.span(1)


def _after_verbs(words: Sequence[Word]) -> Iterator[Password]:
    """`login ann secret`, `set_password.py ann secret`, `wifi join Home secret` and `... psk secret`."""
    operands, said = _operands(words), ""
    for at, word in enumerate(operands):
        said, rest = f"{said} {_verb(word)}", operands[at + 1 :]
        if (
            rest
            and rest[0].text in _ORDINARY
            and rest[0].text not in ("admin", "root", "user", "test", "guest")
        ):
            continue
        is_login = at < 4 and re.search(rf"{_TAKES_LOGIN}|\bpassword (?:set|change|reset|update)$", said)
        is_wifi = re.search(r"(?:wi ?fi|wlan|wpa).* (?:connect|join|add)$", said)
        is_safe = re.search(r"(?:vault|wallet|keychain|keyring|safe).* (?:unlock|unseal)$", said)
        if (is_login or is_wifi) and 2 <= len(rest) <= 4:
            # An address, a name or a role may come before the password or after it.
            yield from ((each, 0, len(each.text)) for each in rest[1:])
        elif rest and (is_safe or (at > 1 and word.text.lower() in _NAMES)):
            yield rest[0], 0, len(rest[0].text)
