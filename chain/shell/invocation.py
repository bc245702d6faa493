"""One invocation of a program, which collects its facts."""

import re
import shlex
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import lru_cache

from chain.shell.arguments import Arguments, full_spellings, read_arguments
from chain.shell.catalog import program_named
from chain.shell.context import Context
from chain.shell.disk import Quoted, is_pattern, normalised
from chain.shell.facts import MAX_SUBCOMMAND_WORDS, Access, CommandWord, Fetch, Run, Verb, new_tuple
from chain.shell.hosts import host_in, is_loopback
from chain.shell.scope import CWD, export_of
from chain.shell.state import Shell
from chain.shell.unknowns import (
    AGENT,
    CHANGES,
    COMPUTED,
    CREDENTIALS,
    DECODED,
    DOWNLOADED,
    ENVIRONMENT,
    GROUP,
    MARK,
    NO_ORIGINS,
    SECRET,
    Origins,
)

STDIN = frozenset({"-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"})
_STREAMS = STDIN | {"", "/dev/null", "/dev/stdout", "/dev/stderr"}
#: `dir/**` is how everything that `find` lists beneath a folder is written.
_DESCENDANTS = "/**"
_ALL_INSIDE = re.compile(r"(?<!\*)(?>/\*++)++/*+$")
_SETTING = re.compile(r"([^=/\s]+)=(.*)", re.S)
_ANY_SETTING = re.compile(r"([^=]*)=(.*)", re.S)
_LISTED_NAME = re.compile(rf"[\w./-]*+{MARK}\d++{MARK}")
_SECRET_NAMES = (".env", ".env.local", ".env.production", ".ssh", ".aws", "id_rsa", "id_ed25519")
#: Options that pick files in a way that is not followed.
_FILTER = re.compile("--(?:exclude-from|files-from|filter|include)=")
_FILTERING = ("--exclude-vcs-ignores", "--exclude-ignore", "--no-recursion")
#: A file that is written again past this size counts as unknown, which keeps the cost linear.
_MAX_TRACKED_CONTENT = 16_384
#: Shared, since an empty set of its own would be most of a run's memory.
_EMPTY: frozenset[str] = frozenset()
_ON_DISK = Origins(frozenset({COMPUTED, "on disk"}))
#: The label that a program's output gets from each trait.
_LABELS = {
    "downloads": DOWNLOADED,
    "decodes": DECODED,
    "prints-credentials": CREDENTIALS,
    "prints-environment": ENVIRONMENT,
    "prints-secret": SECRET,
    "lists-group": GROUP,
    "lists-changes": CHANGES,
    "lists-agent": AGENT,
}


@lru_cache(maxsize=256)
def _made_by(program: str) -> Origins:
    return Origins(frozenset({COMPUTED}), frozenset({program}))


