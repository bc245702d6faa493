"""Windows paths and PowerShell's drives, as the paths that facts hold: `C:\\Users` is `/c/Users`."""

import re

from chain import windows_paths
from chain.files import is_within
from chain.shell.state import Shell
from chain.shell.unknowns import MARK

DATA = "../powershell/data"

_FILE_SYSTEM = re.compile(r"(?i)^(?:[\w.]+[\\/])?filesystem::")
_DRIVE = re.compile(r"(?://[?.]/)?[A-Za-z]:")
_PROVIDER = re.compile(r"(?:[\w.]++[\\/])?(?=\w+::)(\w++)::|(\w\w++):(?!//)")
_CONVERTED = re.compile(r"/[a-z](/|$)")
#: An argument of a program, perhaps after `--flag=` or `@`, that can only be a path.
_PATH_ARGUMENT = re.compile(
    rf"([^\\/=@]*+(?:=@?|@))?((?:[A-Za-z]:[\\/]|~(?=[\\/]|$)|(?:\.\.?|/[^\\]*+|{MARK}\d+{MARK})\\).*)"
)
_RELATIVE = re.compile(r"[\w.-]++(?>\\[\w.*-]*+)++")


class Paths:
    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self.is_windows = shell.disk.is_windows

    def provider(self, path: str) -> str | None:
        """The drive, in lower case, if the path is no file: `env`, `hklm`, `function`."""
        found = _PROVIDER.match(path)
        name = found and (found[1] or found[2]).lower()
        return None if name in ("filesystem", "temp") else name

    def of(self, written: str) -> str:
        """The path that a cmdlet takes this for. It stays relative if it is."""
        written, shell = _FILE_SYSTEM.sub("", written), self._shell
        path = written.replace("\\", "/")
        if path[:2] in ("~", "~/"):
            path = shell.disk.home + path[1:]
        elif path[:5].lower() == "temp:":
            path = f"{self.variable('TEMP')}/{path[5:]}"
        elif self.is_windows:
            path = windows_paths.slashed(written, shell.cwd)
        elif _DRIVE.match(path):
            return shell.disk.as_windows_opens(windows_paths.slashed(path, shell.cwd))
        path = shell.disk.as_windows_opens(path) if self.is_windows else path
        return f"./{path}" if path.startswith("-") else path

    def in_argument(self, word: str) -> str:
        """A program's argument, with any Windows path in it converted."""
        if found := _PATH_ARGUMENT.fullmatch(word):
            return (found[1] or "") + self.of(found[2])
        return self.of(word) if self.is_windows and _RELATIVE.fullmatch(word) else word

    def variable(self, name: str) -> str:
        """A variable of the environment, or the usual value of one that names a folder."""
        shell, upper = self._shell, name.upper()
        if shell.scope.choices(name) == (None,):
            if upper in ("TEMP", "TMP") and not self.is_windows:
                return shell.inherited.get("TMPDIR", "/tmp")
            if upper in ("USERNAME", "PWD"):
                return shell.cwd if upper == "PWD" else shell.inherited["USER"]
            if (folder := shell.disk.windows_folders().get(upper)) is not None:
                return folder
        return shell.value(name)

    def check_deleted(self, path: str) -> None:
        """For an absolute path that goes with all beneath it. Policies can judge only a known one."""
        if path.startswith(MARK):
            self._shell.gap("a folder that is known only at run time is deleted")
        elif not self.is_windows and _CONVERTED.match(path) and not is_within(path, self._shell.project):
            self._shell.gap(
                "a folder is deleted on a Windows drive, where this machine's folders are not known"
            )
