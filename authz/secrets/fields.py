"""What the place of a value in JSON says about it."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from authz.secrets.names import Hint, hint_of
from chain.errors import Place
from chain.trace import Json

#: Stands between a repeated key and its number.
REPEAT = "\ufdd2"
#: Anything beneath these may be a secret under any name.
_OPAQUE = r"(?i)env|environment|headers|variables|stringData|options|pluginConfigs|args|argv"
_ARGUMENTS = r"(?i)(?:arg[sv]|arguments|command|cmd|entrypoint)$"
_COMMAND = r"command|cmd|script|\w*Helper|\w*AuthRefresh|\w*CredentialExport"
#: In a form's field or a variable, one of these says what the value is.
_LABELS = (
    "name",
    "key",
    "Name",
    "Key",
    "label",
    "element",
    "selector",
    "field",
    "type",
    "id",
    "placeholder",
    "path",
)
_VALUES = ("value", "Value", "text", "values", "default")


class Leaf(NamedTuple):
    """A key, a string or a number."""

    value: str | float
    path: tuple[str, ...]
    hint: Hint = Hint.NONE
    is_key: bool = False
    #: The words of a list of arguments up to this one, the nearest few.
    after: tuple[str, ...] = ()

    @property
    def is_command(self) -> bool:
        return not self.is_key and bool(self.path and re.fullmatch(_COMMAND, self.path[-1]))


def leaves(value: Json, path: tuple[str, ...] = (), hint: Hint = Hint.NONE) -> Iterator[Leaf]:
    """In the order in which they are written."""
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        yield Leaf(value, path, hint)
    elif isinstance(value, Mapping):
        for key, member in value.items():
            name = re.sub(rf"{REPEAT}\d++$", "", key) if REPEAT in str(key) else str(key)
            yield Leaf(name, path, is_key=True)
            yield from leaves(member, (*path, name), max(min(hint, Hint.WEAK), _hint(value, name)))
    elif isinstance(value, list | tuple) and not isinstance(value, Place):
        is_words = type(value) is list and all(isinstance(each, str) for each in value)
        is_argv = is_words and bool(path and re.search(_ARGUMENTS, path[-1]))
        for at, member in enumerate(value):
            if is_argv:
                yield Leaf(
                    member, (*path, str(at)), hint, after=(*value[: min(at, 3)], *value[max(at - 2, 3) : at])
                )
            else:
                is_pair = is_words and len(value) == 2 and at == 1 and value[0].isidentifier()
                named = min(hint_of(value[0]), Hint.WEAK) if is_pair else Hint.NONE
                yield from leaves(member, (*path, str(at)), max(hint, named))


def _hint(holder: Mapping[str, Json], name: str) -> Hint:
    if name in _VALUES:
        labels = (label for key in _LABELS if isinstance(label := holder.get(key), str))
        # A label like `Password field` is about the value, though a name like `password_field` is not.
        hints = (
            hint_of(re.sub(r"(?i)[\W_]*(?:field|input|box|textbox)\W*$", "", each[-100:])) for each in labels
        )
        return Hint.STRONG if holder.get("sensitive") is True else max((Hint.WEAK, *hints))
    return hint_of(name) or (Hint.WEAK if re.fullmatch(_OPAQUE, name) else Hint.NONE)
