"""Turns Cedar text into policies, or says on which line it cannot."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

from authz.policy import cedar
from authz.policy.definitions import FORMAT, Policy
from authz.policy.hosts import usual_spelling
from authz.policy.layer_context import folded
from authz.policy.mentions import mention_errors, mentions_in
from authz.policy.preconditions import (
    actions_of,
    attributes_read,
    compared_in,
    conditions_of,
    entities_in,
    exceptions_in,
    members_named,
    nodes_in,
    preconditions_of,
    principals_of,
)
from authz.policy.statements import Statement, statements_in
from chain.errors import InputError, check_format
from chain.trace import Json

_ANNOTATIONS = ("id", "reason", "ask", "mark", "observe", "match", "no_match", "note", "format")
_ID = re.compile(r"[A-Za-z0-9][\w./:-]{0,99}", re.ASCII)
_HOST = re.compile(r'(\bHost\s*::\s*)"([^"\\\n]*)"')
_AGENT_TYPE = re.compile(r'(\bAgentType\s*::\s*)"([^"\\\n]*)"')
_TOOL = re.compile(r'(\bTool\s*::\s*|\bcontext\.tool\s*[=!]=\s*)"([^"\\\n]*)"')
_PATH = re.compile(r'(\bPath\s*::\s*"/[^"\\\n]*[^"\\\n/])/+"')
_NAME = r'(\bresource(?:\.name\b|\["name"\])|\bcontext(?:\.tool\b|\["tool"\]))'
_NAME_EQUALS = re.compile(rf'{_NAME}\s*(?:([=!])=|like)\s*("\w+")|("\w+")\s*([=!])=\s*{_NAME}')
_NAME_AMONG = re.compile(rf'\[((?:\s*"[^"\\\n]*"\s*,?)+)(?=\s*\]\s*\.contains\(\s*{_NAME}\s*\))')
_USER = {".": {"left": {"Var": "context"}, "attr": "user"}}
_COUNTS = {".": {"left": {"Var": "context"}, "attr": "counts"}}
_NAMED_ONLY = ("resource.matches", "resource.mismatches", "resource.env")
_QUOTED = re.compile(r"`([^`]+)`")

#: Ids that Cedar accepts and no request ever has, so that the policy would quietly never match.
_UNREACHABLE = {
    "Mod": (r"[^@]*", "Write `name@marketplace`, or compare its `name`."),
    "Program": (r".*/.*", "Write the program's name without its folder."),
    "Host": (r".*[A-Z/*].*|\..*|.*\.|[^:]*:\d+", "Write a host in lower case; `in` covers its subdomains."),
    "Path": (
        r".*\*.*|(?!/|[~.](/|$)|[A-Za-z]:).*",
        "Start it with `/`, `~/` or `./`. For a pattern use `like`.",
    ),
}


@lru_cache(maxsize=64)
def compile_policies(text: str, file: str, tool_name: Callable[[str], str] = str) -> tuple[Policy, ...]:
    """The policies in one file's text, validated against the schema. Raises InputError."""
    statements = [_normalised(statement, tool_name) for statement in statements_in(text, file)]
    trees = [_parsed(statement) for statement in statements]
    errors = cedar.type_errors(statement.text for statement in statements)
    if errors:
        position = min(errors, key=lambda position: position or 0)
        statement, message = statements[position or 0], errors[position]
        named = _QUOTED.search(message)
        raise InputError(
            message,
            hint="`lastword policy schema` prints the actions and their attributes.",
            place=statement.place_of(named[1].rpartition("::")[2].strip('"')) if named else statement.place,
        )
    return tuple(map(_policy, statements, trees))


def _normalised(statement: Statement, tool_name: Callable[[str], str]) -> Statement:
    """With its names spelled as in requests, since another spelling would never match."""
    text = _HOST.sub(lambda found: f'{found[1]}"{usual_spelling(found[2])}"', statement.text)
    text = _AGENT_TYPE.sub(lambda found: f'{found[1]}"{folded(found[2])}"', text)
    text = _PATH.sub(r'\1"', text)
    text = _TOOL.sub(lambda found: f'{found[1]}"{tool_name(found[2])}"', text)

    def other_names(literals: str) -> str:
        # The name as written stays, and lower case is left alone: an MCP tool or a program may be meant.
        names = re.findall(r'"([A-Z]\w*)"', literals)
        return "".join(f'"{tool_name(name)}", ' for name in names if tool_name(name) != name)

    def as_list(found: re.Match[str]) -> str:
        literal, negation = found[3] or found[4], "!" * ("!" in (found[2], found[5]))
        return (
            f"({negation}[{literal}].contains({found[1] or found[6]}))" if other_names(literal) else found[0]
        )

    text = _NAME_EQUALS.sub(as_list, text)
    text = _NAME_AMONG.sub(lambda found: f"[{other_names(found[1])}{found[1]}", text)
    return statement._replace(text=text)


def _parsed(statement: Statement) -> Json:
    try:
        parsed = cedar.parse(statement.text)
    except ValueError as error:
        hint = "A policy reads `forbid (principal, action == ..., resource) when { ... };`."
        place = statement.place_at(_offset_of(str(error), statement))
        raise InputError(str(error), hint=hint, place=place) from None
    if parsed["templates"]:
        hint = "Name the entity in place of the `?` slot."
        raise InputError("templates are not supported", hint=hint, place=statement.place_of("?"))
    (tree,) = parsed["staticPolicies"].values()
    if tree["effect"] != "forbid":
        raise InputError(
            "a `permit` would have no effect, because policies only tighten",
            hint="Write the exception as `unless { ... }` on the forbid, or waive it in policies.toml.",
            place=statement.place_of("permit"),
        )
    return tree


