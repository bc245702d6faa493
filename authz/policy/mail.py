"""Finds whom a mail program or an MCP tool writes to."""

import re
from base64 import urlsafe_b64decode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from authz.policy.entities import Entity
from authz.policy.fields import leaves
from authz.policy.hosts import usual_spelling
from chain.shell.facts import Run
from chain.trace import Json

#: These take recipients as operands.
_MAILERS = frozenset({"mail", "mailx", "s-nail", "sendmail", "mutt", "neomutt", "msmtp", "ssmtp"})
_OPTIONS = ("--to", "--cc", "--bcc")
#: For other programs, the options that name recipients.
_SENDERS = {
    "curl": ("--mail-rcpt",),
    "swaks": ("-t", *_OPTIONS),
    "git": _OPTIONS,
    "aws": ("--destination", "--destinations", *_OPTIONS),
}
_FIELD = re.compile(
    r"(?:^|[._-])(?:to|b?cc)(?:$|[._-]|address|e?mail|list)|recipient|attendee", re.IGNORECASE
)
_ADDRESS_FIELD = re.compile(r"(?:e?mails?|address(?:es)?|destinations?)$", re.IGNORECASE)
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
    else:
        return entity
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
        if re.search(r"reply_?-?to|from|sender", path, re.IGNORECASE):
            continue
        if _FIELD.search(path) or (sends and _ADDRESS_FIELD.search(path)):
            texts.append(text)
        elif path.rpartition(".")[2] == "raw":
            texts += _headers(text)
            with suppress(ValueError):
                texts += _headers(urlsafe_b64decode(text + "==").decode(errors="replace"))
    return _with_recipients(entity, texts)


def _sends(run: Run) -> bool:
    return run.subcommand in {"git": ("send-email",), "aws": ("ses", "sesv2")}.get(
        run.program, (run.subcommand,)
    )


def _values(run: Run, options: tuple[str, ...]) -> Iterator[str]:
    """Each word from one of the options up to the next option: aws takes a list."""
    is_value = False
    for word in run.words:
        if word.startswith("-"):
            name, equals, value = word.partition("=")
            is_value = name in options and not equals
            if name in options or word[:2] in options:
                yield value or word[2:]
        elif is_value:
            yield word
            is_value = run.program == "aws"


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
