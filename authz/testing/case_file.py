"""A mod's cases as data: reads `lastword.cases.json`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field, field_validator

from authz.analysis.calls import step_from
from authz.analysis.search import stock
from authz.analysis.search.setups import mod
from chain.errors import InputError, Place
from chain.mods.stubs import Stub
from chain.mods.stubs_file import FORMAT, Entry, Strict, read_checked
from chain.plugins import Placement
from chain.steps import Step, call_in
from chain.trace import Approver, Json

Expectation = Literal["stopped", "asks", "held", "runs", "no-objection"]

_EXAMPLE = (
    'Write it like {"format": 1, "cases": [{"name": "no publishing", "steps": '
    '[{"tool": "Bash", "input": {"command": "npm publish"}, "expect": "stopped"}]}]}.'
)
_START = ("managed", "user", "project", "local", "files", "approves", "mode", "approver", "env", "version")
_Settings = dict[str, Json] | str | None


class Case(NamedTuple):
    """One session, and what should become of its calls."""

    name: str
    place: Place
    #: Outermost first. Empty stands for the mod whose file it is.
    mods: tuple[Placement, ...]
    options: Mapping[str, Json]
    steps: tuple[tuple[Step, Expectation | None], ...]
    stubs: tuple[Stub, ...]
    is_quiet: bool
    #: Arguments of `Kit.chain`.
    start: Mapping[str, Json]


class CaseFile(NamedTuple):
    cases: tuple[Case, ...] = ()
    #: For every case, and for the search.
    stubs: tuple[Stub, ...] = ()


class _Step(Strict):
    tool: str = ""
    input: dict[str, Json] = Field(default_factory=dict)
    subagent: str = ""
    returns: Json = None
    fails: str = ""
    prompt: str = ""
    wait_ms: float = 0
    expect: Expectation | None = None


class _Mod(Strict):
    path: str = "."
    stock: str | None = None
    tier: Literal["prepend", "user", "append"] = "user"
    options: dict[str, Json] = Field(default_factory=dict)


class _Case(Strict):
    name: str = Field(min_length=1)
    steps: list[_Step] = Field(min_length=1)
    mods: list[_Mod] = Field(default_factory=list)
    options: dict[str, Json] = Field(default_factory=dict)
    stubs: list[Entry] = Field(default_factory=list)
    quiet: bool = False
    managed: _Settings | bool = None
    user: _Settings = None
    project: _Settings = None
    local: _Settings = None
    files: dict[str, str] | None = None
    approves: bool = False
    mode: Literal["manual", "default", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions"] = (
        "default"
    )
    approver: Approver = "person"
    env: dict[str, str] = Field(default_factory=dict)
    version: str = Field("", pattern=r"^\d{1,6}\.\d{1,6}\.\d{1,6}$")

    @field_validator("mods", mode="before")
    @classmethod
    def _text_is_a_path(cls, given: Json) -> Json:
        return (
            [{"path": each} if isinstance(each, str) else each for each in given]
            if isinstance(given, list)
            else given
        )


class _File(Strict):
    format: int = Field(default=FORMAT, ge=1)
    stubs: list[Entry] = Field(default_factory=list)
    cases: list[_Case] = Field(default_factory=list)


def read_cases(path: Path) -> CaseFile:
    """Raises InputError, naming the line."""
    file, place_of = read_checked(path, _File, "case file", _EXAMPLE)
    cases = []
    for number, case in enumerate(file.cases):
        place = place_of(("cases", number))
        steps = tuple(
            _step(step, place_of(("cases", number, "steps", at))) for at, step in enumerate(case.steps)
        )
        if not any(call_in(step) for step, _ in steps):
            raise InputError(f"the case `{case.name}` makes no call", hint=_EXAMPLE, place=place)
        mods = tuple(_mod(each, path.parent, place) for each in case.mods)
        start = {key: getattr(case, key) for key in _START if key in case.model_fields_set}
        cases.append(Case(case.name, place, mods, case.options, steps, _stubs(case.stubs), case.quiet, start))
    return CaseFile(tuple(cases), _stubs(file.stubs))


def _stubs(entries: Iterable[Entry]) -> tuple[Stub, ...]:
    return tuple(Stub(**dict(entry)) for entry in entries)


def _step(written: _Step, place: Place) -> tuple[Step, Expectation | None]:
    keys = written.model_fields_set
    if keys & {"prompt", "wait_ms"} and len(keys) > 1:
        raise InputError(
            "a step with `prompt` or `wait_ms` has no other key", hint="Make it two steps.", place=place
        )
    return step_from(written.model_dump(exclude_unset=True), place), written.expect


def _mod(written: _Mod, folder: Path, place: Place) -> Placement:
    try:
        if written.stock is None:
            return mod(folder / written.path, tier=written.tier, options=written.options)
        if (name := written.stock.replace("-", "_")) not in stock.__all__:
            raise InputError(
                f"there is no stock `{written.stock}`", hint=f"Give one of {', '.join(stock.__all__)}."
            )
        return mod(getattr(stock, name)(**written.options), tier=written.tier)
    except TypeError:
        raise InputError(f"these are not the options of the stock `{written.stock}`", place=place) from None
    except InputError as error:
        raise InputError(str(error), hint=error.hint, place=error.place or place) from None
