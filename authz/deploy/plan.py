"""A deployment as data: what is asked for, and the plan that would bring it about."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from authz.agents.claude.config import Config
from authz.deploy.target import Target
from chain.errors import Place
from chain.plugins.plugin import Placement

#: A folder's files by relative path: their content, or the host file to copy.
Tree = Mapping[str, bytes | Path]


class Options(NamedTuple):
    """What to deploy. With no `policies`, an earlier deployment's stay."""

    observe: bool = False
    baseline: bool = True
    policies: tuple[Path, ...] = ()
    #: The interpreter's path on the machine. Default: the one that runs lastword now.
    python: str | None = None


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
    #: The runtime folder afterwards; None if there is to be none.
    runtime: Tree | None = None
    runtime_changes: bool = False
    #: How the runtime would enforce, and the interpreter that would run it. None for a removal.
    config: Config | None = None
    python: str | None = None
    #: Folders that deploying made, which a removal takes away if they are empty.
    folders: tuple[str, ...] = ()
    #: The mods that would load afterwards, outermost first.
    chain: tuple[Placement, ...] = ()
    refusals: tuple[Notice, ...] = ()
    warnings: tuple[Notice, ...] = ()

    @property
    def changes(self) -> bool:
        return self.runtime_changes or any(write.changes for write in self.writes)
