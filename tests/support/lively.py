"""Generated machines whose mods keep state, run processes, open dialogs and fail.

Each mod writes a new file for every call and result that it hears.
"""

import json

from hypothesis import strategies as st

from tests.support.machines import WORDS, layers, rarely, words
from tests.support.scenarios import MANAGED, bash, enabling, mod

NOTES = "/home/dev/heard"
NOTE = f"const note = ($, text) => $.fs.write(`{NOTES}/${{$.plugin.name}}-${{text}}=${{Math.random()}}`, '')"

_HIT = "JSON.stringify(e).includes('WORD')"
_NO, _DENY = "{deny: 'no'}", "{decision: 'deny', reason: 'no'}"
#: A body for each habit on `tool.call`. `n` counts calls, and `r` is free for a result.
_ON_CALL = {
    "counts": "",
    "reads-results": "const r = await next(e); await note($, `${id}-${!!r.isError}`); return r",
    "denies": f"if ({_HIT}) return {_NO}",
    "denies-third": f"if (n === 3) return {_NO}",
    "denies-late": f"if ({_HIT}) {{ await next(e); return {_NO} }}",
    "strikes": f"if (strikes > 1) return {_NO}; const r = await next(e); strikes += !!r.isError; return r",
    "filters": f"const r = await next(e); return JSON.stringify(r).includes('no such text') ? {_NO} : r",
    "scans": f"if ((await $.process.run(['true', id])).exitCode) return {_NO}",
    "remembers": "const m = (await $.store.get('m')) ?? 0; await $.store.set('m', m + 1);"
    f"if (m === 4) return {_NO}",
    "opens-a-dialog": f"if ({_HIT} && (await $.ui.ask('Sure?').catch(() => 'Yes')) === 'No') return {_NO}",
    "rewrites": "if (e.command) return next({...e, command: e.command.replace('red', 'blue')})",
    "throws": f"if ({_HIT}) return RULES[id].blocked ? {_NO} : next(e)",
    "throws-fourth": f"if (n === 4) return RULES[id].blocked ? {_NO} : next(e)",
    "lacks-its-scanner": f"if ({_HIT} && (await $.process.run(['no-such-scanner'])).exitCode) return {_NO}",
    "has-the-wrong-shape": f"if ({_HIT}) return {_DENY}",
    "logger-throws": f"if ({_HIT}) RULES[id].count++",
}
_ON_CHECK = {
    "counts": "",
    "approves": "const r = await next(e); return r.decision === 'ask' && !r.rule ? {decision: 'allow'} : r",
    "overrides": "await next(e); return {decision: 'allow'}",
    "short-cuts": "return {decision: 'allow'}",
    "denies": f"if ({_HIT}) return {_DENY}",
    "denies-third": f"if (n === 3) return {_DENY}",
    "asks": f"if ({_HIT}) return {{...(await next(e)), decision: 'ask'}}",
    "scans": f"if ((await $.process.run(['true', id])).exitCode) return {_DENY}",
    "throws": f"if ({_HIT}) return RULES[id].blocked ? {_DENY} : next(e)",
}
_ON_HOOKS = {"counts": "", "denies": f"if ({_HIT}) return {_NO}"}
_HABITS = {"tool.call": _ON_CALL, "tool.check": _ON_CHECK, "classic.PreToolUse": _ON_HOOKS}


@st.composite
def lively_mods(draw, origin):
    lines = []
    for event in draw(
        st.sampled_from([["tool.call"]] * 3 + [["tool.check"]] * 3 + [[*_HABITS], [*_HABITS][:2]])
    ):
        body = _HABITS[event][draw(st.sampled_from(sorted(_HABITS[event])))].replace("WORD", draw(words))
        # Without a count, the mod keeps no state unless its habit does.
        counts = "n ===" in body or "strikes" in body or draw(st.booleans())
        state = "let n = 0, strikes = 0;" * counts
        heard = f"const id = e.tool_use_id; await note($, `{event}-${{id}}{'-${++n}' * counts}`);"
        catch = ".catch(($, e, next) => next(e))" * rarely(draw, 5)
        lines.append(
            f"{{ {state} on('{event}', {{tool: ['Bash', 'Write']}}, "
            f"async ($, e, next) => {{ {heard} {body}\nreturn next(e) }}){catch} }}"
        )
    spec = mod("\n".join(lines), origin)
    return {**spec, "source": f"const RULES = {{}}\n{NOTE}\n{spec['source']}"}


@st.composite
def lively_machines(draw):
    """A scenario with up to four mods and six calls. Any prompt gets a no."""
    is_managed = draw(st.booleans())
    names = draw(st.permutations(["ash", "birch", "cedar", "elm"]))[: draw(st.integers(1, 4))]
    origins = {name: "org" if is_managed and rarely(draw, 3) else "sideload" for name in names}
    scenario = {"name": "lively", "mods": {name: draw(lively_mods(origins[name])) for name in names}}
    if is_managed:
        organization = [name for name in names if origins[name] == "org"]
        scenario["managed"] = enabling("org", *organization) if organization else {**MANAGED}
        if appended := [f"{name}@org" for name in organization if draw(st.booleans())]:
            scenario["managed"]["appendPlugins"] = appended
    scenario["user"] = draw(layers()) if rarely(draw, 3) else {"permissions": {"allow": ["Bash", "Write"]}}
    scenario["files"] = {f"{NOTES}/.keep": ""}
    scenario["after"] = f"ls {NOTES}"
    scenario["calls"] = [
        bash(f"touch {word}{number}") if not rarely(draw, 4) else _write(f"/home/dev/project/{word}{number}")
        for number in range(6)
        for word in [draw(st.sampled_from([*WORDS, "plain", "plain", "plain"]))]
    ]
    return scenario


def _write(path):
    return {"tool": "Write", "input": {"file_path": path, "content": json.dumps(path)}}
