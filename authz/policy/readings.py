"""Judges a program under each reading of its subcommand, variables, targets and folder.

A policy sees these in the terms that it names: the subcommand to as many words as it writes, and each of
its patterns that fits as a member of `env` or `targets`. If the readings disagree, it asks.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import chain, combinations, islice, product
from typing import NamedTuple

from authz.decision import Vote
from authz.policy.definitions import Policy
from authz.policy.entities import Entity, Request
from authz.policy.index import Index, apart_from
from chain.errors import InputError
from chain.shell.facts import (
    MAX_DOUBTS,
    MAX_SUBCOMMAND_WORDS,
    OPERATIONS,
    TARGET_KINDS,
    CommandWord,
    Doubt,
    Run,
    Watch,
)

#: Gives the votes on a request of those policies whose numbers pass the test.
Judge = Callable[[Request, Callable[[int], bool]], Iterable[Vote]]

#: The most combinations of doubtful values that one policy is tried with.
_MAX_CASES = 4096
#: Stands for a value that the policy does not name.
_OTHER = "\0"
#: First words that pick an edition of the same subcommands.
_RELEASE_TRACKS = {"gcloud": ("alpha", "beta", "preview")}
#: What a request does not yet hold in full when it is first looked up, and so cannot rule a policy out.
_UNSETTLED = (
    "resource.subcommand", "resource.env", "resource.targets", "context.cwd",
    "context.user", "context.ci", "context.agent",
    "resource.matches", "resource.mismatches", "resource.sql", "resource.tables", "resource.recipients",
)  # fmt: skip


class _Reading(NamedTuple):
    """The forms of one subcommand. A policy matches it if it matches any."""

    forms: tuple[str, ...]
    #: The policy names them.
    is_named: bool
    why: str = ""


class Readings:
    """The policies that name any of these facts, by their numbers among all that are in force."""

    def __init__(self, policies: Sequence[Policy], is_failure: Callable[[Vote], bool]) -> None:
        self._policies = {number: policy for number, policy in enumerate(policies) if policy.mentions}
        self._all = policies
        self._indexes: dict[str, Index] = {}
        self._first_words = {number: _first_words(policy) for number, policy in self._policies.items()}
        self._is_failure = is_failure
        self._operations = OPERATIONS.intersection(
            text for policy in policies for name, text in policy.members if name == "traits"
        )

    def watch(self) -> Watch:
        variables: set[str] = set()
        kinds: set[str] = set()
        # What is needed for each program or operation, and under None for any.
        needed: dict[str | None, frozenset[str]] = {None: frozenset()}
        for policy in self._policies.values():
            own_variables = {text.partition("=")[0] for text in _named(policy, "env")}
            own_kinds = {text.partition("=")[0] for text in _named(policy, "targets")}
            own_kinds.update(TARGET_KINDS if _reads_every_target(policy) else ())
            variables |= own_variables
            kinds |= own_kinds
            for key in _names_or_operations(policy) or (None,):
                needed[key] = needed.get(key, frozenset()).union(own_variables, own_kinds)

        def needs(run: Run) -> frozenset[str]:
            keys = (run.program, *run.traits, *(doubt.name for doubt in run.doubts))
            return needed[None].union(*(needed[key] for key in keys if key in needed))

        subcommands = any(_named(policy, "subcommand") for policy in self._policies.values())
        return Watch(frozenset(variables), frozenset(kinds), subcommands, None, self._operations, needs)

    def may_match(self, principal: Entity, request: Request) -> bool:
        """One look-up, which spares most requests all the rest."""
        if request.run and request.run.doubts and any(each.field == "traits" for each in request.run.doubts):
            return True
        return bool(self._candidates(principal, request))

    def votes(self, principal: Entity, request: Request, judge: Judge) -> Iterable[Vote]:
        """The votes of all policies, whether they name these facts or not."""
        votes = list(self._votes(principal, request, judge))
        resource = request.resource
        for doubt in request.run.doubts if request.run and resource.type == "Program" else ():
            if doubt.field == "traits":
                attributes = {**resource.attributes, "traits": {*resource.attributes["traits"], doubt.name}}
                supposed = request._replace(resource=resource._replace(attributes=attributes))
                # Another layer may use the same id, and its waiver must not settle this one.
                settled = {vote.source for vote in votes if vote.decision != "allow"}
                more = [
                    vote
                    for vote in self._votes(principal, supposed, judge)
                    if vote.source not in settled and vote not in votes
                ]
                votes += self._doubted(more, doubt.why)
        return votes

    def _votes(self, principal: Entity, request: Request, judge: Judge) -> Iterable[Vote]:
        run = request.run
        if run is None or not (self._policies or run.supposes):
            return judge(request, lambda number: True)
        supposed = run.supposes and _takes_value(run.supposes)
        votes = list(self._doubted(judge(request, lambda number: number not in self._policies), supposed))
        numbers = [number for number in self._candidates(principal, request) if number in self._policies]
        for number in self._with_own_subcommand(numbers, run):
            found, why = self._judged(number, request, run, judge)
            votes += self._doubted(found, why or supposed)
        return votes

    def _candidates(self, principal: Entity, request: Request) -> list[int]:
        """Those that could match, whatever these facts are."""
        if request.action not in self._indexes:
            self._indexes[request.action] = Index(
                (number, apart_from(policy, _UNSETTLED))
                for number, policy in enumerate(self._all)
                if request.action in policy.actions
            )
        return self._indexes[request.action].candidates(principal, request)

    def _with_own_subcommand(self, numbers: list[int], run: Run) -> Iterable[int]:
        """Without those that need a subcommand whose first word the command does not have."""
        if not numbers or not all(word.is_known for word in run.command_words):
            return numbers
        texts = (run.subcommand, *(text for word in run.command_words for text in word[:2]))
        words = {text.partition(" ")[0] for text in texts}
        return (each for each in numbers if not (needed := self._first_words[each]) or needed & words)

    def _judged(self, number: int, request: Request, run: Run, judge: Judge) -> tuple[list[Vote], str]:
        """One policy's votes, and the doubt that makes them asks, if there is one."""
        policy = self._policies[number]
        is_program = request.resource.type == "Program"
        doubts = [
            each for each in run.doubts if (is_program or each.field == "cwd") and _values(policy, each)
        ]
        cases = list(islice(product(*(_values(policy, doubt) for doubt in doubts)), _MAX_CASES + 1))
        if len(cases) > _MAX_CASES:
            raise InputError(f"the policy `{policy.id}` depends on too much that it leaves unknown")

        def votes_in(reading: _Reading) -> list[list[Vote]]:
            return [
                [
                    vote
                    for form in reading.forms
                    for vote in judge(
                        _view(policy, request, form, zip(doubts, case, strict=True)), number.__eq__
                    )
                ]
                for case in cases
            ]

        named = _named(policy, "subcommand") if is_program else []
        plain, *others = _readings(run, named) if named else [_Reading((run.subcommand,), False)]
        by_case = votes_in(plain)
        if not any(by_case):
            for reading in others:
                if votes := list(chain.from_iterable(votes_in(reading))):
                    return votes, reading.why
            return [], ""
        votes = list(chain.from_iterable(by_case))
        if not all(by_case):
            return votes, "; ".join(map(_explained, doubts))
        # A subcommand that the policy names is not taken for an option's value. A stray word may be one.
        rivals = (reading for reading in others if reading.is_named and not plain.is_named)
        return votes, next((reading.why for reading in rivals if not all(votes_in(reading))), "")

    def _doubted(self, votes: Iterable[Vote], why: str) -> Iterator[Vote]:
        for vote in votes:
            if why and vote.decision != "allow" and not self._is_failure(vote):
                vote = vote._replace(decision="ask", reason=f"This may apply, since {why}. {vote.reason}")
            yield vote


