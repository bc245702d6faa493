"""Settings once read: the documents, what is in force, and what Claude Code ignored."""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Literal, NamedTuple, Self

from chain.errors import Place
from chain.jsontext import JsonPath, JsonText, lookup
from chain.sec_default import SEC_DEFAULT_CONFIG
from chain.settings.merge import merge
from chain.settings.schema import ALIASES
from chain.trace import Json

#: `added` is a folder given by `--add-dir`, and `flag` is `--settings`.
Scope = Literal["added", "user", "project", "local", "flag", "managed", "plugin"]
#: How a document reaches Claude Code. Managed sources rank in this order, strongest first.
Source = Literal["server", "mdm", "file", "host", "user-registry"]
RuleDecision = Literal["allow", "ask", "deny"]
#: `refused` stops the start and `ignored` loses a whole file; the others concern one value.
Effect = Literal["refused", "ignored", "dropped", "replaced"]

WAIVER = "allowModsToOverrideDenyRules"


class Document:
    """One settings file. `written` is what it says and `data` what Claude Code takes from it.

    An entry dropped from a list leaves `data`, so find positions by paths into `written`.
    """

    def __init__(
        self, scope: Scope, file: str, host_path: Path | None = None, source: Source = "file"
    ) -> None:
        self.scope = scope
        self.source = source
        #: Its path as shown to people, and where it is on this host.
        self.file = file
        self.host_path = host_path
        #: The folder at which its `/path` rules start, if that is not its scope's usual one.
        self.anchor: str | None = None
        self.text = ""
        #: Finds values if the text is JSON. In other formats, `positions` has their lines and columns.
        self.json: JsonText | None = None
        self.positions: Mapping[JsonPath, tuple[int, int]] = {}
        self.written: Mapping[str, Json] = {}
        self.data: Mapping[str, Json] = {}
        #: The hooks that it declares, in force or not.
        self.hooks: tuple[SettingsHook, ...] = ()
        self.problems: list[Problem] = []
        #: Why none of it applies, if none does.
        self.ignored: str | None = None

    def __repr__(self) -> str:
        return f"<{self.scope} settings {self.file}>"

    def place(self, *path: str | int) -> Place:
        """Where the key or item at `path` is written, or the nearest value around it."""
        if path and isinstance(path[0], str):
            path = (self.spelling(path[0]), *path[1:])
        if self.json is not None:
            return Place(self.file, *self.json.position(self.json.trail(path)[-1].key_start))
        enclosing = (self.positions.get(path[:length]) for length in range(len(path), -1, -1))
        return Place(self.file, *next(filter(None, enclosing), (None, None)))

    def spelling(self, key: str) -> str:
        """The name under which a top-level key is written here, which may be its alias."""
        aliases = (alias for alias, meant in ALIASES.items() if meant == key and alias in self.written)
        return key if key in self.written else next(aliases, key)

    def report(self, effect: Effect, message: str, hint: str, path: JsonPath = ()) -> None:
        self.problems.append(Problem(effect, message, self.place(*path), hint, self, path))

    def ignore(
        self, reason: str, hint: str, place: Place | None = None, path: JsonPath = (), *, fatal: bool = True
    ) -> Self:
        """Ignore the whole document. A `fatal` error in a managed one stops Claude Code from starting."""
        self.ignored = reason
        self.data = {}
        refuses = fatal and self.scope == "managed" and self.source not in ("host", "user-registry")
        outcome = "does not start with this file" if refuses else "ignores this whole file"
        message = f"Claude Code {outcome}: {reason}."
        self.problems = [
            Problem("refused" if refuses else "ignored", message, place or self.place(), hint, self, path)
        ]
        return self


class Problem(NamedTuple):
    """Something that Claude Code refuses, drops or reads differently from how it is written."""

    effect: Effect
    message: str
    place: Place
    hint: str
    document: Document
    path: JsonPath = ()


class Rule(NamedTuple):
    """A permission rule in force: item `item` of the document's `decision` list."""

    decision: RuleDecision
    text: str
    scope: Scope
    document: Document
    item: int

    @property
    def path(self) -> JsonPath:
        return ("permissions", self.decision, self.item)

    @property
    def place(self) -> Place:
        return self.document.place(*self.path)


class SettingsHook(NamedTuple):
    """One handler of a settings hook in force. `matcher` is empty where none is written."""

    event: str
    matcher: str
    handler: Mapping[str, Json]
    scope: Scope
    document: Document
    path: JsonPath
    #: For a plugin's hook: the plugin's id, and its folder for `CLAUDE_PLUGIN_ROOT`.
    plugin: str | None = None
    plugin_root: str | None = None

    @property
    def is_async(self) -> bool:
        """Whether it runs in the background, so that the call does not wait for its answer."""
        return bool(self.handler.get("async") or self.handler.get("asyncRewake"))

    @property
    def place(self) -> Place:
        return self.document.place(*self.path)


class Settings(NamedTuple):
    """A machine's settings as Claude Code reads them."""

    #: Every file found, weakest first, ignored ones included.
    documents: tuple[Document, ...]
    #: All layers merged, and the managed layer alone, which is empty if there is none.
    effective: Mapping[str, Json]
    managed: Mapping[str, Json]
    rules: tuple[Rule, ...]
    hooks: tuple[SettingsHook, ...]
    problems: tuple[Problem, ...]
    #: What cannot be known from files, a sentence each.
    unknowns: tuple[str, ...]
    #: Whether the machine counts as managed, which loads sec-default.
    is_managed: bool
    #: Claude Code's environment, with what the user's and the managed settings add to it.
    env: Mapping[str, str] = MappingProxyType({})

    @property
    def refusal(self) -> Problem | None:
        """The problem for which Claude Code does not start, if there is one."""
        return next((problem for problem in self.problems if problem.effect == "refused"), None)

    @property
    def sec_default_options(self) -> Mapping[str, Json]:
        """sec-default's options as the managed settings give them."""
        options: Mapping[str, Json] = (
            lookup(self.managed, "pluginConfigs", SEC_DEFAULT_CONFIG, "options") or {}
        )
        return options

    @property
    def waives_deny_rules(self) -> bool:
        """Whether sec-default is told to let users' mods lift deny rules. Only a bare `true` does that."""
        return self.sec_default_options.get(WAIVER) is True

    def applied(self, *scopes: Scope) -> list[Document]:
        """The documents that apply, weakest first: those of the given scopes, or all."""
        return [doc for doc in self.documents if not doc.ignored and (not scopes or doc.scope in scopes)]

    def layer(self, scope: Scope) -> Mapping[str, Json]:
        """What one layer says."""
        return self.managed if scope == "managed" else merge(doc.data for doc in self.applied(scope))

    def origin(self, *path: str | int, scope: Scope | None = None) -> Document | None:
        """The strongest document that gives the value at `path`."""
        documents = self.applied(scope) if scope else self.applied()
        return next((doc for doc in reversed(documents) if lookup(doc.data, *path) is not None), None)

    def place(self, *path: str | int, scope: Scope | None = None) -> Place | None:
        """Where the value at `path` is written."""
        return document.place(*path) if (document := self.origin(*path, scope=scope)) else None
