"""A machine as it would be after some writes, for the model to read."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from authz.deploy.target import Target
from authz.deploy.transaction import SCRATCH, reported_as
from chain.files import Files


class _Overlay(Files):
    """The files under `staged` in front of another machine's, less those that are `gone`."""

    __slots__ = ("_base", "_gone", "_staged")

    def __init__(self, base: Files, staged: Path, gone: set[str]) -> None:
        super().__init__({"/": staged}, base.system)
        self._base = base
        self._staged = Files({"/": staged}, base.system)
        self._gone = gone

    def resolve(self, path: str) -> str:
        return self._base.resolve(path)

    def host_path(self, path: str) -> Path | None:
        try:
            real = self.resolve(path)
        except OSError:
            return None
        return self._holder(path).host_path(real)

    def read(self, path: str) -> bytes | None:
        return self._holder(path).read(self.resolve(path))

    def list(self, path: str, *, as_stored: bool = False) -> tuple[str, ...]:
        folder = self.resolve(path)
        names = dict.fromkeys((*self._base.list(folder, as_stored=as_stored), *self._staged.list(folder)))
        present = [name for name in names if f"{folder}/{name}" not in self._gone]
        return tuple(present if as_stored else sorted(present))

    def _holder(self, path: str) -> Files:
        path = self.resolve(path)
        is_new_folder = self._staged.is_dir(path) and not self._base.is_dir(path)
        return (
            self._staged if path in self._gone or self._staged.is_file(path) or is_new_folder else self._base
        )


def scratch_folder(workspace: Path | None) -> tempfile.TemporaryDirectory[str]:
    """For `after_writing`. In `workspace`, the next deployment deletes what a killed one leaves."""
    return tempfile.TemporaryDirectory(prefix=SCRATCH, dir=workspace)


def after_writing(target: Target, contents: Mapping[str, bytes | None], scratch: Path) -> Target:
    """`target` with these files written or, for None, removed. They are kept in `scratch`."""
    machine = target.machine
    resolved = {machine.files.resolve(path): content for path, content in contents.items()}
    with reported_as(scratch.parent):
        staged = Path(tempfile.mkdtemp(dir=scratch))
        for path, content in resolved.items():
            if content is not None:
                (file := staged / path.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
    gone = {path for path, content in resolved.items() if content is None}
    return target._replace(machine=machine._replace(files=_Overlay(machine.files, staged, gone)))
