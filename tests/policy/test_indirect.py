"""A policy gives the same answer however it reaches the request, or it does not load."""

import pytest

from authz.analysis.calls import bash
from chain.errors import InputError
from chain.trace import Call
from tests.support.policies import forbid, said

PATTERNS = "[patterns]\nprod = 'prod'\n"
MAIL = Call("mcp__mail__send", {"field": "message.to", "message": {"to": "a@b.example"}})
WAYS = (
    "{0}.{1}",
    "(if context.ci then {0} else {0}).{1}",
    "{{ it: {0} }}.it.{1}",
    "(if context.ci then {0}.{1} else {0}.{1})",
    "{{ it: {0}.{1} }}.it",
)


def votes(site, action, condition, call):
    site.layer("user", forbid(action, condition), PATTERNS)
    return said(site.load().votes(call))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("action", "attribute", "test", "matching", "other"),
    [
        ("run", "plainLine", ' == "git push"', "/bin/git push", "git pull"),
        ("run", "subcommand", ' == "pr merge"', "gh pr merge 1", "gh pr view 1"),
        ("run", "env", '.contains("STAGE=pr*")', "STAGE=prod make", "STAGE=dev make"),
        ("run", "matches", '.contains("prod")', "make prod", "make dev"),
        ("run", "sql", '.contains("drop")', "psql -c 'drop table a'", "psql -c 'select 1'"),
        ("run", "traits", '.contains("publishes-package")', "npm publish", "npm pack"),
        ("read", "fromProject", ' == "/a"', "cat A", "cat b"),
    ],
)
def test_an_attribute_is_read_in_any_way(site, way, action, attribute, test, matching, other):
    condition = way.format("resource", attribute) + test
    assert votes(site, action, condition, bash(matching)) == {"p": "deny"}
    assert votes(site, action, condition, bash(other)) == {}


@pytest.mark.parametrize(
    ("action", "condition", "call"),
    [
        ("run", 'context.counts == Counts::""', bash("ls")),
        ("run", "resource.sendsSecret == false", bash("ls")),
        ("run", 'Program::"ls".plainLine == "ls"', bash("ls")),
        ("run", 'resource.matches.contains(if context.ci then "prod:name" else "prod")', bash("make prod")),
        ("run", 'resource.matches.contains({ name: "prod" }.name)', bash("make prod")),
        ("run", '{ env: resource.name }.env == "ls"', bash("ls")),
        ("call", 'resource.hasTag(if context.ci then "cc" else "message.to")', MAIL),
        ("call", 'resource.hasTag("field") && resource.hasTag(resource.getTag("field"))', MAIL),
        ("call", 'resource.hasTag("lower:a.b")', Call("mcp__x__y", {"a.b": "C"})),
        ("call", 'resource["name"] == "Task"', Call("Task", {})),
        ("call", 'resource.name like "Task"', Call("Task", {})),
        ("call", '"Task" == context.tool', Call("Task", {})),
        ("spawn", '["Task", "Bash"].contains(context.tool)', Call("Agent", {})),
        ("read", 'resource == Path::"/srv/data/"', bash("grep -r a /srv/data/")),
        (None, 'action == Action::"inspect"', bash("ls a")),
        (None, 'action in [Action::"spend", Action::"write"]', bash("ls")),
    ],
)
def test_it_matches(site, action, condition, call):
    assert votes(site, action, condition, call) == {"p": "deny"}


@pytest.mark.parametrize(
    "condition",
    [
        "resource.matches.contains(resource.name)",
        "resource.mismatches.containsAny(resource.operands)",
        "!resource.matches.isEmpty()",
        "{ it: resource }.it.env.containsAny(resource.operands)",
    ],
)
def test_a_set_of_named_things_is_not_searched_for_others(site, condition):
    with pytest.raises(InputError, match="holds only what policies name"):
        votes(site, "run", condition, bash("ls"))