def _takes_value(option: str) -> str:
    return f"it is not known whether `{option[:60]}` takes a value"


def _named(policy: Policy, field: str) -> list[str]:
    return [text for name, text in policy.mentions if name == field and text]


def _fits(text: str, pattern: str) -> bool:
    return fnmatchcase(text, re.sub(r"[\[?]", r"[\g<0>]", pattern)) if "*" in pattern else text == pattern


def _explained(doubt: Doubt) -> str:
    return f"{'the folder' if doubt.field == 'cwd' else doubt.name} is not known: {doubt.why}"


def _values(policy: Policy, doubt: Doubt) -> list[tuple[str, ...]]:
    """The cases to try, if the policy depends on it. A pattern stands for a value that fits it."""
    prefix = f"{doubt.name}=" if doubt.name else ""
    named = [text for text in _named(policy, doubt.field) if text.startswith(prefix)]
    if not named and not (doubt.field == "targets" and _reads_every_target(policy)):
        return []
    if doubt.choices:
        return [tuple(prefix + value for value in values) for values in doubt.choices]
    return list(dict.fromkeys([(), (prefix + _OTHER,), *((text,) for text in named), tuple(named)]))


def _reads_every_target(policy: Policy) -> bool:
    return ("targets", "") in policy.mentions and not _named(policy, "targets")


