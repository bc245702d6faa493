"""What the model and the person are told. Short: the model reads it in place of a tool's result."""

from collections.abc import Sequence

from authz.agents.config import SEAT_NAME
from authz.decision import NOBODY_TO_ASK, Verdict, Vote

SEAT_VOICE = "lastword: "
BACKSTOP_VOICE = "lastword backstop: "
#: What mods hear from `next` when the seat halts a call.
HALTED = "lastword: the call has not run, because a guard may have failed."

_SPEAKERS = {"policy": "The policy [{}]", "hook": "A {} hook", "mod": "The mod {}"}
_WAY_OUT = (
    " Tell the user to fix that mod or turn it off with /plugin, or if it is managed to tell their admin."
)
_MOST_VOTES = 3
_MOST_CHARACTERS = 600


def objections(verdict: Verdict) -> list[Vote]:
    """The votes behind a deny or an ask, other than Claude Code's own."""
    against = [vote for vote in verdict.votes if vote.decision != "allow" and vote.kind != "engine"]
    if all(vote.reason == NOBODY_TO_ASK for vote in against):
        return []
    deciding = [vote for vote in against if vote.decision == verdict.decision]
    # An ask that nobody can answer is behind the deny that it became.
    if [vote.kind for vote in deciding] in ([], ["mode"]):
        return against
    return [vote for vote in deciding if vote.reason != NOBODY_TO_ASK]


def reason_for(verdict: Verdict, voice: str = SEAT_VOICE) -> str:
    """Why a call is denied, or why the person is asked."""
    return voice + sentences(objections(verdict))


def sentences(votes: Sequence[Vote]) -> str:
    said = list(dict.fromkeys(map(_sentence, votes)))
    more = [f"And {len(said) - _MOST_VOTES} more."] if len(said) > _MOST_VOTES else []
    return " ".join(said[:_MOST_VOTES] + more)


def _sentence(vote: Vote) -> str:
    reason = vote.reason.strip()[:_MOST_CHARACTERS]
    verb = "denies it" if vote.decision == "deny" else "asks"
    match vote.kind:
        case "rule":
            return f"The permission rule {vote.source} {verb}."
        case "policy" | "hook" | "mod":
            speaker = _SPEAKERS[vote.kind].format(vote.source)
            return _closed(f"{speaker} {verb}: {reason}".removesuffix(": "))
        case "failure":
            way_out = "" if vote.source == SEAT_NAME or "/reload-plugins" in reason else _WAY_OUT
            return f"{vote.source}: {reason.rstrip('.')}, which counts as a deny.{way_out}"
        case "unheard":
            return _closed(f"{vote.source}: {reason}")
        case _:
            return _closed(reason if reason.startswith(vote.source) else reason[:1].upper() + reason[1:])


def _closed(sentence: str) -> str:
    return sentence if sentence.endswith((".", "!", "?")) else f"{sentence}."
