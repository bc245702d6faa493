"""Computes the possible values of an expression without running it. Every branch counts as taken."""

import re
from collections.abc import Iterable, Iterator

from tree_sitter import Node

from chain.mods.source import syntax
from chain.mods.source.files import Binding, File, export_of, resolve
from chain.mods.source.mutations import Mutation, mutations_of
from chain.mods.source.syntax import field, parts, text
from chain.mods.source.values import Fields, Frame, Site, Value, Values, call_frame, frames_of

#: Expressions looked at for one hook, and how deep they may nest. Past either, a value is unknown.
_MAX_STEPS, _MAX_DEPTH = 5_000, 60
_SCALARS = frozenset({
    "binary_expression", "jsx_element", "jsx_self_closing_element", "number", "regex", "template_string",
    "unary_expression",
})  # fmt: skip
_CONSTANTS = {"true": True, "false": False, "null": None, "undefined": None}
_IDENTITY_CALLS = ("Promise.all", "Promise.resolve", "Object.freeze", "structuredClone")
#: Keys by which an object can stand for another.
_IMPLICIT_KEYS = ("__proto__", "then", "toJSON")
_COUNT = re.compile(r"(\w+ ?[-+] ?)?\d+")
_ELEMENT_METHODS = ("at", "find", "findLast", "get", "pop", "shift")


