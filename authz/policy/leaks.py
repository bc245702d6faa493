"""`resource.sendsSecret`: learns the secrets that a call reads, and finds them in what a call sends."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from authz.policy.agent import Agent
from authz.policy.facts import SessionFacts
from authz.secrets.fields import leaves
from authz.secrets.names import hint_of
from authz.session import Session, StateError
from chain.errors import InputError
from chain.shell.disk import holds_secrets
from chain.shell.facts import Access, Run
from chain.shell.hosts import is_loopback
from chain.shell.path_kinds import kinds_of
from chain.trace import Json

SENDS_SECRET = "resource.sendsSecret"

_MAX_FILE_BYTES = 256 * 1024
_OTHER_CREDENTIALS = re.compile(r"\.(?:env|tfvars|dev\.vars|secrets?)$")
_PRINTS = frozenset(("prints-credentials", "prints-secret", "shows-credentials"))
_PRINTERS = ("echo", "printf", "printenv")
#: The words of these leave the machine with the next push.
_RECORDED = ("commit", "tag", "notes", "merge", "push", "describe")
_INTERPRETER = re.compile(r"python[\d.]*|node|deno|bun|ruby|perl|php|open|xdg-open")
#: How code, HTTPie and PowerShell spell a header that logs in.
_HEADER = (
    r"""(?i)(?<![\w?&/-])(?:authorization|cookie|x-[\w-]{0,40}(?:key|token)|api-key|private-token)"""
    r"""["']? ?[:=,] ?(?:f?["'`])?(?:(?:bearer|basic|token) )?[^\s"'`&]++"""
)


class Leaks:
    """For the requests of one call."""

    def __init__(self, agent: Agent, state: Session, call_id: str) -> None:
        self._agent, self._secrets, self._call = agent, state.secrets, call_id
        #: Why what the session has read could not be told, if a part of the call needed that.
        self.error: StateError | None = None

    def read(self, access: Access) -> None:
        """The file is read now, and not when the call has run, so that calls beside it are held too."""
        if access.verb != "read":
            return
        if _is_credential(access.path, self._agent.home):
            self._secrets.await_output(self._call, whole=True)
            if access.path.endswith("/environ") and not access.remote:
                self._learn_environment()
                return
            stamp = None if access.remote else self._agent.files.stamp(access.path)
            if stamp and self._secrets.is_new((access.path, stamp)):
                self._secrets.learn(self._text_of(access.path))
        elif access.recursive:
            self._secrets.await_output(self._call, whole=False)

    def ran(self, run: Run) -> None:
        named = (name for word in run.words[1:] for name in re.findall(r"\w+", word))
        shows_one = run.program in _PRINTERS and any(name.isupper() and hint_of(name) for name in named)
        if shows_one or "prints-environment" in run.traits:
            self._secrets.await_output(self._call, whole=True)
            if not run.remote:
                self._learn_environment()
        elif not _PRINTS.isdisjoint(run.traits):
            self._secrets.await_output(self._call, whole=True)
        for access in run.accesses:
            self.read(access)

    def is_in_input(self, fields: Mapping[str, Json]) -> bool:
        return self._is_in(str(leaf.value) for leaf in leaves(fields))

    def is_sent_by(self, run: Run, runs: Sequence[Run]) -> bool:
        return _sends(run) and self._is_in(self._sent_by(run, runs))

    def _learn_environment(self) -> None:
        text = "\n".join(f"{name}={value}" for name, value in self._agent.command_env().items())
        if self._secrets.is_new(hash(text)):
            self._secrets.learn(text)

    def _is_in(self, texts: Iterable[str]) -> bool:
        try:
            return self._secrets.load() and bool(self._secrets.found_in(" \0 ".join(texts)))
        except StateError as error:
            self.error = error
            return False

    def _sent_by(self, run: Run, runs: Sequence[Run]) -> Iterator[str]:
        """Its words, its input and its files, but for what it logs in with."""
        text = " \0 ".join((*run.words[1:], run.stdin))
        for login in (each for each in run.logins if "://" not in each):
            text = text.replace(login, "", 1)
        if run.program not in ("curl", "wget", "git", "gh"):
            text = re.sub(_HEADER, "", text)
        yield text
        files = [each.path for each in run.accesses if each.verb == "read" and not each.remote]
        # A credential file is for another policy. What is in a file of options may be a header.
        for path in files if "--config" not in run.flags else ():
            if not _is_credential(path, self._agent.home):
                yield self._text_of(path)
        for other in runs if files or "${" in text else ():
            writes_one = any(each.verb == "write" and each.path in files for each in other.accesses)
            if (writes_one or other.program in run.fed_by) and not _sends(other):
                yield " ".join((*other.words, other.stdin))

    def _text_of(self, path: str) -> str:
        """Empty for what is no text, or is too long to be a file of secrets or a message."""
        status = self._agent.files.stat(path)
        with suppress(OSError, InputError):
            if status and status.st_size <= _MAX_FILE_BYTES:
                data = self._agent.files.read(path) or b""
                return data.decode("utf-16" if data[:2] == b"\xff\xfe" else "utf-8-sig", "replace")
        return ""


def learn_output(session: SessionFacts, output: Json) -> None:
    """Take what a call has shown to the model. It counts only if the call was seen to read secrets."""
    if not session.state or (whole := session.state.secrets.awaited.pop(session.call_id, None)) is None:
        return
    text = "\n".join(str(leaf.value) for leaf in leaves(output) if not leaf.is_key)
    # A search puts the file's name before each line.
    lines = re.finditer(r"(?m)^([^\s:=]++):(.*)", text[:_MAX_FILE_BYTES])
    shown = [line[2] for line in lines if _is_credential(f"/{line[1]}", "/")]
    session.state.secrets.learn("\n".join([text[:_MAX_FILE_BYTES].strip(), *shown] if whole else shown))


def _is_credential(path: str, home: str) -> bool:
    return (
        "credentials" in kinds_of(path, home) or holds_secrets(path) or bool(_OTHER_CREDENTIALS.search(path))
    )


def _sends(run: Run) -> bool:
    if run.program in ("git", "hg", "jj", "svn") and run.subcommand.partition(" ")[0] in _RECORDED:
        return True
    if run.fetches:
        # A database's address is where its password belongs.
        web = (each for each in run.fetches if "sends" in run.traits or each.url.startswith("http"))
        return not all(is_loopback(each.host) for each in web)
    if _INTERPRETER.fullmatch(run.program):
        hosts = re.findall(r"https?://(?:[^\s/@'\"]*+@)?([\w.-]++)", " ".join((*run.words, run.stdin)))
        return not all(map(is_loopback, hosts))
    if run.program in ("gh", "glab"):
        return run.subcommand.partition(" ")[0] not in ("auth", "secret", "variable", "config")
    return "sends" in run.traits
