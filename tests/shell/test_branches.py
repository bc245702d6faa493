"""What is known at each branch is merged: the work stays linear, and no value is lost unnoticed."""

import pytest

from chain.shell import facts_of

HOME = "/home/dev"


def facts(text, shell="bash"):
    found = facts_of(text, cwd=f"{HOME}/project", home=HOME, shell=shell)
    assert found.refusal is None
    return found


def optional(words, line='if [ -f {0} ]; then A="$A {1}"; fi'):
    return "".join(line.format(index, word) + "\n" for index, word in enumerate(words))


def flags(count):
    return [f"--opt{index}" for index in range(count)]


def deleted(found):
    return {access.path for run in found.runs for access in run.accesses if access.verb == "delete"}


@pytest.mark.parametrize("shell", ["bash", "zsh"])
@pytest.mark.parametrize("count", [12, 40, 100])
@pytest.mark.parametrize(
    "line",
    [
        'if [ -f {0} ]; then A="$A {1}"; fi',
        '[ -f {0} ] && A+=" {1}"',
        "[ -f {0} ] && A+=({1})",
        'if [ -f {0} ]; then A="$A {1}"; else A="$A {1}=no"; fi',
        "case $x{0} in y) A=$A:{1};; esac",
    ],
)
def test_optional_flags_are_neither_refused_nor_unreadable(line, count, shell):
    assert not facts(f'A=\n{optional(flags(count), line)}tool $A "${{A[@]}}"', shell).gaps


@pytest.mark.parametrize("count", [4, 14, 60])
@pytest.mark.parametrize("place", [0, 2, -1])
def test_a_flag_of_one_branch_is_seen_without_the_flag_of_another(count, place):
    words = flags(count)
    words[1], words[place] = "--dry-run", "--force"
    found = facts(f"A=\n{optional(words)}git push $A")
    assert any("--force" in run.flags for run in found.runs)
    is_seen = any("--force" in run.flags and "--dry-run" not in run.flags for run in found.runs)
    assert (is_seen and not found.gaps) or (count == 60 and found.gaps)


def test_a_program_keeps_its_name_as_its_flags_are_merged():
    found = facts(f"A=tool\n{optional(flags(14))}$A")
    assert not found.gaps


def test_a_path_that_was_dropped_is_a_gap():
    assert facts("A=/\n" + optional("abcdefghijklmn", "[ -f {0} ] && A=$A/{1}") + "rm $A").gaps


def test_each_item_of_a_long_list_is_kept():
    items = [f"/{index}" for index in range(400)]
    assert deleted(facts(f"for f in {' '.join(items)}; do [ -e x ] && g=$f; done; rm $g")) >= set(items)


@pytest.mark.parametrize(
    "text",
    [
        "for i in 1 2; do d=~; [ -f x ] && break; d=b; done; rm -r $d",
        "while x; do rm -r $d; d=~; y && continue; d=b; done",
        "case $x in a) d=~;& b) rm -r $d;; esac",
        "declare -a d=(a ~); rm -r ${d[@]}",
        "d=(a ~); rm -r ${d[i]}",
        "d=(a b); d[0]=~; rm -r ${d[0]}",
        "declare -A d=([k]=/home/dev); rm -r ${d[k]}",
        "${X:-rm} -r ~",
        "${SHELL:-ls} -c 'rm -r ~'",
        "${SUDO:-} rm -r ~",
        "$(which rm) -r ~",
        "r=$(command -v grm || command -v rm); $r -r ~",
        "$(which sudo) rm -r ~",
        "sh -c 'if [ $# -gt 0 ]; then rm -r ~; fi'",
    ],
)
def test_a_value_that_some_path_has_is_seen(text):
    assert HOME in deleted(facts(text))


@pytest.mark.parametrize(
    "text",
    [
        "${CC:-cc} -o a a.c",
        "${PAGER:-less} notes.txt",
        "c=${TOOL:-ls}; $c",
        ': "${MAKE:=make}"; $MAKE all',
        '[ -z "$CC" ] && CC=cc; $CC a.c',
        "$(which git) status",
        "`which rm` -r x",
        '"$(command -v python3)" a.py',
        "dry=false; for a in $x; do case $a in -n) dry=true;; esac; done; $dry",
        'trap "rm -f $(mktemp)" EXIT',
        """sh -c 'while [ $# -gt 0 ]; do c=$(cat "$1"); $c; shift; done'""",
        """sh -c 'eval set -- "$(getopt -o a -- "$@")"' _ -a""",
    ],
)
def test_ordinary_ways_to_name_a_program_are_no_gap(text):
    assert not facts(text).gaps


@pytest.mark.parametrize(
    "text",
    [
        "$TOOL a",
        ": rm; ${_:-ls} a",
        "[[ rm =~ rm ]]; ${BASH_REMATCH:-ls} a",
        "c=(a b); c[i]=$(cat f); ${c[1]}",
        "$(which $TOOL) a",
        "$(which a; cat f) a",
        "X=$(cat f); ${X:-cc}",
        "which() { cat f; }; $(which a)",
        "c=a; d=a; while x; do $c; c=$d; d=$(cat f); done",
        """sh -c 'while [ $# -gt 0 ]; do c=$(cat "$1"); $c; shift; done' _ a""",
        """sh -c 'if [ $# -eq 0 ]; then $(cat f); fi'""",
        """sh -c 'case $1 in a) ;; *) $(cat f);; esac'""",
    ],
)
def test_a_program_that_may_be_anything_is_a_gap(text):
    assert facts(text).gaps
