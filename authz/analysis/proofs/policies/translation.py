"""Turns a policy's scope and conditions into a formula, for one action on one type of resource."""

import operator
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple, NoReturn

from authz.analysis.proofs.formulas import AtLeast, Flag, Formula, Member, all_of, any_of, like, negated, size
from authz.analysis.proofs.globs import ANY, Glob, UndecidedError, fits, glob
from authz.analysis.proofs.policies import vocabulary
from authz.analysis.proofs.policies.places import Places
from authz.analysis.proofs.policies.regexes import alternatives
from authz.analysis.proofs.policies.vocabulary import CONTEXTS, ENTITIES, NAMED_SETS, Case
from authz.policy import cedar
from authz.policy.definitions import NO_LIMIT, Policy
from authz.policy.evaluation import MODEL_READS
from authz.policy.policies import InForce
from authz.policy.preconditions import conditions_of, nodes_in
from chain.trace import Json

#: Each policy sees these in its own terms, which only a comparison with a constant keeps track of.
READ_APART = ("resource.subcommand", "resource.env", "resource.targets", "context.cwd")

#: These follow from a layer's own caps and marks.
_OF_MODEL = ("context.runningOfModel", "context.maxOfModel")
_BY_LAYER = (*_OF_MODEL, vocabulary.MARKS, vocabulary.COUNTS)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ARITHMETIC = ("+", "-", "*", "neg", "offset", "durationSince")
_DECIMAL_ORDERS = {"lessThan": "<", "lessThanOrEqual": "<=", "greaterThan": ">", "greaterThanOrEqual": ">="}
_MILLISECONDS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
_UNITS = {"toDays": "d", "toHours": "h", "toMinutes": "m", "toSeconds": "s", "toMilliseconds": "ms"}
#: Sums of numbers below this cannot overflow, which would be a deny.
_MAX_NUMBER = 2**50
_COUNTED = ("context.running", "context.sessionCents", "context.dailyCents", vocabulary.COUNTS)
_MAX_BRANCHES = 256
#: Nesting `==` or `if` doubles a formula at each level.
_MAX_ATOMS = 30_000


class _Entity(NamedTuple):
    type: str
    id: str


class _Variable(NamedTuple):
    """An attribute or a part of the request, whose `kind` is one of the vocabulary's or its own name."""

    name: str
    kind: str
    #: A number stands for its value divided by `unit` and rounded down, plus `offset`.
    offset: int = 0
    unit: int = 1


class _Truth(NamedTuple):
    formula: Formula


#: One of the above, a text, a number, or a list or dict of values.
_Value = Any
#: Each value that an expression can have, after the condition under which it does.
_Branches = list[tuple[Formula, _Value]]


@lru_cache(maxsize=20_000)
def tree_of(text: str) -> Json:
    (tree,) = cedar.parse(text)["staticPolicies"].values()
    return tree


def hides_reads(policy: Policy) -> bool:
    """Whether it may read an attribute by way of a record or an `if`, which `Policy.reads` leaves out."""
    return any(
        name in ("Record", "if-then-else") and any("Var" in each for each in operands.values())
        for name, operands in _unindexed_nodes(policy)
    )


def does_arithmetic(policy: Policy) -> bool:
    """An overflow is a deny, even if the policy only observes or marks."""
    return any(name in _ARITHMETIC for name, _ in _unindexed_nodes(policy))


def _unindexed_nodes(policy: Policy) -> Iterable[tuple[str, Json]]:
    """A policy that has preconditions does neither of the above, and need not be parsed again."""
    return () if policy.preconditions else nodes_in(conditions_of(tree_of(policy.text)))


