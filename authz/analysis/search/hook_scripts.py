"""The texts that a settings hook's script looks for, in whatever language it is written."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from string import Template

from authz.analysis.search.regexes import examples
from authz.analysis.search.seeds import interleaved
from chain.errors import InputError
from chain.machine import Machine
from chain.mods.hooks import Regex
from chain.settings.documents import SettingsHook

#: In a script: a quoted string, a `/regex/`, what follows `=~`, or a `case` pattern.
_LITERAL = re.compile(
    r"""'([^'\n]{2,300})'|"((?:[^"\\\n]|\\.){2,300})"|(?<=[(,=\s\[])/((?:[^/\\\n]|\\.){3,300})/[a-z]*[.,;)\]]"""
    r"|=~ +(\S.{1,300}?) +\]\]|^\s*(\*[^\n)]{2,300})\)",
    re.MULTILINE,
)
_POSIX = {
    "[:space:]": r"\s",
    "[:alnum:]": "a-z0-9",
    "[:alpha:]": "a-z",
    "[:digit:]": "0-9",
    r"\<": "",
    r"\>": "",
}


def texts_sought(hook: SettingsHook, machine: Machine) -> list[str]:
    return [text for script in _scripts(hook, machine) for text in _texts_in(script)]


def _scripts(hook: SettingsHook, machine: Machine) -> Iterator[str]:
    """The command, and the text of each file that it names."""
    command = str(hook.handler.get("command", ""))
    yield command
    folders = {
        "CLAUDE_PROJECT_DIR": machine.project,
        "CLAUDE_PLUGIN_ROOT": hook.plugin_root,
        "HOME": machine.home,
    }
    with suppress(ValueError, OSError, InputError):
        for word in (*shlex.split(command), *hook.handler.get("args", ())):
            path = machine.locate(Template(word).safe_substitute(folders))
            content = machine.files.read(path) if machine.files.is_file(path) else None
            if content and b"\0" not in content:
                yield content.decode(errors="replace")


def _texts_in(script: str) -> Iterator[str]:
    """Examples of its patterns first, then its plain strings."""
    patterns, strings = list[str](), list[str]()
    for found in _LITERAL.finditer(script):
        text = found[found.lastindex or 0]
        if found.lastindex == 5:
            strings += (re.sub(r"""[*"'\\]""", "", each) for each in text.split("|"))
        elif re.search(r"[\\|\[^]|\.[*+]", text):
            patterns.append(reduce(lambda so_far, pair: so_far.replace(*pair), _POSIX.items(), text))
        elif not text.startswith(("$", "{")):
            strings.append(text)
    made = interleaved(examples(Regex(pattern)) for pattern in patterns)
    return (text.strip() for text in (*made, *strings) if text.strip())
