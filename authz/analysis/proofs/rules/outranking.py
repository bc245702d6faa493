"""Where an ask rule that spells out a command turns a wildcard's deny into a prompt.

The two need only match different spellings of one command: `git push` asks for `sudo git push`, which
`sudo *` would deny. A deny rule that spells the command out prevents it.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence

from authz.analysis.proofs.globs import OTHER
from authz.analysis.proofs.rules.languages import Parsed
from authz.analysis.proofs.rules.rule_set import RuleSet
from chain.permissions.bash import spellings, wrappers
from chain.permissions.bash.parsing import ParsedCommand
from chain.permissions.bash.patterns import CommandPattern
from chain.versions import NEWEST

#: These may be in one spelling of a command and not in another.
_QUOTING = re.compile(r"""['"\\$`]""")


def newly_outranked(old: RuleSet, new: RuleSet) -> Iterator[tuple[Parsed, Parsed, list[str]]]:
    """Each old deny that a new ask rule may now outrank, with that rule and commands that may show it."""
    asks, denies = new.spelled("ask"), new.spelled("deny")
    exposed = {text: ask for text, ask in asks.items() if text not in denies}
    if not exposed:
        return
    removed = {text: deny for text, deny in old.spelled("deny").items() if text not in denies}
    by_innermost = {_innermost(text): text for text in removed}
    were_spelled, by_program = old.spelled("ask"), _by_program(old.specified("deny", "Bash"))
    for text, ask in exposed.items() if removed or exposed.keys() - were_spelled else ():
        words = _innermost(text)
        if other := by_innermost.get(words):
            yield removed[other], ask, [other, text]
        for deny, pattern in () if text in were_spelled else (*by_program.get(words[0], ()), *by_program[""]):
            if commands := _meetings(pattern, text, words):
                yield deny, ask, commands


def _by_program(denies: Sequence[Parsed]) -> dict[str, list[tuple[Parsed, CommandPattern]]]:
    """The denies with a wildcard, by the program that they come to. Under "" are those that may take any."""
    found: dict[str, list[tuple[Parsed, CommandPattern]]] = {"": []}
    for deny in denies:
        if (pattern := CommandPattern.of(deny.form.specifier or "")).kind != "exact":
            found.setdefault(_program(_lead(pattern)[1]), []).append((deny, pattern))
    return found


def _lead(pattern: CommandPattern) -> tuple[list[str], list[str]]:
    """The whole words before the first wildcard: the wrappers, and then the program with its arguments."""
    head = pattern.pieces[0] if pattern.stem is None else f"{pattern.stem} "
    words = head.split(" ")[:-1]
    inner = list(wrappers.layers([*words[wrappers.assignment_count(words) :], OTHER], thorough=True)[-1][:-1])
    is_open = not inner or wrappers.is_wrapper(_program(inner)) or _QUOTING.search(" ".join(words))
    return (words, []) if is_open else (words[: -len(inner)], inner)


def _meetings(pattern: CommandPattern, text: str, words: tuple[str, ...]) -> list[str]:
    """Commands that the pattern may match and that have the spelling `text`. None if there can be none."""
    outer, inner = _lead(pattern)
    filled = "x".join(pattern.pieces)
    if not inner:
        return [text, " ".join((*outer, text)), f"X='{filled}' {text}", f"{pattern.pieces[0]}=1 {text}"]
    wrapped = " ".join((*outer, inner[0], *words[1:]))
    if any(pattern.fits(each) for command in (text, wrapped) for each in _spellings(command)):
        return [text, wrapped]
    # A word of the pattern may also be the name of a variable that expands to nothing.
    can_hide = _QUOTING.search(filled) or any(re.fullmatch(r"\w+ ?", piece) for piece in pattern.pieces[1:])
    return [wrapped] if can_hide and list(words[1 : len(inner)]) == inner[1:] else []


def _spellings(command: str) -> list[str]:
    steps = ParsedCommand(command, "/").steps
    return [command, *(each for step in steps for each in spellings.for_deny_and_ask(step, NEWEST))]


def _innermost(command: str) -> tuple[str, ...]:
    """The words of the program that a command comes to, without its folder."""
    words = [word for word in re.sub(r"""['"\\]|\$\S*""", "", command).split() if word] or [""]
    inner = wrappers.layers(words[wrappers.assignment_count(words) :] or [""], thorough=True)[-1]
    return (_program(inner), *inner[1:])


def _program(words: Sequence[str]) -> str:
    return posixpath.basename(words[0]).removesuffix(".exe") if words else ""