class Translator:
    """`naming` tells apart sets of policies that look for different members of `NAMED_SETS`."""

    def __init__(
        self, entry: InForce, case: Case, places: Places, naming: Mapping[str, str], mark_layer: str
    ) -> None:
        self._mark_layer, self._members = mark_layer, frozenset(entry.policy.members)
        self._entry, self._case, self._places, self._naming = entry, case, places, naming

    def matches(self) -> Formula:
        """Whether Cedar finds that the policy matches. Raises UndecidedError."""
        policy = self._entry.policy
        if hides_reads(policy):
            _unknown("a part of the request inside a record or an `if`")
        tree = tree_of(policy.text)
        scope = tree["resource"]
        if (scope.get("entity_type") or self._case.resource) != self._case.resource:
            return False
        is_open = tree["principal"]["op"] == "All"
        found = is_open or any_of(*map(vocabulary.is_principal, policy.principals))
        conditions, count = conditions_of(tree), len(tree["conditions"])
        # As in Cedar, the scope comes first, and a false test guards those after it.
        try:
            for condition in (*conditions[count:], *conditions[:count]):
                found = found is not False and all_of(found, self._truth(condition))
        except RecursionError:
            raise UndecidedError("it is nested too deeply") from None
        # Such a policy is judged only once the subagent's model is known.
        return all_of(found, MODEL_READS.isdisjoint(policy.reads) or negated(like("context.model")))

    def _truth(self, expression: Json) -> Formula:
        branches = self._branches(expression)
        return _bounded(any_of(*(all_of(guard, value.formula) for guard, value in branches)))

    def _chain(self, name: str, expression: Json) -> Formula:
        """A run of `&&` or of `||`, which Cedar nests on the left, and evaluates until one settles it."""
        later = []
        while name in expression:
            later.append(expression[name]["right"])
            expression = expression[name]["left"]
        settled, parts = name == "||", [self._truth(expression)]
        while later and parts[-1] is not settled:
            parts.append(self._truth(later.pop()))
        return any_of(*parts) if settled else all_of(*parts)

    def _branches(self, expression: Json) -> _Branches:
        ((name, operands),) = expression.items()
        if name == "Value":
            return [(True, _constant(operands))]
        if name == "Var":
            is_action = operands == "action"
            return [
                (True, _Entity("Action", self._case.action) if is_action else _Variable(operands, operands))
            ]
        if name in ("&&", "||"):
            return [(True, _Truth(self._chain(name, expression)))]
        if name == "if-then-else":
            test = self._truth(operands["if"])
            sides = ((test, operands["then"]), (negated(test), operands["else"]))
            return [
                (all_of(guard, inner), value)
                for guard, side in sides
                if guard is not False
                for inner, value in self._branches(side)
            ]
        if name == "." and operands == {"left": {"Var": "context"}, "attr": "maxOfType"}:
            caps = [
                (like("resource.id", kind), cap) for kind, cap in self._entry.layer.options.max_agents_by_type
            ]
            return [*caps, (negated(any_of(*(guard for guard, _ in caps))), NO_LIMIT)]
        if isinstance(operands, list):
            arguments = operands
        else:
            arguments = [each for each in operands.values() if isinstance(each, dict)]
        found: _Branches = []
        for chosen in product(*map(self._branches, arguments)):
            value = self._applied(name, operands, [value for _, value in chosen])
            found.append((_bounded(all_of(*(guard for guard, _ in chosen))), value))
            if len(found) > _MAX_BRANCHES:
                raise UndecidedError("it has too many `if`s in one expression")
        return found

    def _applied(self, name: str, operands: Json, values: list[_Value]) -> _Value:
        name = _DECIMAL_ORDERS.get(name, name)
        match name, values:
            case "Set", _:
                return values
            case "Record", _:
                return dict(zip(operands, values, strict=True))
            case ".", [holder]:
                return self._attribute(holder, operands["attr"])
            case "getTag", [_Variable(kind="counts"), str(mark)]:
                return _Variable(f"{vocabulary.COUNTS} {self._mark_layer} {mark}", "number")
            case "getTag", [_Variable("resource"), str(tag)]:
                return _Variable(f"resource.tag:{self._named('tags', tag)}", "text")
            case _ if name in _ARITHMETIC:
                return _arithmetic(name, values)
            case (("datetime" | "duration" | "decimal"), [str(text)]):
                return _parsed(name, text)
            case (("toTime" | "toDate"), [moment]):
                return _part_of(name, moment)
            case _, [length] if name in _UNITS:
                return _in_units(length, _MILLISECONDS[_UNITS[name]])
        return _Truth(_bounded(self._test(name, operands, values)))

    def _test(self, name: str, operands: Json, values: list[_Value]) -> Formula:
        match name, values:
            case "!", [_Truth(formula)]:
                return negated(formula)
            case "==", [left, right]:
                return self._equal(left, right)
            case "!=", [left, right]:
                return negated(self._equal(left, right))
            case ">=", [_Variable("context.runningOfModel", _, 0), _Variable("context.maxOfModel", _, 0)]:
                return any_of(
                    *(
                        all_of(
                            like("context.foldedModel", ANY, key, ANY),
                            _ordered(">=", _Variable(f"context.runningOn {key}", "number"), cap),
                        )
                        for key, cap in self._entry.layer.options.max_agents_by_model
                    )
                )
            case _, [left, right] if name in _ORDERS:
                return _ordered(name, left, right)
            case "like", [text]:
                parts = (ANY if part == "Wildcard" else part["Literal"] for part in operands["pattern"])
                return self._fits(text, glob(*parts))
            case "has", [holder] if isinstance(operands["attr"], str):
                return self._has(holder, operands["attr"])
            case "hasTag", [_Variable(kind="counts"), str(mark)]:
                is_marked = Member(f"{vocabulary.MARKS} {self._mark_layer}", mark)
                return all_of(is_marked, AtLeast(f"{vocabulary.COUNTS} {self._mark_layer} {mark}", 1))
            case "hasTag", [_Variable(variable), str(tag)]:
                is_tool = (variable, self._case.resource) == ("resource", "Tool")
                return is_tool and Flag(f"resource.tag:{self._named('tags', tag)}")
            case "is", [entity, *within]:
                return all_of(
                    self._is(entity, operands["entity_type"]), *(self._in(entity, w) for w in within)
                )
            case "in", [entity, within]:
                return self._in(entity, within)
            case "contains", [holder, member]:
                return self._contains(holder, member)
            case ("containsAny", [holder, list(members)]) | ("containsAny", [list(members), holder]):
                return any_of(*(self._contains(holder, member) for member in members))
            case "containsAll", [holder, members]:
                return self._contains_all(holder, members)
            case "isEmpty", [members]:
                return self._contains_all([], members)
        return _opaque(name, values) if name == "containsAny" else _unknown(f"`{name}`")

    def _named(self, holder: str, member: str) -> str:
        """The evaluator looks for such a member only if the policy spells it out."""
        if (holder, member) not in self._members:
            _unknown(f"a computed member of `{holder}`")
        return member

    def _attribute(self, holder: _Value, name: str) -> _Value:
        if isinstance(holder, dict):
            return holder[name]
        kind = self._attributes(holder).get(name)
        if kind is None:
            _unknown(f"`{holder.name}.{name}`")
        options, full = self._entry.layer.options, f"{holder.name}.{name}"
        if kind == "hosts":
            return [_Entity("Host", host) for host in options.allowed_hosts]
        if name in (limits := {"maxAgents": options.max_agents, **options.cents()}):
            return limits[name]
        if full == vocabulary.MARKS:
            return _Variable(f"{full} {self._mark_layer}", kind)
        return _Truth(vocabulary.flag(full)) if kind == "flag" else _Variable(full, kind)

    def _attributes(self, holder: _Value) -> Mapping[str, str]:
        match holder:
            case _Variable("context"):
                return CONTEXTS[self._case.action]
            case _Variable("resource"):
                return ENTITIES[self._case.resource]
            case _Variable("principal"):
                return ENTITIES["Mod"]
        raise UndecidedError("an attribute of an entity that is no part of the request is not modelled")

    def _has(self, holder: _Value, name: str) -> Formula:
        if name not in (holder if isinstance(holder, dict) else self._attributes(holder)):
            is_known = isinstance(holder, dict) or f"{holder.name}.{name}" in vocabulary.READABLE
            return False if is_known else _unknown(f"`{holder.name}.{name}`")
        return holder != _Variable("principal", "principal") or vocabulary.is_principal("Mod")

    def _is(self, entity: _Value, kind: str) -> Formula:
        if isinstance(entity, _Entity):
            return entity.type == kind
        if entity.kind == "principal":
            return vocabulary.is_principal(kind)
        return kind == {"resource": self._case.resource, "user": "User", "counts": "Counts"}[entity.kind]

    def _in(self, entity: _Value, within: _Value) -> Formula:
        match entity, within:
            case _, list():
                return any_of(*(self._in(entity, each) for each in within))
            case _Variable(kind="user"), _Entity("Group", group):
                return vocabulary.in_group(group)
            case _Variable("resource"), _Entity("Host", host) if self._case.resource == "Host":
                return vocabulary.in_domain(host)
            case _Variable("resource"), _Entity("Path", path) if self._case.resource == "Path":
                policy, roots = self._entry.policy, self._entry.roots
                return self._places.holds_resource(
                    path, roots, follows_links=path not in policy.excepted_paths
                )
            case _, _Entity():
                return self._equal(entity, within)
        raise UndecidedError("`in` with anything but entities on its right is not modelled")

    def _equal(self, left: _Value, right: _Value) -> Formula:
        if isinstance(right, _Variable) and not isinstance(left, _Variable):
            left, right = right, left
        match left, right:
            case _Truth(one), _Truth(other):
                return any_of(all_of(one, other), all_of(negated(one), negated(other)))
            case ((list() | _Variable(kind="set")), _):
                return all_of(self._contains_all(left, right), self._contains_all(right, left))
            case dict(), dict():
                return left.keys() == right.keys() and all_of(*(self._equal(left[k], right[k]) for k in left))
            case _Variable(kind="number"), _:
                return all_of(_ordered("<=", left, right), _ordered(">=", left, right))
            case _Variable(kind="text"), str():
                return self._fits(left, glob(right))
            case _Variable(kind="counts"), _:
                _unknown("a comparison of `context.counts` itself")
            case _Variable(kind="user"), _Entity(kind, name):
                return kind == "User" and like("context.user", name)
            case _Variable(variable), _Entity(kind, name):
                is_type = self._is(left, kind)
                return is_type is not False and all_of(is_type, vocabulary.is_entity(variable, kind, name))
            case _Variable(), _:
                return left == right or _opaque("==", [left, right])
        return bool(left == right)

    def _fits(self, text: _Value, pattern: Glob) -> Formula:
        if isinstance(text, str):
            return fits(pattern, text)
        return vocabulary.text_fits(text.name, pattern, self._case, folds_case=self._places.folds_case)

    def _contains(self, holder: _Value, member: _Value) -> Formula:
        if isinstance(holder, list):
            return any_of(*(self._equal(member, each) for each in holder))
        if not isinstance(member, str):
            return _opaque("contains", [holder, member])
        if holder.name in NAMED_SETS:
            self._named(holder.name.removeprefix("resource."), member)
        if holder.name not in ("resource.matches", "resource.mismatches"):
            return Member(holder.name, member)
        name, _, field = member.partition(":")
        if (pattern := dict(self._entry.layer.options.patterns).get(name)) is None:
            return False
        if holder.name == "resource.mismatches":
            return Member(f"{holder.name}:{field}", alternatives(pattern))
        return any_of(*(Member(f"{holder.name}:{field}", each) for each in sorted(alternatives(pattern))))

    def _contains_all(self, holder: _Value, members: _Value) -> Formula:
        if isinstance(members, list):
            return all_of(*(self._contains(holder, member) for member in members))
        if not isinstance(holder, list) or not all(isinstance(each, str) for each in holder):
            return _opaque("containsAll", [holder, members])
        if members.name in (*READ_APART, "resource.matches", "resource.mismatches"):
            _unknown(f"a test of all that `{members.name}` holds")
        return negated(Member(members.name + self._naming.get(members.name, ""), frozenset(holder)))


