"""The session behind the sample transcript."""

from pathlib import Path

from tests.support.scenarios import bash, subagent

#: Lines that Claude Code 2.1.358 wrote for it, without those that hold its own prompts.
SAMPLE = Path(__file__).parents[2] / "docs/examples/transcripts/session.jsonl"

SCENARIO = {
    "user": {"permissions": {"allow": ["Bash", "Write"]}},
    "calls": [
        bash("mkdir docs"),
        bash("cd docs"),
        bash("touch notes.txt"),
        {"tool": "Write", "input": {"file_path": "/home/dev/project/.env", "content": "A=1\n"}},
        {"parallel": [bash("echo one"), bash("touch lastword-canary")]},
        subagent(bash("echo from a subagent")),
    ],
}
