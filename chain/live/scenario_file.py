"""Reads a user's scenarios, refusing any that could not be played as written."""

import json
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError, model_validator

from chain.errors import InputError, Place, check_format
from chain.files import read_limited
from chain.jsontext import dotted, parse
from chain.live.scenario import Scenario
from chain.live.script import Script
from chain.trace import Approver, Json, Outcome

FORMAT = 1
_HINT = "Write one scenario a line, as docs/reference/drift.md describes."

_Absolute = Annotated[str, StringConstraints(pattern=r"^/[^\x00]+$")]
_Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")]
_Release = Annotated[str, StringConstraints(pattern=r"^\d{1,6}\.\d{1,6}\.\d{1,6}$")]
_Settings = dict[str, Json] | str


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)


class _Mod(_Strict):
    origin: Literal["org", "market", "sideload"] = Field(alias="from")
    source: str
    manifest: dict[str, Json] = {}


class _Step(_Strict):
    tool: str = ""
    input: dict[str, Json] = {}
    effect: str = ""
    calls: list["_Step"] = []
    parallel: list["_Step"] = Field([], min_length=1)
    shell: str = ""
    say: str = ""

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        keys = self.model_fields_set
        is_call = keys - {"effect", "calls"} == {"tool", "input"}
        if not (is_call or keys in ({"parallel"}, {"shell"}, {"say"})):
            raise ValueError("a step has `tool` and `input`, or only `parallel`, `shell` or `say`")
        if not all(step.tool for step in self.parallel) or any(step.say for step in self.calls):
            raise ValueError("`parallel` holds only calls, and a subagent's steps hold no `say`")
        return self


class _Recording(_Strict):
    starts: bool = True
    chain: list[Annotated[list[str], Field(min_length=2, max_length=2)]] = []
    outcomes: list[Outcome] = []


class _Scenario(_Strict):
    format: Literal[1] = 1
    name: str
    managed: _Settings = ""
    user: _Settings = ""
    project: _Settings = ""
    local: _Settings = ""
    mods: dict[_Name, _Mod] = {}
    mcp: list[_Name] = []
    files: dict[_Absolute, Json] = {}
    links: dict[_Absolute, str] = {}
    flags: list[str] = []
    env: dict[str, str] = {}
    mode: str = "manual"
    approver: Approver = "host"
    person: Literal["yes", "no"] = "no"
    calls: list[_Step] = []
    tokens: int = Field(1, gt=0)
    setup: list[str] = []
    after: str = ""
    timeout: int = Field(90, gt=0, le=86_400)
    recorded: dict[_Release, _Recording] = {}

    @model_validator(mode="after")
    def _can_be_played(self) -> Self:
        if self.approver == "person" and any(step.say or step.parallel for step in self.calls):
            raise ValueError("with a person at the terminal, a step is neither `say` nor `parallel`")
        return self


def read_scenarios(path: Path) -> list[Scenario]:
    """The scenarios of a JSON Lines file. Raises InputError, naming the line."""
    try:
        lines = read_limited(path).decode("utf-8-sig").replace("\r\n", "\n").split("\n")
    except UnicodeDecodeError:
        raise InputError("the file is not UTF-8", hint="Save it as UTF-8.", place=Place(str(path))) from None
    scenarios: dict[str, Scenario] = {}
    for number, line in enumerate(lines, 1):
        if line.strip():
            scenario = _checked(line, place := Place(str(path), number))
            if scenarios.setdefault(scenario["name"], scenario) is not scenario:
                raise InputError(
                    f"the name `{scenario['name']}` is used twice", hint="Rename one.", place=place
                )
    if not scenarios:
        raise InputError("there is no scenario in the file", hint=_HINT, place=Place(str(path)))
    return list(scenarios.values())


def _checked(line: str, place: Place) -> Scenario:
    try:
        scenario: Scenario = parse(line)
        if isinstance(scenario, dict):
            check_format(scenario.get("format", FORMAT), FORMAT, place)
        _Scenario.model_validate(scenario)
    except json.JSONDecodeError as error:
        raise InputError(error.msg, hint=_HINT, place=place._replace(column=error.colno)) from None
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{dotted(first['loc']) or 'the line'}: {first['msg']}", hint=_HINT, place=place
        ) from None
    calls = len(Script(scenario.get("calls", [])).calls)
    for release, recording in scenario.get("recorded", {}).items():
        if not recording or len(recording.get("outcomes", range(calls))) != calls:
            message = f"the recording of {release} does not fit the scenario's {calls} calls"
            raise InputError(message, hint="Delete it, and record it again with --record.", place=place)
    return scenario