def _offset_of(message: str, statement: Statement) -> int:
    """Where a syntax error is: the first token of that spelling at which a prefix fails in the same way."""
    if not (named := _QUOTED.search(message)):
        return len(statement.text) if "end of input" in message else 0
    cuts = statement.cut_after(named[1])
    first = bisect_left(
        cuts, True, key=lambda cut: _syntax_error(statement.text[: cut[0]] + cut[1]) == message
    )
    return cuts[first % len(cuts)][0] if cuts else 0


def _syntax_error(text: str) -> str | None:
    try:
        cedar.parse(text)
    except ValueError as error:
        return str(error)
    return None


def _policy(statement: Statement, tree: Json) -> Policy:
    notes = {name: (value or "").strip() for name, value in tree.get("annotations", {}).items()}
    if re.fullmatch("[1-9][0-9]{0,8}", notes.get("format", "")):
        check_format(int(notes["format"]), FORMAT, statement.place_of("format"))
    conditions = conditions_of(tree)
    mentions = mentions_in(conditions)
    for word, message, hint in (
        *_annotation_errors(notes),
        *mention_errors(mentions),
        *_unsatisfiable(conditions),
        *_mark_errors(notes, actions_of(tree)),
    ):
        raise InputError(message, hint=hint, place=statement.place_of(word))
    return Policy(
        id=notes["id"],
        decision="mark" if "mark" in notes else "ask" if "ask" in notes else "deny",
        reason=" ".join(notes["reason"].split()),
        text=statement.text,
        place=statement.place,
        actions=actions_of(tree),
        principals=principals_of(tree),
        reads=attributes_read(conditions),
        members=members_named(conditions),
        observed="observe" in notes,
        preconditions=preconditions_of(conditions),
        paths=_paths_in(conditions),
        excepted_paths=_paths_in(exceptions_in(conditions)),
        must_match=_lines(notes.get("match", "")),
        must_not_match=_lines(notes.get("no_match", "")),
        mentions=mentions,
        mark=notes.get("mark", ""),
    )


def _annotation_errors(notes: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    """Each error as the word to point at, a message and a hint."""
    if (written := notes.get("format", str(FORMAT))) != str(FORMAT):
        yield "format", f"`{written}` is not the number of a format", f'Write `@format("{FORMAT}")`.'
    for name in sorted(notes.keys() - _ANNOTATIONS):
        yield name, f"unknown annotation `@{name}`", f"Use @{', @'.join(_ANNOTATIONS)}."
    if not _ID.fullmatch(notes.get("id", "")):
        yield "id", "a policy needs an `@id` of letters, digits and dashes", 'Write `@id("no-publish")`.'
    if not notes.get("reason"):
        yield "reason", "a policy needs a `@reason`", "Word it as an instruction: Claude reads it."
    if notes.get("ask") not in (None, "", "true"):
        yield (
            "ask",
            f"`@ask` takes no value, and has `{notes['ask']}`",
            "Write `@ask` to ask; omit it to deny.",
        )
    if "mark" in notes and not _ID.fullmatch(notes["mark"]):
        yield "mark", "`@mark` needs a name of letters, digits and dashes", 'Write `@mark("customer-data")`.'
    if "mark" in notes and "ask" in notes:
        yield "mark", "a policy that marks stops nothing, so it cannot `@ask`", "Write two policies."
    if notes.get("observe") not in (None, "", "true"):
        yield "observe", "`@observe` takes no value", "Write `@observe` to observe; omit it to enforce."


def _mark_errors(notes: Mapping[str, str], actions: tuple[str, ...]) -> Iterator[tuple[str, str, str]]:
    if "mark" in notes and {"load", "spend"}.issuperset(actions):
        yield "mark", f"`{actions[0]}` is no call, so it leaves no mark", "Mark what a call does."


def _unsatisfiable(conditions: list[Json]) -> Iterator[tuple[str, str, str]]:
    """Tests that pass validation and are false for every request, given like annotation errors."""
    for kind, name in entities_in(conditions):
        if kind in _UNREACHABLE and re.fullmatch(_UNREACHABLE[kind][0], name, re.DOTALL):
            yield name, f'`{kind}::"{name}"` can never match', _UNREACHABLE[kind][1]
    for name, text in members_named(conditions):
        if name == "recipients" and not re.fullmatch(r"[^@A-Z*\s]*@[a-z0-9._-]+", text):
            hint = "Write `name@domain` or `@domain`, in lower case and punycode."
            yield text, f"`{text}` can never be a recipient", hint
    for _, subject, _, is_written_out in compared_in(conditions):
        if subject in _NAMED_ONLY and not is_written_out:
            hint = f'Test it against texts that are written out: `{subject}.contains("...")`.'
            yield subject.partition(".")[2], f"`{subject}` holds only what policies name", hint
    for operator, operands in nodes_in(conditions):
        tests_entity = operator in ("in", "has", "hasTag") or (operator == "is" and "in" in operands)
        if tests_entity and "Var" not in operands["left"] and operands["left"] not in (_USER, _COUNTS):
            hint = "Only those are loaded, and a test of a missing entity is false."
            yield (
                operator,
                f"`{operator}` must have `principal`, `action`, `resource` or `context.user` on its left",
                hint,
            )
        if operator in ("==", "!=", "contains"):
            for kind, name in entities_in([operands["left"], operands["right"]]):
                if kind == "Path" and name.startswith(("~", ".")):
                    yield (
                        name,
                        f'`Path::"{name}"` is not absolute, so it equals no path',
                        "Test it with `in`.",
                    )


def _paths_in(expressions: list[Json]) -> tuple[str, ...]:
    return tuple(sorted({name for kind, name in entities_in(expressions) if kind == "Path"}))


def _lines(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split("\n"))))
