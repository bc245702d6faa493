"""The secrets in a command, by their place among its words."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from authz.secrets import logins, programs
from authz.secrets.names import TASK, Hint, Span, hint_of, is_secret, looks_like_password
from authz.secrets.words import (
    EXPANDED,
    Pipeline,
    Stage,
    Word,
    loosely_split,
    parsed,
    pipelines_of,
    printed_by,
    source_ranges,
)

#: Each command with a secret is searched for in the text. Past this many, the text is split loosely.
_MAX_SEARCHES = 64
_ASSIGNMENT = r"(?:-D|--?|/|\$env:)?([\w.:/\[\]-]*?\w\]?)(?:\+?=|(?:(?<=pass)|(?<=[pP]assword)):(?! ))"
_CREDENTIAL_FILE = r"(?i)(?:pgpass|htpasswd|token|secret|passw(?:or)?d|[._-](?:key|pw|pass))(?:\.txt)?$"
#: How a commit message or a title starts, and no command does.
_STARTS_SENTENCE = r"[A-Z][a-z]++|[\w()!-]*+:|add|fix|update|remove|use"

_SEARCHES = ("-name", "-iname", "-path", "-user", "-group", "-k")

Search = Callable[[str], Iterable[Span]]


class _Found(NamedTuple):
    """A part of a word that is a secret if the hint and its value say so."""

    word: Word
    start: int = 0
    kind: str = "password"
    hint: Hint = Hint.STRONG
    end: int | None = None


def secrets_in_command(text: str, inside: Search, *, strict: bool) -> tuple[list[Span], bool]:
    """The secrets, and whether a shell could read the text. `inside` finds those in the text of one word.

    If it is `strict` and no shell can read it, every word like a password counts.
    """
    # A rule or a message may hold a whole command.
    rule = re.fullmatch(r"\w++\((.*?)(?::\*)?\)", text, re.DOTALL)
    parts = [rule] if rule else [] if strict else list(re.finditer(r"`((?>[^`]|`\n)++)`", text))
    pipelines = parsed(text, is_command=strict)
    stages = (stage for pipeline in pipelines or () for stage in pipeline if strict)
    operands = [found for stage in stages for found in _after_names(stage.words)]
    operands += _of_logins(pipelines or []) if strict else ()
    spans = None if pipelines is None else _located(text, _ranges(pipelines, inside, operands))
    quoted = [span for part in parts for span in _moved(_logins_in(part[1]), part.start(1))]
    if was_parsed := spans is not None:
        parts += re.finditer(r"(?:^|(?<=\s))#++(.+)", text)
    if spans is None:
        pipelines = loosely_split(text)
        words = (word for pipeline in pipelines for stage in pipeline for word in stage.words)
        suspects = [_Found(word, word.text.find("=") + 1, hint=Hint.WEAK) for word in words if strict]
        spans = [span for found in _ranges(pipelines, inside, suspects).values() for span in found]
    quoted += (span for part in parts for span in _moved(inside(part[1]), part.start(1)))
    return spans + quoted, was_parsed


def _logins_in(command: str) -> list[Span]:
    """For a command that a message or another command quotes. One with an error was perhaps cut short."""
    if not re.search(programs.LOGIN_HINTS, command.lower()):
        return []
    pipelines = parsed(command, is_command=True) or loosely_split(command)
    return _located(command, _places(_of_logins(pipelines))) or []


def _moved(spans: Iterable[Span], by: int) -> list[Span]:
    return [Span(by + start, by + end, kind) for start, end, kind in spans]


def _located(text: str, ranges: dict[str, set[Span]]) -> list[Span] | None:
    if len(ranges) > _MAX_SEARCHES:
        return None
    spans = []
    for source, found in ranges.items():
        if (at := text.find(source)) < 0:  # The shell took tabs or escapes out of it.
            return None
        while at >= 0:
            spans += _moved(found, at)
            at = text.find(source, at + len(source))
    return spans


def _ranges(pipelines: list[Pipeline], inside: Search, more: Sequence[_Found] = ()) -> dict[str, set[Span]]:
    """The secrets' places, by the source that they stand in."""
    found = [*more, *(each for pipeline in pipelines for each in _in_pipeline(pipeline))]
    stages = [stage for pipeline in pipelines for stage in pipeline]
    words = [word for stage in stages for word in (*stage.words, *stage.stdin, *stage.files)]
    for word in (*words, *map(_sentence, stages)):
        if len(word.text) < 6:
            continue
        # A variable or an alias may hold a command.
        at = len(name[0]) if (name := re.match(r"\w++=(?=\S*+ )", word.text)) else 0
        found += (_Found(word, at + start, kind, end=at + end) for start, end, kind in inside(word.text[at:]))
    # A secret may come by way of a variable, or of a command that prints it.
    given = {
        id(each.word): each.word for each in found if each.hint is Hint.STRONG and _expands(each)
    }.values()
    variables = {name for word in given for name in word.variables}
    for word in words if variables else ():
        if (variable := word.text.partition("=")[0]) in variables:
            found.append(_Found(word, len(variable) + 1, "named-value", Hint.STRONG))
    for script in (script for word in given for script in word.scripts):
        found += (_Found(word) for pipeline in pipelines_of(script) for word in printed_by(pipeline[0]))
    return _places(found)


