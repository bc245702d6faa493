"""Replays a recorded scenario on a binary, and says how the binary differs from the recording."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from chain.errors import InputError
from chain.live.sandbox import observe
from chain.live.scenario import Scenario
from chain.live.script import Script, ScriptedCall
from chain.trace import Json
from chain.versions import Version


class Change(NamedTuple):
    """One difference, in `starts`, in the `chain`, or in the `outcome` of `call`."""

    kind: str
    recorded: Json
    seen: Json
    call: ScriptedCall | None = None


class Replay(NamedTuple):
    """A scenario's fresh recording, beside that of release `against`, if it has any."""

    scenario: Scenario
    recording: Mapping[str, Json]
    against: Version | None
    changes: list[Change]


def replay(scenario: Scenario, claude: str | Path, release: Version) -> Replay:
    """Play a scenario, and compare with its latest recording up to `release`, else its earliest."""
    recordings = {Version.parse(key): value for key, value in scenario.get("recorded", {}).items()}
    earlier = [version for version in recordings if version <= release]
    against = max(earlier) if earlier else min(recordings, default=None)
    try:
        seen = observe(scenario, claude)
    except InputError as error:
        raise InputError(f"scenario `{scenario['name']}`: {error}", hint=error.hint) from None
    if against is None:
        return Replay(scenario, seen.as_recorded({"chain": [], "outcomes": []}), None, [])
    recording = seen.as_recorded(recordings[against])
    return Replay(scenario, recording, against, list(compare(scenario, recordings[against], recording)))


def compare(scenario: Scenario, recorded: Mapping[str, Json], seen: Mapping[str, Json]) -> Iterator[Change]:
    """The differences between two recordings of one scenario."""
    if (started := recorded.get("starts", True)) != seen.get("starts", True):
        yield Change("starts", started, not started)
        return
    if recorded.get("chain") != seen.get("chain"):
        yield Change("chain", recorded.get("chain"), seen.get("chain"))
    if "outcomes" in recorded:
        calls = Script(scenario.get("calls", [])).calls
        for call, before, now in zip(calls, recorded["outcomes"], seen["outcomes"], strict=True):
            if before != now:
                yield Change("outcome", before, now, call)
