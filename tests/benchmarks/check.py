"""`check`, `chain` and `--help` beside the real binary and a bare Python, on small and large machines."""

import json
import sys
import tempfile
from pathlib import Path

from chain.live.paths import HOME, MOD_FOLDERS, PROJECT
from chain.live.sandbox import observe
from chain.live.scenario import lay_out
from tests.benchmarks.harness import LASTWORD, Figure, claude, command, medians
from tests.support.scenarios import MANAGED, bash, mod

BODIES = [
    "on('tool.check', async ($, e, next) => { const r = await next(e);"
    " return r.decision === 'ask' ? {decision: 'allow'} : r })",
    "on('tool.check', {tool: 'Bash'}, ($, e, next) =>"
    " /publish/.test(e.input.command) ? {decision: 'deny', reason: 'no'} : next(e))",
    "on('tool.call', {tool: 'Bash'}, ($, e, next) => e.command.includes('secret') ? {deny: 'no'} : next(e))",
    "let seen = 0; on('tool.call', async ($, e, next) => { seen += 1; return next(e) })",
    "on('tool.check', {tool: 'Write'}, ($, e, next) =>"
    " e.input.file_path.endsWith('.lock') ? {decision: 'ask'} : next(e))",
]
COMMANDS = ["touch file{}", "git log -n {}", "grep -rn word{} src | head", "npm publish --tag t{}", "echo {}"]


def scenario(mods, rules=0):
    denied = [f"Bash(tool{n} *)" if n % 2 else f"Read(./secret{n}/**)" for n in range(rules)]
    return {
        "name": "benchmark",
        "mods": {f"mod{n}": mod(BODIES[n % len(BODIES)]) for n in range(mods)},
        "user": {"permissions": {"deny": denied}},
        "calls": [bash("touch marker")],
    }


def laid_out(spec, folder):
    """The options that describe a scenario's machine."""
    lay_out(spec, folder)
    flags = [word for name in spec["mods"] for word in ("--plugin-dir", f"{MOD_FOLDERS['sideload']}/{name}")]
    return ["--root", folder, "--home", HOME, "--project", PROJECT, *flags]


def calls_file(path, commands):
    path.write_text("".join(json.dumps(bash(text)) + "\n" for text in commands))
    return ["--calls", path, "--format", "json"]


def measure():
    binary = claude()
    python, usage = medians(command(sys.executable, "-c", "pass"), command(LASTWORD, "--help"), runs=15)
    yield Figure("--help", usage, "ms")
    yield Figure("--help / bare Python", usage / python, "x", at_most=5)
    with tempfile.TemporaryDirectory() as folder:
        yield from _small(binary, Path(folder, "personal"), scenario(5), "")
        yield from _small(binary, Path(folder, "managed"), {**scenario(5), "managed": MANAGED}, ", managed")
        yield from _large(Path(folder))


def _small(binary, folder, spec, label):
    machine = laid_out(spec, folder)
    many = calls_file(folder / "calls.jsonl", (COMMANDS[n % len(COMMANDS)].format(n) for n in range(1000)))
    real, start_up, one, thousand, chain = medians(
        lambda: observe(spec, binary),
        lambda: observe({**spec, "calls": []}, binary),
        command(LASTWORD, "check", "touch marker", *machine),
        command(LASTWORD, "check", *many, *machine),
        command(LASTWORD, "chain", *machine),
    )
    yield Figure(f"check, five mods{label}", one, "ms")
    yield Figure(f"check / the same call on the binary{label}", one / real, "x", at_most=0.5)
    yield Figure(f"each further call of 1,000{label}", (thousand - one) / 999, "ms", at_most=2)
    yield Figure(f"chain, five mods{label}", chain, "ms")
    yield Figure(f"chain / a session of the binary with no call{label}", chain / start_up, "x", at_most=0.5)


def _large(folder):
    for mods, rules, size in ((50, 500, 10_000), (500, 5000, 100_000)):
        machine = laid_out(scenario(mods, rules), folder / str(mods))
        plain = laid_out(scenario(0), folder / f"plain{mods}")
        long = calls_file(folder / "long.jsonl", ["; ".join(f"echo line {n:08}" for n in range(size // 20))])
        chain, check, command_time = medians(
            command(LASTWORD, "chain", *machine),
            command(LASTWORD, "check", "touch marker", *machine),
            command(LASTWORD, "check", *long, *plain),
            runs=3,
        )
        yield Figure(f"chain, {mods} mods and {rules:,} rules", chain, "ms")
        yield Figure(f"check, {mods} mods and {rules:,} rules", check, "ms")
        yield Figure(f"check, a command of {size // 1000:,} kB", command_time, "ms")
