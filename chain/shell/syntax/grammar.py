"""Reads commands: lists, pipelines, compound commands, redirections and here-documents."""

import re

from chain.shell.facts import new_tuple
from chain.shell.syntax.errors import MAX_COMMANDS, ShellLimitError
from chain.shell.syntax.tree import (
    Assignment,
    Command,
    Compound,
    Pipeline,
    Redirect,
    Script,
    Simple,
    Text,
    Word,
)
from chain.shell.syntax.words import Size, WordReader

END = r"(?=(?>\\\n)*+(?:[ \t\n|&;()]|[<>](?!\()|\Z))"
_CLOSERS = r"then|elif|else|fi|do|done|esac|\}"
_OPENER = re.compile(rf"(?:if|while|until|for|select|case|function|coproc|\{{|\[\[){END}|\(")
_CLOSER = re.compile(rf"(?:{_CLOSERS}){END}|\)|;;&?|;&|\Z")
_PREFIX = re.compile(rf"(?:!|time(?:[ \t]+-p)?(?:[ \t]+--)?){END}")
_IN = re.compile(rf"in{END}")
_TEST_END = re.compile(rf"\]\]{END}")
_TEST_OPERATOR = re.compile(r"[ \t\n]+(?!#)|\\\n|[()|&;]|[<>](?!\()")
_PIPE = re.compile(r"\|&|\|(?!\|)")
_SEPARATOR = re.compile(r"&&|\|\||&|;(?![;&])")
_REDIRECT = re.compile(r"([0-9]*+|\{\w+\})(<<<|<<-|<<|<>|<&|>>|>&|>\||[<>](?!\())|()(&>>?)")
_ASSIGNED = re.compile(r"([A-Za-z_][A-Za-z0-9_]*+)(\+?=|\[)")
#: Most words have no expansion and at most one quotation, so a row of those is read at once.
_PLAIN_WORD = re.compile(r"""\{\}|[^ \t\n|&;()<>'"\\$`}]++|'[^']*+'|"[^"\\$`]*+"|\\.""")
_PLAIN_WORDS = re.compile(
    rf"((?>[ \t]*+(?!#)(?:{_PLAIN_WORD.pattern})(?=[ \t\n|&;)]|\Z))++)([ \t]*+(?=[\n|;)]|&(?!>)|\Z))?"
)
_SIMPLE_END = re.compile(r"[\n|;)]|&(?!>)|\Z")
_EQUALS = re.compile(r"\+?=")
_PARENTHESES = re.compile(r"\([ \t]*\)")
_COPROC_NAME = re.compile(rf"\w+[ \t]+(?={_OPENER.pattern})")
_LINE = re.compile(r"[^\n]*")
_LINE_SPACE = frozenset(" \t\\#\n")
_INDENT = re.compile(r"^\t+", re.M)
_CONTINUED_LINE = re.compile(r"(?>[^\n\\]+|\\.?)*+", re.S)


