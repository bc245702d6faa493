"""One side of a comparison: Claude Code's own set-up, lastword's deployment on it, and the policies."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from authz.agents import CLAUDE
from authz.agents.claude.policies import NOTHING_SUPPOSED, Supposed, load_policies
from authz.analysis.audit.context import Context
from authz.analysis.audit.deployment import Deployment, Served
from authz.analysis.audit.mcp_servers import servers_digest
from authz.analysis.check.installation import without_lastword
from authz.policy import Policies
from authz.policy.deployed import COPIES
from chain.plugins.lineup import line_up
from chain.settings.managed import holds_policy

#: At the top of a copy of a machine, or of a bundle.
_SYSTEM_FOLDERS = frozenset(("etc", "home", "opt", "root", "users", "library", "program files", "c", "c:"))


def policies_in(path: Path) -> list[Path]:
    """`path`, if it is a policy file or a folder that holds some and is no copy of a machine."""
    if not path.is_dir():
        return [path] if path.suffix.lower() in (".cedar", ".toml") else []
    if _SYSTEM_FOLDERS.intersection(each.name.lower() for each in path.iterdir() if each.is_dir()) and not (
        holds_policy(path) or any(map(is_policy, path.iterdir()))
    ):
        return []
    visible = (
        each
        for each in path.rglob("*")
        if not any(part.startswith(".") for part in each.relative_to(path).parts)
    )
    return [path] if any(map(is_policy, visible)) else []


def drafts_in(paths: Sequence[Path]) -> list[list[Path]]:
    """Each side's policies. Beside managed settings, one that leaves `policies/` is no longer deployed."""
    first = next(filter(holds_policy, paths), None)
    has_folder = first and policies_in(first / "policies") and not (first / "policies.toml").exists()
    return [policies_in(path / "policies" if has_folder and holds_policy(path) else path) for path in paths]


def is_policy(file: Path) -> bool:
    return file.suffix.lower() == ".cedar" or file.name.lower() in ("policies.toml", *COPIES)


class Recorded(NamedTuple):
    """What a snapshot says of its machine, beside the files that it holds."""

    deployment: Deployment
    mcp_servers: str


class Side:
    """`drafts` take the place of the managed policies, and `more` are added. Raises InputError.

    `context` is changed to describe the machine without lastword.
    `folder` holds the drafts, of settings or of policies.
    """

    def __init__(
        self,
        context: Context,
        drafts: Sequence[Path] | None = None,
        more: Sequence[str] = (),
        *,
        baseline: bool = True,
        suppose: Supposed = NOTHING_SUPPOSED,
        recorded: Recorded | None = None,
        folder: Path | None = None,
    ) -> None:
        self.context = context
        self.drafts, self._more, self._baseline, self._suppose = drafts, more, baseline, suppose
        bare = without_lastword(context.settings)
        # A draft can name the seat, and has no runtime to say more.
        named = Deployment("enforcing", managed=True) if bare != context.settings else Deployment("absent")
        self.deployment = recorded.deployment if recorded else context.deployment or named
        self.mcp_servers = recorded.mcp_servers if recorded else servers_digest(context.machine)
        self.is_snapshot, self.folder, self.written = recorded is not None, folder, context.settings
        if bare != context.settings:
            context.settings, context.lineup = bare, line_up(context.machine, bare)

    @property
    def served(self) -> dict[str, Served]:
        """By agent. Claude Code is always among them."""
        own = Served(CLAUDE, self.deployment.state, self.deployment.baseline)
        return {each.agent: each for each in (own, *self.deployment.others)}

    @property
    def counts_on_policies(self) -> bool:
        """Drafts are taken to be enforced, unless the machine says otherwise."""
        return self.deployment.state == "enforcing" or (
            self.deployment.state == "absent" and bool(self.drafts)
        )

    @cached_property
    def policies(self) -> Policies:
        return self.policies_for(self.served[CLAUDE])

    def policies_for(self, served: Served) -> Policies:
        found = load_policies(
            self.context.machine,
            [*(self.drafts or ()), *self._more],
            self._baseline and served.baseline,
            managed=self.drafts is not None or self.deployment.managed,
            keep_broken=True,
            suppose=self._suppose,
        )
        if self.drafts is None or all(layer.name != "managed" for layer in found.layers):
            return found
        layers = [layer for layer in found.layers if layer.name != "managed"]
        drafted = Policies(found.agent, layers, found.owners, found.project)
        drafted.time = found.time
        return drafted