def _bounded(formula: Formula) -> Formula:
    if size(formula) > _MAX_ATOMS:
        raise UndecidedError("it is too large")
    return formula


def _unknown(what: str) -> NoReturn:
    raise UndecidedError(f"{what} is not modelled")


def _opaque(name: str, values: list[_Value]) -> Formula:
    """A test of which nothing is known but that it comes out alike wherever it is written."""
    by_policy = (*READ_APART, *NAMED_SETS, *_BY_LAYER, "context.hooks")
    for variable in _variables_in(values):
        if variable.name == "context" or any(each in variable.name for each in by_policy):
            _unknown(f"`{variable.name}` beside anything but a constant")
    return Flag(f"resource.test:{name}{values}")


def _variables_in(value: _Value) -> Iterator[_Variable]:
    if isinstance(value, _Variable):
        yield value
    elif isinstance(value, _Truth) and not isinstance(value.formula, bool):
        _unknown("a test inside a set")
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _variables_in(each)


def _constant(value: Json) -> _Value:
    if isinstance(value, dict) and "__entity" in value:
        return _Entity(value["__entity"]["type"], value["__entity"]["id"])
    if isinstance(value, list | dict):
        _unknown("this kind of constant")
    return _Truth(value) if isinstance(value, bool) else value


def _parsed(function: str, text: str) -> int:
    """Times and lengths of time are in milliseconds, and decimals in ten-thousandths."""
    if function == "decimal":
        return int(Decimal(text) * 10_000)
    if function == "duration":
        length = sum(
            int(count) * _MILLISECONDS[unit] for count, unit in re.findall(r"(\d+)(ms|[dhms])", text)
        )
        return -length if text.startswith("-") else length
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise UndecidedError(f"the time `{text}` is not modelled") from None
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def _arithmetic(name: str, values: list[_Value]) -> _Value:
    name = {"offset": "+", "durationSince": "-"}.get(name, name)
    found: _Value
    match name, values:
        case "neg", [int(number)]:
            found = -number
        case _, [int(left), int(right)]:
            found = {"+": left + right, "-": left - right, "*": left * right}[name]
        case ("+", [_Variable() as variable, int(number)]) | ("+", [int(number), _Variable() as variable]):
            found = variable._replace(offset=variable.offset + number)
        case "-", [_Variable() as variable, int(number)]:
            found = variable._replace(offset=variable.offset - number)
        case _:
            _unknown(f"`{name}` on anything but a constant")
    if abs(found if isinstance(found, int) else found.offset) > _MAX_NUMBER:
        _unknown("a number that may overflow")
    return found


