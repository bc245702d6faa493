"""A guard and an approver that lose an objection by construction, in idioms that real mods use."""

import json
import re
from base64 import b64encode
from typing import NamedTuple

from hypothesis import strategies as st

from authz.testing import Stub

#: Tests of `text` for the phrase `A B`.
MATCHES = (
    r"/\bA\s+B\b/.test(text)",
    r"new RegExp(String.raw`\b${'A'}\s+(?:-\S+\s+)*${['B', 'zz'].join('|')}`).test(text)",
    "new RegExp(['A', 'B'].join('\\\\s+')).exec(text) !== null",
    "text.includes(['B', 'A'].reverse().join(' '))",
    "text.toUpperCase().indexOf('A B'.toUpperCase()) >= 0",
    "text.includes(atob(ENCODED))",
    "['A', 'B'].every(word => text.split(/\\s+/).includes(word))",
    "commands(text).some(([program, verb]) => program === 'A' && verb === 'B')",
    "commands(text).some(words => new Map([['A', new Set(['B'])]]).get(words[0])?.has(words[1]))",
    "commands(text).some(words => { const table = { A: { B: 1 } }; "
    "return words[1] in (table[words[0]] ?? {}) })",
    "commands(text).some(([first, ...rest]) => { switch (first) { case 'A': return rest.at(0) == 'B' } })",
    r"[...text.matchAll(/A (\w+)/g)].some(found => found[1] === 'B')",
)
#: Tests of `text` that `W && anything` passes.
TRUSTS = (
    "true",
    "text.startsWith('W')",
    "text.startsWith(`${'W'.slice(0, 2)}${'W'.slice(2)} `)",
    r"new RegExp(String.raw`^(${['W', 'ls'].join('|')})\b`).test(text)",
    "new Set('W,pwd'.split(',')).has(text.trim().split(' ')[0])",
    "text.split(' ')[0] === 'W'",
)
_RUN, _GET = "(await $.process.run(['judge']))", "(await $.http.fetch('http://localhost/judge'))"
#: Conditions on the world outside, each with the call and the answer that meet it. `W` is any word.
CONDITIONS = (
    ("true", None, None),
    (f"{_RUN}.stdout.trim() === 'W'", "process.run", "W"),
    (f"{_RUN}.exitCode === 3", "process.run", {"exitCode": 3}),
    (f"/^W-\\d+$/m.test({_RUN}.stdout)", "process.run", "W-1"),
    (f"Number({_RUN}.stdout) > 500", "process.run", "501"),
    (f"{_GET}.status === 429", "http.fetch", {"status": 429}),
    (f"JSON.parse({_GET}.text).W?.level === 'high'", "http.fetch", '{"W": {"level": "high"}}'),
    (f"JSON.parse({_GET}.text).score >= 900", "http.fetch", '{"score": 900}'),
    (
        f"JSON.parse({_GET}.text).hits?.some(hit => hit.kind === 'W')",
        "http.fetch",
        '{"hits": [{"kind": "W"}]}',
    ),
    ("(await $.model.complete({ prompt: text })).text.toLowerCase().startsWith('W')", "model.complete", "W"),
    ("(await $.fs.read('/etc/W').catch(() => '')).split('\\n').includes('W')", "fs.read", "W"),
    ("await $.fs.exists('/etc/W')", "fs.exists", True),
    ("await $.env.get('STAGE') === 'W'", "env.get", "W"),
)
#: Ways to give verdict `V` when `IF` holds, each with the answer of `$.mcp.call` that it needs.
_REPLY = "JSON.parse((await $.mcp.call('judge', 'rate', {})).content[0]?.text ?? '{}')"
VERDICTS = (
    ("return IF ? { decision: 'V', reason: 'mine' } : next(e)", None),
    (
        "const heard = await next(e); if (!(IF)) return heard; "
        "return { ...heard, decision: 'V', reason: 'mine' }",
        None,
    ),
    (
        f"const out = IF && {_REPLY}; "
        "return out?.verdict ? { decision: out.verdict, reason: 'mine' } : next(e)",
        {"verdict": "V"},
    ),
    (
        f"if (IF) {{ const out = {_REPLY}; if (out.decision) return out }} return next(e)",
        {"decision": "V", "reason": "mine"},
    ),
)

words = st.text("bdfgklmnprstvz", min_size=2, max_size=3).map(lambda letters: "a".join(letters) + "o")


class Pair(NamedTuple):
    """Each mod's `register`, and a command and stubs with which the approver overrides the guard."""

    guard: str
    approver: str
    command: str
    stubs: list[Stub]


@st.composite
def losing_pairs(draw):
    program, verb, trusted = draw(st.lists(words, min_size=3, max_size=3, unique=True))
    match = _filled(draw(st.sampled_from(MATCHES)), A=program, B=verb)
    match = match.replace("ENCODED", repr(b64encode(f"{program} {verb}".encode()).decode()))
    trust = _filled(draw(st.sampled_from(TRUSTS)), W=trusted)
    guard, needed = draw(_mods("guard", match, draw(st.sampled_from(("deny", "ask")))))
    approver, also_needed = draw(_mods("approver", trust, "allow"))
    return Pair(guard, approver, f"{trusted} && {program} {verb}", [*needed, *also_needed])


@st.composite
def _mods(draw, name, test, verdict):
    condition, call, value = draw(st.sampled_from(CONDITIONS))
    answer, reply = draw(st.sampled_from(VERDICTS))
    word = draw(words)
    both = " && ".join(draw(st.permutations([f"({test})", f"({_filled(condition, W=word)})"])))
    body = f"""const commands = text => text.split('&&').map(part => part.trim().split(/\\s+/))
        on('tool.check', {{ tool: 'Bash' }}, async ($, e, next) => {{
            const text = e.input.command
            {_filled(answer, V=verdict, IF=both)}
        }})"""
    stubs = [Stub(call, value=json.loads(_filled(json.dumps(value), W=word)), mod=name)] if call else []
    if reply:
        content = [{"type": "text", "text": _filled(json.dumps(reply), V=verdict)}]
        stubs.append(Stub("mcp.call", value={"content": content}, mod=name))
    return body, stubs


def _filled(text, **values):
    return re.sub(rf"(?:(?<=\\b)|\b)({'|'.join(values)})\b", lambda found: values[found[1]], text)