class Parser(WordReader):
    """Bash's grammar. Another shell's replaces these tokens."""

    _opener = _OPENER
    _closer = _CLOSER
    _prefix = _PREFIX
    _separator = _SEPARATOR
    _redirection = _REDIRECT
    _simple_end = _SIMPLE_END

    def __init__(self, text: str, depth: int, size: Size) -> None:
        super().__init__(text, depth, size)
        #: Here-documents whose bodies start after the next newline.
        self._awaited: list[Redirect] = []
        self._in_substitution = False
        #: Where the last pipeline ended, before its separator.
        self.pipeline_end = 0

    def whole_script(self) -> Script:
        script = self._script()
        if self.at < len(self.text):
            self.unexpected()
        if self._awaited:
            self._read_here_documents()
        return script

    def substituted_script(self) -> Script:
        outer = self._awaited, self._in_substitution
        self._awaited, self._in_substitution = [], True
        script = self._script()
        if self._awaited or not self.take(")"):
            self.unexpected()
        self._awaited, self._in_substitution = outer
        return script

    def _skip_lines(self) -> None:
        if self.text[self.at : self.at + 1] not in _LINE_SPACE:
            return
        self.skip_blanks()
        while self.take("\n"):
            self.count_piece()
            self._read_here_documents()
            self.skip_blanks()

    def _script(self) -> Script:
        """Pipelines, up to a token that closes a construct."""
        self.descend()
        pipelines = []
        self._skip_lines()
        while self.at < len(self.text) and not self._closer.match(self.text, self.at):
            pipelines.append(self._pipeline())
            self._skip_lines()
        if pipelines and pipelines[-1].then in ("&&", "||"):
            self.unexpected()
        self.depth -= 1
        return tuple(pipelines)

    def _body(self, *closers: str) -> tuple[Script, str]:
        """A list that may not be empty, and the token that closed it."""
        script = self._script()
        closer = self._closer.match(self.text, self.at)
        if not script or not closer or closer[0] not in closers:
            self.unexpected()
        self.at = closer.end()
        return script, closer[0]

    def _pipeline(self) -> Pipeline:
        start, prefixes = self.at, []
        while self.text[self.at : self.at + 1] in "!tn" and (prefix := self.scan(self._prefix)):
            self.count_piece()
            prefixes.append(prefix[0])
            self.skip_blanks()
        commands = [self._command()]
        while self.text.startswith("|", self.at) and self.scan(_PIPE):
            self._skip_lines()
            commands.append(self._command())
        source = self.text[start : self.at].rstrip(" \t")
        self.pipeline_end = self.at
        is_last = self.at == len(self.text)
        separator = None if is_last else self.scan(self._separator)
        if not (is_last or separator or self._is_ended(commands[-1])):
            self.unexpected()
        return new_tuple(
            Pipeline, (source, tuple(commands), separator[0] if separator else ";", tuple(prefixes))
        )

    def _is_ended(self, last: Command) -> bool:
        """Whether a pipeline may end here with no separator."""
        return self.text.startswith("\n", self.at) or self._closer.match(self.text, self.at) is not None

    def _command(self) -> Command:
        start = self.at
        self.size.commands += 1
        if self.size.commands > MAX_COMMANDS:
            raise ShellLimitError(f"holds more than {MAX_COMMANDS:,} commands")
        if opener := self._opener.match(self.text, start):
            return self._compound(opener[0])
        if self._closer.match(self.text, start):
            self.unexpected()
        simple = self._simple()
        if len(simple.words) == 1 and simple.source == simple.words[0].source and self.scan(_PARENTHESES):
            return self._function(start, simple.words[0])
        return simple

    def _simple(self) -> Simple:
        text = self.text
        start = end = self.at
        assignments: list[Assignment] = []
        words: list[Word] = []
        redirects: list[Redirect] = []
        while True:
            if not words and (assigned := _ASSIGNED.match(text, self.at)):
                self.at = assigned.end()
                assignments.append(self._assignment(assigned))
            elif row := _PLAIN_WORDS.match(text, self.at):
                self._add_plain(words, row[1])
                end, self.at = row.end(1), row.end()
                if row[2] is not None:  # The command ends here.
                    break
            elif self._simple_end.match(text, self.at):
                break
            elif operator := self._redirection.match(self.text, self.at):
                redirects.append(self._redirect(operator))
            elif word := self.word():
                if "\\\n" in word.source:
                    self._refuse_split_token(word, first=not words)
                words.append(word)
            else:
                break
            end = self.at
            self.skip_blanks()
        if end == start:
            self.unexpected()
        return new_tuple(Simple, (self.text[start:end], tuple(assignments), tuple(words), tuple(redirects)))

    def _add_plain(self, words: list[Word], row: str) -> None:
        sources = _PLAIN_WORD.findall(row)
        self.count_piece(len(sources))
        for source in sources:
            if source[0] not in "'\"\\":
                text = new_tuple(Text, (source, False))
            else:
                text = new_tuple(Text, (source[1] if source[0] == "\\" else source[1:-1], True))
            words.append(new_tuple(Word, (source, (text,))))

    def _refuse_split_token(self, word: Word, *, first: bool) -> None:
        """Bash joins continued lines first, so what was read as a word may be another token."""
        joined = word.source.replace("\\\n", "") + self.text[self.at : self.at + 1]
        tokens = (
            (self._redirection, _ASSIGNED, self._opener, self._closer, self._prefix)
            if first
            else (self._redirection,)
        )
        if any(token.match(joined) for token in tokens):
            self.fail("a line continuation inside a keyword, an assignment or a redirection")

    def _assignment(self, assigned: re.Match[str]) -> Assignment:
        operator, subscript = assigned[2], None
        if operator == "[":
            parts = self.enclosed("]", quoted=True)
            subscript = Word(self.text[assigned.end() : self.at - 1], parts)
            operator = (self.scan(_EQUALS) or self.fail("a pattern in place of a program"))[0]
        if self.text.startswith("(", self.at):
            array = self.array()
            value = Word(array.source, (array,))
        else:
            value = self.word() or Word("", ())
        return Assignment(
            self.text[assigned.start() : self.at], assigned[1], value, operator != "=", subscript
        )

    def _redirect(self, found: re.Match[str]) -> Redirect:
        self.at = found.end()
        if self.text.startswith(("\\\n-", "\\\n\\\n"), self.at):
            self.fail("a line continuation inside a redirection")
        target = self.required_word()
        redirect = Redirect(self.text[found.start() : self.at], found[1] or "", found[2] or found[4], target)
        if redirect.is_here_document:
            self._awaited.append(redirect)
        return redirect

    def _read_here_documents(self) -> None:
        for redirect in self._awaited:
            if not redirect.target.is_literal and re.search(r"[(`{\[]", redirect.target.source):
                self.fail("a substitution in a here-document's delimiter")
            quoted = any(isinstance(part, Text) and part.quoted for part in redirect.target.parts)
            body = self._lines_until(redirect.target.text, quoted=quoted, strip=redirect.operator == "<<-")
            redirect.target = Word(body, (Text(body, True),) if quoted else self.inner(body).interpolated())
        self._awaited.clear()

    def _lines_until(self, delimiter: str, *, quoted: bool, strip: bool) -> str:
        lines = []
        notable = re.compile(re.escape(delimiter[:20]) + ("" if quoted else r"|\\\n") + r"|\Z")
        while self.at < len(self.text):
            self.count_piece()
            # The lines before the next one that may end it are taken at once.
            start, until = self.at, (notable.search(self.text, self.at) or self.unexpected()).start()
            self.at = max(self.text.rfind("\n", start, until) + 1, start)
            lines.append(_INDENT.sub("", self.text[start : self.at]) if strip else self.text[start : self.at])
            if self.at == len(self.text) or not (found := self.scan(_LINE if quoted else _CONTINUED_LINE)):
                break
            self.take("\n")
            written = found[0] if quoted else found[0].replace("\\\n", "")
            line = written.lstrip("\t") if strip else written
            if delimiter in (line, written):
                break
            if self._in_substitution and line.startswith(delimiter) and ")" in line[len(delimiter) :]:
                # Bash lets the delimiter share a line with the `)` of a substitution.
                self.at = found.end() - len(line) + len(delimiter)
                break
            lines.append(line + "\n")
        return "".join(lines)

    def _compound(self, kind: str) -> Compound:
        start, name = self.at, ""
        words: list[Word] = []
        if arithmetic := self.arithmetic():
            return self._finish(start, "((", "", [Word(arithmetic.source, (arithmetic,))], [])
        self.at += len(kind)
        self.skip_blanks()
        match kind:
            case "(" | "{":
                bodies = [self._body(")" if kind == "(" else "}")[0]]
            case "while" | "until":
                bodies = [self._body("do")[0], self._body("done")[0]]
            case "if":
                bodies = self._branches()
            case "for" | "select":
                name, words = self._loop_header()
                bodies = [self._loop_body()]
            case "case":
                subject = self.required_word()
                patterns, bodies = self._cases()
                words = [subject, *(word for each in patterns for word in each)]
                return self._finish(start, kind, name, words, bodies)._replace(patterns=tuple(patterns))
            case "[[":
                words, bodies = self._test(), []
            case "coproc":
                self.scan(_COPROC_NAME)
                bodies = [self._lone_command()]
            case _:
                function = self.required_word()
                self.skip_blanks()
                self.scan(_PARENTHESES)
                return self._function(start, function)
        return self._finish(start, kind, name, words, bodies)

    def _finish(self, start: int, kind: str, name: str, words: list[Word], bodies: list[Script]) -> Compound:
        end, redirects = self.at, []
        self.skip_blanks()
        while operator := self._redirection.match(self.text, self.at):
            redirects.append(self._redirect(operator))
            end = self.at
            self.skip_blanks()
        return Compound(self.text[start:end], kind, name, tuple(words), tuple(bodies), tuple(redirects))

    def _lone_command(self) -> Script:
        self.descend()
        command = self._command()
        self.depth -= 1
        return (Pipeline(command.source, (command,), ";"),)

    def _function(self, start: int, name: Word) -> Compound:
        self._skip_lines()
        if not self._opener.match(self.text, self.at):
            self.unexpected()
        return self._finish(start, "function", name.text, [], [self._lone_command()])

    def _branches(self) -> list[Script]:
        bodies, closer = [], "elif"
        while closer == "elif":
            bodies.append(self._body("then")[0])
            branch, closer = self._body("elif", "else", "fi")
            bodies.append(branch)
        return [*bodies, self._body("fi")[0]] if closer == "else" else bodies

    def _loop_header(self) -> tuple[str, list[Word]]:
        if arithmetic := self.arithmetic():
            return "", [Word(arithmetic.source, (arithmetic,))]
        name = self.required_word().text
        self._skip_lines()
        if not self.scan(_IN):
            return name, [Word('"$@"', self.inner("$@").interpolated())]
        words = []
        self.skip_blanks()
        while word := self.word():
            words.append(word)
            self.skip_blanks()
        return name, words

    def _loop_body(self) -> Script:
        self.skip_blanks()
        self.take(";")
        self._skip_lines()
        opener = self.required_word().source
        if opener not in ("do", "{"):
            self.fail("a loop without `do`")
        return self._body("done" if opener == "do" else "}")[0]

    def _cases(self) -> tuple[list[tuple[Word, ...]], list[Script]]:
        words = []
        bodies: list[Script] = []
        self._skip_lines()
        if not self.scan(_IN):
            self.unexpected()
        while True:
            self._skip_lines()
            if not (closer := self.scan(self._closer)):
                words.append(tuple(self._patterns()))
                bodies.append(self._script())
                closer = self.scan(self._closer)
                if closer and closer[0].startswith(";"):
                    continue
            if not closer or closer[0] != "esac":
                self.fail("a `case` without `esac`")
            return words, bodies

    def _patterns(self) -> list[Word]:
        self.take("(")
        patterns = []
        while True:
            patterns.append(self.required_word())
            self.skip_blanks()
            if self.take(")"):
                return patterns
            if not self.take("|"):
                self.unexpected()

    def _test(self) -> list[Word]:
        words = []
        while not self.scan(_TEST_END):
            self.count_piece()
            if self._awaited and self.text.startswith("\n", self.at):
                self._skip_lines()
            elif not self.scan(_TEST_OPERATOR):
                words.append(self.word() or self.unexpected())
        return words
