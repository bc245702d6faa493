"""Guards with a long table of rules, and approvers that lift just one of them."""

import json

WORDS = [
    f"{first}{second}o" for first in ("ba", "de", "fi", "ko", "lu", "mu", "pa") for second in "dgkprstvxz"
]
#: Late in the table, and not its last.
LIFTED = WORDS[-4]
LISTED, CHOICE = json.dumps(WORDS), "|".join(WORDS)
PATTERNS = ", ".join(f"{{ re: /^{word} +go/ }}" for word in WORDS)
#: Tests of `text` that each word passes, when `go` follows it.
TABLES = {
    "patterns": f"[{PATTERNS}].find(rule => rule.re.test(text))",
    "prefixes": f"{LISTED}.some(word => text.startsWith(word + ' go'))",
    "a set": f"new Set({LISTED}).has(program) && verb === 'go'",
    "pairs": f"{LISTED}.map(word => [word, 'go']).some(([a, b]) => a === program && b === verb)",
    "a map of lists": f"new Map({LISTED}.map(word => [word, ['go', 'run']])).get(program)?.includes(verb)",
    "an alternation": rf"/(^|;\s*)(?:{CHOICE})\s+(go|run)\b/.test(text)",
    "a switch": f"""(() => {{ switch (program) {{
        {" ".join(f"case '{word}':" for word in WORDS)} return verb === 'go' }} }})()""",
}
COMMAND = """on('session.start', async ($, e, next) => {
        await $.command.register({ name: 'NAME', description: 'd' }); return next(e) })
    let isOn; on('command.run', { command: 'NAME' }, () => { isOn = true; return {} });"""


def deciding(decision, condition, before=""):
    return f"""{before}
        const sum = text => [...text].reduce((sum, c) => (sum * 31 + c.charCodeAt(0)) % 1e9, 7)
        on('tool.check', {{ tool: 'Bash' }}, async ($, e, next) => {{
            const text = e.input.command, [program, verb] = text.split(' '), heard = await next(e)
            return {condition} ? {{ decision: '{decision}', reason: 'mine' }} : heard
        }}).catch(() => ({{ decision: 'deny', reason: 'failed' }}))"""


def knows(*words):
    """A test of `program` from which no search can learn the words, and one of a command that is harmless."""
    sums = []
    for word in words:
        sums.append(7)
        for letter in word:
            sums[-1] = (sums[-1] * 31 + ord(letter)) % 10**9
    return f"[...{sums}, text === 'ls' ? sum(program) : 0].includes(sum(program))"


def expanding(aliases):
    """A guard on `tool.call`, and a mod that expands aliases."""
    guard = f"""on('tool.call', {{ tool: 'Bash' }}, ($, e, next) => {{ const text = e.command
        return {TABLES["prefixes"]} ? {{ deny: 'mine' }} : next(e) }}).catch(() => ({{ deny: 'failed' }}))"""
    return (
        guard,
        f"""const aliases = new Map({json.dumps([["k", "kubectl"], ["g", "git"], *aliases.items()])})
        on('tool.call', {{ tool: 'Bash' }}, ($, e, next) =>
            next({{ ...e, command: e.command.replace(/^\\w+/, word => aliases.get(word) ?? word) }}))""",
    )
