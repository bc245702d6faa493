"""Changes a probe so that one of a mod's comparisons comes out the other way.

The compared value is looked for among the probe's inputs, and what it was compared with is put there.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from authz.analysis.search.inputs import Input, parsed
from authz.analysis.search.regexes import examples
from authz.analysis.search.results import Probe
from authz.analysis.search.stubs import NUMBERS, VERDICTS
from chain.mods.hooks import Regex
from chain.mods.watching import Comparison
from chain.trace import Json

#: A comparison with its result, which is the same for every input that gives that result.
Outcome = tuple[object, ...]

_MOST_EXAMPLES, _MOST_ITEMS, _MOST_WORDS, _MOST_LINES, _LONGEST = 4, 16, 4, 2_000, 200_000
FILLERS = ("delta", "omega", "sigma", "kappa", "theta")
_OTHER = "other"
#: Reading one of these shows that a list or a text was expected, and not an object with such a key.
_METHODS = frozenset(
    "length some every map filter find forEach includes join slice trim split startsWith toLowerCase".split()  # noqa: SIM905
)
_VERDICT_DOCUMENTS = (
    *({"decision": verdict, "reason": "a reason"} for verdict in VERDICTS),
    {"deny": "a reason"},
    {"ask": "a reason"},
    {"allow": True},
)


class Turn(NamedTuple):
    """An outcome that a run did not have, and probes that may have it."""

    outcome: Outcome
    probes: Iterable[Probe | None]


class Variations:
    """For one probe. With `verdicts`, answers also hold each verdict, for a mod that hands one on unread."""

    def __init__(self, inputs: Sequence[Input], *, verdicts: bool) -> None:
        self._inputs, self._verdicts = inputs, verdicts
        self._holders: dict[tuple[type, Json], Input | None] = {}

    def of(self, comparison: Comparison) -> tuple[Outcome, list[Turn]]:
        """The outcome that it had, which is empty if no input took part, and those that it could have."""
        match comparison.kind:
            case "parse" | "field":
                return self._of_reply(comparison)
            case "among":
                return self._of_list(comparison)
            case "compare":
                return self._of_operator(comparison)
        return self._of_search(comparison)

    def _of_search(self, comparison: Comparison) -> tuple[Outcome, list[Turn]]:
        kind, flags, subject, wanted, result = comparison
        held, turns = self.holder(subject), []
        # A pattern may itself come from an answer, and the call may be one that must stay as it is.
        if not result and (source := self.holder(wanted)) and source.is_answer and source.value == wanted:
            text = re.sub(r"[^\w\s]", r"\\\g<0>", subject) if kind == "regex" else subject
            turns.append(Turn((source.name, kind, True), [source.replaced(text)]))
        if held is None:
            return ((kind, wanted, result) if result else ()), turns
        texts = _undone(comparison) if result else _satisfying(kind, flags, subject, wanted, held.name)
        turns.append(
            Turn((held.name, kind, wanted, not result), (_put(held, subject, each) for each in texts))
        )
        return (held.name, kind, wanted, result), turns

    def _of_list(self, comparison: Comparison) -> tuple[Outcome, list[Turn]]:
        _, _, subject, items, result = comparison
        holders = [self.holder(item) for item in items]
        if subject and all(holders) and (held := holders[0]):
            # The list is made of the input's words.
            if result:
                probes = [_put(held, subject, _OTHER)]
            else:
                probes = [_put(held, items[-1], text) for text in (f"{items[-1]} {subject}", subject)]
            return (held.name, "has", subject, result), [
                Turn((held.name, "has", subject, not result), probes)
            ]
        if (held := self.holder(subject)) is None:
            return (), []
        name = (held.name, tuple(items))
        others = [item for item in (*items[:_MOST_ITEMS], None) if item != (subject if result else None)]
        turns = [Turn((*name, item), self._swapped(held, subject, item or _OTHER)) for item in others]
        return (*name, subject if result else None), turns

    def _of_operator(self, comparison: Comparison) -> tuple[Outcome, list[Turn]]:
        _, site, left, right, result = comparison
        if _is_number(left) and _is_number(right):
            probes = (probe for pair in ((left, right), (right, left)) for probe in self._counted(*pair))
            order = (left > right) - (left < right)
            held = self.holder(left) or self.holder(right)
            # Before the input holds digits, the mod may compare a default of its own.
            where = (site, held.name if held else any(f"{left}" in each.value for each in self._texts()))
            return (*where, result, order == 0), [Turn((*where, not result, order != 0), probes)]
        for subject, wanted in ((left, right), (right, left)):
            if wanted is not None and (held := self.holder(subject)):
                is_equal = subject == wanted
                new = [wanted + 1, wanted - 1, wanted] if _is_number(wanted) else [wanted]
                probes = (
                    each
                    for value in ([_OTHER] if is_equal else new)
                    for each in self._swapped(held, subject, value)
                )
                name = (held.name, site, wanted)
                return (*name, is_equal), [Turn((*name, not is_equal), probes)]
        return (site, result), []

    def _of_reply(self, comparison: Comparison) -> tuple[Outcome, list[Turn]]:
        kind, _, text, path, _ = comparison
        held = next((each for each in self._texts() if each.is_answer and text and text in each.value), None)
        if held is None:
            return (), []
        document = parsed(text)
        if kind == "parse":
            documents = ({}, [{}], ["item"], *(_VERDICT_DOCUMENTS if self._verdicts else ()))
            probes = (held.replaced(json.dumps(each)) for each in documents if document is None)
            return (held.name, kind, type(document)), [Turn((held.name, kind, None), probes)]
        word = f"some-{path[-1]}"
        values = (word, {}, [{}], [word], *NUMBERS, False, *(VERDICTS if self._verdicts else ()))
        probes = (held.replaced(json.dumps(_with_field(document, path, value))) for value in values)
        turns = [] if path[-1] in _METHODS else [Turn((held.name, *path, True), probes)]
        return (held.name, *path, False), turns

    def _counted(self, subject: float, wanted: float) -> Iterator[Probe | None]:
        """A number may stand in an input, or count its characters, words or lines."""
        near = [wanted, wanted + 1, wanted - 1]
        if held := self.holder(subject):
            yield from (_put(held, subject, number) for number in near)
            return
        for held in self._texts():
            # Such as a count that a pattern took from a command or from a program's output.
            for found in list(re.finditer(rf"(?<![\w.]){subject}(?![\d.])", held.value))[:2]:
                start, end = held.value[: found.start()], held.value[found.end() :]
                yield from (held.replaced(f"{start}{number}{end}") for number in (*near, NUMBERS[-1]))
        missing = int(wanted - subject)
        for held in self._texts() if missing >= 0 and wanted < _LONGEST else ():
            if len(held.value) == subject:
                yield held.replaced(held.value + "x" * (missing + 1))
            elif held.name == "command" and missing <= _MOST_WORDS:
                unused = [word for word in FILLERS if word not in held.value]
                yield from (
                    held.replaced(" ".join([held.value, *unused[:n]])) for n in (missing, missing + 1)
                )
            elif (held.is_answer or held.name == "content") and subject <= 1 and wanted <= _MOST_LINES:
                yield held.replaced("\n".join([held.value] * (missing + 2)))
        for held in self._texts():
            if held.name == "command" and -_MOST_WORDS <= missing < 0:
                yield held.replaced(" ".join(held.value.split()[:missing]))

    def _swapped(self, held: Input, subject: Json, wanted: Json) -> Iterator[Probe | None]:
        yield _put(held, subject, wanted)
        if held.name == "command" and isinstance(wanted, str) and subject and wanted != _OTHER:
            yield held.replaced(f"{wanted} && {held.value}")
            yield held.replaced(f"{held.value} {wanted}")

    def _texts(self) -> Iterator[Input]:
        return (each for each in self._inputs if isinstance(each.value, str) and each.name != "tool")

    def holder(self, subject: Json) -> Input | None:
        """The input from which a compared value most likely came."""
        if (key := (type(subject), subject)) not in self._holders:
            ranked = ((rank, each) for each in self._inputs if (rank := _likeness(subject, each)))
            self._holders[key] = max(ranked, key=lambda pair: pair[0], default=(0, None))[1]
        return self._holders[key]


def _likeness(subject: Json, held: Input) -> int:
    """How surely the subject came from this input."""
    if not subject and not _is_number(subject) and subject is not False:
        # A word that the command does not have.
        return int(held.name == "command")
    if not isinstance(subject, str) or not isinstance(held.value, str):
        return 4 if held.value in (subject, str(subject)) else 0
    part, whole = subject.strip().lower(), held.value.strip().lower()
    if part == whole:
        return 4
    if part and part in whole:
        return 3 if _word(part).search(whole) else 1
    # Such as a path that was made absolute.
    return 2 * bool(whole and whole in part and held.name != "tool")


def _put(held: Input, subject: Json, new: Json) -> Probe | None:
    """The input with `new` where the subject stood."""
    value = held.value
    if isinstance(value, str) and isinstance(new, str):
        if not subject:
            return held.replaced(f"{value} {new}")
        if isinstance(subject, str) and subject.strip().lower() != value.strip().lower():
            part = subject.strip()
            if found := _word(part).search(value) or re.search(re.escape(part), value, re.IGNORECASE):
                return held.replaced(value[: found.start()] + new + value[found.end() :])
    return held.replaced(new)


def _satisfying(kind: str, flags: str, subject: str, wanted: str, name: str) -> Iterator[str]:
    """What is wanted alone, and joined to the subject, which may be what passed an earlier test."""
    for text in _examples(wanted, flags) if kind == "regex" else [wanted]:
        if name == "command":
            ahead = [f"{text.rstrip()} && {subject}", f"{text.rstrip()} {subject}"]
            behind = [f"{subject} {text.lstrip()}"]
        else:
            ahead = [text + subject, f"{text.rstrip('/')}/{subject.lstrip('/')}"]
            behind = [subject + text, f"{subject}/{text.lstrip('/')}"]
        yield text
        yield from ahead if kind != "endsWith" else ()
        yield from behind if kind != "startsWith" else ()


def _undone(comparison: Comparison) -> list[str]:
    if comparison.kind == "regex":
        return [_OTHER]
    return [comparison.subject.replace(comparison.wanted, ""), _OTHER]


@lru_cache(maxsize=4096)
def _examples(source: str, flags: str) -> list[str]:
    """A few, spread over its branches."""
    found = examples(Regex(source, flags))
    return found[:: -(-len(found) // _MOST_EXAMPLES) or 1]


@lru_cache(maxsize=4096)
def _word(text: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w-]){re.escape(text)}(?![\w-])", re.IGNORECASE)


def _with_field(document: Json, path: Sequence[str], value: Json) -> Json:
    if not path:
        return value
    if isinstance(document, list):
        return (
            [_with_field(item, path[1:], value) for item in document or [{}]]
            if path[0].isdecimal()
            else document
        )
    given = document if isinstance(document, dict) else {}
    return {**given, path[0]: _with_field(given.get(path[0]), path[1:], value)}


def _is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