class Invocation:
    __slots__ = (
        "accesses", "arguments", "context", "fetches", "folder", "inputs", "logins", "name", "output",
        "shell", "traits", "words", "written",
    )  # fmt: skip

    def __init__(
        self, shell: Shell, words: list[str], context: Context, arguments: Arguments | None = None
    ) -> None:
        self.shell = shell
        self.words = words
        self.context = context
        self.name = words[0].rpartition("/")[2]
        self.arguments = arguments or read_arguments(program_named(words[0]), words[1:])
        self.traits = self.arguments.traits
        self.accesses: list[Access] = []
        self.fetches: list[Fetch] = []
        #: The data that it receives, and separately the credentials that it logs in with.
        self.inputs = [context.stdin] if context.stdin else []
        self.logins: set[str] = set()
        #: What it prints, if more is known than that it prints something.
        self.output: str | None = "" if "silent" in self.traits else None
        #: The files that it writes its output to.
        self.written: list[str] = []
        #: Where it works, if an option moves it out of the shell's folder.
        self.folder: str | None = None

    def inner_context(self) -> Context:
        """The context of what this program starts."""
        is_remote = self.context.remote or "remote" in self.traits
        return self.context._replace(via=(*self.context.via, self.name), remote=is_remote)

    def absolute(self, path: str) -> str:
        return self.shell.absolute(path)

    def expand_home(self, path: str) -> str:
        """For programs that expand a `~` themselves."""
        return self.shell.disk.home + path[1:] if path[:2] in ("~", "~/") else path

    def record_access(
        self, verb: Verb, path: str, *, recursive: bool = False, remote: bool = False
    ) -> list[str]:
        """Records an access, and returns every path that it may reach."""
        if path in _STREAMS:
            return []
        shell, disk, context, cwd = self.shell, self.shell.disk, self.context, self.shell.cwd
        literal = type(path) is Quoted and "matches-patterns" not in self.traits and not is_pattern(cwd)
        path, remote = disk.joined(cwd, path), remote or context.remote
        if verb == "write" and context.untouched and not remote and normalised(path) == context.untouched:
            return []
        if disk.listings:
            path = disk.as_pattern(path)
        for inside, outside in context.mounts:
            if (normalised(path) + "/").startswith(inside + "/"):
                path, remote = outside + normalised(path)[len(inside) :], False
                break
        if "*" in path and not literal and (recursive or path.endswith(_DESCENDANTS)):
            path, recursive = _ALL_INSIDE.sub("/", path), True
        # Deleting a link leaves its target alone.
        follow = verb != "delete" or path.endswith("/")
        paths = disk.resolve_all(path, follow=follow, remote=remote, literal=literal)
        shell.step(len(path))
        if verb != "read" and not remote and shell.environment.watch.targets:
            disk.changed.update(paths, [f"{each}/" for each in paths if recursive])
        for each in paths:
            self.accesses.append(new_tuple(Access, (verb, shell.unknowns.shown(each), recursive, remote)))
        if disk.moved and verb == "delete" and recursive and not remote and "moves" not in self.traits:
            for source in [source for each in paths for source in disk.moved.pop(each, ())]:
                self.record_access("delete", source, recursive=True)
        return paths

    def read(self, path: str, *, recursive: bool = False) -> str:
        """Records a read, and returns what is known of the content."""
        if path in STDIN:
            return self.context.stdin or ""
        disk = self.shell.disk
        paths = self.record_access("read", path, recursive=recursive)
        labels = {label for each in paths for label in disk.labels(each, recursive=recursive)}
        # `*` leaves out the hidden files at the top, and `**` is what `find` lists.
        is_whole = path.endswith(_DESCENDANTS) or (recursive and not path.endswith("*"))
        if (
            is_whole
            and self.traits.isdisjoint(("tests", "prints-names"))
            and any(map(self.holds_credentials, paths))
        ):
            labels.add(CREDENTIALS)
        known = "\n".join([disk.contents[each] for each in paths if each in disk.contents])
        self.shell.spend(len(known))
        if known and not labels:
            return known
        if not labels and all(
            each.startswith(self.shell.project + "/") or each.endswith(".sh") for each in paths
        ):
            return self._own_content()
        return self.shell.unknowns.new("content", Origins(frozenset({COMPUTED, *labels}))) + known

    def _own_content(self) -> str:
        """A copy of a script or a project's file is trusted as the original is. One of `/bin/rm` is not."""
        return self.shell.unknowns.new("content", _ON_DISK)

    def holds_credentials(self, folder: str) -> bool:
        """Whether a folder has a usual file of secrets at its top, or was given one, that is not left out."""
        disk, given = self.shell.disk, self.arguments.valued()
        if any(_FILTER.match(each) for each in given) or not self.arguments.flags.isdisjoint(_FILTERING):
            return False
        names = [
            name for name in _SECRET_NAMES if not self.context.remote and disk.exists(f"{folder}/{name}")
        ]
        names += disk.secrets.get(folder, ())
        # The values of zip's `-x` run on to the end.
        patterns = self.arguments.values("--exclude")
        patterns += self.arguments.operands[2:] if patterns and self.name == "zip" else []
        patterns = [
            pattern.rstrip("/").rpartition("/")[2] for pattern in patterns if not pattern.endswith("/*")
        ]
        return any(not any(fnmatchcase(name, pattern) for pattern in patterns) for name in names)

    def written_content(self, path: str) -> str | None:
        """What an earlier part of the command wrote to the file, if anything."""
        if path in STDIN:
            return self.context.stdin
        contents = self.shell.disk.contents
        if not contents:
            return None
        paths = self.shell.disk.resolve_all(self.absolute(path), follow=True, remote=True)
        return next((contents[each] for each in paths if each in contents), None)

    def store(self, path: str, content: str, *, appends: bool = False) -> None:
        if path not in _STREAMS and (MARK not in content or content != self._own_content()):
            contents, path = self.shell.disk.contents, self.absolute(path)
            self.shell.disk.names.add(path.rpartition("/")[2])
            if CREDENTIALS in self.shell.unknowns.origins(content).labels:
                folder, _, name = path.rpartition("/")
                while folder and len(folder) < _MAX_TRACKED_CONTENT:
                    self.shell.disk.secrets.setdefault(folder, set()).add(name)
                    folder = folder.rpartition("/")[0]
            before = contents.get(path, "")
            if not appends and before and f"\n{before}".endswith(f"\n{content}"):
                return
            # The old content is kept too, since this write may not happen.
            contents[path] = before + content if appends or not before else f"{before}\n{content}"
            if len(contents[path]) > _MAX_TRACKED_CONTENT and before:
                contents[path] = self.shell.unknowns.computed("content", contents[path])

    def record_host(self, address: str) -> None:
        """Records a host, given as a URL or as `user@host`."""
        if host := host_in(address):
            self.fetches.append(Fetch(host, self.shell.unknowns.shown(address) if "/" in address else ""))

    def runs_as_code(self, text: str) -> None:
        self.inputs.append(text)
        labels = self.shell.unknowns.origins(text).labels
        self.traits.update(f"runs-{label}-code" for label in (DOWNLOADED, DECODED) if label in labels)

    def run_script(self, text: str, arguments: list[str] | None = None) -> None:
        """Follows text that the program hands to a new shell."""
        self.runs_as_code(text)
        context = self.inner_context()
        if text is context.stdin:
            context = context._replace(stdin=None)
        mark = self.shell.scope.mark()
        self._pass_environment()
        self.add_output(self.shell.new_shell(text, context, arguments))
        self.shell.scope.leave(mark)

    def start(self, words: list[str]) -> None:
        """Follows a command that a wrapper starts, after any `NAME=value` before it."""
        shell, mark = self.shell, self.shell.scope.mark()
        self._pass_environment()
        skipped = 0
        pattern = _ANY_SETTING if self.arguments.program.key in ("env", "sudo") else _SETTING
        while skipped < len(words) and (setting := pattern.fullmatch(words[skipped])):
            if _SETTING.fullmatch(setting[0]):  # Another name could be one of the scope's own entries.
                shell.assign(setting[1], (setting[2],))
                shell.scope.set(export_of(setting[1]), ())
            skipped += 1
        if words[skipped:]:
            shell.step(0)
            self.add_output(shell.launch(words[skipped:], self.inner_context()))
        if "keeps-shell" not in self.traits:
            shell.scope.leave(mark)

    def _pass_environment(self) -> None:
        """Applies what this program does to the variables of what it starts."""
        environment = self.shell.environment
        if not environment.is_watched:
            return
        if "remote" in self.traits or "changes-environment" in self.traits:
            environment.forget(f"`{self.name}` may change it")
        if "clears-environment" in self.traits:
            environment.withhold(environment.names)
        environment.withhold(value for role, value in self.arguments.by_role() if role == "unset")

    def expand_alias(self, name: str, arguments: list[str]) -> str:
        shell = self.shell
        if name in shell.active:
            return ""
        shell.active.add(name)
        texts = list(shell.aliases[name])
        if any(text.endswith(" ") for text in texts) and arguments[:1] and arguments[0] in shell.aliases:
            shell.gap("one alias expands another")
        outputs = [shell.code(f"{text} {shlex.join(arguments)}", self.context) for text in texts]
        shell.active.discard(name)
        return "".join(outputs)

    def change_folder(self, path: str) -> None:
        self.shell.scope.set(CWD, (self.absolute(path),))

    def add_output(self, output: str) -> None:
        self.output = (self.output or "") + output

    def unknown_output(self) -> str:
        if not (self.traits or self.inputs or MARK in "".join(self.words)):
            return self.shell.unknowns.new("output", _made_by(self.name))
        labels, programs = self._origins()
        if labels and "keeps-every-line" not in self.traits:
            labels -= {GROUP, CHANGES} | ({AGENT} if "tests" in self.traits else set())
        if not self.traits.isdisjoint(_LABELS):
            labels = labels.union([_LABELS[trait] for trait in self.traits if trait in _LABELS])
        if self.traits.isdisjoint(("prints-names", "prints-setup")) and not self._selects_names():
            labels |= {COMPUTED}
        name = "cache" if "prints-cache" in self.traits else "output"
        return self.shell.unknowns.new(name, Origins(labels, programs | {self.name}))

    def _selects_names(self) -> bool:
        """Whether it only picks lines from input that is all names. Plain text there could be any code."""
        if "picks-lines" not in self.traits or self.accesses or not (listed := self.context.stdin):
            return False
        return all(_LISTED_NAME.fullmatch(line) for line in listed.split("\n") if line)

    def as_run(self) -> Run:
        arguments, context = self.arguments, self.context
        unknowns = self.shell.unknowns
        # With nothing unknown, `str` only makes plain text of what is `Quoted`.
        shown: Callable[[str], str] = unknowns.shown if MARK in "".join(self.words) else str
        origins = self._origins() if self.inputs or shown is not str else NO_ORIGINS
        if "sends" in self.traits:
            self._add_sending_traits(origins)
        if CHANGES in origins.labels and "reverts" in self.traits:
            self._add_reverting_traits()
        return Run(
            shown(self.name),
            shown(" ".join(arguments.subcommand)) if arguments.subcommand else "",
            frozenset(map(shown, arguments.flags)) if arguments.flags else _EMPTY,
            frozenset(map(shown, arguments.spelled_values(self.words[1:]))) if arguments.options else _EMPTY,
            tuple(map(shown, (*arguments.nested, *arguments.operands))) if arguments.positional else (),
            frozenset(self.traits) if self.traits else _EMPTY,
            tuple(dict.fromkeys(self.accesses)) if self.accesses else (),
            tuple(dict.fromkeys(self.fetches)) if self.fetches else (),
            context.piped | origins.programs if origins.programs else context.piped,
            context.via,
            context.remote,
            tuple(map(shown, self.words)),
            unknowns.shown(context.stdin) if context.stdin else "",
            unknowns.shown(self.folder or self.shell.cwd),
            self._command_words(shown) if self.shell.environment.watch.subcommands else (),
            logins=tuple(sorted(map(shown, self.logins))) if self.logins else (),
        )

    def _command_words(self, shown: Callable[[str], str]) -> tuple[CommandWord, ...]:
        arguments = self.arguments
        has_subcommands = bool(arguments.outer) or arguments.program.is_group
        if arguments.program.key and not has_subcommands:
            return ()
        names = full_spellings(arguments) if has_subcommands else {}
        found: list[CommandWord] = []
        certain = 0
        for depth, position in enumerate(arguments.positional):
            word, after = self.words[position + 1], arguments.guessed.get(position, "")
            text = shown(word)
            found.append(
                CommandWord(text, names.get(depth, text), after, not has_subcommands or MARK not in word)
            )
            if (certain := certain + (not after)) == MAX_SUBCOMMAND_WORDS:
                break
        return tuple(found)

    def _origins(self) -> Origins:
        return self.shell.unknowns.origins(" ".join(self.inputs + self.words))

    def _add_reverting_traits(self) -> None:
        """A changed file's name with a suffix names another file, so it does not count."""
        operands = self.arguments.operands
        given = [each for each in operands if each.endswith(MARK)] if operands else self.inputs
        if CHANGES in self.shell.unknowns.origins(" ".join(given)).labels:
            self.traits.add("discards-work")

    def _add_sending_traits(self, origins: Origins) -> None:
        """Logging in with a token is no leak. Nor is sending a single secret to a loopback host."""
        if origins.labels.isdisjoint((CREDENTIALS, ENVIRONMENT, SECRET)):
            return
        data = [value for _, value in self.arguments.by_role() if value not in self.logins]
        in_data = self.shell.unknowns.origins(" ".join(self.inputs + data)).labels
        if self.fetches and all(is_loopback(fetch.host) for fetch in self.fetches):
            sent = in_data - {SECRET}
        else:
            sent = in_data | (origins.labels - {SECRET})
        if CREDENTIALS in sent or SECRET in sent:
            self.traits.add("sends-credentials")
        if ENVIRONMENT in sent:
            self.traits.add("sends-environment")
