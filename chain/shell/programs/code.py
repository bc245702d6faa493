"""Scans code in other languages for calls that name a command or a file in a string literal."""

import re
import shlex
from functools import cache

from chain.shell.catalog import read_data
from chain.shell.hosts import is_loopback
from chain.shell.invocation import Invocation
from chain.shell.programs.statements import is_destructive_sql, is_throwaway
from chain.shell.programs.strings import NUMBERED, WITH_BACKTICKS, extract_strings
from chain.shell.syntax import ShellSyntaxError, parse
from chain.shell.unknowns import COMPUTED, ENVIRONMENT, Origins

#: Reading this much code takes about as long as a command.
_CHARACTERS_PER_STEP = 40
_CALL = re.compile(
    r"(?<![\w$])((?:\w++\.)?)(\w++)[ (]++"  # owner.name(
    r'(\[?)((?>(?:\w+=)?"\d+"[ ,\[\]]*+)++)'  # its first strings, perhaps in a list
    r"([+/%.]?)"  # something joined to the last
)
CHANGES_DATABASE = re.compile(
    r"\b(?:(?:insert|replace)\s+into|update\s+\S+\s+set|delete\s+from|(?:create|alter|drop)\s+table)\b", re.I
)
_AWK_OUTPUT = re.compile(r'\bprintf?\b[^;}\n>|]{0,200}(>>?|\|) *"(\d+)"')
_PERL_OPEN = re.compile(r'\bopen\b[^;,\n]{0,40}, *"(\d+)"(?:, *"(\d+)")?')


def read_code(call: Invocation, code: str) -> None:
    call.runs_as_code(code)
    call.shell.step(len(code), len(code) // _CHARACTERS_PER_STEP)
    bare, strings = extract_strings(call, code)
    spawns = "subprocess" in code or "child_process" in code or call.name in WITH_BACKTICKS
    runs_sql = re.search(read_data("calls.toml")["runs-sql"], bare) is not None
    for found in _CALL.finditer(bare):
        owner, name, bracket, arguments, joined = found.groups()
        texts = [strings[int(index)] for index in NUMBERED.findall(arguments)]
        if joined:
            texts[-1] += (
                call.shell.unknowns.new("text") if joined in "+%" else "/" + call.shell.unknowns.new("name")
            )
        kind = _kinds().get(owner + name) or _kinds().get(name, name)
        if name in ("exec", "eval") and not owner and call.name.startswith("py"):
            call.shell.descend()
            read_code(call, texts[0])
            call.shell.depth -= 1
        elif owner + name == "sqlite3.connect":
            if texts[0] != ":memory:" and any(map(CHANGES_DATABASE.search, strings)):
                _record_paths(call, "write", texts[0])
                runs_sql |= not is_throwaway(call, texts[0])
        elif kind == "script" or (kind == "subprocess" and spawns):
            run_if_command(call, shlex.join(texts) if bracket or texts[1:] else texts[0])
        else:
            _record_paths(call, kind, *texts)
    for operator, index in _AWK_OUTPUT.findall(bare) if call.name.endswith("awk") else ():
        if operator == "|":
            run_if_command(call, strings[int(index)])
        else:
            _record_paths(call, "write", strings[int(index)])
    for indexes in _PERL_OPEN.findall(bare) if call.name == "perl" else ():
        if (opened := "".join(strings[int(index)] for index in indexes if index)).startswith(">"):
            _record_paths(call, "write", opened.lstrip("> "))
    if runs_sql and any(is_destructive_sql(call, text) for text in strings):
        call.traits.add("destroys-data")
    _record_data_flows(call, bare, strings)


def _record_paths(call: Invocation, kind: str, *texts: str) -> None:
    first, *rest = map(call.expand_home, texts)
    if kind == "open":
        kind = "write" if rest and re.fullmatch(r"[rbt]*[wax+][bt+]?", rest[0]) else "read"
    if kind in ("read", "copy", "move"):
        call.inputs.append(call.read(first))
    if kind in ("delete", "delete-tree", "move"):
        call.record_access("delete", first, recursive=kind == "delete-tree")
    if kind == "write":
        call.record_access("write", first)
    elif kind in ("copy", "move") and rest:
        call.record_access("write", rest[0])


def run_if_command(call: Invocation, text: str) -> None:
    """Follows text that may be meant for a shell, if it parses as a command."""
    try:
        parse(text, depth=call.shell.depth)
    except ShellSyntaxError:
        # A shell runs the lines before the one that it cannot read.
        for line in dict.fromkeys(text.split("\n")) if "\n" in text else ():
            call.shell.step(len(line))
            run_if_command(call, line)
        return
    call.run_script(text)
    call.output = None


def _record_data_flows(call: Invocation, bare: str, strings: list[str]) -> None:
    patterns = read_data("calls.toml")

    def has(name: str) -> bool:
        return re.search(patterns[name], bare) is not None

    call.traits.update(
        filter(has, ("signals-group", "decodes", "stops-agent", "destroys-data", "deletes-resource"))
    )
    if has("downloads"):
        call.traits.update(("downloads", "sends"))
        for text in strings:
            if re.match(r"https?://", text):
                call.record_host(text)
        if (has("requests-deletion") or "DELETE" in strings) and not all(
            is_loopback(each.host) for each in call.fetches
        ):
            call.traits.add("deletes-resource")
    if has("environment"):
        call.inputs.append(
            call.shell.unknowns.new("environment", Origins(frozenset({ENVIRONMENT, COMPUTED})))
        )
    if has("evaluates") and (has("reads-input") or call.traits & {"downloads", "decodes"}):
        call.runs_as_code(call.unknown_output())


@cache
def _kinds() -> dict[str, str]:
    data = read_data("calls.toml")
    kinds = ("script", "subprocess", "delete-tree", "delete", "write", "read", "copy", "move")
    return {name: kind for kind in kinds for name in data[kind].split()}
