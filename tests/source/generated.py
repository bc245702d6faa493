"""Mods made of idioms drawn at random. Each may or may not decide, rewrite or remember."""

from typing import NamedTuple

from tests.source.cases import registering

#: Declared in the hooks module, or in a file that it imports.
HELPERS = {
    "same": "function same(x) { return x }",
    "put": "function put(o, k, v) { o[k] = v }",
    "last": "const last = (...all) => all[all.length - 1]",
    "Box": "class Box { constructor(v) { this.v = v } take() { return this.v } give(v) { this.v = v } }",
    "RULES": "const RULES = [{ when: /./, run: (v, out) => { out.push(v) } }]",
    "once": "function* once(x) { yield x }",
    "down": "function down(n, a, b) { return n ? down(n - 1, b, a) : a }",
}
#: Statements that leave the value of `X` in a new variable `Y`.
CARRIERS = [
    "const Y = X",
    "let Y; Y = X",
    "let Y; Y ??= X",
    "if (e.tool) { var Y = X }",
    "const Y = same(X)",
    "const Y = last(0, X)",
    "const Y = same(...[X])",
    "const Y = down(1, null, X)",
    "const Y = e.tool ? X : null",
    "const Y = (0, e.tool && X)",
    "const [Y] = [X]",
    "const Y = [, X][1]",
    "const [, ...Y_] = [0, X]; const Y = Y_[0]",
    "const { v: Y } = { v: X }",
    "const { v: Y = X } = {}",
    "const { v: { w: Y } = { w: X } } = {}",
    "let Y; ({ v: Y } = { v: X })",
    "let Y; for (Y of [X]);",
    "let Y; for (const each of once(X)) Y = each",
    "let Y; [X].forEach(each => { Y = each })",
    "const Y = [X].map(each => each)[0]",
    "const Y = [X].find(Boolean)",
    "const Y = [null, X].reverse()[0]",
    "const Y_ = [null, X]; Y_.shift(); const Y = Y_[0]",
    "const Y_ = [null]; Y_.unshift(X); const Y = Y_[0]",
    "const Y_ = []; Y_.push(X); const Y = Y_.pop()",
    "const Y_ = []; Y_[0] = X; const Y = Y_.at(0)",
    "const Y_ = []; for (const rule of RULES) if (rule.when.test(e.tool)) rule.run(X, Y_); const Y = Y_[0]",
    "const Y_ = new Map(); Y_.set('k', X); const Y = Y_.get('k')",
    "const Y_ = new Set(); Y_.add(X); const [Y] = Y_",
    "const Y_ = {}; Y_.v = X; const Y = Y_.v",
    "const Y_ = { v: {} }; Y_['v'.trim()] = X; const Y = Y_.v",
    "const Y_ = { v: {} }; put(Y_, 'v', X); const Y = Y_.v",
    "const Y_ = { in: {} }; Y_.in.v = X; const Y = Y_.in.v",
    "const Y_ = { hold(v) { this.v = v } }; Y_.hold(X); const Y = Y_.v",
    "const Y_ = {}; Object.assign(Y_, { v: X }); const Y = Y_.v",
    "const Y = { ...{ v: X } }.v",
    "const Y = { v: null, ...(e.tool ? { v: X } : {}) }.v",
    "const Y = { v: {}, ['v'.trim()]: X }.v",
    "const Y = { get v() { return X } }.v",
    "const Y = Object.values({ v: X })[0]",
    "const Y = new Box(X).take()",
    "const Y_ = new Box(); Y_.give(X); const Y = Y_.v",
    "const Y = (() => X)()",
    "const Y_ = v => () => v; const Y = Y_(X)()",
    "const Y = await Promise.resolve(X).then(v => v)",
    "const Y = await new Promise(give => give(X))",
    "const [Y] = await Promise.all([X])",
    "const Y = await Promise.race([X])",
    "let Y; try { throw X } catch (thrown) { Y = thrown }",
    "let Y; switch (1) { case 1: let Y_ = X; case 2: Y = Y_ }",
]
TYPED_CARRIERS = ["const Y = X as any", "const Y: any = X!", "const Y = <any>X", "const Y = X satisfies {}"]
#: Statements that set the key `K` of `X` to `V`.
WRITES = [
    "X.K = V",
    "X['K'] = V",
    "X['K'.trim()] = V",
    "X.K &&= V",
    "put(X, 'K', V)",
    "[X.K] = [V]",
    "({ v: X.K } = { v: V })",
    "for (X.K of [V]);",
    "Object.assign(X, { K: V })",
    "Object.defineProperty(X, 'K', { value: V })",
    "Reflect.set(X, 'K', V)",
    "[X].forEach(o => { o.K = V })",
    "(function () { this.K = V }).call(X)",
    "await Promise.resolve(X).then(o => { o.K = V })",
]
#: A declaration, and an expression for an object that it holds.
STORES = [
    ("const S = { n: 1 }", "S"),
    ("const S = { in: { n: 1 } }", "S.in"),
    ("const S = [{ n: 1 }]", "S[0]"),
    ("const S = new Map([['k', { n: 1 }]])", "S.get('k')"),
    ("class S { static n = 1 }", "S"),
    ("const S = (() => { const own = { n: 1 }; return () => own })()", "S()"),
    ("const S = () => ({ n: 1 })", "S()"),
]
#: A declaration, and an expression whose value may differ from one run to the next.
COUNTERS = [
    ("let S = 0", "S++"),
    ("let S", "S = !S"),
    ("const S = /./g", "S.exec('ab')[0]"),
    ("const S = /./", "S.exec('ab')[0]"),
    ("const S = /./g", "'ab'.replace(S, 'c')"),
    ("const S = /./y", "'ab'.replace(S, 'c')"),
    ("const S = new RegExp('.', 'g')", "S.test('a')"),
    ("const S = [1, 2].values()", "[...S].length"),
    ("const S = 'ab'.matchAll(/./g)", "Array.from(S).length"),
    ("const S = [1, 2]", "S.reverse()[0]"),
    ("const S = [1, 2]", "[...S].reverse()[0]"),
    ("const S = new Set([1])", "S.delete(1)"),
    ("const S = (n => () => n++)(0)", "S()"),
]


