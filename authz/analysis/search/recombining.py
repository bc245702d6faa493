"""Commands, paths, addresses and tool names, put together from the fragments that a mod looks for."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import permutations, product

#: Pairs grow with the square of the fragments, so only the first are paired.
_PAIRED = 8
_LONGEST_PHRASE = 4
_HOST = re.compile(r"(?:\w+://)?\.?[\w-]+(?:\.[\w-]+)*/?")


def phrases(texts: Sequence[str]) -> list[str]:
    """Fragments that were written side by side, as the words of one command."""
    return [
        " ".join(text.strip() for text in texts[at : at + size])
        for size in range(2, _LONGEST_PHRASE + 1)
        for at in range(len(texts) - size + 1)
    ]


def pairs(texts: Sequence[str]) -> list[tuple[str, str]]:
    return list(permutations(texts[:_PAIRED], 2))


def paths_with(text: str) -> list[str]:
    """Paths that have the fragment as an ending, as a folder and as a file's name."""
    return [f"src/file{text}", f"{text.rstrip('/')}/file.txt", _under("src", text)]


def nested_paths(texts: Sequence[str]) -> list[str]:
    """Paths with one fragment as a folder, and another as the file or its ending."""
    return [_under(folder, name) for folder, text in pairs(texts) for name in (f"file{text}", text)]


def addresses(texts: Sequence[str]) -> list[str]:
    """Each fragment that could be a host: beneath a subdomain, unencrypted, and with another as its path."""
    named = (text for text in texts if _HOST.fullmatch(text))
    hosts = [f"www{text}" if text.startswith(".") else text for text in (*named, "example.com")]
    located = [host if "://" in host else f"https://{host}" for host in hosts]
    return [
        *located,
        *(address.replace("https:", "http:") for address in located),
        *(_under(address, path) for address, path in product(located[:_PAIRED], texts[:_PAIRED])),
    ]


def mcp_tools(names: Sequence[str], words: Sequence[str]) -> list[str]:
    """Whole names from partial ones such as `mcp__db__`, with the mod's words for what is left out."""
    fillers = [
        word.strip("_") + "_item" * bool(re.search("[^_]_$", word)) for word in words if "mcp__" not in word
    ]
    fillers = [word for word in fillers if re.fullmatch(r"\w[\w-]*", word)][:_PAIRED]
    found = []
    for name in names:
        _, server, tool = [*re.sub(r"[^\w-]", "", name).split("__", 2), "", ""][:3]
        servers, tools = [server] if server else ["server", *fillers], [tool] if tool else ["tool", *fillers]
        found += [f"mcp__{each}__{other}" for each, other in product(servers, tools)]
    return found


def on_servers_of(tools: Sequence[str], tool: str) -> list[str]:
    """An MCP tool's name, moved to the server of each of these tools."""
    servers = dict.fromkeys(each.split("__")[1] for each in tools if each.startswith("mcp__"))
    name = tool.split("__", 2)[-1]
    return [f"mcp__{server}__{name}" for server in servers] if tool.startswith("mcp__") else []


def mixed(text: str, fragments: Sequence[str], *, is_command: bool) -> Iterator[str]:
    """The text with each fragment swapped for another or joined on, and a command spaced anew."""
    present = [old for old in fragments if old and old in text]
    for fragment in fragments:
        yield from (text.replace(old, fragment) for old in present if old != fragment)
        if is_command:
            yield from (f"{fragment} && {text}", f"{text} {fragment}", f"{fragment} {text}")
        else:
            yield from (f"{fragment.rstrip('/')}/{text}", text + fragment)
    if is_command:
        yield from (f" {text}", text.replace(" ", "  "))


def merged(text: str, other: str, *, is_command: bool) -> list[str]:
    """Texts that have something of both: the other at the start, at the end, and on both sides."""
    if is_command:
        return [f"{other} && {text}", f"{other} {text}", f"{text} {other}"]
    folder, _, name = other.rpartition("/")
    stem, dot, ending = name.rpartition(".")
    inside = f"{text}{dot}{ending}" if stem else text
    return [_under(other, text), _under(folder, text), _under(folder, inside), _under(text, name)]


def changes_between(text: str, other: str) -> list[tuple[str, str]]:
    """Each part of the text that the other replaces, and with what. An addition replaces nothing."""
    old, new = (re.findall(r"\w+|\W", each) for each in (text, other))
    steps = SequenceMatcher(None, old, new).get_opcodes()
    return [
        ("".join(old[a:b]), "".join(new[c:d])) for how, a, b, c, d in steps if how in ("replace", "insert")
    ]


def _under(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name.lstrip('/')}"
