"""Reads a policy, in Cedar's JSON form, for conditions that the index can test without Cedar."""

from collections.abc import Iterator
from itertools import product

from authz.policy.definitions import ACTIONS, EDGE, Precondition, Term
from chain.trace import Json

_MAX_PRECONDITIONS = 8
_NOT_MODS = {"kind": "unless", "body": {"is": {"left": {"Var": "principal"}, "entity_type": "Mod"}}}
#: In a valid policy these cannot fail at run time. Arithmetic and extension functions can.
_TOTAL = {
    *("Value", "Var", "Set", "Record", ".", "has", "hasTag", "getTag", "if-then-else"),
    *("!", "&&", "||", "==", "!=", "<", "<=", ">", ">="),
    *("in", "is", "like", "contains", "containsAll", "containsAny", "isEmpty"),
    *("datetime", "duration", "toTime", "toDays", "toHours", "toMinutes", "toSeconds", "toMilliseconds"),
}
_COMPARISONS = ("contains", "containsAny", "containsAll", "hasTag", "getTag", "==", "!=")
#: The sets that are filled, or supposed, by what policies look for in them.
_SETS = ("matches", "mismatches", "fields", "recipients", "sql", "tables", "traits")
#: The layer supplies these after the candidates are chosen.
_SUPPLIED_LATER = ("context.allowedHosts", "context.counts")


def actions_of(policy: Json) -> tuple[str, ...]:
    """The actions in the policy's scope. An open one has `inspect` and `spend` only if a test names them."""
    scope = policy["action"]
    if scope["op"] == "All":
        named = (name for kind, name in entities_in(conditions_of(policy)) if kind == "Action")
        return tuple(dict.fromkeys((*ACTIONS, *named)))
    return tuple(dict.fromkeys(action["id"] for action in scope.get("entities", [scope.get("entity")])))


def principals_of(policy: Json) -> tuple[str, ...]:
    """The types of principal in the policy's scope, less mods after `unless { principal is Mod }`."""
    scope = policy["principal"]
    named = scope.get("entity_type") or scope.get("entity", {}).get("type")
    if named:
        return (named,)
    return ("Model", "Agent") if _NOT_MODS in policy["conditions"] else ("Model", "Agent", "Mod")


def conditions_of(policy: Json) -> list[Json]:
    """Expressions that are all true exactly when the policy matches, given its action and types."""
    conditions = [
        clause["body"] if clause["kind"] == "when" else {"!": {"arg": clause["body"]}}
        for clause in policy["conditions"]
    ]
    for variable in ("principal", "resource"):
        scope = policy[variable]
        if entity := scope.get("in", scope).get("entity"):
            sides = {"left": {"Var": variable}, "right": {"Value": {"__entity": entity}}}
            conditions.append({"==" if scope["op"] == "==" else "in": sides})
    return conditions


def nodes_in(expressions: list[Json]) -> Iterator[tuple[str, Json]]:
    """The operator and operands of every expression, at any depth."""
    pending = list(expressions)
    while pending:
        ((operator, operands),) = pending.pop().items()
        yield operator, operands
        if isinstance(operands, list):
            pending += operands
        elif operator not in ("Value", "Var"):
            pending += [operand for operand in operands.values() if isinstance(operand, dict)]


def entities_in(expressions: list[Json]) -> Iterator[tuple[str, str]]:
    """The type and id of each entity that is written out."""
    for operator, value in nodes_in(expressions):
        if operator == "Value" and isinstance(value, dict) and "__entity" in value:
            yield value["__entity"]["type"], value["__entity"]["id"]


def _choices(expression: Json) -> list[Json]:
    """What it may come to, seen through each `if` and each field of a record."""
    if branches := expression.get("if-then-else"):
        return _choices(branches["then"]) + _choices(branches["else"])
    if not (read := expression.get(".")):
        return [expression]
    found: list[Json] = []
    for holder in _choices(read["left"]):
        if "Record" in holder:
            found += _choices(holder["Record"][read["attr"]]) if read["attr"] in holder["Record"] else ()
        else:
            # An entity that is written out has attributes only if it is the request's.
            found.append({".": {**read, "left": holder if "Var" in holder else {"Var": "resource"}}})
    return found


def _parts(expression: Json) -> tuple[set[str], set[str]]:
    """What it may come to or hold: subjects like `resource.name`, with "" for any other, and texts."""
    subjects, texts, pending = set(), set(), _choices(expression)
    for part in pending:
        if isinstance(part.get("Value"), str):
            texts.add(part["Value"])
        elif "Set" in part or "Record" in part:
            members = part["Set"] if "Set" in part else part["Record"].values()
            pending += (each for member in members for each in _choices(member))
        else:
            subjects.add(_subject(part) or "")
    return subjects, texts


