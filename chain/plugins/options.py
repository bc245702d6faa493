"""A plugin's `userConfig`, and the options that its mod is given."""

from collections.abc import Mapping

from chain.shapes import (
    BOOLEAN,
    NUMBER,
    OPTION_VALUE,
    STRING,
    STRINGS,
    Fields,
    MapOf,
    Shape,
    ShapeError,
    one_of,
    shape_error,
)
from chain.trace import Json

_TYPES: Mapping[str, Shape] = {
    "string": STRING,
    "number": NUMBER,
    "boolean": BOOLEAN,
    "directory": STRING,
    "file": STRING,
}
USER_CONFIG = MapOf(
    Fields(
        {
            **dict.fromkeys(("required", "multiple", "sensitive"), BOOLEAN),
            **dict.fromkeys(("min", "max"), NUMBER),
            "default": OPTION_VALUE,
            "options": STRINGS,
        },
        {"type": one_of(*_TYPES), "title": STRING, "description": STRING},
    )
)


def options_for(fields: Mapping[str, Json], given: Mapping[str, Json]) -> dict[str, Json]:
    """The given values over the defaults. A value that is not one of a field's choices counts as unset."""
    if not fields:
        return {}
    defaults = {
        name: f.get("default", "") for name, f in fields.items() if "default" in f or not f.get("required")
    }
    chosen = {name: v for name, v in given.items() if v in fields.get(name, {}).get("options", [v])}
    return {**defaults, **chosen}


def first_invalid_option(fields: Mapping[str, Json], options: Mapping[str, Json]) -> ShapeError | None:
    """The first invalid option, for which Claude Code does not load the mod."""
    for name, field in fields.items():
        value = options.get(name, "")
        if value == "":
            if field.get("required"):
                return ShapeError((name,), "is required")
        elif field.get("multiple") and field["type"] == "string" and isinstance(value, list):
            continue
        elif fault := shape_error(_TYPES[field["type"]], value, (name,)):
            return fault
        elif field["type"] == "number" and not field.get("min", value) <= value <= field.get("max", value):
            return ShapeError((name,), f"is {value}, which is out of range")
    return None
