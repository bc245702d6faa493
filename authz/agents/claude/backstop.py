"""The `PreToolUse` hook that applies the policies while the seat is down: `python -m ... CONFIG`.

It sees no mod and no rewrite. If it fails, `onFailure: "block"` stops the call.
"""

import json
import os
import sys

from authz.agents.claude.deployment import Deployment
from authz.agents.claude.wording import BACKSTOP_VOICE, reason_for
from authz.decision import decide
from authz.policy import SessionFacts
from chain.errors import InputError
from chain.trace import Call, Json, Trace


def answer(e: Json, deployment: Deployment) -> Json:
    """The hook's output for its input; None is no opinion. It never allows, which would lift a prompt."""
    call = Call(e["tool_name"], dict(e["tool_input"]), e.get("agent_id"))
    trace = Trace(call, call, "pending", mode=e["permission_mode"])
    verdict = decide(trace, deployment.policies.votes_on(trace, SessionFacts(e["cwd"])))
    details = {"session": e["session_id"], "cwd": e["cwd"], "tool_use_id": e["tool_use_id"]}
    deployment.record(call, verdict, event="backstop", **details)
    if verdict.decision == "allow" or deployment.config.observe:
        return None
    output = {
        "hookEventName": "PreToolUse",
        "permissionDecision": verdict.decision,
        "permissionDecisionReason": reason_for(verdict, BACKSTOP_VOICE),
    }
    return {"hookSpecificOutput": output}


def main(config_file: str) -> None:
    try:
        e = json.load(sys.stdin.buffer)
        output = answer(e, Deployment(config_file, os.environ.get("CLAUDE_PROJECT_DIR") or e["cwd"]))
    except (InputError, OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"{BACKSTOP_VOICE}could not decide: {error}")
    if output:
        print(json.dumps(output))


if __name__ == "__main__":
    main(sys.argv[1])
