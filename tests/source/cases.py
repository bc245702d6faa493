"""Modules on either side of what Claude Code loads, and mods in the idioms of public ones."""

from pathlib import Path

PASS = "($, e, next) => next(e)"


def registering(body, before=""):
    return f"{before}\nexport function register(on, options) {{ {body} }}"


def hooking(statements="", before=""):
    return registering(f"on('tool.call', async ($, e, next) => {{ {statements}; return next(e) }})", before)


def importing(specifier, *paths):
    return {
        "register.js": hooking("", f"import {{ a }} from '{specifier}'"),
        **dict.fromkeys(paths, "export const a = 1"),
    }


def files_of(case):
    return {"register.js": case} if isinstance(case, str) else case


def idioms():
    """Each idiom's files, the hooks module first."""
    found = {}
    for folder in sorted(Path(__file__).with_name("idioms").iterdir()):
        paths = sorted(
            (path for path in folder.rglob("*") if path.is_file()), key=lambda path: path.stem != "register"
        )
        found[folder.name] = {path.relative_to(folder).as_posix(): path.read_text() for path in paths}
    return found


_HELPER = "import { f } from './k.js'"

LOADED = {
    "matcher-leaves": registering(
        f"on('tool.call', {{ tool: ['Bash', T], a: /x y/i, b: {{ c: 1 }}, s: 'a b', u: U }}, {PASS})",
        "const T = 'Edit', U = 'a' + 'b'",
    ),
    "matcher-by-name": registering(
        f"on('tool.call', M, {PASS}); on('tool.run', {{ ...M }}, {PASS})", "const M = { tool: 'Read' }"
    ),
    "matcher-lists": registering(
        f"on('tool.call', {{ a: A, b: B }}, {PASS})", "const A = ['a'], B = ['b']; B.push('c')"
    ),
    "patterns": registering(f"on('*', {PASS}); on('!tool.call', {PASS}); on(`own.event`, {PASS})"),
    "on-in-a-callback": registering(f"['a'].forEach(tool => {{ on('tool.check', {{ tool }}, {PASS}) }})"),
    "on-after-and": registering(f"options.a && on('tool.call', {PASS})"),
    "no-hooks": registering(""),
    "api-in-a-closure": hooking("const log = () => $.ui.log('x'); log($.plugin.name)"),
    "api-through-casts": {
        "register.ts": hooking("($ as any).ui.log('x'); $!.fs!.read('x'); await $.store.get<string>('k')")
    },
    "names-in-types": {
        "register.ts": hooking("const f: ($: any, next: number) => void = () => {}; type X = typeof $")
    },
    "names-as-keys": hooking("const o = { $: 1, next: 2, on: 3 }; o.$; `${e.tool}$`; /a$/"),
    "next-passed-on": hooking("f({ next }); const { signal } = next", "function f() {}"),
    "streaming": registering("on('turn.step', async function* ($, e, next) { return yield* next(e) })"),
    "noun-added": registering(
        "on('engine.create', async ($, e, next) => { const b = await next(e); "
        "return { ...b, x: { hi: () => b.ui.log('x') } } })"
    ),
    "import-index": importing("./k", "k/index.ts"),
    "import-compiled-name": importing("./k.js", "k.ts"),
    "import-beside-hooks": importing("../lib/k", "../lib/k.mjs"),
    "import-prefers-typescript": {
        "register.js": hooking("f($)", "import { f } from './k'"),
        **{f"k.{kind}": f"export function f($) {{ $.x.{kind}() }}" for kind in ("js", "ts")},
    },
    "import-of-types": {
        "register.ts": hooking("", "import type { A } from './no'; import { type B } from 'node:fs'")
    },
    "await-in-the-entry": hooking("", "await 1"),
    "byte-order-mark": "\ufeff" + hooking("$.ui.log('x')").replace("\n", "\r\n"),
}

#: Each with a part of the reason that lastword gives.
REFUSED = {
    "no-register": ("export default function (on) {}", "named `register`"),
    "register-by-let": ("export let register = on => {}", "named `register`"),
    "register-re-exported": (
        {"register.js": "export { register } from './k.js'", "k.js": hooking()},
        "named `register`",
    ),
    "event-by-name": (registering(f"on(E, {PASS})", "const E = 'tool.call'"), "string literal"),
    "event-misspelt": (registering(f"on('tool.cal', {PASS})"), "not an event"),
    "event-twice": (
        registering(f"if (options.a) on('tool.call', {PASS}); else on('tool.call', {PASS})"),
        "twice",
    ),
    "telemetry-unnamed": (registering(f"on('telemetry.log', {PASS})"), "names its stream"),
    "on-renamed": (registering("const hook = on"), "may only be called"),
    "on-shadowed": (registering("[1].map(on => on)"), "declared again"),
    "on-to-a-local": (registering("const f = hook => {}; f(on)"), "may only be called"),
    "registration-kept": (registering(f"const r = on('tool.call', {PASS})"), "is kept"),
    "registration-returned": (
        registering(f"['a'].forEach(tool => on('tool.call', {{ tool }}, {PASS}))"),
        "is kept",
    ),
    "hook-from-a-factory": (
        registering("on('tool.call', make())", f"const make = () => {PASS}"),
        "written in place",
    ),
    "hook-with-a-default": (
        registering("on('tool.call', ($, { command = '' }) => ({ deny: command }))"),
        "default",
    ),
    "hook-not-streaming": (registering(f"on('process.spawn', {PASS})"), "generators"),
    "api-destructured": (hooking("const { ui } = $"), "`$.noun.method(...)`"),
    "api-optional": (hooking("$.ui?.log('x')"), "`$.noun.method(...)`"),
    "api-in-an-object": (hooking("f({ $ })", "function f() {}"), "`$.noun.method(...)`"),
    "api-shadowed": (hooking("'a'.replace(/a/, $ => 'b')"), "declared again"),
    "api-to-a-local": (hooking("const f = api => {}; f($)"), "may be passed"),
    "api-to-an-imported-arrow": (
        {"register.js": hooking("f($)", _HELPER), "k.js": "export const f = $ => {}"},
        "past an import",
    ),
    "variable-by-name": (hooking("$.env.get(N)", "const N = 'HOME'"), "string literal"),
    "state-key-computed": (hooking("$.state.get({ plugin: 'p', key: e.tool })"), "reference to state"),
    "next-renamed": (hooking("const go = next"), "could hide"),
    "next-to-computed": (hooking("next.to(e, e.tier)"), "literal tier"),
    "import-at-run-time": (hooking("await import('./k.js')"), "`import()`"),
    "import-of-node": (hooking("", "import fs from 'node:fs'"), "only its own files"),
    "import-missing": (importing("./k.ts", "k.js"), "no such file"),
    "import-outside": (importing("../../outside.js", "../../outside.js"), "outside"),
    "import-of-data": (importing("./k.json", "k.json"), "does not end in"),
    "await-in-an-import": ({"register.js": hooking("", "import './k.js'"), "k.js": "await 1"}, "top level"),
}
