"""Restores a machine from a snapshot. Files are read from memory, so no path leads to this host."""

import errno
import os
import posixpath
import stat
import tempfile
from pathlib import Path

from authz.analysis.fleet.format import KEPT_FIELDS, Content
from authz.secrets import MARK
from chain.errors import InputError
from chain.files import Files, is_within
from chain.machine import Machine
from chain.settings.reading import MAX_SETTINGS_BYTES
from chain.versions import Version

#: For a file whose content was not saved. It is no text, and `diff` sees by the mark that it is unknown.
_WITHHELD = b"\xff" + MARK.encode()


class CodeStore(tempfile.TemporaryDirectory[str]):
    """A scratch folder for snapshots' mods and policies, which load from disk. Each is written once."""

    def __init__(self) -> None:
        super().__init__(prefix="lastword-")
        self._top = Path(self.name).resolve()
        self._written: dict[tuple[tuple[str, str], ...], Path] = {}

    def _folder_with(self, files: tuple[tuple[str, str], ...]) -> Path:
        """A folder that holds these texts, and no link, at their machine paths."""
        if files not in self._written:
            folder = Path(tempfile.mkdtemp(dir=self._top))
            for path, text in files:
                file = _under(folder, path)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(text.encode())
            self._written[files] = folder
        return self._written[files]

    def machine(self, content: Content) -> Machine:
        """The machine that `content` describes. It can be used while this store is open."""
        entries = content.entries.items()
        folder = self._folder_with(tuple((path, each.text or "") for path, each in entries if each.code))
        policies = self._folder_with(tuple((path, each.text or "") for path, each in entries if each.policy))
        return Machine(
            _SnapshotFiles(content, folder, policies),
            content.home,
            content.project,
            content.env,
            Version.parse(content.version),
            root=folder,
            **{field: getattr(content, field) for field in KEPT_FIELDS},
        )


def _under(folder: Path, path: str) -> Path:
    # On Windows, a name like `C:` would start a path afresh.
    if not (host := folder / path.lstrip("/")).is_relative_to(folder):
        raise InputError(f"the path `{path}` leads out of the snapshot", hint="Take the snapshot again.")
    return host


class _SnapshotFiles(Files):
    """Policies have a folder apart from mods, so that machines with their own still share their mods."""

    def __init__(self, content: Content, folder: Path, policy_folder: Path) -> None:
        super().__init__({}, content.system)
        self._entries, self._folder, self._policy_folder = content.entries, folder, policy_folder
        self._names = {} if content.system == "linux" else {path.lower(): path for path in content.entries}
        self._has_other_names = bool(self._names) or any(entry.target for entry in content.entries.values())
        self._real: dict[str, str] = {}
        self._policies = [path for path, entry in content.entries.items() if entry.policy]
        self._lacks_policies = not content.has_policies and any(
            "/lastword/" in path for path in content.entries
        )

    def resolve(self, path: str) -> str:
        if path not in self._real:
            self._real[path] = self._followed(path) if self._has_other_names else self.absolute(path)
        return self._real[path]

    def _followed(self, path: str) -> str:
        reached = "/"
        for name in self.absolute(path).split("/"):
            step = posixpath.join(reached, name) if name else reached
            step = self._names.get(step.lower(), step)
            reached = (entry.target or step) if (entry := self._entries.get(step)) else step
        return reached

    def host_path(self, path: str) -> Path | None:
        """Raises OSError for policies that were not saved, which must not be taken for none."""
        real = self.resolve(path)
        if self._lacks_policies and real.endswith("/lastword/policies"):
            raise OSError(errno.ENODATA, "a snapshot of lastword 0.1.0 holds no policies", path)
        if (entry := self._entries.get(real)) and entry.policy and entry.fault:
            raise OSError(errno.ENODATA, f"the snapshot lacks it ({entry.fault})", path)
        holds_policies = any(is_within(file, real) for file in self._policies) and not any(
            each.code and is_within(file, real) for file, each in self._entries.items()
        )
        return _under(self._policy_folder if holds_policies else self._folder, real)

    def stat(self, path: str) -> os.stat_result | None:
        if (entry := self._entries.get(self.resolve(path))) is None:
            return None
        size = MAX_SETTINGS_BYTES + 1 if entry.fault == "too-large" else len(entry.text or "")
        return os.stat_result((entry.mode, 0, 0, 1, entry.owner, entry.group, size, 0, 0, 0))

    def read(self, path: str) -> bytes | None:
        if (entry := self._entries.get(self.resolve(path))) is None:
            return None
        if entry.fault == "denied":
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
        if not stat.S_ISREG(entry.mode):
            raise OSError(errno.EINVAL, "Not a regular file", path)
        return _WITHHELD if entry.fault and not entry.policy else (entry.text or "").encode()

    def list(self, path: str, *, as_stored: bool = False) -> tuple[str, ...]:
        entry = self._entries.get(folder := self.resolve(path))
        if as_stored and entry and entry.order:
            return entry.order
        top = folder.rstrip("/") + "/"
        beneath = (path.removeprefix(top) for path in self._entries if path.startswith(top))
        return tuple(name for name in beneath if name and "/" not in name)