def _names_or_operations(policy: Policy) -> frozenset[str]:
    """A program must have one of these for the policy to match. Empty if any program may."""
    for terms in policy.preconditions:
        if all(
            (term.subject == "resource.name" and not term.partial)
            or (term.subject == "resource.traits" and term.value in OPERATIONS)
            for term in terms
        ):
            return frozenset(str(term.value) for term in terms)
    return frozenset()


def _first_words(policy: Policy) -> set[str]:
    """A subcommand must start with one of these for the policy to match. Empty if any may."""
    for terms in policy.preconditions:
        texts = [
            str(term.value) for term in terms if term.subject == "resource.subcommand" and not term.partial
        ]
        if len(texts) == len(terms) and not any(
            "*" in text or text != " ".join(text.split()) for text in texts
        ):
            return {text.partition(" ")[0] for text in texts} if all(texts) else set()
    return set()


def _view(
    policy: Policy, request: Request, subcommand: str, case: Iterable[tuple[Doubt, tuple[str, ...]]]
) -> Request:
    supposed: dict[str, list[str]] = {"env": [], "targets": [], "cwd": []}
    for doubt, values in case:
        supposed[doubt.field] += values
    if supposed["cwd"]:
        request = request._replace(context={**request.context, "cwd": supposed["cwd"][0]})
    if request.resource.type != "Program":
        return request
    attributes = {**request.resource.attributes, "subcommand": subcommand}
    for field in ("env", "targets"):
        # What other policies name must not change this one's answer.
        named = _named(policy, field)
        names = tuple(text[: text.index("=") + 1] for text in named) or ("" if field == "targets" else ())
        members = {member for member in (*attributes[field], *supposed[field]) if member.startswith(names)}
        fitting = [text for text in named if any(_fits(member, text) for member in members)]
        attributes[field] = members.union(fitting)
    return request._replace(resource=request.resource._replace(attributes=attributes))


def _readings(run: Run, named: list[str]) -> Iterator[_Reading]:
    """The plain reading, in which unknown options take no value, and then each that differs."""
    words, depth = run.command_words, len(run.subcommand.split())
    if words and words[0].text in _RELEASE_TRACKS.get(run.program, ()) and not _forms(words, depth, named):
        words = words[1:]
    forms = _forms(words, depth, named)
    yield _Reading(forms or (run.subcommand,), bool(forms))
    seen = {forms}
    longest = max(
        MAX_SUBCOMMAND_WORDS if "*" in text and " " in text else text.count(" ") + 1 for text in named
    )
    certain = [at for at, word in enumerate(words) if not word.after]
    end = certain[longest - 1] if len(certain) >= longest else len(words)
    doubtful = [at for at, word in enumerate(words[:end]) if word.after]
    for count in range(min(len(doubtful), MAX_DOUBTS) + 1):
        for dropped in combinations(doubtful[:MAX_DOUBTS], count):
            rest = [word for at, word in enumerate(words) if at not in dropped]
            if dropped and rest and (forms := _forms(rest, 1 if 0 in dropped else depth, named)) not in seen:
                seen.add(forms)
                yield _Reading(forms or (rest[0].text,), bool(forms), _takes_value(words[dropped[0]].after))
            for text in _completions(rest, named):
                if (text,) not in seen:
                    seen.add((text,))
                    yield _Reading((text,), False, "the subcommand is known only at run time")
    if len(doubtful) > MAX_DOUBTS:
        # Any of the words may be the subcommand, but a word that is not there cannot.
        given = {text for word in words for text in word[:2]}
        for text in named:
            if all(any(_fits(each, part) for each in given) for part in text.split()):
                yield _Reading((text,), False, _takes_value(words[doubtful[0]].after))


def _forms(words: Sequence[CommandWord], depth: int, named: list[str]) -> tuple[str, ...]:
    """The starts of the words that the policy names, from `depth` words on. One word names only one."""
    found: dict[str, None] = {}
    for count in range(max(depth, 1), min(len(words), MAX_SUBCOMMAND_WORDS) + 1):
        for form in (" ".join(word.text for word in words[:count]), " ".join(w.name for w in words[:count])):
            if any(_fits(form, text) and (" " in text or count == max(depth, 1)) for text in named):
                found[form] = None
    return tuple(found)


def _completions(words: Sequence[CommandWord], named: list[str]) -> Iterator[str]:
    """The named subcommands that a word which is known only at run time could complete."""
    known = next((at for at, word in enumerate(words) if not word.is_known), None)
    for text in named if known is not None else ():
        parts = text.split()
        start = words[:known]
        if len(parts) > len(start) and all(map(_fits, (word.name for word in start), parts)):
            yield " ".join((*(word.name for word in start), *parts[len(start) :]))
