"""Coverage of the branches on which a mod objects to a call, or lets one through."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from authz.analysis.search.loaded_mod import LoadedMod
from authz.analysis.search.objections import answers_call
from authz.analysis.search.results import Order, Probe
from authz.analysis.search.runner import Run
from authz.analysis.search.seeds import handles_calls
from chain.errors import Place
from chain.mods.source import Capability, HookSource
from chain.mods.source.summary import Ability, Branch, Mark
from chain.mods.watching import Notes
from chain.run.tool_matchers import named_tools
from chain.trace import Trace

OBJECTING: tuple[Ability, ...] = ("deny", "ask")
LOOSENING: tuple[Ability, ...] = ("approve", "answer", "rewrite")


class Unreached(NamedTuple):
    hook: HookSource
    capability: Capability
    #: The innermost expression on the branch that no run came to.
    place: Place
    #: The branch was taken, but never for this one of its reasons.
    is_alternative: bool = False


class BranchCoverage:
    """Which of a mod's branches to these abilities some probe has taken."""

    def __init__(self, mod: LoadedMod, abilities: Collection[Ability]) -> None:
        self._mod = mod
        self._branches: list[tuple[HookSource, Branch]] = []
        self._taken: set[tuple[Mark, str]] = set()
        self._measured: set[tuple[str, str]] = set()
        counted: set[tuple[Mark, str]] = set()
        for hook in (
            each for each in (mod.source.hooks if mod.source else ()) if _judges_calls(each, mod.name)
        ):
            for branch in hook.handler.branches:
                if _counts(branch.capability, abilities) and not counted.issuperset(_steps(branch)):
                    counted.update(_steps(branch))
                    self._branches.append((hook, branch))

    def __len__(self) -> int:
        return sum(not branch.is_alternative for _, branch in self._branches)

    @property
    def left(self) -> list[Unreached]:
        found = []
        for hook, branch in self._branches:
            missed = [mark for mark, act in _steps(branch) if (mark, act) not in self._taken]
            if missed and (not branch.is_alternative or missed == [branch.marks[-1]]):
                found.append(Unreached(hook, branch.capability, missed[-1].place, branch.is_alternative))
        return found

    def note(self, run: Run, notes: Notes) -> None:
        if acts := acts_of(run.trace, self._mod.id):
            self._taken.update((mark, act) for mark in notes.marks for act in (*acts, "anything"))

    def measure(self, probes: Iterable[Probe], order: Order = ()) -> None:
        """Run those of these probes that are new, for as long as a branch is left."""
        setup = repr([each.plugin.options for each in order])
        fresh = (probe for probe in probes if (setup, repr(probe)) not in self._measured and self.left)
        for run, notes in self._mod.watched(order or self._mod.alone, fresh):
            self._measured.add((setup, repr(run.probe)))
            self.note(run, notes)


def acts_of(trace: Trace, mod: str) -> frozenset[str]:
    """What a mod did to a call, as abilities, with `fail` for a hook that failed."""
    acts: set[str] = set()
    for link in (link for link in trace.links if link.mod == mod):
        if link.failure:
            acts.add("fail")
        # A `.catch` that denies has failed closed. Any other answer may take the place of a deny.
        is_heeded = not link.failure or (link.caught and link.said and link.said.decision != "deny")
        if is_heeded and link.said and (link.said != link.heard or link.restated):
            approves = "answer" if answers_call(link) else "approve"
            acts.add(approves if link.said.decision == "allow" else link.said.decision)
        if link.rewrote:
            acts.add("rewrite")
    return frozenset(acts)


def _steps(branch: Branch) -> list[tuple[Mark, str]]:
    """A computed verdict is one branch, whatever it comes to, and a misshapen one comes to nothing."""
    capability = branch.capability
    act = "anything" if capability.computed or capability.expected_shape else capability.ability
    return [(mark, act) for mark in branch.marks]


def _counts(capability: Capability, abilities: Collection[Ability]) -> bool:
    """A result given after `next` changes what the model reads, and not whether the tool runs."""
    return capability.ability in abilities and (capability.ability != "answer" or capability.skips_next)


def _judges_calls(hook: HookSource, mod: str) -> bool:
    """A hook on a mod's own tool implements that tool."""
    named = named_tools(hook)
    return handles_calls(hook.pattern) and not (
        named and all(tool.startswith(f"mcp__{mod}__") for tool in named)
    )
