"""A look into code in other languages, for calls that name a command or a file in plain sight."""

import re
import shlex
from functools import cache

from chain.shell.catalog import read_data
from chain.shell.escapes import unescape
from chain.shell.invocation import Invocation
from chain.shell.syntax import ShellSyntaxError, parse
from chain.shell.unknowns import COMPUTED, ENVIRONMENT, Origins

_STRING = re.compile(
    r"""('{3}|"{3})(.*?)(?:\1|\Z)"""  # in triple quotes
    r"""|(['"`])((?:(?!\3)[^\\\n]|\\.)*+)\3?"""  # on one line
    r"|(?:^|(?<=\s))(?:#|//)[^\n]*",  # or a comment, in which a quote opens nothing
    re.S,
)

# The rest read code in which each string has become its number: `"0"`, `"1"`, ...
_CALL = re.compile(
    r"(?<![\w$])((?:\w++\.)?)(\w++)[ (]++"  # owner.name(
    r'(\[?)((?:(?:\w+=)?[rbf]?"\d+"[ ,\[\]]*+)++)'  # its first strings, perhaps in a list
    r"([+/%]?)"  # something joined to the last
    r"(?=(?:\)\.(\w+))?)"  # a method of the result
)
_HOME = re.compile(
    r'(?<!\w)(?:\w++(?:\("\d+"\))?\.)?(?:Path\.home\(\)|homedir\(\)|Dir\.home|env\.HOME\b)'
    r'((?:\s*[/+,]\s*"\d+")*)'  # the names joined to it
)
_VARIABLE_OR_CWD = re.compile(
    r'\bos\.(?:environ\[|getenv\()"(\d+)"[\])]|\b(?:os\.getcwd|process\.cwd|Path\.cwd)\(\)'
)
_SAME_PATH = re.compile(
    r'(?<![\w.])(?:os\.path\.|File\.|path\.)?(?:expanduser|expand_path|join)\(("\d+")\)|\.expanduser\(\)'
)
_NAME = re.compile(
    r'\b(\w++) ?= ?(?:(?:pathlib\.)?(?:Path\()?("\d+")\)?(?= *(?:[;\n]|$)))?'  # set, perhaps to a string
    r'|(?<![\w."])([A-Za-z_]\w*+)'  # or used
)
_AWK_OUTPUT = re.compile(r'\bprintf?\b[^;}\n>|]{0,200}(>>?|\|) *"(\d+)"')

_WITH_BACKTICKS = ("perl", "ruby", "php")
_PATH_METHODS = {"write_text": "write", "write_bytes": "write", "unlink": "delete", "read_text": "read"}


def read_code(call: Invocation, code: str) -> None:
    call.runs_as_code(code)
    call.shell.spend(len(code))
    strings: list[str] = []
    bare = _without_strings(call, code, strings)
    spawns = "subprocess" in code or "child_process" in code or call.name in _WITH_BACKTICKS
    for found in _CALL.finditer(bare):
        owner, name, bracket, arguments, joined, method = found.groups("")
        texts = [strings[int(index)] for index in re.findall(r'"(\d+)"', arguments)]
        if joined:
            texts[-1] += call.shell.unknowns.new("text")
        kind = _kinds().get(owner + name) or _kinds().get(name, name)
        if kind == "subprocess":
            kind = "script" if spawns else ""
        if name in ("exec", "eval") and not owner and call.name.startswith("py"):
            call.shell.descend()
            read_code(call, texts[0])
            call.shell.depth -= 1
        else:
            _note_call(call, kind, texts, bool(bracket), method)
    for operator, index in _AWK_OUTPUT.findall(bare) if call.name.endswith("awk") else ():
        _note_call(call, "script" if operator == "|" else "write", [strings[int(index)]], False, "")
    _note_flows(call, bare, strings)


def _without_strings(call: Invocation, code: str, strings: list[str]) -> str:
    def keep(text: str) -> str:
        strings.append(text)
        return f'"{len(strings) - 1}"'

    def lift(found: re.Match[str]) -> str:
        if not (found[1] or found[3]):
            return ""
        text = keep(unescape(found[2] or found[4] or ""))
        return f"system({text})" if found[3] == "`" and call.name in _WITH_BACKTICKS else text

    def from_home(found: re.Match[str]) -> str:
        return keep("/".join(["~", *(strings[int(index)] for index in re.findall(r'"(\d+)"', found[1]))]))

    def from_variable(found: re.Match[str]) -> str:
        return keep(call.shell.expander.value(strings[int(found[1])]) if found[1] else call.shell.cwd)

    bare = _HOME.sub(from_home, _VARIABLE_OR_CWD.sub(from_variable, _STRING.sub(lift, code)))
    return _with_constants(_SAME_PATH.sub(r"\1", bare))


def _with_constants(bare: str) -> str:
    """Puts the string that a name was last set to in place of the name, as an argument or before a `.`."""
    constants: dict[str, str | None] = {}

    def replace(found: re.Match[str]) -> str:
        assigned, value, used = found.groups()
        if assigned:
            constants[assigned] = value
        elif constant := constants.get(used):
            return f"Path({constant})" if bare.startswith(".", found.end()) else constant
        return found[0]

    return _NAME.sub(replace, bare)


def _note_call(call: Invocation, kind: str, texts: list[str], is_list: bool, method: str) -> None:
    first, *rest = (re.sub(r"^~(?=/|$)", lambda _: call.shell.disk.home, text) for text in texts)
    if kind == "Path":
        kind = _PATH_METHODS.get(method, "")
    elif kind == "open":
        kind = "write" if rest and re.fullmatch(r"[rbt]*[wax+][bt+]?", rest[0]) else "read"
    if kind == "script":
        run_if_command(call, shlex.join(texts) if is_list or rest else texts[0])
    elif kind in ("delete", "delete-tree"):
        call.touch("delete", first, recursive=kind == "delete-tree")
    elif kind == "write":
        call.touch("write", first)
    elif kind in ("read", "copy"):
        call.inputs.append(call.read(first))
        if kind == "copy" and rest:
            call.touch("write", rest[0])


def run_if_command(call: Invocation, text: str) -> None:
    """Follows text that may be meant for a shell. If it is no command, it was meant for something else."""
    try:
        parse(text)
    except ShellSyntaxError:
        return
    call.run_script(text)
    call.output = None


def _note_flows(call: Invocation, bare: str, strings: list[str]) -> None:
    patterns = read_data("calls.toml")

    def has(name: str) -> bool:
        return re.search(patterns[name], bare) is not None

    if has("signals-group"):
        call.traits.add("signals-group")
    if has("decodes"):
        call.traits.add("decodes")
    if has("downloads"):
        call.traits.update(("downloads", "sends"))
        for text in strings:
            if re.match(r"https?://", text):
                call.reach(text)
    if has("environment"):
        call.inputs.append(
            call.shell.unknowns.new("environment", Origins(frozenset({ENVIRONMENT, COMPUTED})))
        )
    if has("evaluates") and (has("reads-input") or call.traits & {"downloads", "decodes"}):
        call.runs_as_code(call.unknown_output())


@cache
def _kinds() -> dict[str, str]:
    data = read_data("calls.toml")
    kinds = ("script", "subprocess", "delete-tree", "delete", "write", "read", "copy")
    return {name: kind for kind in kinds for name in data[kind].split()}
