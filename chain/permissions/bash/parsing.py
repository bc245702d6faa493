"""A command line as Claude Code reads it: a flat list of steps, and why it gave up, if it did."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from chain.errors import InputError
from chain.permissions.bash import variables, wrappers
from chain.permissions.lists import names
from chain.shell import syntax
from chain.shell.syntax import Compound, Parameter, Redirect, Script, Simple, Substitution, Text, Word

#: Stands in a word for text that is known only when the command runs.
UNKNOWN = "\0"

#: Variables that may stand beside other text inside double quotes.
_SAFE_VARIABLES = names("""
    BASH_VERSION BASHPID HISTFILE HOSTNAME LINENO LOGNAME OLDPWD PATH PPID PWD RANDOM SECONDS SHELL TMPDIR
    UID EUID USER ? $ ! # 0 -
""")
_MISLEADING_CHARACTER = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f\xa0\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u3000\ufeff]"
)
#: Each branch starts at a rare character and looks back, which makes the search fast.
_MISLEADING_TEXT = re.compile(r"\\(?:[ \t]|(?<=[^ \t\n\\].)\n)|~\[|!(?<!\S!)\(|=(?<![^\s;&|]=)[A-Za-z_]")
_BRACE_EXPANSION = re.compile(r"\{(?=[^{}\s]*+\})[^{}\s]*?(?:,|\.\.)")
_QUOTE_IN_BRACES = re.compile(r"\{[^{}]*\0")
_LITERAL_ARITHMETIC = re.compile(r"\$\(\([\d\s()+\-*/%<>=!&|^~?:]*\)\)")
_SPLITS_OR_GLOBS = re.compile(r"[\s*?\[]")
_GLOB = re.compile(r"[*?]|\[[^\[\]]*\]")
_MAY_GLOB = re.compile(r"[*?\[]")
#: Bounds on the work for a long or broken command.
_REPAIRS = 6
_MAX_VARIABLES = 256


class Step(NamedTuple):
    """One simple command. `argv` has its quotes removed and known variables filled in."""

    command: Simple
    argv: tuple[str, ...]
    #: Each redirection of a file, as an operator and a target.
    files: tuple[tuple[str, str], ...]
    #: `argv` past `nice`, `timeout` and the like. A step that only redirects runs the empty name.
    runs: tuple[str, ...]
    #: The checks of paths also look past `env`.
    runs_past_env: tuple[str, ...]

    @property
    def has_glob(self) -> bool:
        return any(_GLOB.search(_bare(word)) for word in self.command.words if _MAY_GLOB.search(word.source))

    @property
    def moves_to(self) -> str | None:
        """The folder, as written, to which the step takes the shell."""
        return None if self.runs[0] not in ("cd", "pushd") else self.runs[-1] if self.runs[1:] else "~"

    @property
    def writes(self) -> bool:
        """Whether it redirects output to a file."""
        return any(">" in operator for operator, _ in self.files)

    def without_output(self) -> "Step":
        """The step as if it redirected no output."""
        return self._replace(files=tuple(file for file in self.files if ">" not in file[0]))


class ParsedCommand:
    """With an `unreadable_reason`, more may run than the steps show, so none is approved."""

    def __init__(self, text: str, home: str) -> None:
        self.text = text
        self.steps: list[Step] = []
        #: Redirections of a whole `if` or loop.
        self.files: list[tuple[str, str]] = []
        self.unreadable_reason: str | None = None
        #: Whether the steps' words are all known, though a subshell may hide where they run.
        self.has_words = True
        self.in_background = self.reads_into_variables = False
        #: The variables that it sets for later commands, and whether a word takes its text from one.
        self.assigned: set[str] = set()
        self.uses_assigned = False
        self._variables = {"HOME": home}
        self.script = self._parsed(text)
        if _MISLEADING_CHARACTER.search(text) or _MISLEADING_TEXT.search(text):
            self._mark_unreadable("characters that shells read in different ways")
        self._script(self.script)

    @property
    def has_pipe(self) -> bool:
        return any(len(pipeline.commands) > 1 for pipeline in self.script)

    def _parsed(self, text: str) -> Script:
        for attempt in _repairs(text):
            try:
                return syntax.parse(attempt)
            except InputError:
                self._mark_unreadable("a syntax error")
        return ()

    def _mark_unreadable(self, unreadable_reason: str, *, has_words: bool = False) -> None:
        self.has_words &= has_words
        self.unreadable_reason = self.unreadable_reason or unreadable_reason

    def _script(self, script: Script) -> None:
        outer = self._variables
        for pipeline in script:
            self.in_background |= pipeline.then == "&"
            before = self._variables
            for command in pipeline.commands:
                if isinstance(command, Simple):
                    self._simple(_timed(command, pipeline) if pipeline.prefixes else command)
                else:
                    self._compound(command)
            if len(pipeline.commands) > 1:
                self._variables = before
                if any(each.is_here_document for each in pipeline.commands[0].redirects):
                    self._mark_unreadable("a here-document in a pipeline")
            if pipeline.then in ("||", "&"):
                self._variables = outer

    def _compound(self, command: Compound) -> None:
        if command.kind == "[[":
            argv = tuple(map(self._value, command.words))
            self.steps.append(_step(Simple(command.source, (), (), ()), ("[[", *argv), ()))
            return
        is_understood = command.kind in ("if", "while", "until") or (command.kind == "for" and command.name)
        if not is_understood:
            self._mark_unreadable(f"a `{command.kind}` construct", has_words=command.kind == "(")
        for word in command.words:
            self._value(word, beside_text=True)
        before = self._variables
        if command.kind == "for":
            self._assign(command.name)
            self._variables = {name: value for name, value in before.items() if name != command.name}
        for body in command.bodies if command.kind != "coproc" else ():
            self._script(body)
        self._variables = {
            name: value for name, value in before.items() if self._variables.get(name) == value
        }
        files = self._files(command.redirects)
        self.files += files if is_understood else ()

    def _simple(self, command: Simple) -> None:
        values = {}
        for each in command.assignments:
            values[each.name] = self._value(each.value, beside_text=True)
        if values and any(each.subscript for each in command.assignments):
            self._mark_unreadable("an array")
        argv = tuple(map(self._value, command.words))
        files = self._files(command.redirects) if command.redirects else ()
        if command.assignments and not argv:
            for name in values:
                self._assign(name)
            if len(values) > 1:
                self._mark_unreadable("several assignments in a row")
            is_tracked = len(self._variables) < _MAX_VARIABLES
            self._variables = {**self._variables, **values} if is_tracked else {}
        self.reads_into_variables |= argv[:1] in (("read",), ("getopts",)) and len(argv) > 1
        if argv or command.redirects:
            self.steps.append(_step(command, argv, files))

    def _assign(self, name: str) -> None:
        self.assigned.add(name)
        if variables.affects_shell(name):
            self._mark_unreadable("an assignment that changes how commands are read")

    def _files(self, redirects: tuple[Redirect, ...]) -> tuple[tuple[str, str], ...]:
        files = []
        for redirect in redirects:
            operator, target = redirect.operator, self._value(redirect.target)
            is_descriptor = operator.endswith("&") and target.isdigit()
            if redirect.is_here_document:
                if not _has_quoted_delimiter(redirect):
                    self._mark_unreadable("a here-document whose end marker is not quoted")
            elif operator == "<>" or (operator.endswith("&") and target == "-"):
                self._mark_unreadable("an unusual redirection")
            elif operator != "<<<" and target != "/dev/null" and not is_descriptor:
                files.append((operator, target))
        return tuple(files)

    def _value(self, word: Word, *, beside_text: bool = False) -> str:
        """The word's text. An expansion of unknown value is tolerated only beside other quoted text."""
        source, parts = word.source, word.parts
        if len(parts) == 1 and type(only := parts[0]) is Text and "{" not in source:
            if only.quoted and source.startswith("$"):
                self._mark_unreadable("a `$'...'` string")
                return source
            return only.value
        if "{" in word.source and (
            _BRACE_EXPANSION.search(bare := _bare(word)) or _QUOTE_IN_BRACES.search(bare)
        ):
            self._mark_unreadable("a brace pattern")
        in_string = any(isinstance(part, Text) and part.quoted and part.value for part in word.parts)
        return "".join(self._part(part, in_string, assigned=beside_text) for part in word.parts)

    def _part(self, part: syntax.Part, in_string: bool, *, assigned: bool) -> str:
        if isinstance(part, Text):
            return part.value
        if isinstance(part, Substitution):
            if part.quoted and (document := _quoted_document(part)) is not None:
                return document
            before = self._variables
            self._script(part.body)
            self._variables = before
            if part.kind in ("$(", "`") and (in_string if part.quoted else assigned):
                return UNKNOWN
        elif isinstance(part, Parameter) and not part.source.startswith("${"):
            value = self._variables.get(part.name, UNKNOWN if part.name in _SAFE_VARIABLES else None)
            if value is not None and UNKNOWN in value:
                if assigned or (part.quoted and in_string):
                    return value
            elif value is not None and (
                part.quoted or assigned or (value and not _SPLITS_OR_GLOBS.search(value))
            ):
                self.uses_assigned |= part.name in self.assigned
                return value
        elif _LITERAL_ARITHMETIC.fullmatch(part.source):
            return part.source
        else:
            for substitution in syntax.substitutions_in((part,)):
                self._script(substitution.body)
        self._mark_unreadable("an expansion whose value is not known")
        return part.source


