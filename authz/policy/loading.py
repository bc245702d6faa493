"""Loads a machine's policies, and notices when their files change."""

from collections.abc import Iterable, Sequence

from authz.policy.layers import Source, find_sources, read_layers
from authz.policy.model import LayerName
from authz.policy.policies import Policies
from chain.errors import InputError
from chain.machine import Machine, PathLike


def load_policies(
    machine: Machine, paths: Iterable[PathLike] = (), baseline: bool = True, *, managed: bool = False
) -> Policies:
    """The machine's policies, with the Cedar files and folders in `paths`. Raises InputError.

    The user may waive the baseline unless an admin turned it on: `managed` says so, as does the
    managed `lastword` folder.
    """
    managed = managed or machine.files.exists(f"{machine.managed_dir}/lastword")
    try:
        return _Loaded(machine, tuple(paths), baseline, managed)
    except OSError as error:
        hint = "A policy that cannot be read is never skipped. Check the path and its permissions."
        raise InputError(f"cannot read `{error.filename}`: {error.strerror}", hint=hint) from None


class _Loaded(Policies):
    """Policies that remember their files."""

    def __init__(self, machine: Machine, paths: Sequence[PathLike], baseline: bool, managed: bool) -> None:
        self._given = paths
        sources = find_sources(machine, paths)
        self._stamps = _stamps(sources)
        owners: tuple[LayerName, ...] = ("managed", "given") if managed else ("managed", "given", "user")
        super().__init__(machine, read_layers(sources, baseline=baseline), owners)

    def stale(self) -> bool:
        try:
            return self._stamps != _stamps(find_sources(self.machine, self._given))
        except (OSError, InputError):
            return True


def _stamps(sources: Iterable[Source]) -> list[object]:
    statuses = ((source, source.path.stat()) for source in sources)
    return [(source, status.st_ino, status.st_size, status.st_ctime_ns) for source, status in statuses]
