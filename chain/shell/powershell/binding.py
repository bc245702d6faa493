"""The cmdlet data, and which of a command's arguments goes to which parameter."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from chain.shell.catalog import read_data
from chain.shell.powershell.heap import Value
from chain.shell.powershell.paths import DATA
from chain.shell.powershell.state import FALSE, TRUE, Argument
from chain.shell.powershell.syntax.tree import Block


class Parameter(NamedTuple):
    name: str
    #: None for a switch.
    role: str | None


class Cmdlet(NamedTuple):
    name: str
    #: By spelling, in lower case. None if its arguments are only data.
    parameters: Mapping[str, Parameter] | None = None
    positional: tuple[str, ...] = ()
    piped: str = ""
    does: tuple[str, ...] = ()
    handler: str = ""
    traits: frozenset[str] = frozenset()


Bound = dict[str, Value]


def data() -> dict[str, str]:
    lists: dict[str, str] = read_data(f"{DATA}/cmdlets.toml")["lists"]
    return lists


@cache
def cmdlets() -> dict[str, Cmdlet]:
    """By each name and alias, in lower case."""
    found: dict[str, Cmdlet] = {}
    for kind, handler in (("harmless", ""), ("passes_on", "objects.pass_on")):
        for entry in data()[kind].split():
            found |= dict.fromkeys(entry.lower().split("|"), Cmdlet(entry.split("|")[0], handler=handler))
    for names, table in read_data(f"{DATA}/cmdlets.toml")["cmdlets"].items():
        cmdlet = Cmdlet(
            "",
            _parameters(table["parameters"]) if "parameters" in table else None,
            tuple(table.get("positional", "").split()),
            table.get("piped", ""),
            tuple(table.get("does", "").split()),
            table.get("handler", ""),
            frozenset(table.get("traits", "").split()),
        )
        for entry in names.split():
            found |= dict.fromkeys(entry.lower().split("|"), cmdlet._replace(name=entry.split("|")[0]))
    return found


@cache
def _parameters(entries: str) -> dict[str, Parameter]:
    found: dict[str, Parameter] = {}
    for entry in entries.replace("PATH", data()["path"]).replace("FILTERS", data()["filters"]).split():
        names, takes_value, role = entry.partition("=")
        parameter = Parameter(names.split("|")[0], (role or "text") if takes_value else None)
        found |= dict.fromkeys(names.lower().split("|"), parameter)
    return found


def bind(cmdlet: Cmdlet, arguments: Sequence[Argument]) -> Bound | None:
    """None if PowerShell would refuse the arguments, or if a parameter is not in the data."""
    bound: Bound = {}
    loose: list[Value] = []
    rest = iter(arguments)
    for name, value in rest:
        if name is None:
            loose += [] if value == ("--",) else [value or ()]
            continue
        if not (parameter := _named(name, cmdlet.parameters or {}, _parameters(data()["common"]))):
            return None
        if value is None and parameter.role:
            following, value = next(rest, Argument("", None))
            if following is not None:
                return None
        bound[parameter.name] = (TRUE,) if value is None else value
    for name in cmdlet.positional:
        if name.endswith("..."):
            bound[name[:-3]] = bound.get(name[:-3], ()) + tuple(item for value in loose for item in value)
            loose = []
        elif loose and name not in bound:
            bound[name] = loose.pop(0)
    return None if loose else bound


def is_on(bound: Bound, name: str) -> bool:
    """A switch whose value is unknown counts as on."""
    return bound.get(name, ()) not in ((), (FALSE,))


def bind_block(block: Block, arguments: Sequence[Argument]) -> Bound:
    """What no parameter takes goes to `args`."""
    own = {
        each.name.lower(): Parameter(each.name, None if each.is_switch else "text")
        for each in block.parameters
    }
    bound: Bound = {}
    loose: list[Value] = []
    extra: list[Value] = []
    waiting = None
    for name, value in arguments:
        given = () if value is None else value  # An empty list keeps its identity.
        if name is None and waiting:
            bound[waiting], waiting = given, None
        elif name is None:
            loose.append(given)
            extra.append(loose[-1])
        elif parameter := _named(name, own):
            bound[parameter.name] = (TRUE,) if value is None else value
            waiting = parameter.name if value is None and parameter.role else None
        else:
            extra.append((f"-{name}", *given))
    for each, given in zip((p for p in own.values() if p.role and p.name not in bound), loose, strict=False):
        bound[each.name] = given
        extra.remove(given)
    return {"args": tuple(item for value in extra for item in value), **bound}


def _named(written: str, *tables: Mapping[str, Parameter]) -> Parameter | None:
    """A name may be cut short. A cmdlet's own parameters come before the common ones."""
    written = written.lower()
    for table in tables:
        if written in table:
            return table[written]
    for table in tables:
        if found := {parameter for spelling, parameter in table.items() if spelling.startswith(written)}:
            return found.pop() if len(found) == 1 else None
    return None
