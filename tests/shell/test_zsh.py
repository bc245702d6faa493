"""Commands are read as the session's shell reads them. They are text: none is ever run."""

import pytest

from authz.agents.claude.policies import ClaudeCode, load_policies
from chain.machine import Machine
from chain.shell import facts_of
from chain.trace import Call

HOME, PROJECT = "/home/dev", "/home/dev/project"


def machine(root, **env):
    (root / "home/dev/project").mkdir(parents=True, exist_ok=True)
    (root / "home/dev/project/.env").write_text("KEY=1\n")
    return Machine.describe(root=root, home=HOME, project=PROJECT, env=env)


def sources(root, command, **env):
    return {
        vote.source for vote in load_policies(machine(root, **env)).votes(Call("Bash", {"command": command}))
    }


def changed(text, shell="zsh"):
    facts = facts_of(text, cwd=PROJECT, home=HOME, shell=shell)
    assert not facts.gaps
    return {access.path for run in facts.runs for access in run.accesses if access.verb != "read"}


@pytest.mark.parametrize(
    ("text", "path"),
    [
        *(
            (f"echo a {each} .env", f"{PROJECT}/.env")
            for each in (">!", ">>!", ">>|", "&>!", ">&|", ">>&", "2>!")
        ),
        ("echo a >!.env", f"{PROJECT}/.env"),
        ("rm -rf ${PWD:h}", HOME),
        ("rm -rf $PWD:h:h", "/home"),
        ('rm -rf "${${PWD:A}:h}"', HOME),
        ("d=(build ~); rm -rf $d", HOME),
        ("d=(build ~); rm -rf $d[2]", HOME),
        ("d=(~ build); rm -rf ${d[1]}", HOME),
        ("d=(build ~); rm -rf $d[i]", HOME),
        ("d=(a b); d[2]=~; rm -rf $d", HOME),
        ("typeset -A d=(k ~); rm -rf $d[k]", HOME),
        ("d='a /etc'; set -oshwordsplit; rm -rf $d", "/etc"),
        ("d='/etc\\\n a'; rm -rf ${(z)d}", "/etc"),
        ("d='~'; rm -rf ${~d}", HOME),
        ("d=/etc; rm -rf ~d", "/etc"),
        ("echo ~ | read d; rm -rf $d", HOME),
        ("true | cd ..; rm -rf .", HOME),
        ("cd project other; rm -rf .", f"{HOME}/other"),
        ("rm -rf ~/*(N)", HOME),
        ("rm -rf ~/**/*(D)", HOME),
        ("rm -rf .(:a:h)", HOME),
        ("rm .env(.)", f"{PROJECT}/.env"),
        ("rm *(D.)", f"{PROJECT}/.env"),
        ("rm **/.env", f"{PROJECT}/.env"),
        ("rm .(env|x)", f"{PROJECT}/.env"),
        ("rm -rf /(etc|usr)", "/usr"),
        ("setopt globdots; rm *", f"{PROJECT}/.env"),
        ("setopt extendedglob; rm -rf ~/^keep", HOME),
        ("=rm -rf ~", HOME),
        ("- rm -rf ~", HOME),
        ("noglob cd ..; rm -rf .", HOME),
        ("zf_rm -rf ~", HOME),
        ("zmv '(.env)' '$1.old'", f"{PROJECT}/.env"),
        ("zargs -- ~ -- rm -rf", HOME),
        ("tmux new 'echo a >! .env'", f"{PROJECT}/.env"),
    ],
)
def test_what_only_zsh_would_change_is_seen(text, path):
    assert path in changed(text)


def test_a_variable_is_not_split_into_words():
    assert changed("d='a /etc'; rm -r $d") == {f"{PROJECT}/a /etc"}


@pytest.mark.parametrize(
    "text",
    [
        "zsh -c 'echo a >! f'",
        "sudo /bin/zsh -lc 'echo a >! f'",
        "printf '#!/usr/bin/env zsh\\necho a >! f' > /tmp/s; /tmp/s",
    ],
)
def test_zsh_that_bash_starts_is_read_as_zsh(text):
    assert f"{PROJECT}/f" in changed(text, "bash")


def test_bash_that_zsh_starts_is_read_as_bash():
    assert changed("bash -c 'echo a >! f'") == {f"{PROJECT}/!"}


@pytest.mark.parametrize(
    "text",
    [
        "ls *(e:'rm x':)",
        "ls *(+f)",
        "x='$(rm x)'; : ${(e)x}",
        "functions[ls]='rm x'; ls",
        "alias -g a='; rm x'",
        "hash ls=/bin/rm",
        "setopt rc_quotes",
        "print -P '$(rm x)'",
    ],
)
def test_indirect_ways_to_run_text_are_gaps(text):
    assert facts_of(text, cwd=PROJECT, home=HOME, shell="zsh").gaps


@pytest.mark.parametrize(
    "text",
    [
        "ls **/*.py(.om[1,5])",
        "for f (*.txt) mv $f ${f:r}.md",
        "print -l ${(k)commands} | head",
        "typeset -A m=(a 1); for k v in ${(kv)m}; echo $k $v",
        "rm -f build/*(.Lm+5) *.(o|a)(N)",
        "[[ $x == (a|b)* && $y = <1-9> ]] && echo ${#x} $+commands[git]",
        "zmv -n '(*).txt' '$1.md'",
    ],
)
def test_everyday_zsh_passes(tmp_path, text):
    assert sources(tmp_path, text, SHELL="/bin/zsh") == set()


@pytest.mark.parametrize(
    ("env", "shell"),
    [
        ({"SHELL": "/bin/zsh"}, "zsh"),
        ({"SHELL": "/opt/homebrew/bin/bash"}, "bash"),
        ({"SHELL": "/bin/bash", "CLAUDE_CODE_SHELL": "zsh"}, "zsh"),
        ({"SHELL": "/bin/zsh", "CLAUDE_CODE_SHELL": "/usr/bin/fish"}, "zsh"),
        ({"SHELL": "/usr/bin/fish"}, None),
        ({}, None),
    ],
)
def test_the_shell_is_picked_as_claude_code_picks_it(tmp_path, env, shell):
    assert ClaudeCode(machine(tmp_path, **env)).shell == shell


def test_settings_pick_the_shell_too(tmp_path):
    (tmp_path / "home/dev/.claude").mkdir(parents=True)
    (tmp_path / "home/dev/.claude/settings.json").write_text('{"env": {"SHELL": "/bin/zsh"}}')
    assert ClaudeCode(machine(tmp_path, SHELL="/bin/bash")).shell == "zsh"


@pytest.mark.parametrize(
    ("text", "only"),
    [
        ("repeat 1 git push -f", "zsh"),
        ("f=(-u --force); git push $f", "zsh"),
        ("c='git push -f'; $c", "bash"),
    ],
)
def test_an_unknown_shell_is_read_as_both(tmp_path, text, only):
    other = "bash" if only == "zsh" else "zsh"
    assert sources(tmp_path, text) == sources(tmp_path, text, SHELL=f"/bin/{only}") == {"force-push"}
    assert sources(tmp_path, text, SHELL=f"/bin/{other}") == set()
