"""Turns each rule into a policy whose examples pass, or says why it cannot."""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import PurePath
from typing import NamedTuple

from authz.analysis.calls import as_example
from authz.analysis.importing import commands, files, tools
from authz.analysis.importing.cedar_text import Draft, NotConvertibleError, quoted
from authz.policy.agent import Agent
from authz.policy.compiler import compile_policies
from authz.policy.definitions import Layer, Policy
from authz.policy.examples import problems, staged
from chain.errors import InputError, Place
from chain.rule_syntax import parse_rule, why_skipped
from chain.settings.documents import Rule
from chain.tools import COVERED_BY, TOOLS

#: Rules do not judge a mod's own `$` calls, and its guards may depend on those.
_SPARES_MODS = 'unless { principal is Mod && context.tool like "*.*" }'
_NO_CALL = "[mod=any@inline] load"
_MAX_RULE = 2_000


class Imported(NamedTuple):
    rule: Rule
    id: str
    #: Empty for an exception, and for a repeated rule, which other rules' policies carry.
    cedar: str


class Left(NamedTuple):
    """A rule, or a file of them, that no policy stands in for."""

    text: str
    place: Place
    reason: str


def convert(rules: Sequence[Rule], agent: Agent) -> Iterator[Imported | Left]:
    """One result for each rule, in order."""
    ids: set[str] = set()
    done: dict[tuple[object, ...], str] = {}
    exceptions = [(at, rule) for at, rule in enumerate(rules) if files.is_exception(rule)]
    for at, rule in enumerate(rules):
        try:
            if files.is_exception(rule):
                files.exempted_name(rule)
                yield Imported(rule, "", "")
                continue
            draft = _draft(rule, list(_exempted(rule, [each for after, each in exceptions if after > at])))
            if (key := (rule.decision, draft.actions, *draft.tests)) in done:
                yield Imported(rule, done[key], "")
                continue
            name = _new_id(rule, ids)
            yield Imported(rule, name, _checked(rule, name, draft, agent))
            ids.add(name)
            done[key] = name
        except (NotConvertibleError, InputError) as error:
            yield Left(rule.text, rule.place, str(error))


def _exempted(rule: Rule, later: Sequence[Rule]) -> Iterator[str]:
    for other in later:
        same_list = (other.document, other.decision) == (rule.document, rule.decision)
        if same_list and parse_rule(other.text).tool == parse_rule(rule.text).tool:
            try:
                yield files.exempted_name(other)
            except NotConvertibleError:
                continue  # It is reported in its own turn.


def _draft(rule: Rule, exceptions: Sequence[str]) -> Draft:
    tool, specifier = form = parse_rule(rule.text)
    if len(rule.text) > _MAX_RULE or re.search("[\ud800-\udfff]", rule.text):
        raise NotConvertibleError(f"it is over {_MAX_RULE:,} characters, or is not Unicode text")
    if skipped := why_skipped(rule.text, form, rule.decision):
        raise NotConvertibleError(f"Claude Code skips it: {skipped}")
    if not re.fullmatch(r"[\w*.-]+", tool, re.ASCII):
        raise NotConvertibleError("it does nothing in Claude Code, since no tool has such a name")
    if specifier is None:
        return tools.of_tool(tool, rule.decision)
    if tool == "WebFetch" and specifier.startswith("domain:"):
        return tools.of_domain(specifier.removeprefix("domain:"))
    if form.parameter and _is_field(tool, form.parameter[0]):
        return tools.of_field(tool, *form.parameter)
    match tool:
        case "Bash":
            return commands.of_command(specifier)
        case "Read" | "Edit":
            return files.of_path(rule, exceptions)
        case "Agent":
            return tools.of_agent(specifier, rule.decision)
        case "Skill":
            return tools.of_skill(specifier, rule.decision)
    if tool in COVERED_BY:
        raise NotConvertibleError(
            f"it does nothing in Claude Code, where only `{COVERED_BY[tool]}` takes a path"
        )
    raise NotConvertibleError(f"lastword does not know how Claude Code matches such a {tool} rule")


def _is_field(tool: str, name: str) -> bool:
    """`Bash(git:*)` and `Skill(ops:*)` have the shape of a rule on a field, and are none."""
    if tool == "Agent":
        return name in ("model", "isolation", "subagent_type", "run_in_background", "description", "prompt")
    shape = TOOLS[tool].shape if tool in TOOLS else None
    return tool != "PowerShell" and (not shape or name in shape.required or name in shape.optional)


def _new_id(rule: Rule, taken: set[str]) -> str:
    words = re.findall(r"[a-z0-9]+", f"{rule.decision} {rule.text}".lower())
    base = "-".join(words)[:60].rstrip("-")
    return next(
        name for number in count(1) if (name := f"{base}-{number}" if number > 1 else base) not in taken
    )


def _checked(rule: Rule, name: str, draft: Draft, agent: Agent) -> str:
    """The policy's text, once its examples are seen to hold."""

    def compiled(no_match: str) -> Policy:
        return compile_policies(_text(rule, name, draft, no_match), "imported", agent.tool_name)[0]

    def matches(example: str) -> bool:
        with staged(example, [layer], agent) as scene:
            return bool(scene.votes)

    layer = Layer("given", (compiled(_NO_CALL),))
    no_match = next((each for each in map(as_example, draft.near) if not matches(each)), _NO_CALL)
    for problem in problems(compiled(no_match), layer, agent):
        raise NotConvertibleError(f"the policy for it would be wrong: {problem}")
    return _text(rule, name, draft, no_match)


def _text(rule: Rule, name: str, draft: Draft, no_match: str) -> str:
    if rule.decision == "deny":
        reason = f"The rule {rule.text} forbids this. Do not try another way; tell the user what you need."
    else:
        reason = f"The rule {rule.text} needs the user's approval for this. Say why you need it."
    examples = "\n        ".join(quoted(as_example(call))[1:-1] for call in draft.matching)
    actions = [f'Action::"{action}"' for action in draft.actions]
    scope = f"== {actions[0]}" if len(actions) == 1 else f"in [{', '.join(actions)}]"
    tests = " ||\n  ".join(dict.fromkeys(draft.tests))
    lines = [
        f"@id({quoted(name)})",
        *["@ask"] * (rule.decision == "ask"),
        f"@reason({quoted(reason)})",
        f"@note({quoted(f'From {PurePath(rule.place.file).name}. {draft.note}'.strip())})",
        f'@match("{examples}")',
        f"@no_match({quoted(no_match)})",
        f"forbid (principal, action {scope}, resource)",
        f"when {{\n  {tests}\n}}" if "\n" in tests else f"when {{ {tests} }}",
        *[_SPARES_MODS] * (draft.actions not in (("call",), ("spawn",))),
    ]
    return "\n".join(lines) + ";\n"