def _places(found: Iterable[_Found]) -> dict[str, set[Span]]:
    ranges: dict[str, set[Span]] = {}
    for each in found:
        for start, end in _literal_parts(each):
            spans = (Span(*place, each.kind) for place in source_ranges(each.word, start, end))
            ranges.setdefault(each.word.source, set()).update(spans)
    return ranges


def _expands(found: _Found) -> bool:
    return EXPANDED in found.word.text[found.start : found.end]


def _literal_parts(found: _Found) -> Iterator[tuple[int, int]]:
    """Variables and substitutions stay, so that masking hides no command."""
    text = found.word.text
    end = len(text.rstrip("\n")) if found.end is None else found.end
    for part in re.compile(f"[^{EXPANDED}]++").finditer(text, found.start, end):
        is_known = found.end is not None and part.span() == (found.start, end)
        if is_known or is_secret(part[0], found.hint):
            yield part.span()


def _sentence(stage: Stage) -> Word:
    """What `echo` prints, as one word."""
    words = stage.words[1:] if len(stage.words) > 2 and stage.words[0].text == "echo" else []
    if not words or any(len(word.places) != len(word.text) for word in words):
        return Word("", "", ())
    places = [place for word in words if word.text for place in (*word.places, word.places[-1] + 1)]
    return Word(" ".join(word.text for word in words if word.text), words[0].source, places)


def _in_pipeline(pipeline: Pipeline) -> Iterator[_Found]:
    wants = Hint.NONE
    for stage in reversed(pipeline):
        names = [_name(word.text) for word in stage.words]
        yield from _by_name(stage.words, names)
        yield from _by_program(stage.words, names)
        if any(re.search(_CREDENTIAL_FILE, file.text) for file in stage.files):
            wants = Hint.STRONG
        yield from (_Found(word, hint=wants) for word in (printed_by(stage) if wants else ()))
        wants = max(wants, _wants(names))
        yield from (_Found(word, hint=wants) for word in (stage.stdin if wants else ()))


def _name(text: str) -> str:
    """A program without its folder and ending, or a flag as it is."""
    return text if text.startswith("-") else re.split(r"[/\\]", text[-80:])[-1].lower().removesuffix(".exe")


def _wants(names: Sequence[str]) -> Hint:
    """How surely what a command is fed is a secret."""
    present = set(names)
    if not names or names[0] in programs.FILTERS:
        return Hint.NONE
    by_flag = any(
        re.match(
            r"--?[\w-]*?(?:pass\w*|token|secret|key)[\w-]*?(?:stdin|fd|file)\b|--with-\S*(?:token|key)", name
        )
        or (name in ("-", "stdin") and hint_of(before))
        for before, name in zip(["", *names], names, strict=False)
    )
    by_name = names[:1] in (["read"], ["tee"]) and re.search(_CREDENTIAL_FILE, names[-1])
    if by_flag or by_name or any(present.issuperset(each.split("+")) for each in programs.READERS):
        return Hint.STRONG
    return Hint.WEAK


