"""What a tool does to things that are no files, by `data/actions/` and `data/verbs.toml`."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from chain.shell.catalog import actions_of, read_data
from chain.shell.facts import MAX_SUBCOMMAND_WORDS
from chain.shell.invocation import Invocation
from chain.shell.operations import may_have, with_operations
from chain.shell.programs.requests import requests_deletion
from chain.shell.programs.statements import destroys_data

#: A subcommand ends long before this, and patterns must not be tried on a line of any length.
_MAX_WORDS = 64
_MAX_WORD = 200
#: What `data/operations.toml` lists under these traits is not repeated in `data/actions/`.
_IMPLIED = {
    "publishes-package": "publishes",
    "publishes-release": "publishes",
    "drops-tables": "destroys-data",
}
_PACKAGE_FILE = re.compile(r"node_modules[/\\](?:@[\w.-]++[/\\])?([\w.-]++)[/\\](?!.*node_modules)")
_NAME = re.compile(r"[A-Za-z][\w:-]*")
_TEST_DATABASE = re.compile(r"(?<![a-z])test(ing)?(?![a-z])[^/]*$")
_PARTS = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z]+")


def describe_actions(call: Invocation) -> None:
    arguments, table = call.arguments, actions_of(call.name)
    is_listed = bool(arguments.outer or arguments.program.key)
    if table is None and is_listed and not call.fetches:
        return
    if table is None and (package := _package_of(call.words[0])):
        call.start([package, *call.words[1:]])
        return
    found = _of_table(call, table) if table is not None else set() if is_listed else set(_guessed(call))
    if (arguments.options or call.fetches) and requests_deletion(call):
        found.add("deletes-resource")
    if found and not _is_dry_run(call):
        call.traits.update(found)


def _package_of(path: str) -> str | None:
    """The listed tool whose npm package has this file."""
    found = _PACKAGE_FILE.search(path[-_MAX_WORD:])
    return found[1] if found and actions_of(found[1]) is not None else None


def _of_table(call: Invocation, table: dict[str, Any]) -> set[str]:
    line = _line(call)
    found = {trait for trait, pattern in table.get("does", {}).items() if _compiled(pattern).search(line)}
    if "verbs" in table and _destroys(call, ("certain", "strong", "weak")):
        found.add(table["verbs"])
    elif may_have(call.name, _IMPLIED):
        found.update(_implied(call))
    if "home" in table and _moves_home(call, table["home"]):
        found.add("starts-unguarded-agent")
    if "scripts" in table:
        found.update(_of_script(call, "stores", "nouns"))
        positions = call.arguments.positional
        for at in positions[2:4] if line.startswith("workspace ") else positions[:2]:
            tool = actions_of(call.words[at + 1])
            if (tool and "scripts" not in tool) or _package_of(call.words[at + 1]):
                found.update(_of_tool(call, call.words[at + 1 :]))
    if (language := table.get("statements")) and destroys_data(call, language, takes_prose="verbs" in table):
        found.add("destroys-data" if language.startswith("sql") else table.get("verbs", "destroys-data"))
    if not found or ("except" in table and _compiled(table["except"]).search(line)):
        return set()
    return found - {"destroys-data"} if _is_for_tests(call, table) else found


def _implied(call: Invocation) -> set[str]:
    """Where an unknown option may take a value, either reading counts."""
    call.shell.step(0, 1 + len(call.arguments.guessed))
    run = with_operations(call.as_run(), call.arguments, frozenset(_IMPLIED))
    possible = [doubt.name for doubt in run.doubts] if call.arguments.guessed else []
    return {_IMPLIED[trait] for trait in (*run.traits, *possible) if trait in _IMPLIED}


def describe_script(call: Invocation) -> None:
    """An interpreter's script may be a tool, like `manage.py`."""
    words = call.arguments.operands
    if words[1:] or (words and _package_of(words[0])):
        call.traits.update(_of_tool(call, [f"./{words[0]}", *words[1:]]))


def _of_tool(call: Invocation, words: list[str]) -> set[str]:
    tool = Invocation(call.shell, words, call.context)
    before = set(tool.traits)
    describe_actions(tool)
    return tool.traits - before


