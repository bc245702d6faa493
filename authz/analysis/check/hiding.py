"""Keeps secrets, and the values of variables that no policy names, out of an explanation."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set

from authz.policy import Policies
from authz.secrets import Masker
from authz.session import Session
from chain.shell.facts import Run
from chain.trace import Call, Json

_ASSIGNMENT = re.compile(r"""(?<![\w-])([A-Za-z_]\w*)=((?>'[^']*'|"[^"]*"|[^\s;&|()'"])++)""")
#: The programs whose operands may set variables.
_SETTERS = ("env", "export", "declare", "typeset", "local", "readonly", "sudo")
#: A shorter value is hidden only as a word of its own, since it would also be found in unrelated ones.
_LONG = 8


class Hider:
    """Copies a value, with `${NAME}` in place of such a variable's value."""

    def __init__(
        self, policies: Policies, calls: Sequence[Call], runs: Sequence[Run], state: Session | None
    ) -> None:
        mentions = (each for entry in policies.in_force for each in entry.policy.mentions)
        named = {"HOME", *(text.partition("=")[0] for field, text in mentions if field == "env")}
        command = "\n".join(str(call.input.get("command", "")) for call in calls)
        marks = {
            text: mark for name, text, mark in _marks(command, runs, policies.agent.env) if name not in named
        }
        self._marks = {**{text.lower(): mark for text, mark in marks.items()}, **marks}
        patterns = (
            re.escape(text) if len(text) >= _LONG else rf"(?<!\w){re.escape(text)}(?!\w)"
            for text in sorted(self._marks, key=len, reverse=True)
        )
        self._texts = re.compile("|".join(patterns) or "(?!)")
        self._masker = Masker(state.secrets.found_in if state else None, thorough=True)
        self._masker.value(list(calls))

    def __call__(self, value: Json) -> Json:
        if isinstance(value, str):
            return self._masker.value(self._texts.sub(lambda found: self._marks[found[0]], value))
        if isinstance(value, Mapping):
            return {key: self(each) for key, each in value.items()}
        if isinstance(value, Set | list | tuple):
            return list(map(self, sorted(value) if isinstance(value, Set) else value))
        return value

    def attributes(self, values: Mapping[str, Json], run: Run | None) -> Json:
        """A secret joined to a flag may have been read as more flags, which would spell it out."""
        joined = (word for word in (run.words if run else ()) if re.match(r"-\w", word))
        letters = {
            f"-{char}" for word in joined if self(word) != word for char in word[2:] if char != word[1]
        }
        sets = (name for name in ("flags", "options") if letters and name in values)
        return self(
            {**values, **{name: {each for each in values[name] if each[:2] not in letters} for name in sets}}
        )

    def input(self, fields: Mapping[str, Json]) -> Json:
        """A tool's input, where a field's name may be what marks a secret."""
        return self._masker.value(self(fields))


def _marks(command: str, runs: Sequence[Run], env: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    """Each variable's name, with a text that gives its value away and what to show instead."""
    used = set(re.findall(r"\$\{?(\w+)", command))
    set_by_programs = [
        word.partition("=")[::2] for run in runs if run.program in _SETTERS for word in run.operands
    ]
    # `dd if=a` and `psql -c 'set a=1'` assign nothing.
    arguments = " ".join(word for run in runs if run.program not in _SETTERS for word in run.words)
    written = [(n, v) for n, v in _ASSIGNMENT.findall(command) if n.isupper() or f"{n}=" not in arguments]
    assigned = [*set_by_programs, *written, *((name, re.sub("['\"]", "", value)) for name, value in written)]
    for name, value in assigned:
        if value and name.isidentifier():
            yield name, f"{name}={value}", f"{name}=${{{name}}}"
    for name, value in (*env.items(), *assigned):
        if value and name in used:
            yield name, value, f"${{{name}}}"
