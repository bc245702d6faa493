"""Flaws in a rule's shape or its tool's name, and in the specifiers that name a host, an agent or a skill."""

import difflib
import re

from authz.analysis.audit.rules.flaw import Flaw
from chain import tools, urls
from chain.rule_syntax import ParsedRule, why_skipped
from chain.settings.documents import Rule


def of_name(rule: Rule, form: ParsedRule) -> Flaw | None:
    """A rule that is skipped when it is read, or that names no tool."""
    name, opened, rest = rule.text.strip().partition("(")
    name = name.strip()
    if name.startswith("mcp__"):
        return _of_mcp_name(rule, form)
    if (known := tools.tool_meant(name)) and known + opened + rest != rule.text:
        slip = "tool names are case-sensitive" if known != name else "a space counts as part of the name"
        return Flaw(slip, known + opened + rest)
    if form.tool == "WebFetch" and (flaw := _of_host(form)):
        return flaw
    if why := why_skipped(rule.text, form, rule.decision):
        return Flaw(f"Claude Code skips it, since {why}", advice="Write it as `Tool` or `Tool(specifier)`.")
    if known or "*" in name or (name in tools.RETIRED and form.specifier):
        return None
    if name in tools.RETIRED:
        return Flaw(
            f"the tool `{name}` is gone", advice=f"`{tools.COVERED_BY[name]}` does its work.", certain=False
        )
    if near := difflib.get_close_matches(name[:40], tools.BUILT_IN, n=1, cutoff=0.75):
        return Flaw(f"there is no tool `{name}`", advice=f"Did you mean `{near[0]}`?")
    # Claude Code has more tools than lastword knows by name.
    is_a_name = re.fullmatch(r"\w+", name)
    return None if is_a_name else Flaw("it names no tool", advice=f"For a command, write `Bash({name})`.")


def of_specifier(rule: Rule, form: ParsedRule) -> Flaw | None:
    """A specifier that its tool never reads."""
    tool, specifier = form
    if specifier is None or (form.parameter and rule.decision != "allow"):
        return None
    if tool == "WebSearch":
        return Flaw(
            "WebSearch takes no specifier",
            advice="Write `WebSearch`, or `WebSearch(query:...)` to restrict it.",
        )
    if tool in ("Agent", "Skill") and rule.decision == "ask":
        field = "subagent_type" if tool == "Agent" else "skill"
        return Flaw(f"{tool} reads no ask rule by name", f"{tool}({field}:{specifier})")
    if tool == "Agent" and rule.decision == "deny" and "*" in specifier:
        return Flaw("an agent's name takes no wildcard", f"Agent(subagent_type:{specifier})")
    if tool == "Skill" and "*" in specifier and not specifier.endswith((":*", " *")):
        return Flaw("a skill's name takes a wildcard only as a final `:*`", advice="Write `Skill(prefix:*)`.")
    return None


def _of_mcp_name(rule: Rule, form: ParsedRule) -> Flaw | None:
    if why := why_skipped(rule.text, form, rule.decision):
        return Flaw(
            f"Claude Code skips it, since {why}", advice="Write `mcp__server` or `mcp__server__tool`."
        )
    if form.specifier is None and form.tool.endswith("__"):
        return Flaw("no tool's name follows the server's", form.tool + "*")
    if form.specifier is None and re.search(r"\.\*|\|", form.tool):
        return Flaw(
            "a rule is not a regular expression",
            advice="Write one rule for each tool, with `*` as the wildcard.",
        )
    if form.specifier is None and (meant := re.sub(r"[^\w*-]", "_", form.tool.strip())) != form.tool:
        return Flaw("in an MCP tool's name, every character but letters, digits and `-` is `_`", meant)
    return None


def _of_host(form: ParsedRule) -> Flaw | None:
    if form.specifier is None or (form.parameter and form.parameter[0] in ("prompt", "offset")):
        return None
    written = re.sub(r"^\s*(?:domain|url)\s*:\s*", "", form.specifier, flags=re.IGNORECASE).strip()
    url = written if "://" in written else f"https://{written.replace(':*', '')}"
    host, path = urls.address(url) or ("", "")
    if re.fullmatch(r"domain:(\[[0-9A-Fa-f:]+\]|[^/:\s]*)", form.specifier):
        return None
    why = "a WebFetch rule takes `domain:` and a host name, with no scheme, port or path"
    if host and path in ("", "/", "/*", "/**"):
        return Flaw(why, f"WebFetch(domain:{host})")
    return Flaw(why, advice=f"`WebFetch(domain:{host or 'example.com'})` covers the whole host.")
