"""`replay --run-hooks`: whether the policies already stop all that each settings hook stops."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from authz.analysis.terminal import counted, plain, styled
from authz.decision import Verdict, strictest
from chain.errors import Place
from chain.run.settings_hooks import BLOCKS_NOTHING, deciding_hooks, hook_name
from chain.settings.documents import SettingsHook
from chain.trace import STRICTNESS, Json

#: A hook's name and where it is declared.
_Key = tuple[str, Place | None]
_Status = Literal["covered", "not-covered", "unknown", "idle"]

_COLOURS = {"covered": "green", "not-covered": "red", "unknown": "magenta", "idle": "dim"}
_WIDTH = 100


class Sample(NamedTuple):
    place: Place
    call: str
    reason: str


class HookTally:
    """For each hook: the calls that it stopped, those that the policies miss, and those left unanswered."""

    def __init__(self, samples: int) -> None:
        self._limit = samples
        self._counts: Counter[tuple[_Key, str]] = Counter()
        self._samples: dict[tuple[_Key, str], list[Sample]] = {}
        self._policies: dict[_Key, set[str]] = {}

    def count(self, verdict: Verdict, place: Place, shown: Callable[[str], list[str]]) -> None:
        """`shown` gives the call and a reason without their secrets."""
        hooks = [vote for vote in verdict.votes if vote.kind == "hook"]
        if not hooks:
            return
        policies = [vote for vote in verdict.votes if vote.kind == "policy"]
        is_whole = not any(vote.source == "decision-log" for vote in verdict.votes)
        # A hook hears a call twice if another rewrites it.
        for vote in {
            (v.source, v.place): v for v in sorted(hooks, key=lambda v: STRICTNESS[v.decision])
        }.values():
            key = (vote.source, vote.place)
            if vote.decision == "unknown" or vote.reason.endswith(BLOCKS_NOTHING) or not is_whole:
                kind = "unanswered"
            elif vote.decision == "allow":
                kind = "approved"
            elif STRICTNESS[strictest(policies)] < STRICTNESS[vote.decision]:
                kind = "missed"
            else:
                kind = "covered"
                stopping = (each.source for each in policies if each.decision != "allow")
                self._policies.setdefault(key, set()).update(stopping)
            self._counts[key, kind] += 1
            samples = self._samples.setdefault((key, kind), [])
            if kind in ("missed", "unanswered") and len(samples) < self._limit:
                samples.append(Sample(place, *shown(f"{vote.decision}: {vote.reason}")))

    def add(self, later: "HookTally", moved: Callable[[Place], Place]) -> None:
        self._counts += later._counts
        for key, names in later._policies.items():
            self._policies.setdefault(key, set()).update(names)
        for group, found in later._samples.items():
            samples = self._samples.setdefault(group, [])
            samples += [sample._replace(place=moved(sample.place)) for sample in found]
            del samples[self._limit :]

    def report(self, hooks: Iterable[SettingsHook]) -> list[Json]:
        """One entry for each of these hooks that can stop a call, and for each other that spoke."""
        declared = [(hook_name(hook), hook.place) for hook in deciding_hooks(hooks)]
        return [self._entry(key) for key in dict.fromkeys([*declared, *(key for key, _ in self._counts)])]

    def _entry(self, key: _Key) -> Json:
        covered, missed, unanswered, approved = (
            self._counts[key, kind] for kind in ("covered", "missed", "unanswered", "approved")
        )
        status: _Status = (
            "not-covered" if missed else "unknown" if unanswered else "covered" if covered else "idle"
        )
        name, place = key
        return {
            "hook": name,
            "file": place and place.file,
            "line": place and place.line,
            "status": status,
            "stopped": covered + missed,
            "missed": missed,
            "unanswered": unanswered,
            "approved": approved,
            "policies": sorted(self._policies.get(key, ())),
            "samples": [
                {"file": at.file, "line": at.line, "call": call, "reason": reason}
                for at, call, reason in self._samples.get((key, "missed" if missed else "unanswered"), ())
            ],
        }


def as_text(report: list[Json]) -> Iterator[str]:
    yield "\n" + styled("Do the policies stop all that each hook stops?", "bold")
    if not report:
        yield "No settings hook here can stop a call."
    for entry in report:
        status = styled(f"{entry['status']:<11}", _COLOURS[entry["status"]])
        place = styled(Place(entry["file"], entry["line"]), "dim")
        yield f"\n{status} {plain(entry['hook'], _WIDTH)}  {place}"
        yield f"  {plain(' '.join(_sentences(entry)))}"
        for sample in entry["samples"]:
            yield f"  {styled(Place(sample['file'], sample['line']), 'dim')}  {plain(sample['call'], _WIDTH)}"
            yield f"    {plain(sample['reason'])}"


def _sentences(entry: Json) -> Iterator[str]:
    stopped = counted(entry["stopped"], "call")
    if entry["missed"]:
        yield f"It stopped {stopped}. The policies miss {entry['missed']:,}, or only ask where it denies."
    elif entry["stopped"]:
        yield f"It stopped {stopped}, and so do the policies: {', '.join(entry['policies'])}."
    else:
        yield "It stopped none of these calls, so they cannot tell."
    if entry["unanswered"]:
        yield f"Its answer to {counted(entry['unanswered'], 'call')} is not known."
    if entry["approved"]:
        yield f"It also approved {counted(entry['approved'], 'call')}, which no policy can."
