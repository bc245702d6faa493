"""Loads a machine's policies, and notices when their files change."""

from collections.abc import Iterable, Sequence

from authz.policy.agent import Agent
from authz.policy.definitions import LayerName
from authz.policy.layers import PathLike, Source, find_sources, read_layers
from authz.policy.policies import Policies
from chain.errors import InputError


def load(agent: Agent, paths: Iterable[PathLike], *, baseline: bool, managed: bool) -> Policies:
    """The policies in the agent's folders and in `paths`. Raises InputError.

    The user may waive the baseline unless it is `managed`, which means that an admin turned it on.
    """
    try:
        return _Loaded(agent, tuple(paths), baseline, managed)
    except OSError as error:
        hint = "A policy that cannot be read is never skipped. Check the path and its permissions."
        raise InputError(f"cannot read `{error.filename}`: {error.strerror}", hint=hint) from None


class _Loaded(Policies):
    """Policies that remember their files."""

    def __init__(self, agent: Agent, paths: Sequence[PathLike], baseline: bool, managed: bool) -> None:
        self._given = paths
        sources = find_sources(agent, paths)
        self._stamps = _stamps(sources)
        owners: tuple[LayerName, ...] = ("managed", "given") if managed else ("managed", "given", "user")
        super().__init__(agent, read_layers(sources, baseline=baseline), owners)

    def stale(self) -> bool:
        try:
            return self._stamps != _stamps(find_sources(self.agent, self._given))
        except (OSError, InputError):
            return True


def _stamps(sources: Iterable[Source]) -> list[object]:
    statuses = ((source, source.path.stat()) for source in sources)
    return [(source, status.st_ino, status.st_size, status.st_ctime_ns) for source, status in statuses]
