"""Where zsh's grammar differs from bash's. It gives the same tree."""

import re

from chain.shell.syntax.grammar import END, Parser
from chain.shell.syntax.tree import (
    Command,
    Compound,
    Parameter,
    Part,
    Pipeline,
    Redirect,
    Script,
    Simple,
    Text,
    Word,
)

_UNQUOTED = re.compile(r"""[^ \t\n|&;()<>'"\\$`{}]+|<[0-9]*+-[0-9]*+>""")
_WORD_END = re.compile(r"[ \t\n|&;()<>]|\Z")
_NAME = r"[A-Za-z_]\w*+|[0-9]++|[@*#?$!-]"
_BARE = re.compile(rf"\$([=~^]*+(?:[#+](?=[\w@*]))?)({_NAME})", re.A)
_CONTINUED_FLAGS = re.compile(r"\$[=~^#+]++\\\n")
_ONLY_FLAGS = re.compile(r"\$[=~^]")
#: Zsh assigns to names that bash would take for a program, like `1` and `é`.
_ODD_ASSIGNMENT = re.compile(r"\w++(?:\+?=|\[)")
_BARE_MODIFIERS = re.compile(r"(?>:(?:[aAcehlPqQrtu]|g?s([^\w\s])(?>(?!\1)[^\s\"$`])*+\1[\w.-]*+\1?))++")
_FLAGS = re.compile(r"(?:\([^)]*+\))?[=~^]*+(?:[#+](?=[\w@*$\"]))?")
_BRACED_NAME = re.compile(rf"(?!\$[({{])(?:{_NAME})", re.A)
_OPERATOR = re.compile(r"::=|:?[-=+?]|:#|##?|%%?|//?|:|")
_LOOP_NAME = re.compile(rf"(?!(?:in|do){END})\w++{END}")
_IN = re.compile(rf"in{END}")
_DO = re.compile(rf"do{END}")
_THEN = re.compile(rf"then{END}")
_ELSE = re.compile(rf"(?:elif|else){END}|else(?=\{{)")
_ALWAYS = re.compile(r"always[ \t\n;]*+\{")
_PARENTHESES = re.compile(r"\(\)")
_CASE_END = re.compile(rf"esac{END}|\}}")