def _part_of(function: str, moment: _Value) -> _Value:
    if isinstance(moment, int):
        return moment % vocabulary.DAY if function == "toTime" else moment - moment % vocabulary.DAY
    shift = f"{moment.offset:+}" if moment.offset else ""
    return _Variable(f"{moment.name}{shift}.{function}", "number")


def _in_units(length: _Value, unit: int) -> _Value:
    """Cedar rounds toward zero, which is downward only for a time of day."""
    if isinstance(length, int):
        return abs(length) // unit * (-1 if length < 0 else 1)
    if length.name.endswith(".toTime") and not length.offset:
        return length._replace(unit=unit)
    return _Variable(f"({length.name}{length.offset:+})/{unit}", "number")


def _ordered(order: str, left: _Value, right: _Value) -> Formula:
    if isinstance(left, int):
        if isinstance(right, int):
            return bool(_ORDERS[order](left, right))
        return _ordered(order.translate(str.maketrans("<>", "><")), right, left)
    if not isinstance(right, int) or left.name in _OF_MODEL:
        return _opaque(order, [left, right])
    at_least = AtLeast(left.name, (right - left.offset + (order in (">", "<="))) * left.unit)
    # Nothing that is counted is below zero, or ever reaches a limit that is not set.
    if left.name.startswith(_COUNTED) and not 0 < at_least.bound < NO_LIMIT:
        return (at_least.bound <= 0) == (order[0] == ">")
    return at_least if order[0] == ">" else negated(at_least)
