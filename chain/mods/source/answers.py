"""What a handler can do to the event that it hooks."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from chain.errors import Place
from chain.mods.source import flow, syntax
from chain.mods.source.aliases import Tracked
from chain.mods.source.alternatives import alternatives_to
from chain.mods.source.changes import Changes
from chain.mods.source.evaluator import Evaluator
from chain.mods.source.events import CALL_EVENTS, RUNNING_EVENTS
from chain.mods.source.scopes import bound_names
from chain.mods.source.shapes import Attempt, attempts, deciding_keys, possible_verdicts
from chain.mods.source.summary import Behaviour, Branch, Capability, Mark
from chain.mods.source.tracking import Function
from chain.mods.source.values import Frame, Site, Value, call_frame, frames_of

_REFUSING_WORDS = re.compile(r"\b(block|den(y|ied)|refus|forbid|not (allowed|permitted))", re.IGNORECASE)
_COMPOUND = re.compile(r"&&|\|\|")
_MAX_HELPERS = 200
_MARKABLE = frozenset({
    "await_expression", "binary_expression", "call_expression", "identifier", "object", "string",
    "template_string", "ternary_expression",
})  # fmt: skip
#: What `next` tells of the dispatch. Reading these does not call it.
_ABOUT_NEXT = ("budget", "called", "error", "event", "is", "origin", "signal", "trace")


def behaviour_of(pattern: str, handler: Function, changes: Changes, *, looks_outside: bool) -> Behaviour:
    """`looks_outside` says that it gets something from a program, a request, a file or a model."""
    return _Handler(pattern, handler, changes).behaviour(looks_outside=looks_outside)


class _Handler:
    def __init__(self, pattern: str, handler: Function, changes: Changes) -> None:
        self._pattern, self._evaluator, self._changes = pattern, Evaluator(changes.mutations), changes
        self._whole = whole = Site(handler.node, Frame(handler.file))
        given = ([Value("unknown", whole)], [Value("event", whole)], [Value("next", whole)])
        self._frame = Frame(handler.file, handler.node, given, whole.frame)
        #: Each call of `next`, as that call and then the calls of helpers that lead to it.
        self._next_calls: list[list[Site]] = []
        #: Where `next` goes out of sight, so that it may be called with anything.
        self._next_lost: list[Site] = []
        self._find_next_calls()

    def behaviour(self, *, looks_outside: bool) -> Behaviour:
        answers = self._evaluator.returned(self._frame)
        tried = [attempt for answer in answers for attempt in self._attempts(answer)]
        unknown = [attempt.values[-1].site.place for attempt in tried if attempt.ability is None]
        if not unknown and (changed := self._changed(self._evaluator, *deciding_keys(self._pattern))):
            unknown.append(changed)
        branches = [
            *(branch for attempt in tried for branch in self._branches(attempt)),
            *(branch for attempt in tried if looks_outside for branch in self._computed(attempt)),
            *self._rewrites(),
        ]
        capabilities = [*(branch.capability for branch in branches), *self._throws()]
        hands_on = not (capabilities or unknown) and self._hands_on(answers)
        return Behaviour(
            tuple(dict.fromkeys(capabilities)),
            opaque=next(iter(unknown), None),
            hands_on=hands_on,
            branches=tuple(dict.fromkeys(each for each in branches if each.marks)),
        )

    def _branches(self, attempt: Attempt) -> Iterator[Branch]:
        """Which wording a message gets is no branch, but each place that gives a reason is."""
        if (capability := self._capability(attempt)) is None:
            return
        answer, *parts = attempt.values
        evaluator = Evaluator(self._changes.mutations)
        reasons = evaluator.fields(answer).own.get("reason", []) if answer.kind == "object" else []
        # `if (reason) return { deny: reason }` never gives an empty reason.
        for reason in [[each] for each in reasons if not _is_empty(each)] or [[]]:
            stated = (site for part in (*parts, *reason) for site in part.route if _is_stated(site.node))
            is_possible = not any(map(_is_empty, parts))
            yield Branch(capability, _marks([*answer.route, answer.site, *stated]) if is_possible else ())
        if not any(map(_is_empty, parts)) and (marks := _marks([*answer.route, answer.site])):
            sites = (site for site in (*answer.route, answer.site) if site.frame.function)
            yield from (
                Branch(capability, (*marks, each)) for site in sites for each in alternatives_to(site)
            )

    def _computed(self, attempt: Attempt) -> Iterator[Branch]:
        """Each verdict, where the deciding key is unknown, or the whole answer is parsed from a reply."""
        site = attempt.values[-1].site
        if attempt.ability is None and (
            attempt.values[1:] or "JSON.parse" in syntax.text(syntax.enclosing_function(site.node))
        ):
            for ability in possible_verdicts(self._pattern):
                for branch in self._branches(attempt._replace(ability=ability, expected_shape=None)):
                    yield branch._replace(capability=branch.capability._replace(computed=True))

    def _hands_on(self, answers: list[Value]) -> bool:
        """A filter may edit any part of the result in place, such as a tool's output."""
        if not all(answer.kind == "next-result" and not answer.path for answer in answers):
            return False
        results = (Tracked(each.site.frame.file, each.site.node, None, None) for each in answers)
        return not self._changes.first_to(results, (), in_sight=True)

    def _attempts(self, answer: Value) -> Iterator[Attempt]:
        return attempts(self._evaluator, self._pattern, answer)

    def _changed(
        self, evaluator: Evaluator, keys: frozenset[str] | None, nested: frozenset[str] | None
    ) -> Place | None:
        """A write that the evaluator did not follow, to something that its values depend on."""
        objects = (
            _tracked(each, evaluator.keys_read, keys, nested) for each in evaluator.containers.values()
        )
        return self._changes.first_to(objects, [calls[0].node for calls in self._next_calls])

    def _find_next_calls(self) -> None:
        pending = [(self._frame, 2)]
        for frame, position in pending:
            for use in self._uses_of_parameter(frame, position):
                member, passed = syntax.member_of(use), syntax.passed_in(use)
                if call := syntax.method_call(use, "to") or syntax.call_of(use):
                    site = Site(call, frame)
                    self._next_calls.append([site, *(each.caller for each in frames_of(site) if each.caller)])
                elif passed and len(pending) < _MAX_HELPERS:
                    pending += [
                        (helper, passed[1]) for helper in self._frames_entered(Site(passed[0], frame))
                    ]
                elif not (member[1] in _ABOUT_NEXT if member else _takes_only_facts(use)):
                    self._next_lost.append(Site(use, frame))

    def _uses_of_parameter(self, frame: Frame, position: int) -> Iterator[Node]:
        function = frame.function or frame.file.root
        patterns = [syntax.pattern_of(each) for each in syntax.parameters(function)][: position + 1]
        is_unpacked = patterns[position:] and patterns[-1].type != "identifier"
        if any(each.type == "rest_pattern" for each in patterns) or (
            is_unpacked and not _names_only_facts(patterns[-1])
        ):
            self._next_lost.append(Site(patterns[-1], frame))
        elif patterns[position:] and not is_unpacked:
            declared = frame.file.scopes.declared_in(function)[syntax.text(patterns[-1])]
            yield from (use for use in frame.file.uses(declared) if use != patterns[-1])

    def _frames_entered(self, call: Site) -> Iterator[Frame]:
        called, given = syntax.callee(call.node), tuple(map(call.at, syntax.arguments(call.node)))
        is_spread = any(each.node.type == "spread_element" for each in given)
        for function in self._evaluator.of(call.at(called)) if called else ():
            if function.kind != "function" or is_spread:
                self._next_lost.append(call)
            else:
                yield call_frame(function, given, call)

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
            skips_next=attempt.ability != "rewrite"
            and not (after and any(self._follows_next(site, surely=True) for site in route)),
            unconditional=all(result_keys)
            and not any(_COMPOUND.search(syntax.text(test.node)) for test in tests),
            checks_next=attempt.ability == "approve"
            and any(keys & {"decision", "deny", "ask"} for keys in result_keys),
        )

    def _follows_next(self, site: Site, *, surely: bool = False) -> bool:
        passed = [value for given in site.frame.given if isinstance(given, list) for value in given]
        return any(value.kind == "next-result" for value in passed) or any(
            call.frame.function == site.frame.function
            and flow.always_precedes(call.node, site.node)
            and not (surely and flow.may_be_jumped_over(call.node, site.node))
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

    def _rewrites(self) -> Iterator[Branch]:
        for calls in self._next_calls:
            call = calls[0]
            given = syntax.arguments(call.node)
            if given and not self._is_the_event(call.at(given[0])):
                unconditional = not any(any(flow.conditions(each.node)) for each in calls)
                yield Branch(
                    Capability("rewrite", call.place, unconditional=unconditional),
                    _marks([call.at(given[0])]),
                )
        yield from (Branch(Capability("rewrite", site.place), ()) for site in self._next_lost)

    def _is_the_event(self, given: Site) -> bool:
        evaluator = Evaluator(self._changes.mutations)
        for value in evaluator.of(given):
            own, spread = evaluator.fields(value) if value.kind == "object" else ({}, [value])
            if own or not spread or not all(each.kind == "event" and not each.path for each in spread):
                return False
        return not self._changed(evaluator, None, frozenset())

    def _throws(self) -> Iterator[Capability]:
        """A throw whose message reads like a deny. Claude Code skips the hook, and the call goes on."""
        body = syntax.field(self._whole.node, "body")
        for statement in syntax.statements_in(body) if body and self._pattern in CALL_EVENTS else ():
            refuses = statement.type == "throw_statement" and _REFUSING_WORDS.search(syntax.text(statement))
            if refuses and not _is_caught(statement):
                refusal = Value("constant", Site(statement, self._frame), "deny")
                yield from filter(None, map(self._capability, self._attempts(refusal)))


def _marks(sites: list[Site]) -> tuple[Mark, ...]:
    """Those that are evaluated in a hook's run, and can be wrapped in a call."""
    found = (
        Mark(site.frame.file.key, *node.byte_range, site.place)
        for site in sites
        if (node := syntax.bare(site.node)).type in _MARKABLE and site.frame.function
    )
    return tuple(dict.fromkeys(found))


def _is_empty(value: Value) -> bool:
    return value.kind == "constant" and not value.constant


def _is_stated(node: Node) -> bool:
    return syntax.parent_expression(node).type in ("return_statement", "assignment_expression", "arguments")


def _tracked(
    container: Value, read: set[str | None], keys: frozenset[str] | None, nested: frozenset[str] | None
) -> Tracked:
    file, node = container.site.frame.file, container.site.node
    if container.kind == "unknown":  # A deep copy, all of whose parts can be changed.
        return Tracked(file, node, None, None)
    if container.kind == "next-result":
        return Tracked(file, node, keys, nested)
    every = None if keys is None or None in read else keys.union(filter(None, read), ("result",))
    return Tracked(
        file, node, every, nested if container.kind == "object" else frozenset(), container.kind == "list"
    )


def _takes_only_facts(use: Node) -> bool:
    user = syntax.parent_expression(use)
    return user.type == "variable_declarator" and _names_only_facts(syntax.field(user, "name"))


def _names_only_facts(pattern: Node | None) -> bool:
    return all(steps and steps[0] in _ABOUT_NEXT for _, steps in bound_names(pattern))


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