class ZshParser(Parser):
    _opener = re.compile(
        rf"(?:if|while|until|for|foreach|repeat|select|case|function|coproc|\[\[){END}|\(\)|[({{]"
    )
    _closer = re.compile(rf"(?:then|elif|else|fi|do|done|esac|end|\}}){END}|\)|;[;&|]|\Z")
    _prefix = re.compile(rf"(?:!|time|nocorrect){END}")
    _separator = re.compile(r"&&|\|\||&(?=[!|]?)|;(?![;&|])")
    _redirection = re.compile(
        r"([0-9]?|\{\w+\})(<<<|<<-|<<(?!\()|<>|<&|(?:>>(?!\()&?|>&|>(?!\())[!|]?|<(?!\(|[0-9]*+-[0-9]*+>))"
        r"|()(&>>?[!|]?)"
    )
    _simple_end = re.compile(rf"[\n|;)]|&(?!>)|\}}{END}|\(\)|\Z")

    def word(self) -> Word | None:
        """Parentheses are part of a pattern anywhere in a word, and a last `}` with no `{` is no part."""
        text, start, braces = self.text, self.at, 0
        parts: list[Part] = []
        if text.startswith("=(", start):
            parts.append(self._substitution("<(", quoted=True))
        while char := text[self.at : self.at + 1]:
            self.count_piece()
            if run := self.scan(_UNQUOTED):
                _add_text(parts, "*" if char == "<" else run[0])
            elif char in "{}":
                if char == "}" and not braces and _WORD_END.match(text, self.at + 1):
                    break
                braces = braces + 1 if char == "{" else max(braces - 1, 0)
                self.at += 1
                _add_text(parts, char)
            elif char == "(" and len(parts) == 1 and self.starts_array(start):
                parts.append(self.array())
            elif char == "(" and not text.startswith("()", self.at):
                self.at += 1
                parts += [Text("(", False), *self.enclosed(")", quoted=False), Text(")", False)]
            elif not self._special(parts, quoted=False):
                break
        return Word(text[start : self.at], tuple(parts)) if parts else None

    def _special(self, parts: list[Part], *, quoted: bool) -> bool:
        if self.text[self.at : self.at + 2] == "\\":  # Zsh may drop it, where bash keeps it.
            self.fail("a backslash at the end")
        if self.text.startswith('$"', self.at):  # No translated string.
            self.at += 1
            parts.append(Text("$", True))
        return super()._special(parts, quoted=quoted)

    def _dollar(self, *, quoted: bool) -> Part:
        start = self.at
        if self.take("${"):
            return self._braced(start, quoted=quoted)
        if self._is_at(_CONTINUED_FLAGS):
            self.fail("a line continuation after `$`")
        bare = self.scan(_BARE)
        if not bare:
            if not quoted and self._is_at(_ONLY_FLAGS):
                self.fail("an expansion with no name")
            return super()._dollar(quoted=quoted)
        if self.text.startswith("\\\n", self.at):
            self.fail("a line continuation after a variable's name")
        subscripts = self._subscripts(bare=True)
        modifiers = self.scan(_BARE_MODIFIERS)
        operator, parts = (":", (Text(modifiers[0][1:], True),)) if modifiers else ("", ())
        return Parameter(self.text[start : self.at], bare[2], quoted, operator, parts, bare[1], subscripts)

    def _braced(self, start: int, *, quoted: bool) -> Parameter:
        self.descend()
        flags = (self.scan(_FLAGS) or self.unexpected())[0]
        name = self.scan(_BRACED_NAME)
        inner: list[Part] = []
        if not name and self.text.startswith(("$", '"', "`"), self.at):
            self._special(inner, quoted=quoted)
        subscripts = self._subscripts(bare=False)
        operator = (self.scan(_OPERATOR) or self.unexpected())[0]
        self.depth -= 1
        parts = self.enclosed("}", quoted=quoted)
        source = self.text[start : self.at]
        return Parameter(
            source, name[0] if name else "", quoted, operator, parts, flags, subscripts, (*inner,)
        )

    def _subscripts(self, *, bare: bool) -> tuple[tuple[Part, ...], ...]:
        found: list[tuple[Part, ...]] = []
        while not (bare and found) and self.take("["):
            self.count_piece()
            found.append(self.enclosed("]", quoted=True))
        return tuple(found)

    def _pipeline(self) -> Pipeline:
        pipeline = super()._pipeline()
        if pipeline.then == "&" and self.text.startswith(("!", "|"), self.at):
            self.at += 1
        return pipeline

    def _is_ended(self, last: Command) -> bool:
        """A condition like `[[ ... ]]` needs no separator before the body."""
        return super()._is_ended(last) or (isinstance(last, Compound) and last.kind in ("[[", "((", "(", "{"))

    def _command(self) -> Command:
        start = self.at
        command = super()._command()
        if isinstance(command, Simple) and command.words:
            if self._opener.match(command.words[0].source):
                self.fail("a redirection or an assignment before a compound command")
            if _ODD_ASSIGNMENT.match(command.words[0].source):
                self.fail("an assignment to a name that is not plain")
            if self.scan(_PARENTHESES):
                return self._functions(start, list(command.words))
        return command

    def _redirect(self, found: re.Match[str]) -> Redirect:
        redirect = super()._redirect(found)
        operator = redirect.operator.rstrip("!|")
        redirect.operator = "&>>" if operator == ">>&" else operator
        return redirect

    def _body(self, *closers: str) -> tuple[Script, str]:
        """It may be empty."""
        script = self._script()
        closer = self.scan(self._closer)
        if not closer or closer[0] not in closers:
            self.unexpected()
        return script, closer[0]

    def _compound(self, kind: str) -> Compound:
        start = self.at
        if kind not in ("{", "()", "function", "for", "foreach", "select", "repeat", "while", "until"):
            return super()._compound(kind)
        self.at += len(kind)
        self.skip_blanks()
        if kind == "{":
            body = self._body("}")[0]
            self.skip_blanks()
            always = self._body("}")[0] if self.scan(_ALWAYS) else ()
            return self._finish(start, kind, "", [], [body + always])
        if kind in ("()", "function"):
            names = []
            while kind == "function" and not self.text.startswith("{", self.at) and (name := self.word()):
                names.append(name)
                self.skip_blanks()
            self.scan(_PARENTHESES)
            return self._functions(start, names)
        if kind in ("while", "until"):
            return self._finish(start, kind, "", [], [self._condition(), self._loop_body()])
        variables, words = ("", [self.required_word()]) if kind == "repeat" else self._loop_header()
        self._skip_separators()
        is_listed = kind == "foreach" and not self.text.startswith("{", self.at) and not self._is_at(_DO)
        body = self._body("end")[0] if is_listed else self._loop_body()
        return self._finish(start, "for", variables, words, [body])

    def _function(self, start: int, name: Word) -> Compound:
        return self._functions(start, [name])

    def _functions(self, start: int, names: list[Word]) -> Compound:
        """With no name, it is called at once with the words that follow."""
        self._skip_separators()
        body = self._lone_command()
        if not names:
            return self._finish(start, "()", "", self._words(), [body])
        return self._finish(start, "function", " ".join(name.text for name in names), [], [body])

    def _words(self) -> list[Word]:
        words = []
        self.skip_blanks()
        while not self._is_at(self._redirection) and (word := self.word()):
            words.append(word)
            self.skip_blanks()
        return words

    def _is_at(self, pattern: re.Pattern[str]) -> bool:
        return pattern.match(self.text, self.at) is not None

    def _skip_separators(self) -> None:
        self._skip_lines()
        while not self._is_at(self._closer) and self.take(";"):
            self.count_piece()
            self._skip_lines()

    def _sublist(self) -> Script:
        """Pipelines joined by `&&` and `||`. What ends them is left for the command that holds them."""
        self.descend()
        pipelines = [self._pipeline()]
        while pipelines[-1].then in ("&&", "||"):
            self._skip_lines()
            pipelines.append(self._pipeline())
        self.at = self.pipeline_end
        self.depth -= 1
        return (*pipelines[:-1], pipelines[-1]._replace(then=";"))

    def _condition(self) -> Script:
        """Up to `do` or `then`, or to a body that follows with no separator."""
        self.descend()
        pipelines = []
        self._skip_separators()
        while not self._is_at(self._closer):
            pipelines.append(self._pipeline())
            if self.at == self.pipeline_end and not self.text.startswith("\n", self.at):
                break
            self._skip_lines()
        self.depth -= 1
        return tuple(pipelines)

    def _loop_header(self) -> tuple[str, list[Word]]:
        if self.text.startswith("((", self.at):
            return super()._loop_header()
        names = [(self.scan(re.compile(r"\w+")) or self.unexpected())[0]]
        self.skip_blanks()
        while name := self.scan(_LOOP_NAME):
            self.count_piece()
            names.append(name[0])
            self.skip_blanks()
        if self.text.startswith("(", self.at):
            return " ".join(names), list(self.array().words)
        self._skip_lines()
        words = self._words() if self.scan(_IN) else [Word('"$@"', self.inner("$@").interpolated())]
        return " ".join(names), words

    def _loop_body(self) -> Script:
        self._skip_separators()
        if self.scan(_DO):
            return self._body("done")[0]
        return self._body("}")[0] if self.take("{") else self._sublist()

    def _branches(self) -> list[Script]:
        bodies, closer = [], "elif"
        while closer == "elif":
            bodies.append(self._condition())
            if self.scan(_THEN):
                branch, closer = self._body("elif", "else", "fi")
                bodies.append(branch)
                if closer == "else":
                    bodies.append(self._body("fi")[0])
            elif self.take("{"):
                bodies.append(self._body("}")[0])
                self.skip_blanks()
                closer = found[0] if (found := self.scan(_ELSE)) else ""
                if closer == "else":
                    self._skip_lines()
                    bodies.append(self._body("}" if self.take("{") else "fi")[0])
            else:
                return [*bodies, self._sublist()]
        return bodies

    def _cases(self) -> tuple[list[tuple[Word, ...]], list[Script]]:
        words = []
        bodies: list[Script] = []
        self._skip_separators()
        if not (self.scan(_IN) or self.take("{")):
            self.unexpected()
        self._skip_separators()
        while not self.scan(_CASE_END):
            words.append(tuple(self._patterns()))
            bodies.append(self._script())
            if not (self.take(";;") or self.take(";&") or self.take(";|") or self._is_at(_CASE_END)):
                self.fail("a `case` without `esac`")
            self._skip_lines()
        return words, bodies

    def _patterns(self) -> list[Word]:
        """In `(a|b) ...` the parentheses are the branch's, and in `(a|b)c) ...` the pattern's."""
        patterns = []
        while True:
            patterns.append(self.required_word())
            self.skip_blanks()
            if self.take(")"):
                return patterns
            if not self.take("|"):
                source = patterns[0].source
                return patterns if source.startswith("(") and source.endswith(")") else self.unexpected()


def _add_text(parts: list[Part], text: str) -> None:
    last = parts[-1] if parts else None
    if isinstance(last, Text) and not last.quoted and len(last.value) < 4096:
        parts[-1] = Text(last.value + text, False)
    else:
        parts.append(Text(text, False))
