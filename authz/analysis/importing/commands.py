"""Bash rules as tests of a program's words."""

import re
from collections.abc import Iterator

from authz.analysis.calls import bash
from authz.analysis.importing.cedar_text import Draft, NotConvertibleError, any_of, like, quoted, set_of
from chain.permissions.bash.patterns import CommandPattern
from chain.shell import facts_of
from chain.shell.arguments import read_arguments
from chain.shell.catalog import program_named

#: Rules see these as they are typed, and policies see what the shell makes of them.
_SYNTAX = re.compile(r"""[\x00-\x1f'"`$\\;&<>(){}\[\]?*#!]|(?:^|[ =])~|\|\|""")
_TYPED = 'resource.getTag("command")'
_IS_SHELL = 'resource is Tool && ["Bash", "Monitor"].contains(resource.name) && resource.hasTag("command")'


def of_command(specifier: str) -> Draft:
    pattern = CommandPattern.of(specifier)
    for piece in pattern.pieces:
        if found := _SYNTAX.search(piece):
            raise NotConvertibleError(
                f"it matches the shell syntax `{found[0].strip()}` as typed, and policies see its result. "
                "Write a policy on what such a command does"
            )
    stem = pattern.stem
    text = "*".join(pattern.pieces)
    if text != text.strip() or not text.isprintable() or (pattern.kind == "exact" and "  " in text):
        raise NotConvertibleError("its spacing is not that of a command's words")
    if re.match(r"\w+=", text):
        raise NotConvertibleError("it starts with a variable. Write a policy on `resource.env`")
    forms = [text] if stem is None else [stem, f"{stem} *"]
    example = stem or re.sub(r"(?<![^ ])\*+(?![^ ])", "x", text).replace("*", "")
    if text.startswith("*") and not text.startswith("* "):
        example = f"cat {example}"
    of_program = list(_of_pipeline(forms) if "|" in text else _of_words(forms, stem))
    of_line = list(_of_line(forms))
    if of_line:
        of_program = [f"resource is Program && {test}" for test in of_program]
    return Draft(
        ("run", "call") if of_line else ("run",),
        [*of_program, *(f"{_IS_SHELL} && {test}" for test in of_line)],
        [bash(example), *([] if "|" in text or stem is None else [bash(f"{stem} x")])],
        [bash(f"echo '{example}'"), bash("pwd"), bash("true")],
    )


def _of_words(forms: list[str], stem: str | None) -> Iterator[str]:
    if stem and not re.search("[ /]", stem):
        yield f"resource.name == {quoted(stem)}"
    for form in forms:
        yield like("resource.plainLine", form.split("*"))
        # A wildcard may stand for a word that is known only at run time, and a rule may name a folder.
        if (stem is None and "*" in form) or "/" in form.partition(" ")[0]:
            yield like("resource.line", form.split("*"))
        if re.fullmatch(r"[^ */]+ .*\*.*[^*].*", form):
            name = quoted(form.partition(" ")[0])
            yield f"resource.name == {name} && {like('resource.line', f'*/{form}'.split('*'))}"
        if stem is None and not form.endswith("*"):  # xargs adds words after those that the rule sees.
            longer = like("resource.plainLine", f"{form} *".split("*"))
            yield f'resource.wrappers.contains("xargs") && {longer}'
    # `git push --force*` covers `git push --force` with any further words, as a stem does.
    start = stem or (forms[0][:-1] if forms[0].endswith("*") and forms[0].count("*") == 1 else "")
    if " " in start and (test := _of_meaning(start)):
        yield test


def _of_meaning(stem: str) -> str | None:
    """The same subcommand and switches, in any order and spelling."""
    name, *words = stem.split()
    arguments = read_arguments(program_named(name), words)
    runs = facts_of(stem, cwd="/", home="/").runs
    if len(runs) != 1 or "/" in name or "--" in words or any(o.flag.values for o in arguments.options):
        return None
    if not all(option.flag.spellings for option in arguments.options):
        return None
    typed = [word for word in words if not word.startswith("-")]
    if typed and (not runs[0].subcommand or (arguments.operands and arguments.options)):
        return None
    if len(arguments.operands) > arguments.program.is_group:
        return None
    tests = [f"resource.name == {quoted(name)}"]
    if subcommand := " ".join(typed):
        # Under a group, a policy that names no further word would see two.
        nested = [[f"{subcommand} ", ""]] * (arguments.program.is_group and not arguments.operands)
        tests.append(any_of(like("resource.subcommand", pieces) for pieces in ([subcommand], *nested)))
    flags = dict.fromkeys(option.flag.name for option in arguments.options)
    tests += [f"resource.flags.containsAll({set_of(flags)})"] if flags else []
    return " && ".join(tests)


def _of_pipeline(forms: list[str]) -> Iterator[str]:
    """The last program of the pipeline, fed by the others."""
    *feeders, _ = (stage.split()[:1] for stage in forms[0].split("|"))
    names = [words[0] for words in feeders if words and "*" not in words[0]]
    lasts = [form.rpartition("|")[2].strip() for form in forms]
    fed = f"resource.fedBy.containsAll({set_of(names)})" if names else "!resource.fedBy.isEmpty()"
    if lasts[0].strip("*"):
        fits = any_of(like("resource.plainLine", last.split("*")) for last in lasts)
        yield f"{fed} && {fits}"


def _of_line(forms: list[str]) -> Iterator[str]:
    """Claude Code also tries a rule on assignments and on a whole pipeline, which no one program has."""
    for form in forms:
        if "|" not in form and "*" not in form.rstrip("*"):
            continue
        # It puts one space around each `|`, and drops redirections, before it compares.
        spaced = re.sub(r"\*? ?\| ?", "*\0", form)
        bodies = [spaced.replace("\0", pipe) for pipe in ("|", "| ")]
        if spaced.count("\0") > 1:
            bodies = [spaced.replace("\0", "|*")]
        tails = [""] if form.endswith("*") else ["", " *>*", ">*", " *<*", ";", "\n", " "]
        fits = any_of(like(_TYPED, (body + tail).split("*")) for body in bodies for tail in tails)
        is_open = form.startswith("*") and not form.startswith("* ")
        yield fits if "|" in form or is_open else f'{_TYPED} like "*|*" && {fits}'
