"""Rules for whole tools, their fields, domains, agents and skills as tests."""

from authz.analysis.calls import bash
from authz.analysis.importing.cedar_text import Draft, NotConvertibleError, any_of, like, quoted
from chain.tools import TOOLS
from chain.trace import Call
from chain.urls import in_punycode

_OTHER_CALLS = (Call("Read", {"file_path": "README.md"}), bash("pwd"), Call("mcp__other__tool", {}))
_FILLERS = {"command": "pwd", "url": "https://example.com/"}


def of_tool(tool: str, decision: str) -> Draft:
    names = [tool]
    if tool.startswith("mcp__") and "*" not in tool:
        names.append(f"{tool}__*")
    elif (tool, decision) == ("Read", "deny"):
        names += ("Edit", "Write")
    example = tool.replace("*", "x") + "__x" * (tool.startswith("mcp__") and tool.count("__") == 1)
    if tool.startswith("*") or ("*" in tool and not tool.startswith("mcp__")):
        example = tool.replace("*", "") or "Bash"
    tests = [like("context.tool", name.split("*")) for name in names]
    return Draft(("call",), tests, [_call(example)], _OTHER_CALLS)


def of_field(tool: str, field: str, pattern: str) -> Draft:
    tag = f"resource.getTag({quoted(field)})"
    # Claude Code trims the value first.
    forms = [pattern, *[f" *{pattern}*"] * (not pattern.startswith("*"))]
    forms += [f"{pattern}*{blank}" for blank in " \n" if not pattern.endswith("*")]
    fits = any_of(like(tag, form.split("*")) for form in forms)
    test = f"context.tool == {quoted(tool)} && resource.hasTag({quoted(field)}) && {fits}"
    plain = _call(tool)
    example = plain._replace(input={**plain.input, field: pattern.replace("*", "x")})
    return Draft(("call",), [test], [example], [plain, *_OTHER_CALLS])


def of_domain(domain: str) -> Draft:
    host = in_punycode(domain.lower().rstrip("."))
    test = like("resource.name", host.split("*"))
    if host == "*":  # It is meant for the tool, and not for git or a package manager.
        test = 'context.tool == "WebFetch"'
    near = (Call("WebFetch", {"url": f"https://{other}/"}) for other in ("other.example", "example.org"))
    example = Call("WebFetch", {"url": f"https://{host.replace('*', 'x')}/"})
    return Draft(("fetch",), [test], [example], [*near, *_OTHER_CALLS])


def of_agent(kind: str, decision: str) -> Draft:
    _require_deny(decision, "an agent")
    calls = [Call("Agent", {"subagent_type": each}) for each in (kind, f"{kind}-other")]
    return Draft(("spawn",), [f"resource == AgentType::{quoted(kind)}"], calls[:1], calls[1:])


def of_skill(specifier: str, decision: str) -> Draft:
    _require_deny(decision, "a skill")
    name = specifier.removeprefix("/")
    pieces = [name[:-2], ""] if name.endswith((":*", " *")) else [name]
    forms = [[start + pieces[0], *pieces[1:]] for start in ("", "/")]
    # Claude Code trims the name first.
    forms += [[" ", pieces[0], ""], *([*form, blank] for form in forms for blank in " \n" if len(form) == 1)]
    fits = any_of(like('resource.getTag("skill")', form) for form in forms)
    test = f'context.tool == "Skill" && resource.hasTag("skill") && {fits}'
    calls = [Call("Skill", {"skill": each}) for each in ("x".join(pieces), "other")]
    return Draft(("call",), [test], calls[:1], [*calls[1:], *_OTHER_CALLS])


def _require_deny(decision: str, what: str) -> None:
    if decision != "deny":
        raise NotConvertibleError(f"Claude Code reads no ask rule that names {what}")


def _call(tool: str) -> Call:
    main = TOOLS[tool].main if tool in TOOLS else None
    return Call(tool, {main: _FILLERS.get(main, "x")} if main else {})
