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
_OTHER_CREDENTIALS = re.compile(
    r"(?:\.(?:env|flaskenv|tfvars(?:\.json)?|dev\.vars|secrets?|mcp\.json)|/local\.settings\.json|"
    r"/\.env[_-](?!example|sample|template)\w+|^/proc/[^/]+/cmdline)$"
)
_PRINTS = frozenset(("prints-credentials", "prints-secret", "shows-credentials"))
_PRINTERS = ("echo", "printf", "printenv")
#: Commands that may show a secret among other things. No policy objects to them, so they have no trait.
_MAY_PRINT = re.compile(
    r"(?:(?:docker|podman)[ -](?:compose config|(?:container )?inspect)|git (?:config|remote|credential)|"
    r"(?:heroku|dotenv|doppler|op|vault|pass|gopass|bw|sops|infisical)\b|(?:terraform|tofu) output|"
    r"az (?:account get-access-token|keyvault secret)|"
    # These show other programs' arguments and variables.
    r"(?:ps|pgrep|pstree|procs|top|history|crontab)(?: |$)|(?:docker|podman) (?:ps|top|history)|"
    r"systemctl (?:status|show|cat)|launchctl print)"
)
_NO_FILE_NAMES = {
    **dict.fromkeys(("grep", "egrep", "fgrep", "ack", "git"), ("-h", "--no-filename")),
    "rg": ("-I", "--no-filename", "--heading", "-p", "--pretty"),
    "ag": ("--nofilename", "--heading"),
}
_INTERPRETER = re.compile(r"python[\d.]*|node|deno|bun|ruby|perl|php")
_ENVIRONMENT_IN_CODE = re.compile(r"environ\b|getenv|\.env\b|\bENV\b")
_SOCKET_IN_CODE = re.compile(r"\b(?:socket|smtplib|ftplib|HTTPS?Connection|net\.connect|TCPSocket)\b")
#: The words of these leave the machine with the next push.
_RECORDS = re.compile(r"(?:git|hg|jj|svn) (?:commit|ci|tag|notes|merge|push|describe|new)\b")
#: Clients of a service that their own settings name. Its secret store is where a secret belongs.
_POSTS = re.compile(
    r"(?:aws|gcloud|az)(?: [\w-]++){0,3}? (?:publish|send|invoke|call|rest|post|put-(?:events|record|log))\b|"
    r"(?:gh|glab) (?!auth|secret|variable|config)|(?:grpcurl|wscat|mosquitto_pub|kcat|kafkacat)\b"
)
#: An argument that is an address on the web: its host, and what follows.
_URL = re.compile(r"(?:--?[\w-]++=)?(?:https?|wss?)://(?:[^\s/@]*+@)?(([\w.-]++)\S*+)")
_TEXT_TOOLS = frozenset(("echo", "printf", "grep", "egrep", "rg", "ag", "sed", "awk", "jq", "test", "["))
#: These hand on a file's content whatever is in it.
_COPIERS = ("", "cat", "cp", "mv", "head", "tail", "base64", "xxd", "od", "hexdump")
#: How code, HTTPie and PowerShell spell a header that logs in.
_HEADER = (
    r"""(?i)(?<![\w?&/-])(?:(?:authorization|cookie|x-[\w-]{0,40}(?:key|token)|api-key|private-token)"""
    r"""["']? ?[:=,] ?(?:f?["'`])?(?:(?:bearer|basic|token) )?[^\s"'`&]++|"""
    r"""headers ?[:= ] ?@?\{[^{}]{0,999}+\}|auth ?= ?\([^()]{0,999}+\))"""
)