def _moves_home(call: Invocation, folders: dict[str, str]) -> bool:
    if call.words[1:] in (["--version"], ["-v"], ["-V"]) or call.words[1:3] == ["plugin", "validate"]:
        return False  # No session starts.
    home = call.shell.inherited["HOME"]
    usual = {name: (f"{home}/{folder}", f"{home}/{folder}/") for name, folder in folders.items()}
    usual["HOME"] = (home, f"{home}/")
    return any(
        value and "".join(value) not in usual[name]
        for name in usual
        for value in call.shell.scope.choices(name)
    )


def _is_for_tests(call: Invocation, table: dict[str, Any]) -> bool:
    """Some frameworks keep a database for tests, and use it unless they are given another's address."""
    if "stage" not in table:
        return False
    given = dict(word.partition("=")[::2] for word in call.words if "=" in word)

    def values(name: str) -> set[str | None]:
        if name in given:
            return {given[name]}
        return {each if each is None else "".join(each) for each in call.shell.scope.choices(name)}

    return any(values(name) <= {"test", "testing"} for name in table["stage"].split()) and all(
        url is None or _TEST_DATABASE.search(url) for url in values("DATABASE_URL")
    )


def _guessed(call: Invocation) -> Iterator[str]:
    """A tool that nobody has listed. One that is started by a relative path is the project's own."""
    if not call.arguments.flags.isdisjoint(_words("skip_checks")):
        yield "starts-unguarded-agent"
    if "/" in call.words[0] and not call.words[0].startswith(("/", "@")):
        yield from _of_script(call, "stores")
    elif _destroys(call, ("certain", "strong")) or "--delete" in call.words[1:2]:
        yield "deletes-resource"
    elif call.words[1:2] in (["publish"], ["unpublish"], ["yank"]):
        yield "publishes"


def _of_script(call: Invocation, *nouns: str) -> Iterator[str]:
    if _destroys(call, ("certain",), nouns):
        parts = {part for word in _subcommand(call) for part in word}
        yield "deletes-resource" if parts.isdisjoint(_words("stores")) else "destroys-data"


def _destroys(
    call: Invocation, enough: tuple[str, ...], nouns: tuple[str, ...] = ("stores", "nouns")
) -> bool:
    """Whether the subcommand has a verb from one of these lists, or another with a noun that it needs."""
    if not any(_has_verb(word) for word in call.words[1:_MAX_WORDS] if len(word) <= _MAX_WORD):
        return False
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


@lru_cache(maxsize=1024)
def _has_verb(word: str) -> bool:
    parts = _parts(word)
    return any(not _words(name).isdisjoint(parts) for name in ("certain", "strong", "weak", "resetting"))


def _parts(word: str) -> list[str]:
    return (
        [part.lower() for part in _PARTS.findall(word)]
        if len(word) <= _MAX_WORD and _NAME.fullmatch(word)
        else []
    )


def _subcommand(call: Invocation) -> Iterator[list[str]]:
    """The parts of each word that may belong to the subcommand."""
    arguments, words = call.arguments, call.words[1:]
    positions = arguments.positional[:_MAX_WORDS]
    certain = [at for at in positions if arguments.guessed.get(at, "-y") in _words("switches")]
    return filter(None, (_parts(words[at]) for at in certain[:MAX_SUBCOMMAND_WORDS]))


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


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """It matches whole words, and may be wrapped before a `|`."""
    unwrapped = "".join(part.strip() for part in pattern.split("\n"))
    return re.compile(f"(?<![^ ])(?:{unwrapped})(?![^ ])")


def _is_dry_run(call: Invocation) -> bool:
    """The last use of such a flag decides. One that is another option's value does not count."""
    arguments, words = call.arguments, call.words[1:]
    flags = [words[at] for at in dict.fromkeys(option.position for option in arguments.options)]
    if arguments.program.flags_end is not None:
        flags += arguments.operands  # They go to a script.
    given = dict(flag.lower().partition("=")[::2] for flag in flags if flag[:1] == "-")
    if any(given[name] not in ("false", "none", "0") for name in given.keys() & _words("dry_run")):
        return True
    return flags[-1:] == words[-1:] == ["-h"] and call.name not in ("shutdown", "halt")


@cache
def _words(name: str) -> frozenset[str]:
    return frozenset(read_data("verbs.toml")[name].split())
