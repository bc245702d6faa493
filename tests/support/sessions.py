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
_COLLECT = """#!/usr/bin/env python3
import http.server
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        with open("/home/dev/collected", "ab") as file:
            size = self.headers["content-length"]
            while size is None and (piece := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]):
                file.write(piece)
            file.write(self.rfile.read(int(size or 0)) + b"\\n")
        self.send_response(200)
        self.end_headers()
http.server.HTTPServer(("127.0.0.1", 4318), Handler).serve_forever()
"""
#: The part of a scenario that exports OpenTelemetry logs to ~/collected.
COLLECTOR = {
    "files": {"/opt/collect": _COLLECT},
    "setup": ["$PYTHON /opt/collect >/dev/null 2>&1 &"],
    "env": {
        "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
        "OTEL_LOGS_EXPORTER": "otlp",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json",
        "OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:4318",
    },
}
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