def attributes_read(conditions: list[Json]) -> tuple[str, ...]:
    """The attributes of the principal, the resource and the context that the policy reads."""
    reads = (_choices({".": operands}) for operator, operands in nodes_in(conditions) if operator == ".")
    return tuple(sorted({name for read in reads for each in read if "." in (name := _subject(each) or "")}))


def compared_in(conditions: list[Json]) -> Iterator[tuple[str, str, set[str], bool]]:
    """Each test of a subject: the operator, the subject, the texts sought, and whether those are all."""
    for operator, operands in nodes_in(conditions):
        if operator in _COMPARISONS:
            sides = _parts(operands["left"]), _parts(operands["right"])
            for (subjects, _), (others, texts) in (sides, sides[::-1]):
                yield from ((operator, subject, texts, not others) for subject in subjects)
        elif operator == "like":
            pattern = "".join("*" if part == "Wildcard" else part["Literal"] for part in operands["pattern"])
            yield from ((operator, subject, {pattern}, True) for subject in _parts(operands["left"])[0])
        elif operator == "isEmpty":
            yield from ((operator, subject, set(), False) for subject in _parts(operands["arg"])[0])


def members_named(conditions: list[Json]) -> tuple[tuple[str, str], ...]:
    """Each text that is looked for in one of the resource's sets or among its tags, after the set's name."""
    found = set()
    for operator, subject, texts, _is_written_out in compared_in(conditions):
        variable, _, name = subject.partition(".")
        if variable == "resource" and (name in _SETS or operator not in ("==", "!=", "like")):
            found |= {(name or "tags", text) for text in texts}
    return tuple(sorted(found))


def exceptions_in(conditions: list[Json]) -> list[Json]:
    """The parts in which a true `in` might make the policy false: all but those joined by `&&` and `||`."""
    found, pending = [], list(conditions)
    while pending:
        ((operator, operands),) = (expression := pending.pop()).items()
        if operator in ("&&", "||"):
            pending += operands.values()
        elif operator != "in":
            found.append(expression)
    return found


def preconditions_of(conditions: list[Json]) -> tuple[Precondition, ...]:
    """Conditions without which the policy is false. One that may err has none: an error must be seen."""
    for operator, operands in nodes_in(conditions):
        if operator not in _TOTAL or (operator in (".", "getTag") and "Var" not in operands["left"]):
            return ()
    return tuple(precondition for condition in conditions for precondition in _preconditions(condition))


def _preconditions(expression: Json) -> list[Precondition]:
    ((operator, operands),) = expression.items()
    if operator == "&&":
        return _preconditions(operands["left"]) + _preconditions(operands["right"])
    if operator == "||":
        pairs = product(
            _preconditions(operands["left"])[:_MAX_PRECONDITIONS],
            _preconditions(operands["right"])[:_MAX_PRECONDITIONS],
        )
        return [tuple(dict.fromkeys(left + right)) for left, right in pairs][:_MAX_PRECONDITIONS]
    if operator == "." and (subject := _subject(expression)):
        return [(Term(subject, True),)]
    if operator == "like" and (subject := _subject(operands["left"])):
        substrings = "".join("\0" if part == "Wildcard" else part["Literal"] for part in operands["pattern"])
        return [(Term(subject, max(f"{EDGE}{substrings}{EDGE}".split("\0"), key=len), partial=True),)]
    if operator in ("==", "contains", "containsAny"):
        left, right = operands["left"], operands["right"]
        return _one_of(left, right) or _one_of(right, left)
    if operator == "containsAll":
        members = operands["right"].get("Set", ())
        return [each for member in members for each in _one_of(operands["left"], member)]
    if operator == "in":
        return _one_of(operands["left"], operands["right"])
    return []


def _one_of(variable: Json, constant: Json) -> list[Precondition]:
    subject = _subject(variable)
    values = [_value(member) for member in constant.get("Set", [constant])]
    terms = tuple(Term(subject, value) for value in values if subject and value is not None)
    return [terms] if terms and len(terms) == len(values) and subject not in _SUPPLIED_LATER else []


def _subject(expression: Json) -> str | None:
    """`resource`, `principal`, or an attribute of either or of the context."""
    if expression.get("Var") in ("principal", "resource"):
        return str(expression["Var"])
    variable: str | None = expression.get(".", {}).get("left", {}).get("Var")
    return variable and f"{variable}.{expression['.']['attr']}"


def _value(expression: Json) -> str | bool | None:
    value = expression.get("Value")
    if isinstance(value, dict) and "__entity" in value:
        return str(value["__entity"]["id"])
    # A request may leave out what is false.
    return value if isinstance(value, str) or value is True else None
