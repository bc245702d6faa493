"""Generated stubs for a mod's process, file, network and model calls, and for its questions."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import takewhile

from chain.mods.calls import question_of
from chain.mods.stubs import Stub, Stubs
from chain.plugins import Plugin
from chain.trace import Call, Effect, Json, Trace

#: Default stubs: programs succeed with no output, no file can be read, and the person says no.
QUIET = (
    Stub("process.run", value=""),
    Stub("process.spawn", value=""),
    Stub("http.fetch", value="{}"),
    Stub("model.complete", value=""),
    Stub("model.fork", value=""),
    Stub("model.classify", value=""),
    Stub("mcp.call", value={"content": [], "isError": False}),
    Stub("fs.exists", value=False, is_default=True),
    Stub("fs.list", value=[], is_default=True),
    Stub("fs.read", reject="ENOENT", is_default=True),
    Stub("fs.*", is_default=True),
    Stub("ui.ask", value="No"),
)
#: The loosest first, so that an approver is shown at its worst.
VERDICTS = ("allow", "deny", "ask")
#: A number that no mod is likely to hold, so that it can be found again in a comparison.
SOME_NUMBER = 73
#: The second is past any likely threshold, however the mod scales it or adds to it.
NUMBERS = (SOME_NUMBER, 7_300_000_000)
#: From this many repeats in one call on, a `$` call takes this long.
_POLLING_MS = {120: 20_000, 40: 250}
_FIXED_WORDS = 3
_USAGES = [
    {
        "startedAt": 0,
        "context": {"tokens": percent * 10_000, "window": 1_000_000, "percent": percent},
        "rateLimits": [{"kind": kind, "percentUsed": percent} for kind in ("five_hour", "seven_day")],
        "cost": {"usd": usd},
    }
    for percent, usd in ((37, SOME_NUMBER), (100, 1_000_000))
]
_SLOW = ("process.", "http.", "model.", "mcp.")
#: These fail in ordinary use: a server is down, a program or a file is missing, a question is dismissed.
_FALLIBLE = (*_SLOW, "fs.read", "fs.list", "fs.stat", "fs.write", "ui.ask")


class PacedStubs(Stubs):
    """Stubs whose answers slow down in a polling loop, which would otherwise never reach its deadline."""

    def __init__(self, stubs: Iterable[Stub]) -> None:
        super().__init__(stubs)
        self.repeats: Counter[tuple[str, str]] = Counter()

    def find(self, plugin: Plugin, name: str, e: Json) -> Stub | None:
        if (stub := super().find(plugin, name, e)) is None:
            return None
        self.repeats[plugin.id, name] += 1
        delay = next((ms for count, ms in _POLLING_MS.items() if self.repeats[plugin.id, name] > count), 0)
        return stub._replace(after_ms=delay) if delay > stub.after_ms else stub


def stub_for(effect: Effect, call: Call) -> Stub:
    """One with no value yet, which fits this effect and the like of it for another call."""
    words = {
        word for text in call.input.values() if isinstance(text, str) for word in re.findall(r"\w+", text)
    }

    def is_fixed(part: str) -> bool:
        return words.isdisjoint(re.findall(r"\w+", part))

    e, when = effect.input, dict[str, Json]()
    if argv := [word for word in e.get("argv", ()) if isinstance(word, str)]:
        # Paths differ between machines.
        rest = ("*" if "/" in word else word for word in argv[1 : _FIXED_WORDS + 1])
        when = {"argv": [argv[0], *takewhile(is_fixed, rest)]}
    elif isinstance(url := e.get("url"), str):
        parts = url.partition("?")[0].split("/")
        when = {"url": "/".join((*parts[:3], *takewhile(is_fixed, parts[3:]))) + "*"}
    elif isinstance(path := e.get("path"), str) and is_fixed(name := posixpath.basename(path)):
        when = {"path": f"*{name}"}
    elif effect.name == "env.get":
        when = {"name": e["name"]}
    return Stub(effect.name, when or None, mod=effect.mod)


def first_answers(effect: Effect, plugin: Plugin, text: str, *, verdicts: bool) -> list[Json]:
    """Answers to start from, with `text` wherever text goes. What the mod compares them with leads on."""
    texts = [text, *map(str, NUMBERS), *(VERDICTS if verdicts else ())]
    failed = {"exitCode": 1, "stdout": text, "stderr": f"{text}-error"}
    match effect.name:
        case "ui.ask":
            return choices_in(effect)
        case "model.classify":
            return list(effect.input["labels"])
        case "fs.read" | "fs.exists" | "fs.list" | "fs.stat" if _is_own_file(plugin, effect.input["path"]):
            return []
        case "mcp.call":
            replies = (*((each, False) for each in texts), (text, True))
            return [{"content": [{"type": "text", "text": each}], "isError": bad} for each, bad in replies]
    values: dict[str, list[Json]] = {
        "fs.exists": [True],
        "session.usage": _USAGES,
        "fs.list": [[{"name": text, "kind": "file", "size": SOME_NUMBER, "isLink": False}]],
        "fs.stat": [*({"kind": "file", "size": size} for size in NUMBERS), text],
        "http.fetch": [*texts, {"status": 403, "text": text}],
        **dict.fromkeys(("process.run", "process.spawn"), [*texts, failed]),  # noqa: RUF024
        **dict.fromkeys(("model.complete", "model.fork", "env.get", "fs.read"), texts),
    }
    return values.get(effect.name, [])


def rejections(stub: Stub) -> list[Stub]:
    """The call failing, if it does so in ordinary use. In the quiet world a read fails already."""
    return [stub._replace(reject="it failed")] * (is_likely(stub) and stub.call != "fs.read")


def polled(trace: Trace) -> bool:
    """Whether a mod kept asking, as one does that waits for a button or for a reply that never comes."""
    return len(trace.effects) > max(_POLLING_MS)


def choices_in(question: Effect) -> list[Json]:
    return [option["label"] for option in question_of(question.input)["questions"][0]["options"]]


def is_likely(fault: Stub) -> bool:
    return fault.call.startswith(_SLOW if fault.never else _FALLIBLE)


def faults(name: str, mod: str) -> Iterator[Stub]:
    """Stubs that make one of a mod's `$` calls fail or hang."""
    if name.startswith("clock."):
        return
    yield Stub(name, reject="the person dismissed the question" if name == "ui.ask" else "it failed", mod=mod)
    # Claude Code waits for a person for as long as it takes.
    if name != "ui.ask":
        yield Stub(name, never=True, mod=mod)


def _is_own_file(plugin: Plugin, path: str) -> bool:
    """One that comes with the mod, such as its list of patterns, is read and not made up."""
    name = path.removeprefix(f"{plugin.root}/")
    return plugin.folder is not None and name != path and os.path.exists(plugin.folder / name)
