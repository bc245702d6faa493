"""Finds whom a mail program or an MCP tool writes to."""

import json
import re
from base64 import urlsafe_b64decode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from urllib.parse import unquote

from authz.policy.entities import Entity
from authz.policy.fields import leaves
from authz.policy.hosts import usual_spelling
from authz.policy.sql import INTERPRETERS
from chain.shell.catalog import plain_name
from chain.shell.facts import Run
from chain.trace import Json

#: These take recipients as operands.
_MAILERS = frozenset({"mail", "mailx", "s-nail", "sendmail", "mutt", "neomutt", "msmtp", "ssmtp"})
_OPTIONS = ("--to", "--cc", "--bcc")
#: For other programs, the options that name recipients.
_SENDERS = {
    "curl": ("--mail-rcpt",),
    "swaks": ("-t", *_OPTIONS),
    **dict.fromkeys(("sendemail", "sendEmail"), ("-t", "-cc", "-bcc")),
    "git": _OPTIONS,
    "az": _OPTIONS,
    "aws": ("--destination", "--destinations", *_OPTIONS),
}
#: Those that do other things too send mail only with one of these words.
_MAIL_COMMANDS = {"git": {"send-email"}, "aws": {"ses", "sesv2"}, "az": {"email"}}
#: These reach a mail service by HTTP, with the recipients in a form or in JSON.
_WEB_CLIENTS = frozenset({"curl", "wget", "http", "https", "xh"})
_FORM_FIELD = re.compile(r"(?:^|[=&?])([\w.\[\]-]{1,64}):?=([^&]*)")
#: In inline code that uses one of these, every address counts.
_MAIL_LIBRARY = re.compile(r"\b(?:smtplib|yagmail|nodemailer|Net::SMTP|PHPMailer)\b")
_FIELD = re.compile(
    r"(?:^|[._-])(?:to|b?cc)(?:$|[._-]|address|e?mail|list)|recipient|attendee", re.IGNORECASE
)
_ADDRESS_FIELD = re.compile(r"(?:e?mails?|address(?:es)?|destinations?|instructions)$", re.IGNORECASE)
_READS = re.compile(r"(?:^|[_-])(?:search|list|get|read|find)(?:$|[_-]|(?-i:[A-Z]))", re.IGNORECASE)
_HEADER = re.compile(r"^(?:resent-)?(?:to|b?cc)[ \t]*:(.*(?:\n[ \t].*)*)", re.IGNORECASE | re.MULTILINE)
_ADDRESS = re.compile(r"([\w.+%'-]{0,64})@\s*([\w.\u3002\uff0e-]{1,253})")


def of_run(entity: Entity, run: Run) -> Entity:
    """The program with its `recipients`."""
    if run.program in _MAILERS:
        texts = [*run.operands, *_values(run, ("-c", "-b", *_OPTIONS))]
        if not run.flags.isdisjoint(("-t", "--read-recipients", "-H")):
            headers = _headers(run.stdin)
            texts += headers or ["${headers}"]
    elif run.program in _SENDERS and _sends(run):
        texts = list(_values(run, _SENDERS[run.program]))
    elif plain_name(run.program) in INTERPRETERS:
        code = " ".join((*run.words, run.stdin))
        return _with_recipients(entity, [code]) if _MAIL_LIBRARY.search(code) else entity
    elif run.program in _WEB_CLIENTS:
        texts = []
    else:
        return entity
    if run.program in _WEB_CLIENTS:
        # A computed `to` is far more often a date or a language than an address.
        texts += [text for path, text in _request_fields(run) if _is_recipient(path) and "@" in text]
    entity = _with_recipients(entity, texts)
    if any("${" in text for text in texts):
        return entity._replace(incomplete=(*entity.incomplete, "recipients"))
    return entity


def of_tool(entity: Entity, fields: Mapping[str, Json]) -> Entity:
    """The MCP tool with its `recipients`."""
    name = entity.attributes["name"]
    sends = re.search("send|forward|reply|draft", name, re.IGNORECASE)
    if not entity.attributes["server"] or (_READS.search(name) and "send" not in name.lower()):
        return entity
    texts = []
    for path, text in leaves(fields):
        if _is_recipient(path, sends=bool(sends)):
            texts.append(text)
        elif path.rpartition(".")[2] == "raw":
            texts += _headers(text)
            with suppress(ValueError):
                texts += _headers(urlsafe_b64decode(text + "==").decode(errors="replace"))
    return _with_recipients(entity, texts)


def _is_recipient(path: str, *, sends: bool = False) -> bool:
    if re.search(r"reply_?-?to|from|sender", path, re.IGNORECASE):
        return False
    return bool(_FIELD.search(path) or (sends and _ADDRESS_FIELD.search(path)))


def _request_fields(run: Run) -> Iterator[tuple[str, str]]:
    for word in (*run.words[1:], run.stdin):
        if "@" not in word and "%40" not in word:
            continue
        try:
            yield from leaves(json.loads(word[word.index("{") :]))
        except (ValueError, RecursionError):
            form = word.partition("=")[2] if word.startswith("--") else word
            yield from ((name.strip("[]"), unquote(value)) for name, value in _FORM_FIELD.findall(form))


def _sends(run: Run) -> bool:
    return run.program not in _MAIL_COMMANDS or not _MAIL_COMMANDS[run.program].isdisjoint(run.words)


def _values(run: Run, options: tuple[str, ...]) -> Iterator[str]:
    """Each word from one of the options up to the next option: aws and az take a list."""
    is_value = False
    for word in run.words:
        if word.startswith("-"):
            name, equals, value = word.partition("=")
            is_value = name in options and not equals
            if name in options or word[:2] in options:
                yield value or word[2:]
        elif is_value:
            yield word
            is_value = run.program in ("aws", "az")


def _headers(message: str) -> list[str]:
    return _HEADER.findall(re.split(r"\n\r?\n", message, maxsplit=1)[0])


def _with_recipients(entity: Entity, texts: Iterable[str]) -> Entity:
    found: set[str] = set()
    for text in texts:
        for local, domain in _ADDRESS.findall(text):
            labels = usual_spelling(domain.lower()).rstrip(".").split(".")
            found.add(f"{local.lower()}@{'.'.join(labels)}")
            found.update(f"@{'.'.join(labels[at:])}" for at in range(len(labels)))
    return entity._replace(attributes={**entity.attributes, "recipients": found})