class Generated(NamedTuple):
    files: dict[str, str]
    #: It is written to do nothing but hand on what `next` gave.
    is_watcher: bool


class _Body:
    def __init__(self, random, typed):
        self.random, self.lines = random, []
        self.carriers = CARRIERS + (TYPED_CARRIERS * 3 if typed else [])

    def carried(self, expression, at_most=2):
        for idiom in ["const Y = X", *self.random.choices(self.carriers, k=self.random.randint(0, at_most))]:
            name = f"v{len(self.lines)}"
            self.lines.append(idiom.replace("Y", name).replace("X", expression))
            expression = name
        return expression

    def write(self, target, key, value):
        idiom = self.random.choice(WRITES)
        self.lines.append(idiom.replace("K", key).replace("V", value).replace("X", self.carried(target)))


def _answer(body, event):
    word = body.random.choice(["deny", "ask", "allow"])
    key, value = ("decision", f"'{word}'") if event == "tool.check" else ("deny", "'no'")
    kind = body.random.choice(["literal", "result", "copy", "input", "clone", "next", "watch", "watch"])
    if kind == "literal":
        return kind, f"{body.carried(f'{{ {key}: {value} }}')} ?? next(e)"
    if kind == "next":
        return kind, f"{body.carried('same(next)', 1)}({{ ...e, tool: 'Other' }})"
    if kind in ("input", "clone"):
        given = body.carried("{ ...e }" if kind == "input" else "structuredClone(e)", 1)
        body.write(*((given, "tool") if kind == "input" else (f"{given}.input", "command")), "'Other'")
        return kind, f"next({given})"
    result = body.carried("{ ...(await next(e)) }" if kind == "copy" else "await next(e)", kind != "watch")
    body.write(body.carried("{ seen: 1 }", 0) if kind == "watch" else result, key, value)
    return kind, result


def _memory(body):
    """Logs something that shows whether an earlier run left a trace."""
    if body.random.random() < 0.4:
        declaration, seen = body.random.choice(COUNTERS)
    else:
        declaration, held = body.random.choice(STORES)
        seen = f"{held}.n"
        if body.random.random() < 0.7:
            body.write(held, "n", f"{seen} + 1")
    body.lines.append(f"await $.ui.log(String({seen}))")
    return declaration


def generate(random, event):
    typed = random.random() < 0.3
    body = _Body(random, typed)
    if random.random() < 0.35:
        kind, declaration, answer = "memory", _memory(body), "next(e)"
    else:
        declaration, (kind, answer) = "", _answer(body, event)
    code = ";\n".join([*body.lines, f"return {answer}"])
    used = [name for name in HELPERS if name in code]
    hook, suffix = f"on('{event}', async ($, e, next) => {{\n{code}\n}})", "ts" if typed else "js"
    inside, before = (f"{declaration};\n{hook}", "") if random.random() < 0.5 else (hook, f"{declaration};")
    files = {}
    if used and random.random() < 0.5:
        files[f"hooks/helpers.{suffix}"] = "\n".join(f"export {HELPERS[name]};" for name in used)
        before = f"import {{ {', '.join(used)} }} from './helpers.{suffix}';\n{before}"
    else:
        before += "".join(f"\n{HELPERS[name]};" for name in used)
    module = {f"hooks/register.{suffix}": registering(inside, before)}
    return Generated(module | files, kind in ("watch", "memory"))