def _step(command: Simple, argv: tuple[str, ...], files: tuple[tuple[str, str], ...]) -> Step:
    runs = argv[wrappers.transparent_count(argv) :] or ("",)
    past_env = runs[0] == "env" and tuple(wrappers.launched(runs, thorough=False))
    return Step(command, argv, files, runs, past_env or runs)


def excerpt(text: str) -> str:
    """Part of a command, short enough for a reason."""
    text = text.replace(UNKNOWN, "$...")
    return f"`{text}`" if len(text) <= 80 else f"`{text[:77]}...`"


def _timed(command: Simple, pipeline: syntax.Pipeline) -> Simple:
    """Claude Code takes the keyword `time` for a program."""
    if command is not pipeline.commands[0] or command.assignments:
        return command
    prefix = "".join(f"{each} " for each in pipeline.prefixes if each != "!")
    words = (Word(word, (Text(word, quoted=False),)) for word in prefix.split())
    return command._replace(source=prefix + command.source, words=(*words, *command.words))


def _repairs(text: str) -> Iterator[str]:
    """The text, then likely repairs of it: Claude Code still finds commands before a syntax error."""
    yield from (text, text + '"', text + "'", text + ")")
    for _ in range(_REPAIRS):
        text = text[: max(0, *map(text.rfind, " \n;&|"))]
        yield text


def _bare(word: Word) -> str:
    """The word's unquoted characters, with UNKNOWN for each other part."""
    return "".join(
        part.value if isinstance(part, Text) and not part.quoted else UNKNOWN for part in word.parts
    )


def _has_quoted_delimiter(redirect: Redirect) -> bool:
    return any(quote in redirect.source.partition("\n")[0] for quote in "'\"\\")


def _quoted_document(substitution: Substitution) -> str | None:
    """The text of `$(cat <<'END' ... END)`, the usual way to pass a long message."""
    match substitution.body:
        case [syntax.Pipeline(commands=[Simple(words=[Word(source="cat")], redirects=[redirect])])]:
            if redirect.is_here_document and _has_quoted_delimiter(redirect):
                return "" if "\n" in (text := redirect.target.text.rstrip("\n")) else text
    return None
