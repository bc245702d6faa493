"""Harmless commands in as many shapes as bash allows. Their only programs are stubs and plain wrappers."""

import re
import shlex
from pathlib import Path


def _lines(name):
    text = (Path(__file__).with_name("grammar") / name).read_text(encoding="utf-8")
    return [line.replace("⏎", "\n") for line in text.splitlines()]


STUBS = ("one", "two", "three")
WRAPPERS = ("bash", "cat", "env", "find", "nice", "nohup", "sh", "timeout", "xargs", "zsh")

WORDS = _lines("words.txt")
NAMES = ("{}", "{}", "{}", "'{}'", '"{}"', "\\{}", "{}''", "$'{}'", "${{e}}{}", "{}\\\n")
PREFIXES = (
    *(
        "",
        "",
        "",
        "",
        "x=1 ",
        "x='a b' y= ",
        "2>&1 ",
        "env ",
        "env -u x y=1 ",
        "command ",
        "nice -n 1 ",
        "nohup ",
    ),
    *("timeout -s KILL 9 ", "time ", "! ", "echo a b | xargs ", "echo a | xargs -I% ", "builtin command "),
)
#: A and B are commands, Q is A in quotes, and N is the depth, which keeps names apart.
SHAPES = _lines("shapes.txt")
ZSH_SHAPES = _lines("zsh-shapes.txt")
PRELUDE = "v='v w'; e=; list=(a 'b c')\n"
NOISE = (*"'\"\\`$(){}[]#;&|<\n \t!=", "\\\n", "$(", "<<", "${", "((", "))")


def simple(random):
    name = random.choice(NAMES).format(random.choice(STUBS))
    return random.choice(PREFIXES) + " ".join([name, *random.choices(WORDS, k=random.randrange(4))])


def command(random, depth, shapes=SHAPES):
    if depth == 0:
        return simple(random)
    first, second = command(random, depth - 1, shapes), command(random, random.randrange(depth), shapes)
    return filled(random.choice(shapes), first, second, depth)


def filled(shape, first, second, depth):
    fillings = {"A": first, "B": second, "Q": shlex.quote(first), "N": str(depth)}
    return re.sub(r"(?<!-)(?:\b[ABQ]\b|N(?!E\b))", lambda found: fillings[found[0]], shape)


def damaged(random, text):
    """The text with a few characters of syntax added or taken out."""
    for _ in range(random.randint(1, 2)):
        at = random.randrange(len(text) + 1)
        text = text[:at] + random.choice((*NOISE, "", "", "")) + text[at + random.randrange(2) :]
    return text
