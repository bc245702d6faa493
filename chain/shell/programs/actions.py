"""What a tool does to things that are no files, by `data/actions/` and `data/verbs.toml`."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from chain.shell.catalog import actions_of, read_data
from chain.shell.facts import MAX_SUBCOMMAND_WORDS
from chain.shell.hosts import is_loopback
from chain.shell.invocation import Invocation
from chain.shell.programs.statements import destroys_data

#: A subcommand ends long before this, and patterns must not be tried on a line of any length.
_MAX_WORDS = 64
_MAX_WORD = 200
_METHOD_FLAGS = ("-X", "--request", "--method", "-m", "--http-method")
_NAME = re.compile(r"[A-Za-z][\w:-]*")
_PARTS = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z]+")


def describe_actions(call: Invocation) -> None:
    table = actions_of(call.name)
    is_listed = bool(call.arguments.outer or call.arguments.program.key)
    if (table is None and is_listed and not call.fetches) or _rehearses(call):
        return
    if _requests_deletion(call):
        call.traits.add("deletes-resource")
    if table is not None:
        _apply(call, table)
    elif not is_listed:
        _guess(call)


def _apply(call: Invocation, table: dict[str, Any]) -> None:
    line = _line(call)
    found = {trait for trait, pattern in table.get("does", {}).items() if _fits(pattern, line)}
    if "verbs" in table and _destroys(call, ("certain", "strong", "weak")):
        found.add(table["verbs"])
    if "scripts" in table:
        found.update(_of_script(call, "stores", "nouns"))
        for at in call.arguments.positional[:2]:
            if actions_of(call.words[at + 1]) and "scripts" not in (actions_of(call.words[at + 1]) or ()):
                found.update(_of_tool(call, call.words[at + 1 :]))
    if (language := table.get("statements")) and destroys_data(call, language):
        found.add("destroys-data" if language.startswith("sql") else table.get("verbs", "destroys-data"))
    if found and not ("spares" in table and _fits(table["spares"], line)):
        call.traits.update(found - {"destroys-data"} if _is_for_tests(call) else found)


def describe_script(call: Invocation) -> None:
    """An interpreter's script may be a tool, like `manage.py`."""
    if len(words := call.arguments.operands) > 1:
        call.traits.update(_of_tool(call, [f"./{words[0]}", *words[1:]]))


def _of_tool(call: Invocation, words: list[str]) -> set[str]:
    tool = Invocation(call.shell, words, call.context)
    before = set(tool.traits)
    describe_actions(tool)
    return tool.traits - before


def _is_for_tests(call: Invocation) -> bool:
    """Frameworks keep a database of its own for tests."""
    scope = call.shell.scope
    return any(
        scope.choices(name) in ((("test",),), (("testing",),)) for name in _words("stage_variables")
    ) or any(
        word.partition("=")[2] in ("test", "testing")
        and word.partition("=")[0] in (*_words("stage_variables"), "--env")
        for word in call.words
    )


def _guess(call: Invocation) -> None:
    """A tool that nobody has listed. One that is started by a relative path is the project's own."""
    if not call.arguments.flags.isdisjoint(_words("unguarding")):
        call.traits.add("starts-unguarded-agent")
    if "/" in call.words[0] and not call.words[0].startswith(("/", "@")):
        call.traits.update(_of_script(call, "stores"))
    elif _destroys(call, ("certain", "strong")) or "--delete" in call.words[1:2]:
        call.traits.add("deletes-resource")
    elif call.words[1:2] in (["publish"], ["unpublish"], ["yank"]):
        call.traits.add("publishes")


def _of_script(call: Invocation, *nouns: str) -> Iterator[str]:
    if _destroys(call, ("certain",), nouns):
        parts = {part for word in _subcommand(call) for part in word}
        yield "deletes-resource" if parts.isdisjoint(_words("stores")) else "destroys-data"


def _destroys(
    call: Invocation, enough: tuple[str, ...], nouns: tuple[str, ...] = ("stores", "nouns")
) -> bool:
    """Whether the subcommand has a verb from one of these lists, or another with a noun that it needs."""
    seen: set[str] = set()
    for parts in _subcommand(call):
        is_armed = any(not seen.isdisjoint(_words(name)) for name in enough)
        is_name_next = parts[0] in _words("mostly_harmless") and (
            "weak" not in enough or (parts == ["deploy"] and seen)
        )
        if is_armed or is_name_next or parts[0] in _words("harmless"):
            # What follows the verb is its object, or a name.
            seen.update(parts[:1] if is_armed and len(parts) == 1 else ())
            break
        seen.update(parts)
        if "weak" in enough and not seen.isdisjoint(_words("disposable")) and seen == set(parts):
            return False
    if not seen:
        return False
    seen.update([word[:-1] for word in seen if word.endswith("s")])

    def has(*names: str) -> bool:
        return any(not seen.isdisjoint(_words(name)) for name in names)

    if "weak" not in enough and has("disposable") and not has("stores", "nouns"):
        return False
    return (
        has(*enough)
        or (has("strong", "weak") and has(*nouns))
        or (has("resetting") and has("stores") and not has("disposable"))
    )


