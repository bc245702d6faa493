"""Generated scripts that share and change lists and tables, beside `pwsh`. They start only `echo`."""

import json
import random

import pytest

from chain.shell import facts_of
from tests.shell.mutations import CASES, SEED

pytestmark = pytest.mark.live

LISTS, TABLES = ("$a", "$b", "$h.k", "$g['k']"), ("$h", "$g")
START = "$a=[Collections.ArrayList]@('p','q'); $b='r','s'; $h=@{k=$a;m='t'}; $g=@{k=@('u','v');m='w'}"
STEPS = (
    "{L}={M}", "{L}=@({M})", "{L}={M}.Clone()", "{L}={M}+{W}", "{L}+={W}", "{L}={W},{X}",
    "{L}=[Collections.ArrayList]@({W},{X})", "{L}=[Collections.Generic.List[string]]@({W},{X})",
    "{L}[0]={W}", "{L}[-1]={W}", "{L}[1]={M}[0]", "[array]::Reverse({L})", "[array]::Sort({L})",
    "try {{ $null={L}.Add({W}) }} catch {{}}", "try {{ {L}.Insert(0,{W}) }} catch {{}}",
    "try {{ $null={L}.Remove('p') }} catch {{}}", "{T}={U}", "{T}={U}.Clone()", "{T}=@{{k={L};m={W}}}",
    "{T}.m={W}", "{T}['m']={U}.m", "{T}.Remove('m')", "& {{ param($l) $l[0]={W} }} {L}",
    "function f($t) {{ $t.m={W} }}; f {T}", "foreach ($t in $h,$g) {{ $t.m={W} }}",
    "{T} | % {{ $_.m={W} }}", "if ($PID -gt 0) {{ {S} }}", "if ($PID -lt 0) {{ {S} }} else {{ {R} }}",
    "foreach ($n in 1,2) {{ {S} }}",
)  # fmt: skip


def step(chance, depth=0):
    inner = {key: step(chance, depth + 1) if depth < 1 else "$z=1" for key in "SR"}
    return chance.choice(STEPS).format(
        **{key: chance.choice(LISTS) for key in "LM"},
        **{key: chance.choice(TABLES) for key in "TU"},
        **{key: f"'w{chance.randrange(99)}'" for key in "WX"},
        **inner,
    )


def script(chance):
    steps = [step(chance) for _ in range(chance.randint(1, 5))]
    return "; ".join([START, *steps, f"/bin/echo {chance.choice((*LISTS, '$h.m', '$g.m'))}"])


def test_the_words_that_a_program_gets_are_foreseen_or_unknown(run_pwsh, tmp_path):
    chance = random.Random(SEED)
    scripts = [script(chance) for _ in range(CASES)]
    (tmp_path / "scripts.json").write_text(json.dumps(scripts))
    (tmp_path / "run.ps1").write_text(
        "$ErrorActionPreference = 'Stop'\n"
        "Get-Content $args[0] | ConvertFrom-Json |\n"
        "  % { try { \"$(& ([scriptblock]::Create($_)))\" } catch { '!' } } | ConvertTo-Json"
    )
    wrong, exact = {}, 0
    for text, real in zip(scripts, run_pwsh(tmp_path / "run.ps1", tmp_path / "scripts.json"), strict=True):
        facts = facts_of(text, cwd="/home/dev/app", home="/home/dev", powershell=True)
        ours = {" ".join(run.words[1:]) for run in facts.runs if run.program == "echo"}
        exact += real in ours
        # A list with many possible contents is taken to hold all their items.
        is_covered = any("$" in each or set(real.split()) <= set(each.split()) for each in ours)
        if real != "!" and not (is_covered or facts.gaps or facts.refusal):
            wrong[text.removeprefix(START)] = real, ours
    assert wrong == {}
    assert exact > len(scripts) * 0.9
