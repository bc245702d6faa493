"""A real shell whose only programs are plain wrappers and stubs that record their arguments."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress

from chain.shell import facts_of
from tests.shell import generated

STUB = """#!/bin/sh
record=${0##*/}
for word; do record="$record\037$word"; done
printf '%s\036' "$record" >> "$RECORD"
"""


class Stubbed:
    def __init__(self, folder, shell):
        self.shell = shell
        self.folder, self.record, self.path = folder / "work", folder / "record", folder / "bin"
        self.folder.mkdir()
        self.path.mkdir()
        for name in generated.STUBS:
            (self.path / name).write_text(STUB)
            (self.path / name).chmod(0o755)
        for name in filter(shutil.which, generated.WRAPPERS):
            (self.path / name).symlink_to(shutil.which(name))

    def runs(self, text):
        """The words of each stub that ran."""
        self.record.write_text("")
        for file in self.folder.iterdir():
            file.unlink()
        env = {
            "PATH": str(self.path),
            "RECORD": str(self.record),
            "ZDOTDIR": str(self.path),
            "LC_ALL": "C.UTF-8",
        }
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(
            [self.shell, "-c", text], cwd=self.folder, env=env, process_group=0, **streams
        ) as shell:
            try:
                shell.communicate(timeout=2)
            except subprocess.TimeoutExpired:  # Damage can take the `break` out of a loop.
                with suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)
        records = self.record.read_text(errors="replace").split("\036")[:-1]
        return {tuple(record.split("\037")) for record in records}

    def facts(self, text):
        return facts_of(text, cwd=str(self.folder), home="/home/dev", shell=self.shell)


def predicts(run, words):
    """Whether the run has these words, where `${...}` stands for any text."""
    run = run._replace(words=(run.program, *run.words[1:]))
    if not any("${" in word for word in run.words):
        return run.words == words
    pattern = ".*".join(map(re.escape, re.split(r" ?\$\{[^}]*\} ?", " ".join(run.words))))
    return run.program == words[0] and re.fullmatch(pattern, " ".join(words), re.S) is not None
