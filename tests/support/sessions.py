"""Policies, skills and calls for rules over a whole session."""

from tests.support.enforcing import POLICIES, policy
from tests.support.scenarios import bash

CUSTOMERS = {
    f"{POLICIES}/customers.cedar": """@id("saw-customers") @reason("Customer data was read.")
        @mark("customer-data")
        forbid (principal, action == Action::"read", resource in Path::"./customers");""",
    "/home/dev/project/customers/list": "id\n",
}
OFFLINE = {
    **policy(
        "offline", 'principal, action == Action::"fetch", resource', 'context.marks.contains("customer-data")'
    ),
    "/home/dev/bin/curl": "#!/bin/sh\n",
}
ELSEWHERE = bash("curl https://a.example.test")
#: A conversation for which the scripted model has no calls.
_IDLE = "[scripted conversation 999]"


def skill(name, folder="/home/dev/project/.claude", more="context: fork"):
    return {f"{folder}/skills/{name}/SKILL.md": f"---\nname: {name}\ndescription: d\n{more}\n---\n{_IDLE}\n"}


def workflow(agents):
    starts = ", ".join(f"() => agent('{n} {_IDLE}')" for n in range(agents))
    script = f"export const meta = {{name: 'w', description: 'd'}}\nawait parallel([{starts}])"
    return {"tool": "Workflow", "input": {"script": script}}


def answers(seen):
    """What ended each turn."""
    return [message.get("result") for message in seen.run.messages if message["type"] == "result"]