def _by_name(words: Sequence[Word], names: Sequence[str]) -> Iterator[_Found]:
    is_store = any(set(names).issuperset(each.split("+")) for each in programs.STORES)
    topic = min((at for at, name in enumerate(names[:4]) if name in programs.TOPICS), default=len(names))
    gives_none = _gives_none(names)
    has_user = "-u" in names and not gives_none and {"sudo", *programs.FLAGS}.isdisjoint(names)
    if has_user:
        has_user = logins.names_a_user(words, "-u") and not re.fullmatch(programs.TAKE_NO_LOGIN, names[0])
    topic = len(names) if gives_none else topic
    is_set, before, subject = False, "", Hint.NONE
    is_sentence = bool(words and re.fullmatch(_STARTS_SENTENCE, words[0].text))
    harmless = {flag for name in names for flag in programs.TAKE_NO_SECRET.get(name, ())}
    for at, word in enumerate(words):
        text, start, hint = word.text, 0, Hint.NONE
        if before in harmless or text.startswith(("--secret=id=", "--secret=type=")):
            # Whoever thinks that the flag takes a password may still write one.
            yield from [_Found(word, hint=Hint.WEAK)] if "=" not in text else ()
            before = text
            continue
        if assigned := re.match(_ASSIGNMENT, text[:200]):
            start, hint = assigned.end(), Hint.NONE if before == "alias" else hint_of(assigned[1])
            if text.startswith("--from-literal="):
                start, hint = text.find("=", start) + 1, Hint.STRONG
            elif before == "--from-literal" or (is_store and not text.startswith("-")):
                hint = Hint.STRONG
            elif re.fullmatch(rf"([a-z_]++)=(?>[a-z_]++\.)*+\1,?|{TASK}", text):  # Code, or a task.
                hint = Hint.NONE
            elif assigned[1] == "value":
                hint = max(subject, Hint.WEAK)
            # A query or a connection string is searched as text, name by name.
            elif re.search(r"[&;]\w[\w ]{0,40}+=", text) and not assigned[1].isupper():
                hint = Hint.NONE
        if not hint and not text.startswith("-"):
            if before in ("--value", "-Value", "--body") or (before == "-b" and not gives_none):
                hint = max(subject, Hint.WEAK)
            elif before == "-p" and has_user and re.search("[A-Za-z]", text) and "/" not in text:
                hint = Hint.STRONG
            elif re.fullmatch(r"--\S*pass\w*-(?:command|cmd)", before) and text.startswith("echo "):
                start, hint = len("echo "), Hint.STRONG
            elif word.scripts and before.startswith("-"):
                hint = hint_of(before.removesuffix("-file"))
            elif before.startswith("-") and not re.search(r"=|^-p(?!ass|w|riv).", before):
                hint = (
                    Hint.WEAK
                    if before in ("-p", "-P") and not re.search(r"[\[(|\\]", text)
                    else hint_of(before)
                )
                start = start if assigned and (hint is Hint.WEAK or assigned[0] == "pass:") else 0
            elif gives_none:
                pass
            elif (
                is_set
                and not assigned
                and not (is_sentence and before.isalpha())
                and re.fullmatch(r"[\w.:/-]++", before)
                and (at == len(words) - 1 or names[at - 2] == "--arg")
            ):
                hint = hint_of(before)
            elif not assigned and re.fullmatch(r"[\w.-]++", before):
                hint = min(hint_of(before), Hint.WEAK)
        if hint or (
            (at > topic or subject is Hint.STRONG) and not before.startswith(("-u", "--user", "--name", "-n"))
        ):
            is_whole = assigned or before.startswith("-") or is_set
            yield _Found(word, start, "named-value" if is_whole else "password", max(hint, Hint.WEAK))
        is_set |= before.lower() in programs.SETTERS or names[at].rpartition(":")[2] in programs.SETTERS
        if len(text) < 100 and at and not gives_none and before not in ("--title", "-t"):
            subject = max(subject, hint_of(text))
        before = text


def _gives_none(names: Sequence[str]) -> bool:
    """Whether a command's operands are names of things, as in `grep token src` or `kubectl get secret db`."""
    if not names or "config" in names[:3]:
        return False
    is_lookup = names[0] != "echo" and not programs.LOOKUPS.isdisjoint(names[1:2])
    return is_lookup or names[0] in programs.EVERYDAY


