"""The packs that come with lastword. They are compiled ahead, so that loading them needs no Cedar.

`python -m authz.policy` compiles them again. A file that has changed since is compiled as it loads.
"""

import json
import os
import zlib
from functools import cache

import policies
from authz.policy.definitions import Policy, Term
from chain.errors import Place
from chain.trace import Json

FOLDER = os.path.dirname(policies.__file__)
SCHEMA = os.path.join(FOLDER, "schema.cedarschema")
COMPILED = os.path.join(FOLDER, "compiled.json")
#: How places in these files are shown, whichever folder lastword is installed in.
_PREFIX = "lastword:"


def names_in(group: str) -> list[str]:
    """The files of `builtin`, `baseline` or `optional`, without their suffix."""
    files = os.listdir(os.path.join(FOLDER, group))
    return sorted(name.removesuffix(".cedar") for name in files if name.endswith(".cedar"))


@cache
def pack(group: str, name: str) -> tuple[Policy, ...]:
    """The policies in one shipped file."""
    file, text = _read(group, name)
    compiled = _compiled().get(file)
    if compiled and compiled["checksum"] == zlib.crc32(text.encode()):
        return tuple(map(_restored, compiled["policies"]))
    from authz.policy.compiler import compile_policies

    return compile_policies(text, file)


def is_shipped(policy: Policy) -> bool:
    return policy.place.file.startswith(_PREFIX)


def compile_all() -> str:
    """What `compiled.json` should hold."""
    from authz.policy.compiler import compile_policies

    sources = [
        _read(group, name) for group in ("builtin", "baseline", "optional") for name in names_in(group)
    ]
    entries = {
        file: {"checksum": zlib.crc32(text.encode()), "policies": compile_policies(text, file)}
        for file, text in sources
    }
    lines = (f"{json.dumps(file)}: {json.dumps(entry)}" for file, entry in entries.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _read(group: str, name: str) -> tuple[str, str]:
    with open(os.path.join(FOLDER, group, f"{name}.cedar"), encoding="utf-8") as file:
        return f"{_PREFIX}{group}/{name}.cedar", file.read()


@cache
def _compiled() -> Json:
    with open(COMPILED, encoding="utf-8") as file:
        return json.load(file)


def _restored(fields: list[Json]) -> Policy:
    policy = Policy._make(tuple(field) if isinstance(field, list) else field for field in fields)
    preconditions = tuple(
        tuple(Term(*term) for term in precondition) for precondition in policy.preconditions
    )
    return policy._replace(
        place=Place(*policy.place),
        preconditions=preconditions,
        mentions=tuple((field, text) for field, text in policy.mentions),
        members=tuple((a, b) for a, b in policy.members),
    )
