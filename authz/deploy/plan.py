"""A deployment as data: what is asked for, and the plan that would bring it about."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from authz.agents import CLAUDE
from authz.agents.config import Config
from authz.deploy.runtime.versions import Tree
from authz.deploy.target import Target
from chain.errors import Place
from chain.plugins.plugin import Placement
from chain.trace import Json

#: Files by their paths on the machine. None is no file.
Contents = dict[str, bytes | None]


class Options(NamedTuple):
    """What to deploy. With no `policies`, an earlier deployment's stay."""

    observe: bool = False
    baseline: bool = True
    policies: tuple[Path, ...] = ()
    #: Leave the runtime, the mode and the settings as they are.
    policies_only: bool = False
    #: The plan is for a bundle, and not for this machine.
    bundle: bool = False
    #: The machines' processor, and a Python for them. Default: those that run lastword now.
    processor: str | None = None
    runtime_from: Path | None = None
    #: Other agents that are deployed already keep their modes.
    agents: tuple[str, ...] = (CLAUDE,)


class Runtime(NamedTuple):
    """One version of the runtime, with the files beside `versions/` that lead to it."""

    name: str
    #: The pointer is last.
    files: Mapping[str, bytes]
    #: Gives the version's own files. None if they are in place already.
    build: Callable[[], Tree] | None


class Write(NamedTuple):
    """One file before and after. None is no file."""

    path: str
    before: bytes | None
    after: bytes | None
    #: A new file is then readable by its owner alone.
    private: bool = False

    @property
    def changes(self) -> bool:
        return self.before != self.after


class Notice(NamedTuple):
    """A reason to refuse, or something to know before going on."""

    id: str
    message: str
    fix: str
    place: Place | None = None


class Plan(NamedTuple):
    """Everything that a deployment or a removal would do. Making one changes nothing."""

    target: Target
    #: In the order of writing. Files that are already right are here too, for a bundle.
    writes: tuple[Write, ...] = ()
    #: None with `runtime_changes` removes it.
    runtime: Runtime | None = None
    runtime_changes: bool = False
    #: How the runtime would enforce, and the interpreter that would run it. None for a removal.
    config: Config | None = None
    python: str | None = None
    #: The managed settings afterwards as one document, for a profile or the registry.
    managed: Mapping[str, Json] | None = None
    #: Folders that deploying made, which a removal takes away if they are empty.
    folders: tuple[str, ...] = ()
    #: Files and folders of the runtime that only the agents being removed need.
    dropped: tuple[str, ...] = ()
    #: The mods that would load afterwards, outermost first.
    chain: tuple[Placement, ...] = ()
    refusals: tuple[Notice, ...] = ()
    warnings: tuple[Notice, ...] = ()

    @property
    def changes(self) -> bool:
        return self.runtime_changes or bool(self.dropped) or any(write.changes for write in self.writes)


def writes_of(target: Target, contents: Contents) -> tuple[Write, ...]:
    return tuple(Write(path, target.machine.files.read(path), after) for path, after in contents.items())