class Evaluator:
    """Evaluates the expressions of one hook."""

    def __init__(self, mutations: dict[Binding, list[Mutation]]) -> None:
        """`mutations` is a cache, which the evaluators of one mod share."""
        #: The objects, lists and results of `next` that the values so far depend on, and the keys read.
        self.containers: dict[Node, Value] = {}
        self.keys_read: set[str | None] = set()
        self._steps = 0
        self._open: set[Site] = set()
        self._spreading: set[Site] = set()
        self._changes = mutations
        self._known: dict[Site, Values] = {}

    def of(self, site: Site) -> Values:
        if site in self._known:
            return self._settled(self._known[site], {site})
        if site in self._open:
            return [Value("pending", site)]
        self._steps += 1
        if self._steps > _MAX_STEPS or len(self._open) > _MAX_DEPTH:
            return [Value("unknown", site)]
        self._open.add(site)
        found = [each for each in dict.fromkeys(self._evaluate(site)) if each[:2] != ("pending", site)]
        self._open.remove(site)
        self._steps += len(found)
        self._known[site] = found
        return found

    def _settled(self, values: Values, seen: set[Site]) -> Values:
        found: Values = []
        for value in values:
            if value.kind != "pending" or value.site not in self._known:
                found.append(value)
            elif value.site not in seen:
                seen.add(value.site)
                found += self._settled(self._known[value.site], seen)
        return found

    def _container(self, value: Value) -> Values:
        self.containers[value.site.node] = value
        return [value]

    def returned(self, frame: Frame) -> Values:
        """What a call of a function can return."""
        if frame.function is None:
            return []
        found = self._via(syntax.results_of(frame.function), frame)
        return found + ([Value("unknown", Site(frame.function, frame))] if frame.function.has_error else [])

    def fields(self, value: Value) -> Fields:
        own: dict[str, Values] = {}
        spread: Values = []
        site = value.site
        if site.node.type != "object":
            return Fields({str(value.constant): self._field(site, "right")}, [])
        for part in parts(site.node):
            name = part if part.type == "shorthand_property_identifier" else field(part, "key")
            key = syntax.key_name(name or field(part, "name"))
            if part.type == "spread_element":
                self._spread(self._via(parts(part), site.frame), own, spread)
            elif key is None or key in _IMPLICIT_KEYS or syntax.is_accessor(part):
                self._spread([Value("unknown", site.at(part))], own, spread)
            else:
                own[key] = self.of(site.at(field(part, "value") or part))
        return Fields(own, spread)

    def member(self, values: Values, key: str | None, site: Site) -> Values:
        """A member of each value; with no key, any member."""
        found: Values = []
        for value in values:
            if value.kind in ("event", "next-result", "next"):
                found.append(value._replace(path=(*value.path, key)))
            elif value.kind == "object" and self._steps <= _MAX_STEPS:
                self.keys_read.add(key)
                own, spread = self.fields(value)
                inside = [each for name, held in own.items() if key in (name, None) for each in held]
                found += [each._replace(route=(*value.route, *each.route)) for each in inside]
                found += [] if key in own else self.member(spread, key, site)
            elif value.kind == "list" and (key is None or key.isdecimal()) and not _is_entry(value.site.node):
                found += self._elements(value.site, key)
            elif value.kind == "file" and key:
                found += self._resolved(export_of(value.site.frame.file, key), site)
            elif not (value.kind == "constant" and value.constant is None):
                found.append(Value("unknown", site))
        return found

    def _spread(self, values: Values, own: dict[str, Values], spread: Values) -> None:
        """Adds what may be spread into an object. Any of it may replace a key, or leave it as it was."""
        earlier = len(spread)
        for value in values:
            self._steps += 1
            if value.kind == "object" and value.site in self._spreading:
                continue
            if value.kind == "object" and self._steps <= _MAX_STEPS:
                self._spreading.add(value.site)
                inner = self.fields(value)
                self._spreading.remove(value.site)
                for key, held in inner.own.items():
                    before = own[key] if key in own else self.member(spread[:earlier], key, value.site)
                    own[key] = [*before, *held]
                spread += inner.spread
            elif value.kind != "constant":
                is_followed = value.kind not in ("object", "pending")
                spread.append(value if is_followed else value._replace(kind="unknown"))
        for key in own if spread[earlier:] else ():
            own[key] = [*own[key], *self.member(spread[earlier:], key, values[0].site)]

    def _elements(self, site: Site, index: str | None) -> Values:
        if site.node.type == "call_expression":
            return self._via(syntax.arguments(site.node)[_is_entry(site.node) :], site.frame)
        found: Values = []
        items = parts(site.node) if site.node.type == "array" else []
        is_fixed = index is not None and not (
            syntax.has_token(site.node, "spread_element") or syntax.has_holes(site.node)
        )
        for item in (each for at, each in enumerate(items) if not is_fixed or str(at) == index):
            if item.type == "spread_element":
                found += self.member(self._via(parts(item), site.frame), None, site)
            else:
                found += self.of(site.at(item))
        return found

    def _via(self, nodes: Iterable[Node | None], frame: Frame) -> Values:
        sites = [Site(node, frame) for node in nodes if node]
        return [value._replace(route=(site, *value.route)) for site in sites for value in self.of(site)]

    def _field(self, site: Site, name: str) -> Values:
        return self.of(site.at(node)) if (node := field(site.node, name)) else []

    def _evaluate(self, site: Site) -> Values:
        node, frame = syntax.bare(site.node), site.frame
        site, kind = site.at(node), node.type
        if (string := syntax.string_value(node)) is not None:
            return [Value("constant", site, string)]
        if kind in _CONSTANTS:
            return [Value("constant", site, _CONSTANTS[kind])]
        if kind in syntax.FUNCTIONS:
            return [Value("function", site)]
        match kind:
            case "identifier" | "shorthand_property_identifier":
                return self._resolved(resolve(frame.file, node), site)
            case "object":
                return self._container(Value("object", site))
            case "array":
                return self._container(Value("list", site))
            case "await_expression" | "sequence_expression" | "yield_expression":
                return self._via(parts(node)[-1:], frame)
            case "assignment_expression":
                return self._field(site, "right")
            case "ternary_expression":
                return self._via([field(node, "consequence"), field(node, "alternative")], frame)
            case "binary_expression" if syntax.is_logical(node):
                left = None if syntax.has_token(node, "&&") else field(node, "left")
                return self._via([left, field(node, "right")], frame)
            case "member_expression" | "subscript_expression":
                return self.member(self._field(site, "object"), syntax.key_read(node), site)
            case "call_expression":
                return self._call(site)
            case "new_expression":
                return self._new(site)
        return [Value("scalar" if kind in _SCALARS else "unknown", site)]

    def _resolved(self, found: Binding | File | None, site: Site) -> Values:
        if found is None:
            return [Value("unknown", site)]
        if isinstance(found, File):
            return [Value("file", Site(found.root, Frame(found)))]
        file, declared = found
        frame = site.frame if file is site.frame.file else Frame(file)
        while frame.outer and not syntax.within(declared.scope, frame.function):
            frame = frame.outer
        values = self.of(Site(declared.value, frame)) if declared.value else []
        if declared.kind == "other" or (declared.kind == "parameter" and frame.function != declared.scope):
            return [Value("unknown", site)]
        if declared.kind == "parameter":
            for position, given in enumerate(frame.given[: declared.position + 1]):
                is_spread = isinstance(given, Site) and given.node.type == "spread_element"
                if is_spread or position == declared.position:
                    values = values + (self.of(given) if isinstance(given, Site) else given)
        for step in declared.steps:
            values = self.member(values, step, site)
        return [*values, *self._changed(found, frame)]

    def _changed(self, found: Binding, frame: Frame) -> Iterator[Value]:
        if found not in self._changes:
            self._changes[found] = list(mutations_of(*found))
        for kind, file, node, _, key in self._changes[found]:
            here = file is found.file and syntax.within(node, found.declared.scope)
            site = Site(node, frame if here else Frame(file))
            self._steps += 1
            if kind == "value":
                yield from self._via([node], site.frame)
            else:
                yield Value(kind, site, key)

    def _new(self, site: Site) -> Values:
        made, given = text(field(site.node, "constructor")), syntax.arguments(site.node)
        if made in ("Map", "Set", "WeakMap") and not given:
            return self._container(Value("list", site))
        if made != "Promise" or not given or given[0].type not in syntax.FUNCTIONS:
            return [Value("unknown", site)]
        found: Values = []
        settle = next(map(syntax.plain_name, syntax.parameters(given[0])), None)
        for use in site.frame.file.mentions(settle, field(given[0], "body") or given[0]) if settle else ():
            if call := syntax.call_of(use):
                found += self._via(syntax.arguments(call)[:1], site.frame)
            else:
                found.append(Value("unknown", site.at(use)))
        return found

    def _call(self, site: Site) -> Values:
        called, given = syntax.callee(site.node), tuple(map(site.at, syntax.arguments(site.node)))
        if called is None or not syntax.has_token(site.node, "arguments"):
            return [Value("unknown", site)]
        if text(called) == "structuredClone":
            self._container(Value("unknown", site))
        if given and text(called) in _IDENTITY_CALLS:
            return self.of(given[0])
        if given and text(called) in ("Promise.race", "Promise.any"):
            return self.member(self.of(given[0]), None, site)
        if text(called) == "Object.assign":
            return [value for each in given for value in self.of(each)]
        if called.type == "member_expression":
            method = text(field(called, "property"))
            if method in ("then", "catch", "finally"):
                return self._promise_result(method, self._field(site.at(called), "object"), given, site)
            if method in _ELEMENT_METHODS:
                holders = self._field(site.at(called), "object")
                if holders and all(holder.kind == "list" for holder in holders):
                    return [each for holder in holders for each in self._elements(holder.site, None)]
        return self._apply(self.of(site.at(called)), given, site)

    def _promise_result(self, method: str, earlier: Values, given: tuple[Site, ...], site: Site) -> Values:
        failure = [Value("unknown", site)]
        if method == "finally" or not given:
            return earlier
        first = self._apply(self.of(given[0]), (earlier if method == "then" else failure,), site)
        if method == "catch":
            return earlier + first
        return first + (self._apply(self.of(given[1]), (failure,), site) if given[1:] else [])

    def _apply(self, functions: Values, given: tuple[Site | Values, ...], site: Site) -> Values:
        found: Values = []
        for function in functions:
            if function.kind == "next" and function.path in ((), ("to",)):
                found += self._container(Value("next-result", site))
            elif function.kind != "function" or syntax.has_token(function.site.node, "*"):
                found.append(Value("unknown", site))
            elif not any(frame.function == function.site.node for frame in frames_of(site)):
                found += self.returned(call_frame(function, given, site))
            elif not _repeats_its_call(function.site.node, site.node):
                found.append(Value("unknown", site))
        return found


def _is_entry(added: Node) -> bool:
    """`map.set(key, value)`. `get` gives its value, but a loop gives a pair, which is not followed."""
    called = syntax.callee(added) if added.type == "call_expression" else None
    return called is not None and text(field(called, "property")) == "set"


def _repeats_its_call(function: Node, call: Node) -> bool:
    """Whether a function returns a call of itself with nothing new but a count, which adds no answer."""
    user = syntax.parent_expression(call)
    while user.type in ("await_expression", "ternary_expression"):
        user = syntax.parent_expression(user)
    names = map(syntax.plain_name, syntax.parameters(function))
    return user.type in ("return_statement", "arrow_function") and all(
        text(given) == name or _COUNT.fullmatch(text(given))
        for given, name in zip(syntax.arguments(call), names, strict=False)
    )
