"""The mods' options, the permission mode and the approver, as values that a search may change.

A probe holds them as stubs among its answers, so that they are varied, merged and shrunk as answers are.
"""

import re
from collections.abc import Iterable, Iterator, Mapping

from authz.analysis.search.results import APPROVER, MODE, OPTION, Order
from authz.analysis.search.stubs import NUMBERS
from chain.machine import Machine
from chain.mods.source import ModSource
from chain.mods.stubs import Stub
from chain.plugins import Plugin
from chain.plugins.options import first_invalid_option, options_for
from chain.trace import Json

#: Not `auto`, in which a classifier decides and the outcome is unknown.
_MODES = ("bypassPermissions", "acceptEdits", "plan", "dontAsk")


def alternatives(plugin: Plugin, source: ModSource, machine: Machine) -> Iterator[list[Stub]]:
    """For each setting that the mod may read, other values to start from. What the user chose stays."""
    text = "".join(source.files.values())
    for key, field in plugin.manifest.get("userConfig", {}).items():
        if key not in plugin.chosen_options:
            values = [each for each in _values(key, field) if each != plugin.options.get(key)]
            stubs = (Stub(OPTION, {"name": key}, value, mod=plugin.id) for value in values)
            yield [stub for stub in stubs if is_valid(plugin, stub)]
    if re.search("permission_mode|permissionMode", text):
        modes = [machine.permission_mode] if machine.permission_mode else _MODES
        yield [Stub(MODE, value=mode) for mode in modes]
    if re.search(r"\bisInteractive\b|\.(surface|approver)\b", text):
        approvers = ("none", "host") if machine.approver == "person" else [machine.approver]
        yield [Stub(APPROVER, value=approver) for approver in approvers]


def is_valid(plugin: Plugin, stub: Stub) -> bool:
    """Whether Claude Code would hand the mod this value of its option."""
    if stub.call != OPTION or stub.mod != plugin.id or not stub.when:
        return True
    key = stub.when["name"]
    fields, given = {key: plugin.manifest["userConfig"][key]}, {key: stub.value}
    return options_for(fields, given) == given and not first_invalid_option(fields, given)


def with_options(order: Order, stubs: Iterable[Stub]) -> Order:
    options: dict[str | None, dict[str, Json]] = {}
    for stub in stubs:
        if stub.call == OPTION and stub.when:
            options.setdefault(stub.mod, {}).setdefault(stub.when["name"], stub.value)
    return tuple(
        mod._replace(plugin=mod.plugin._replace(options={**mod.plugin.options, **options[mod.plugin.id]}))
        if mod.plugin.id in options
        else mod
        for mod in order
    )


def started_with(machine: Machine, stubs: Iterable[Stub]) -> Machine:
    for stub in reversed(list(stubs)):
        if stub.call == MODE:
            machine = machine._replace(permission_mode=stub.value)
        elif stub.call == APPROVER:
            machine = machine._replace(approver=stub.value)
    return machine


def _values(key: str, field: Mapping[str, Json]) -> Iterable[Json]:
    if field["type"] == "boolean":
        return True, False
    if field["type"] == "number":
        return field.get("min", 0), *(min(number, field.get("max", number)) for number in NUMBERS)
    texts = field.get("options", [f"some-{key}"])
    return [[text] for text in texts] if field.get("multiple") else texts