def _after_names(words: Sequence[Word]) -> Iterator[_Found]:
    """As in `set-password VALUE` or `API_TOKEN VALUE`, for any program. Prose has such pairs too."""
    names = [_name(word.text) for word in words]
    if _gives_none(names) or not {"echo", "printf", "in", *programs.LOOKUPS}.isdisjoint(names[:4]):
        return
    for earlier, name, word in zip(words[1:], words[2:], words[3:], strict=False):
        is_name = re.fullmatch(r"(?i)(?!get|show|print)\w[\w.:-]{0,80}[_.:-]\w++(?<!s)(?<!auth)", name.text)
        is_value = re.fullmatch(r"(?!-|[A-Z_]++$)[^\s./=]++", word.text) and not hint_of(word.text)
        if is_name and is_value and hint_of(name.text) is Hint.STRONG and not earlier.text.startswith("-"):
            yield _Found(word, kind="named-value")


def _of_logins(pipelines: list[Pipeline]) -> Iterator[_Found]:
    """Prose has such words too, so this is only for what is known to be a command."""
    for pipeline in pipelines:
        for at, stage in enumerate(pipeline):
            yield from (_Found(word, start, end=end) for word, start, end in logins.passwords_in(stage.words))
            for word in _scripts_of(stage.words):
                yield from (_Found(word, start, end=end) for start, end, _ in _logins_in(word.text))
            fed = [*stage.stdin, *(printed_by(pipeline[at - 1]) if at else ())]
            if fed and logins.reads_password(stage.words):
                yield from (_Found(word) for word in fed if len(word.text) > 3)


def _scripts_of(words: Sequence[Word]) -> list[Word]:
    """The words that `sh -c`, `ssh` and their like may run."""
    first = next((at for at, word in enumerate(words) if _name(word.text) in programs.SHELLS), len(words))
    return [word for word in words[first + 1 :] if " " in word.text]


def _by_program(words: Sequence[Word], names: Sequence[str]) -> Iterator[_Found]:
    """A program may stand anywhere, as after `sudo` or `docker exec db`."""
    first = {
        name: at for at, name in reversed(list(enumerate(names))) if not (at and names[at - 1] in _SEARCHES)
    }
    if "htpasswd" in first and any(re.fullmatch(r"-[a-zA-Z]*b[a-zA-Z]*", name) for name in names):
        first["-b"] = first["htpasswd"]
    for key, flags in programs.FLAGS.items():
        if (at := _after(key, first)) is not None:
            yield from _flag_values(words[at:], flags, once=key == "sshpass")
    for key, index in programs.OPERANDS.items():
        if (at := _after(key, first)) is not None:
            operands = [word for word in words[at:] if not re.match(r"-|/\w+(?::|$)|\\\\", word.text)]
            yield from map(_Found, operands[index:][:1])
    for word in words[first.get("sqlplus", len(words)) :]:
        if login := re.match(r"\w++/([^@]++)", word.text):
            yield _Found(word, login.start(1), end=login.end(1))


def _after(key: str, first: dict[str, int]) -> int | None:
    """The place after the words of a key, if the command has them all."""
    program, _, word = key.partition("+")
    if program not in first or (word and word not in first):
        return None
    return max(first[program], first.get(word, 0)) + 1


def _flag_values(words: Sequence[Word], flags: Sequence[str], *, once: bool) -> Iterator[_Found]:
    for at, word in enumerate(words):
        if once and not word.text.startswith("-"):
            return
        for spec in flags if word.text.startswith(("-", "/")) else ():
            flag, rule = (spec[:-1], spec[-1]) if spec[-1] in "+:,%" else (spec, "")
            # A short flag may end a row of others, as in `-sSu`.
            in_row = len(flag) == 2 and re.fullmatch(rf"-[a-zA-Z]{{0,5}}{flag[1]}", word.text)
            if word.text == flag or (in_row and rule != "+"):
                if at + 1 == len(words) or words[at + 1].text.startswith("-"):
                    continue
                value, start = words[at + 1], 0
                if rule == "+" and not looks_like_password(value.text):
                    continue
            elif word.text.startswith(flag if len(flag) <= 3 else f"{flag}="):
                value, start = word, len(flag) + (len(flag) > 3)
            else:
                continue
            if rule not in ("", "+"):
                user, separator, password = value.text[start:].partition(rule)
                # An API key often stands in the user's place.
                yield (
                    _Found(value, start + len(user + separator))
                    if password
                    else _Found(value, start, hint=Hint.WEAK)
                )
            elif flag not in ("-b", "--cookie") or "=" in value.text or "--body" in flags:
                yield _Found(value, start)
