"""Loads a machine's policies, and notices when their files change."""

from collections.abc import Iterable, Sequence

from authz.policy.agent import Agent
from authz.policy.definitions import LayerName
from authz.policy.layers import read_layers
from authz.policy.policies import Policies
from authz.policy.project import find_project
from authz.policy.sources import PathLike, Source, Unreachable, survey
from chain.errors import InputError


def load(
    agent: Agent, paths: Iterable[PathLike], *, baseline: bool, managed: bool, keep_broken: bool = False
) -> Policies:
    """The policies in the agent's folders and in `paths`. Raises InputError for a file that does not load.

    With `keep_broken` only a file in `paths` raises, and any other makes its layer ask or deny.
    The user may waive the baseline unless it is `managed`, which means that an admin turned it on.
    """
    policies = _Loaded(agent, tuple(paths), baseline, managed)
    for layer in policies.layers:
        if layer.errors and (layer.name == "given" or not keep_broken):
            raise layer.errors[0]
    return policies


class _Loaded(Policies):
    """Policies that remember their files."""

    def __init__(self, agent: Agent, paths: Sequence[PathLike], baseline: bool, managed: bool) -> None:
        self._given = paths
        project = find_project(agent.files, agent.home, agent.project)
        sources = survey(agent, project, paths)
        self._stamps = list(map(_stamp, sources))
        owners: tuple[LayerName, ...] = ("managed", "given") if managed else ("managed", "given", "user")
        super().__init__(agent, read_layers(sources, agent, baseline=baseline), owners, project)

    def stale(self) -> bool:
        agent = self.agent
        try:
            with agent.files.unchanging():
                project = find_project(agent.files, agent.home, agent.project)
                sources = survey(agent, project, self._given)
            return project != self.project or self._stamps != list(map(_stamp, sources))
        except InputError:
            return True


def _stamp(source: Source | Unreachable) -> object:
    if isinstance(source, Unreachable) or source.content is not None:
        return source
    try:
        status = source.path.stat()
    except OSError:
        return source
    return source, status.st_ino, status.st_size, status.st_ctime_ns
