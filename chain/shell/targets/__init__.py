"""What a program acts on, found as it would find it. The program data lists the sources, in order."""

from collections.abc import Container, Iterable, Iterator
from functools import partial

from chain.shell.catalog import function_named
from chain.shell.facts import Doubt, Run
from chain.shell.invocation import Invocation
from chain.shell.scope import Value
from chain.shell.targets import clouds, docker, git, kube
from chain.shell.targets.lookup import Lookup, Outcome, UnknownTargetError, entry, present

STORES = {**clouds.STORES, **docker.STORES, **git.STORES, **kube.STORES}


def with_targets(call: Invocation, run: Run, kinds: Container[str]) -> Run:
    """Adds those kinds of target to the run, then notes what it saves for later commands."""
    arguments, lookup = call.arguments, Lookup(call)
    tables = (*arguments.outer, arguments.program)
    certain: list[str] = []
    doubts: list[Doubt] = []
    for kind, sources in {kind: each for table in tables for kind, each in table.targets.items()}.items():
        if kind in kinds:
            outcomes = lookup.outcomes(partial(_find, kind, sources))
            always = set(outcomes[0].values).intersection(*(other.values for other in outcomes[1:]))
            certain += [f"{kind}={value}" for value in always if value]
            doubts += _doubts(kind, outcomes)
    if not call.context.remote and arguments.flags.isdisjoint(("--help", "-h", "-help")):
        for kind, sources in arguments.program.switches.items():
            _switch(lookup, kind, sources)
    return run._replace(targets=frozenset(certain), doubts=(*run.doubts, *doubts))


def _doubts(kind: str, outcomes: list[Outcome]) -> Iterator[Doubt]:
    if why := next(present(*(outcome.unknown for outcome in outcomes)), None):
        yield Doubt("targets", kind, why)
    elif len(outcomes) > 1:
        choices = tuple(tuple(present(*outcome.values)) for outcome in outcomes)
        yield Doubt("targets", kind, "it depends on which commands succeed", choices)


def _find(kind: str, sources: str, lookup: Lookup) -> Iterator[str]:
    """The values from the first source that has any."""
    for source in sources.split():
        found = False
        for value in _values(kind, source, lookup):
            found = True
            yield value
        if found:
            return


def _values(kind: str, source: str, lookup: Lookup) -> Iterable[str]:
    if source.startswith("-"):
        return present(lookup.option(source))
    if source.startswith("$"):
        values = list(present(*(lookup.variable(name[1:]) for name in source.split("|"))))
        return [lookup.choose(values)] if values else []
    if source.startswith("="):
        return [source[1:]]
    if source == "saved":
        return present(lookup.saved(kind, STORES[kind]))
    if source == "operand" and lookup.arguments.operands[:1] != ["-"]:
        return lookup.arguments.operands[:1]
    if source in ("operand", "unknown"):
        raise UnknownTargetError(f"an earlier `{lookup.call.name}` changes it")
    found: Iterable[str] = function_named("targets", source)(lookup)
    return found


def _switch(lookup: Lookup, kind: str, sources: str) -> None:
    """A switch is taken to succeed, as a `cd` is."""
    scope = lookup.call.shell.scope
    outcomes = lookup.outcomes(partial(_find, kind, sources))
    if outcomes == [Outcome(())]:
        return
    lookup.call.shell.switches += 1
    places = lookup.outcomes(lambda lookup: [STORES[kind].place(lookup)])
    for place in places:
        name = entry(kind, "".join(place.values))
        values: list[Value] = list(scope.choices(name)) if len(places) > 1 else []
        for outcome in outcomes:
            if why := outcome.unknown or place.unknown:
                values.append(("", why))
            else:
                values += [outcome.values[:1]] if outcome.values else scope.choices(name)
        scope.set(name, *dict.fromkeys(values))
