"""What a handler can do to the event that it hooks."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from chain.mods.source import flow, syntax
from chain.mods.source.evaluator import Evaluator
from chain.mods.source.events import CALL_EVENTS, RUNNING_EVENTS
from chain.mods.source.shapes import Attempt, attempts
from chain.mods.source.summary import Behaviour, Capability
from chain.mods.source.tracking import Function
from chain.mods.source.values import Frame, Site, Value, call_frame, frames_of

_REFUSING_WORDS = re.compile(r"\b(block|den(y|ied)|refus|forbid|not (allowed|permitted))", re.IGNORECASE)
_COMPOUND = re.compile(r"&&|\|\|")
_MAX_HELPERS = 200


def behaviour_of(pattern: str, handler: Function) -> Behaviour:
    return _Handler(pattern, handler).behaviour()


class _Handler:
    def __init__(self, pattern: str, handler: Function) -> None:
        self._pattern, self._evaluator = pattern, Evaluator()
        self._whole = whole = Site(handler.node, Frame(handler.file))
        given = ([Value("unknown", whole)], [Value("event", whole)], [Value("next", whole)])
        self._frame = Frame(handler.file, handler.node, given, whole.frame)
        #: Each call of `next`, as that call and then the calls of helpers that lead to it.
        self._next_calls: list[list[Site]] = []
        self._find_next_calls()

    def behaviour(self) -> Behaviour:
        answers = self._evaluator.returned(self._frame)
        tried = [attempt for answer in answers for attempt in self._attempts(answer)]
        unknown = [attempt.values[-1].site.place for attempt in tried if attempt.ability is None]
        if self._whole.node.has_error:
            unknown.append(self._whole.place)
        capabilities = [
            *(capability for attempt in tried if (capability := self._capability(attempt))),
            *self._rewrites(),
            *self._throws(),
        ]
        hands_on = not (capabilities or unknown) and all(
            answer.kind == "next-result" and not answer.path for answer in answers
        )
        return Behaviour(
            tuple(dict.fromkeys(capabilities)), opaque=next(iter(unknown), None), hands_on=hands_on
        )

    def _attempts(self, answer: Value) -> Iterator[Attempt]:
        return attempts(self._evaluator, self._pattern, answer)

    def _find_next_calls(self) -> None:
        pending = [(self._frame, 2)]
        for frame, position in pending:
            parameters = syntax.parameters(frame.function) if frame.function else []
            name = syntax.plain_name(parameters[position]) if position < len(parameters) else None
            for use in frame.file.mentions(name, frame.function) if name and frame.function else ():
                if call := syntax.method_call(use, "to") or syntax.call_of(use):
                    site = Site(call, frame)
                    self._next_calls.append([site, *(each.caller for each in frames_of(site) if each.caller)])
                elif (passed := syntax.passed_in(use)) and len(pending) < _MAX_HELPERS:
                    pending += [
                        (helper, passed[1]) for helper in self._frames_entered(Site(passed[0], frame))
                    ]

    def _frames_entered(self, call: Site) -> Iterator[Frame]:
        called = syntax.callee(call.node)
        for function in self._evaluator.of(call.at(called)) if called else ():
            if function.kind == "function":
                yield call_frame(function, tuple(map(call.at, syntax.arguments(call.node))), call)

    def _capability(self, attempt: Attempt) -> Capability | None:
        if attempt.ability is None:
            return None
        route = [site for value in attempt.values for site in (*value.route, value.site)]
        route = [site for site in route if site.frame.function]
        tests = list(dict.fromkeys(site.at(test) for site in route for test in flow.conditions(site.node)))
        result_keys = [self._result_keys_read(test) for test in tests]
        after = any(self._follows_next(site) for site in route)
        # Rewording an inner hook's deny is not a new deny, so it does not count as late.
        rewords = any("deny" in keys for keys in result_keys)
        # An answer kept in a constant at the top of a file is placed where it is given.
        written = attempt.values[0].site
        return Capability(
            attempt.ability,
            (route[-1] if route and written.frame.function is None else written).place,
            late=after and self._pattern in RUNNING_EVENTS and not rewords,
            expected_shape=attempt.expected_shape,
            skips_next=not after and attempt.ability != "rewrite",
            unconditional=all(result_keys)
            and not any(_COMPOUND.search(syntax.text(test.node)) for test in tests),
            checks_next=attempt.ability == "approve"
            and any(keys & {"decision", "deny", "ask"} for keys in result_keys),
        )

    def _follows_next(self, site: Site) -> bool:
        passed = [value for given in site.frame.given if isinstance(given, list) for value in given]
        return any(value.kind == "next-result" for value in passed) or any(
            call.frame.function == site.frame.function and flow.always_precedes(call.node, site.node)
            for calls in self._next_calls
            for call in _unconditional_calls(calls)
        )

    def _result_keys_read(self, test: Site) -> set[str | None]:
        """The keys that a condition reads from what `next` gave, through the variables in it."""
        keys: set[str | None] = set()
        pending, seen = [test.node], set()
        while pending and self._next_calls:
            node = pending.pop()
            if node in seen or node.type in syntax.FUNCTIONS or node.type == "catch_clause":
                continue
            seen.add(node)
            if node.type in ("identifier", "member_expression"):
                values = self._evaluator.of(test.at(node))
                keys.update(value.path[0] for value in values if value.kind == "next-result" and value.path)
                pending += [
                    value.site.node
                    for value in values
                    if value.kind == "scalar" and value.site.frame is test.frame
                ]
            pending += node.named_children
        return keys

    def _rewrites(self) -> Iterator[Capability]:
        for calls in self._next_calls:
            call = calls[0]
            given = syntax.arguments(call.node)
            if given and not all(map(self._is_the_event, self._evaluator.of(call.at(given[0])))):
                unconditional = not any(any(flow.conditions(each.node)) for each in calls)
                yield Capability("rewrite", call.place, unconditional=unconditional)

    def _is_the_event(self, value: Value) -> bool:
        own, spread = self._evaluator.fields(value) if value.kind == "object" else ({}, [value])
        return not own and all(each.kind == "event" and not each.path for each in spread)

    def _throws(self) -> Iterator[Capability]:
        """A throw whose message reads like a deny. Claude Code skips the hook, and the call goes on."""
        body = syntax.field(self._whole.node, "body")
        for statement in syntax.statements_in(body) if body and self._pattern in CALL_EVENTS else ():
            refuses = statement.type == "throw_statement" and _REFUSING_WORDS.search(syntax.text(statement))
            if refuses and not _is_caught(statement):
                refusal = Value("constant", Site(statement, self._frame), "deny")
                yield from filter(None, map(self._capability, self._attempts(refusal)))


def _unconditional_calls(calls: list[Site]) -> Iterator[Site]:
    """A call of `next`, then each call of a helper that is sure to make it."""
    for call in calls:
        yield call
        if any(flow.conditions(call.node)):
            return


def _is_caught(statement: Node) -> bool:
    return any(
        outer.type == "try_statement" and syntax.within(statement, syntax.field(outer, "body"))
        for outer in syntax.ancestors(statement)
    )