class Leaks:
    """For the requests of one call."""

    def __init__(self, agent: Agent, state: Session, call_id: str) -> None:
        self._agent, self._state, self._secrets, self._call = agent, state, state.secrets, call_id
        #: Why what the session has read could not be told or stored, if a part of the call needed that.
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
                self._learn(self._text_of(access.path))
        elif access.recursive:
            self._secrets.await_output(self._call, whole=False)

    def ran(self, run: Run) -> None:
        shows_one = run.program in _PRINTERS and any(
            name.isupper() and hint_of(name) for name in re.findall(r"\w+", " ".join(run.words[1:]))
        )
        in_code = _INTERPRETER.fullmatch(run.program) and _ENVIRONMENT_IN_CODE.search(_text_given(run))
        if shows_one or "prints-environment" in run.traits:
            self._secrets.await_output(self._call, whole=True)
            if not run.remote:
                self._learn_environment()
        elif (
            in_code
            or _hides_file_names(run)
            or not _PRINTS.isdisjoint(run.traits)
            or _MAY_PRINT.match(_name_of(run))
        ):
            self._secrets.await_output(self._call, whole=True)
        for access in run.accesses:
            self.read(access)

    def is_in_input(self, fields: Mapping[str, Json]) -> bool:
        return self._is_in(str(leaf.value) for leaf in leaves(fields))

    def is_sent_by(self, run: Run, runs: Sequence[Run]) -> bool:
        if _sends(run):
            return self._is_in(self._sent_by(run, runs))
        return bool(urls := _urls_given(run)) and self._is_in(urls)

    def _learn_environment(self) -> None:
        text = "\n".join(f"{name}={value}" for name, value in self._agent.command_env().items())
        if self._secrets.is_new(hash(text)):
            self._learn(text)

    def _learn(self, text: str) -> None:
        """If that cannot be stored, the next process would know nothing of it, so the read itself asks."""
        if self._secrets.learn(text):
            try:
                self._state.save()
            except StateError as error:
                self.error = error

    def _is_in(self, texts: Iterable[str]) -> bool:
        try:
            return self._secrets.load() and bool(self._secrets.found_in(" \0 ".join(texts)))
        except StateError as error:
            self.error = error
            return False

    def _sent_by(self, run: Run, runs: Sequence[Run]) -> Iterator[str]:
        """Its words, its input and its files, but for what it logs in with."""
        text, records = _without_logins(run), _RECORDS.match(_name_of(run))
        yield text
        if names := re.findall(r"\$\{(\w++)\}", text):
            env = self._agent.command_env()
            yield from (env.get(name, "") for name in names)
        files = _files_read_by(run)
        for other in runs if files or "${" in text else ():
            writes_one = any(each.verb == "write" and each.path in files for each in other.accesses)
            feeds = (writes_one or other.program in run.fed_by) and not _sends(other)
            if feeds:
                yield _text_given(other)
            if other.program in _COPIERS and (feeds or "${content}" in text):
                files = files | _files_read_by(other)
        # Sending a credential file is for another policy. What is in a file of options may be a header.
        for path in files if "--config" not in run.flags else ():
            if records or not _is_credential(path, self._agent.home):
                yield self._text_of(path)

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
    text = "\n".join(str(leaf.value) for leaf in leaves(output) if not leaf.is_key)[:_MAX_FILE_BYTES]
    shown = [text.strip()] if whole else []
    if ":" in text or "=" in text:
        # A search puts the file's name before each line.
        lines = re.findall(r"\n([^\s:=]+?)(?::|-\d++-|-(?=[A-Z_]++=))(.*)", f"\n{text}")
        files = {file for file in {file for file, _ in lines} if _is_credential(f"/{file}", "/")}
        shown += (line for file, line in lines if file in files)
        # Without the name, as under a heading or from `xargs cat`, a line of a `.env` is known by its shape.
        shown += re.findall(r"\n((?:\d++[:-])?(?:export )?[A-Z][A-Z0-9_]*+=.*)", f"\n{text}")
    if shown:
        session.state.secrets.learn("\n".join(shown))


def _hides_file_names(run: Run) -> bool:
    """Then any line that a search of a folder shows may come from a credential file."""
    flags = _NO_FILE_NAMES.get(run.program, ())
    return not run.flags.isdisjoint(flags) and any(access.recursive for access in run.accesses)


def _is_credential(path: str, home: str) -> bool:
    return (
        "credentials" in kinds_of(path, home) or holds_secrets(path) or bool(_OTHER_CREDENTIALS.search(path))
    )


def _name_of(run: Run) -> str:
    """The program with its subcommand, whether or not the program data knows of one."""
    return " ".join(filter(None, (run.program, run.subcommand, *run.operands[:4])))


def _text_given(run: Run) -> str:
    return " \0 ".join((*run.words[1:], run.stdin))


def _files_read_by(run: Run) -> set[str]:
    return {each.path for each in run.accesses if each.verb == "read" and not each.remote}


def _without_logins(run: Run) -> str:
    text = _text_given(run)
    for login in (each for each in run.logins if "://" not in each):
        # A header may be given once for each URL, but a bare password may also be the data.
        text = text.replace(login, "", -1 if ": " in login else 1)
    if run.program in ("http", "https", "xh", "xhs"):
        return re.sub(r"(?<=\0 )[\w-]++:(?![=/]|\d++/)[^\0]*+", "", text)
    if run.program == "git":
        return re.sub(r"(?i)\bhttp\.(?:\S+\.)?extraheader=[^\0]*+", "", text)
    is_literal = run.program in ("curl", "wget", "gh") or _RECORDS.match(_name_of(run))
    return text if is_literal else re.sub(_HEADER, "", text)


def _sends(run: Run) -> bool:
    if _RECORDS.match(name := _name_of(run)):
        return True
    if run.fetches:
        # A database's address is where its password belongs.
        web = (each for each in run.fetches if "sends" in run.traits or each.url.startswith("http"))
        return not all(is_loopback(each.host) for each in web)
    if _INTERPRETER.fullmatch(run.program):
        code = _text_given(run)
        hosts = re.findall(r"https?://(?:[^\s/@'\"]*+@)?([\w.-]++)", code)
        connects = _SOCKET_IN_CODE.search(code) and not re.search(r"localhost|127\.0\.0\.1", code)
        return bool(connects) or not all(map(is_loopback, hosts))
    return bool(_POSTS.match(name)) or (run.program not in ("gh", "glab") and "sends" in run.traits)


def _urls_given(run: Run) -> list[str]:
    """A program that is not known to send may still open an address that it is given."""
    words = () if run.program in _TEXT_TOOLS else run.words[1:]
    return [
        url[1]
        for word in words
        if "://" in word and (url := _URL.fullmatch(word)) and not is_loopback(url[2])
    ]
