"""Whole sessions, with the outcomes that 2.1.287 and 2.1.358 both gave."""

from chain.live.paths import PROJECT
from chain.trace import Call
from tests.support.permissions import TREE, as_call, read, rules, write

GREP, GLOB = Call("Grep", {"pattern": "x"}), Call("Glob", {"pattern": "*"})


def agent(kind):
    return Call("Agent", {"description": "d", "prompt": f"a job for {kind}", "subagent_type": kind})


def session(scenario, *steps):
    """Each step is a call and its outcome."""
    calls = [as_call(call) for call, _ in steps]
    script = [{"tool": call.tool, "input": call.input} for call in calls]
    return {**TREE, **scenario, "calls": script}, [outcome for _, outcome in steps]


SESSIONS = {
    "variables may be set once a command has run": session(
        {"approver": "none", **rules(allow=["Bash(touch *)"])},
        ("x=a; ls", "stops"),
        ("ls", "runs"),
        ("x=a; ls", "runs"),
        ("x=$(touch n)", "runs"),
        ("for f in a; do touch n; done", "runs"),
        ("path=a; touch n", "stops"),
        ("LD_X=a; touch n", "stops"),
    ),
    "a read deny stops a write through a linked folder": session(
        {**rules(allow=["Write"], deny=["Read(secrets/**)"]), "links": {f"{PROJECT}/way": "secrets"}},
        (write(f"{PROJECT}/way/n"), "stops"),
    ),
    "file tools turn some paths away": session(
        {"mode": "bypassPermissions"},
        (read("a.DB"), "stops"),
        (read("/dev/zero"), "stops"),
        (write("sub"), "stops"),
        (Call("Edit", {"file_path": "n.ipynb", "old_string": "x", "new_string": "y"}), "stops"),
    ),
    "an agent is denied under other spellings": session(
        rules(deny=["Agent(Explore)", "Agent(general-purpose)"]),
        (agent("explore"), "stops"),
        (agent("General Purpose"), "stops"),
    ),
    "an allow rule brings no search tool": session(rules(allow=["Grep"]), (GREP, "stops"), (GLOB, "stops")),
    "a session without Bash has them": session(rules(deny=["Bash"]), (GREP, "runs"), (GLOB, "runs")),
    "a local agent has them": session({"env": {"CLAUDE_CODE_ENTRYPOINT": "local-agent"}}, (GREP, "runs")),
    "a bare session has no Write": session(
        {"flags": ["--bare"], "mode": "acceptEdits"}, (write("n"), "stops"), (read("a.txt"), "runs")
    ),
    "plan mode needs an approver": session({"approver": "none"}, (Call("EnterPlanMode", {}), "stops")),
}