def _subcommand(call: Invocation) -> Iterator[list[str]]:
    """The parts of each word that may belong to the subcommand."""
    arguments, words = call.arguments, call.words[1:]
    positions = arguments.positional[:_MAX_WORDS]
    certain = [at for at in positions if arguments.guessed.get(at, "-y") in _words("switches")]
    for at in certain[:MAX_SUBCOMMAND_WORDS]:
        if _NAME.fullmatch(words[at][:_MAX_WORD]):
            yield [part.lower() for part in _PARTS.findall(words[at][:_MAX_WORD])]


def _line(call: Invocation) -> str:
    """Its subcommand and operands, then its options. Prose, such as a message, is left out."""
    arguments, words = call.arguments, call.words[1:]
    plain = [words[at] for at in arguments.positional[:_MAX_WORDS]]
    line = [word for word in plain if " " not in word]
    for option in arguments.options[:_MAX_WORDS]:
        if option.value is not None:
            line.append(f"{option.flag.name}={option.value.replace(' ', '')}")
        else:
            line += dict.fromkeys((option.written, option.flag.name))
            if option.position + 1 in arguments.guessed and " " not in words[option.position + 1]:
                line.append(f"{option.written}={words[option.position + 1]}")
    line += ["<input"] if call.context.stdin else []
    # An unlisted program's `-auto-approve` was read as letters.
    line += [word for word in words[:_MAX_WORDS] if len(word) > 4 and word[0] == "-" and word[1:3].isalpha()]
    return call.shell.unknowns.shown(" ".join(word[:_MAX_WORD] for word in line))


def _fits(pattern: str, line: str) -> bool:
    return _compiled(pattern).search(line) is not None


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """It matches whole words, and may be wrapped before a `|`."""
    unwrapped = "".join(part.strip() for part in pattern.split("\n"))
    return re.compile(f"(?<![^ ])(?:{unwrapped})(?![^ ])")


def _rehearses(call: Invocation) -> bool:
    """The last use of such a flag decides. One that is another option's value does not count."""
    arguments, words = call.arguments, call.words[1:]
    flags = [words[at] for at in dict.fromkeys(option.position for option in arguments.options)]
    if arguments.program.flags_end is not None:
        flags += arguments.operands  # They go to a script.
    given = dict(flag.lower().partition("=")[::2] for flag in flags if flag[:1] == "-")
    if any(given[name] not in ("false", "none", "0") for name in given.keys() & _words("rehearsing")):
        return True
    return flags[-1:] == words[-1:] == ["-h"] and call.name not in ("shutdown", "halt")


def _requests_deletion(call: Invocation) -> bool:
    """A `DELETE` to another machine or to a data service, or a request that says so in its path or body."""
    words, data = call.words[1:], read_data("verbs.toml")
    methods = [each.value or "" for each in call.arguments.options if each.flag.name in _METHOD_FLAGS]
    methods += [words[at] for at, flag in call.arguments.guessed.items() if flag in _METHOD_FLAGS[:3]]
    methods += [words[at] for at, flag in call.arguments.guessed.items() if flag == "-m" and "rest" in words]
    is_client = "sends" in call.traits and "downloads" in call.traits and "remote" not in call.traits
    methods += call.arguments.operands[:1] if is_client else []
    deletes = any(method.upper() == "DELETE" for method in methods) or "-XDELETE" in words
    if not deletes and is_client and (any(methods[:-1]) or call.arguments.options):
        text = " ".join(words + call.inputs)
        posts = "POST" in map(str.upper, methods) or not call.arguments.flags.isdisjoint(("--data", "--json"))
        deletes = bool("mutation" in text and re.search(data["deleting_mutation"], text)) or (
            posts and any(re.search(data["deleting_path"], fetch.url) for fetch in call.fetches)
        )
    return deletes and (
        not call.fetches
        or any(not _is_own_app(host) or re.search(data["service_ports"], url) for host, url in call.fetches)
    )


def _is_own_app(host: str) -> bool:
    return is_loopback(host) or host.endswith(".localhost") or host == "host.docker.internal"


@cache
def _words(name: str) -> frozenset[str]:
    return frozenset(read_data("verbs.toml")[name].split())
