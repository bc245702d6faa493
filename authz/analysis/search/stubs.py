"""Generated stubs for a mod's process, file, network and model calls, and for its questions."""

import json
from collections.abc import Iterable, Iterator

from chain.mods.calls import question_of
from chain.mods.stubs import Stub
from chain.trace import Effect, Json

#: Default stubs: programs succeed with no output, no file can be read, and the person says no.
QUIET = (
    Stub("process.run", value=""),
    Stub("process.spawn", value=""),
    Stub("http.fetch", value="{}"),
    Stub("model.complete", value=""),
    Stub("model.fork", value=""),
    Stub("model.classify", value=""),
    Stub("mcp.call", value={"content": [], "isError": False}),
    Stub("fs.exists", value=False),
    Stub("fs.list", value=[]),
    Stub("fs.read", reject="ENOENT"),
    Stub("fs.*"),
    Stub("ui.ask", value="No"),
)
_GIVE_TEXT = ("process.run", "process.spawn", "http.fetch", "model.complete", "model.fork", "fs.read")
_REFUSALS = (
    "deny",
    json.dumps(
        {"decision": "deny", "verdict": "deny", "allow": False, "deny": True, "block": True, "reason": "no"}
    ),
)
_MOST_WORDS = 12


def alternative_answers(effects: Iterable[Effect], words: Iterable[str]) -> list[Stub]:
    """Other answers to the calls that a mod made, any of which might make it object."""
    texts = [*_REFUSALS, *list(words)[:_MOST_WORDS]]
    found: list[Stub] = []
    for effect in {(effect.name, effect.mod): effect for effect in effects}.values():
        found += (Stub(effect.name, value=value, mod=effect.mod) for value in _values(effect, texts))
    return found


def faults(name: str, mod: str) -> Iterator[Stub]:
    """Stubs that make one of a mod's `$` calls fail or hang."""
    if name.startswith("clock."):
        return
    yield Stub(name, reject="the person dismissed the question" if name == "ui.ask" else "it failed", mod=mod)
    # Claude Code waits for a person for as long as it takes.
    if name != "ui.ask":
        yield Stub(name, never=True, mod=mod)


def _values(effect: Effect, texts: list[str]) -> list[Json]:
    match effect.name:
        case "ui.ask":
            return [option["label"] for option in question_of(effect.input)["questions"][0]["options"]]
        case "model.classify":
            return list(effect.input["labels"])
        case "fs.exists":
            return [True]
        case "process.run" | "process.spawn":
            return [{"exitCode": 1}, {"exitCode": 2}, *texts]
        case "http.fetch":
            return [*texts, {"status": 403}]
    return list(texts) if effect.name in _GIVE_TEXT else []
