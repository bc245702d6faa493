"""Read and Edit rules as tests of a path."""

import re
from collections.abc import Iterator, Sequence
from itertools import product

from authz.analysis.importing.cedar_text import Draft, NotConvertibleError, any_of, like, quoted, set_of
from authz.policy.examples import HOME, PROJECT
from chain.files import Files
from chain.machine import Machine
from chain.permissions.paths import PathPattern, anchored, path_pattern
from chain.rule_syntax import parse_rule
from chain.settings.documents import Rule
from chain.trace import Call

#: Anchors rules as the machine of the examples would.
_MACHINE = Machine(Files({}), HOME, PROJECT, env={}, is_empty=True)
#: For each anchor: how a policy writes it, the attribute that starts there or above, and the way down.
_ANCHORS = {
    "": ("", "resource.lowerPath", ""),
    HOME: ("~", "resource.fromHome", ""),
    PROJECT: (".", "resource.fromProject", ""),
    _MACHINE.config_dir: ("~/.claude", "resource.fromHome", "/.claude"),
}
_TOKEN = re.compile(r"\\.|\[[!^]?.[^\]]*\]|.", re.DOTALL)
_MAX_ANY_DEPTH = 3


def is_exception(rule: Rule) -> bool:
    tool, specifier = parse_rule(rule.text)
    return tool in ("Read", "Edit") and (specifier or "").startswith("!")


def exempted_name(rule: Rule) -> str:
    """The pattern for a file's name in a rule like `Read(!keep.pem)`."""
    name = (parse_rule(rule.text).specifier or "")[1:].removeprefix("**/").lower()
    if not name or re.search(r"[/\\?\[ ]", name):
        raise NotConvertibleError(
            "only a file's name can be excepted, so the policies before it are stricter"
        )
    return name


def of_path(rule: Rule, exceptions: Sequence[str]) -> Draft:
    """`exceptions` are the names that later rules of the same list exempt."""
    tool, specifier = parse_rule(rule.text)
    pattern = path_pattern(specifier or "", rule, _MACHINE)
    if pattern is None or not pattern.names:
        raise NotConvertibleError("it covers no path in Claude Code")
    if pattern.names.count("**") > _MAX_ANY_DEPTH:
        raise NotConvertibleError(f"it has more than {_MAX_ANY_DEPTH} `**`")
    start, attribute, down = _ANCHORS[pattern.anchor]
    exceptions = exceptions if start == "." else ()
    shapes = [_pieces(down + shape) for shape in _shapes(pattern.names)]
    itself = any_of(like(attribute, pieces) for pieces in shapes)
    excepted = "".join(f" && !({like('resource.lowerName', name.split('*'))})" for name in exceptions)
    tests = [like(attribute, [*pieces[:-1], f"{pieces[-1]}/", ""]) for pieces in shapes]
    # A rule for what lies inside a folder does not cover the folder itself.
    tests = tests if pattern.inside_only else [itself + excepted, *tests]
    tests += _through_links(anchored(specifier or "", rule, _MACHINE)[1], pattern, start, excepted)

    names = ("".join(map(_filled, _TOKEN.findall(name))) for name in pattern.names if name != "**")
    path = "/".join((start, *names, *["x"] * pattern.inside_only))
    wide = any(_is_inexact(name, at, pattern) for at, name in enumerate(pattern.names))
    note = "Its wildcards stand for any text here, slashes included." if wide else ""
    actions: tuple[str, ...] = ("write",) if tool == "Edit" else ("read", "inspect")
    if tool == "Read" and rule.decision == "deny":
        # What may not be read may not be edited either.
        actions += ("write",)
        editors = set_of(("Edit", "Write"))
        tests = [f'(action != Action::"write" || {editors}.contains(context.tool)) &&\n  {any_of(tests)}']
    near = (f"{path}.other", "./README.md", "/opt/other")
    return Draft(actions, tests, [_call(tool, path)], [_call(tool, each) for each in near], note)


def _through_links(text: str, pattern: PathPattern, start: str, excepted: str) -> Iterator[str]:
    """A rule that is written through a linked folder covers the real place, as `in` does."""
    written = [name for name in text.split("/") if name]
    count = next((at for at, name in enumerate(written) if re.search(r"[*?\[\\]", name)), len(written))
    if not text.startswith("/") or not count:
        return
    inside = f"resource in Path::{quoted('/'.join((start, *written[:count])))}"
    if rest := pattern.names[count:]:
        tails = [_pieces(f"*{shape}{end}") for shape in _shapes(rest) for end in ("", "/*")]
        inside += f" && {any_of(like('resource.lowerPath', pieces) for pieces in tails)}"
    yield inside + excepted


def _shapes(names: Sequence[str]) -> list[str]:
    """`**` is no folder or any number of them, and at the start one `*` says both."""
    choices = [
        (f"/{name}",) if name != "**" else ("", "/*") if at else ("*",) for at, name in enumerate(names)
    ]
    return list(map("".join, product(*choices)))


def _pieces(shape: str) -> list[str]:
    pieces = [""]
    for token in _TOKEN.findall(shape):
        if token in ("*", "?") or (token[0] == "[" and len(token) > 1):
            pieces.append("")
        else:
            pieces[-1] += token[-1]
    return pieces


def _filled(token: str) -> str:
    if token[0] == "[" and len(token) > 1:
        return "~" if token[1] in "!^" else token[1]
    return "x" if token in ("*", "?") else token[-1]


def _is_inexact(name: str, at: int, pattern: PathPattern) -> bool:
    """A `*` that ends the last name, or starts the first at any depth, means the same with slashes."""
    name = name.rstrip("*") if at == len(pattern.names) - 1 else name
    name = name.lstrip("*") if (at, pattern.names[0]) == (1, "**") else name
    return name != "**" and bool(re.search(r"[*?\[]", name))


def _call(tool: str, path: str) -> Call:
    return Call(tool, {"file_path": path.removeprefix("./")})
