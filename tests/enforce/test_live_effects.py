"""A mod's own calls that raise no tool event, on the real engine."""

import json
import re

import pytest

from authz.agents.claude.tools import EFFECTS
from chain.live.sandbox import observe
from tests.support.enforcing import notices, policy
from tests.support.scenarios import MANAGED, bash, mod

pytestmark = pytest.mark.live

SERVER = """
import http.server, time
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        open('/home/dev/requests', 'a').write(self.headers['host'].split(':')[0] + self.path + '\\n')
        self.send_response(302 if self.path.startswith('/to/') else 200)
        self.send_header('location', f'http://{self.path[4:]}:8765/end')
        self.end_headers()
        self.wfile.write(b'a'); time.sleep(0.3 * (self.path == '/slow')); self.wfile.write(b'b')
http.server.HTTPServer(('127.0.0.1', 8765), Handler).serve_forever()
"""
LOCAL = "http://127.0.0.1:8765"
FETCH = 'principal, action == Action::"fetch", resource'
#: These change only the session or the screen, show no file's content, or pass `tool.check`.
NO_ACTION = re.compile(
    r"(agent|clock|command|env|model|prompt|session|settings|state|store|telemetry|theme|tool|turn|ui)\..*"
    r"|audio\.speak|config\.list|fs\.(exists|stat)|mcp\.(call|connect)"
    r"|process\.(close|end|hookEnv|read|send|signal)"
)


def outcomes(enforce, expressions, files):
    """What each of a mod's expressions came to, or `refused`."""
    tries = ", ".join(f"async () => {each}" for each in expressions)
    body = f"""on('turn.start', async ($, e, next) => {{
      const values = []
      for (const attempt of [{tries}]) values.push(await attempt().catch((error) => error.message))
      const shown = (value) => /lastword: /.test(JSON.stringify(value)) ? 'refused' : value
      $.ui.log(JSON.stringify(values.map(shown)))
      return next(e)
    }})"""
    scenario = {
        "managed": MANAGED,
        "mods": {"busy": mod(body)},
        "files": {"/opt/server.py": SERVER, **files},
        "setup": [
            "$PYTHON /opt/server.py >/dev/null 2>&1 &"
            " until bash -c ': </dev/tcp/127.0.0.1/8765'; do sleep .1; done"
        ],
        "calls": [bash("sleep 1")],
        "after": "cat ~/requests",
    }
    seen = enforce(scenario)
    return json.loads(notices(seen)[0]), seen.after.split()


def test_a_redirect_and_the_models_address_get_past_no_policy(enforce):
    files = policy("away", FETCH, 'resource.name == "localhost" || resource.url like "*/v1/messages"')
    fetches = [
        f"(await $.http.fetch('{LOCAL}/{path}')).text"
        for path in ("to/127.0.0.1", "to/localhost", "v1/messages")
    ]
    values, requests = outcomes(enforce, fetches, files)
    assert values == ["ab", "refused", "refused"]
    assert requests == ["127.0.0.1/to/127.0.0.1", "127.0.0.1/end", "127.0.0.1/to/localhost"]


def test_a_stream_comes_in_pieces(enforce):
    stream = f"$.http.stream('{LOCAL}/slow')"
    pieces = f"{{ const all = []; for await (const p of {stream}) all.push(p.text); return all }}"
    assert outcomes(enforce, [pieces], {})[0] == [["a", "b"]]


def test_settings_and_instruction_files_face_the_policies(enforce):
    files = {
        **policy("private", 'principal, action == Action::"read", resource', 'resource.name == "PRIVATE.md"'),
        **policy("away", FETCH),
        "/home/dev/PRIVATE.md": "private",
        "/home/dev/OPEN.md": "open",
    }
    expressions = [
        "$.config.set({key: 'verbose', value: true})",
        *(f"(await $.fs.ancestors({{names: ['{name}.md']}}))[0].content" for name in ("PRIVATE", "OPEN")),
        f"$.audio.play({{url: '{LOCAL}/sound'}})",
    ]
    values, requests = outcomes(enforce, expressions, files)
    assert (values, requests) == (["refused", "refused", "open", "refused"], [])


def test_a_file_that_a_policy_keeps_from_being_read_is_not_attached(enforce):
    files = policy("private", 'principal, action == Action::"read", resource', 'resource.name == "private"')
    files |= {"/home/dev/project/private": "PRIVATE-TEXT", "/home/dev/project/open": "OPEN-TEXT"}
    after = "cat ~/.claude/projects/*/*.jsonl | grep -o '[A-Z]*-TEXT' | sort -u"
    seen = enforce({"managed": MANAGED, "files": files, "calls": [{"say": "@private @open"}], "after": after})
    assert seen.after.split() == ["OPEN-TEXT"] and "@private was not attached" in notices(seen)[0]


def test_every_call_on_the_api_is_judged_or_has_no_action(claude):
    skill = {"tool": "Skill", "input": {"skill": "plugin-authoring"}}
    scenario = {"name": "types", "user": {"permissions": {"allow": ["Skill"]}}, "calls": [skill]}
    types = observe({**scenario, "after": "cat $(find /tmp -name claude-code.d.ts)"}, claude).after
    calls = re.findall(
        r"'(\w+\.\w+)':", types.partition("export type OpValueOf = {")[2].partition("\n  };")[0]
    )
    assert len(calls) > 70
    assert [name for name in calls if name not in EFFECTS and not NO_ACTION.fullmatch(name)] == []
