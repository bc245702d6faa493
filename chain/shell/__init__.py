"""Shell commands as data: their syntax, what they do, and other ways to spell them."""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

from chain.files import Files
from chain.shell.facts import Access, Dialect, Facts, Fetch, Run, Watch
from chain.shell.gc_pause import GcPause

if TYPE_CHECKING:
    from chain.shell.interpreter import Interpreter

__all__ = ["Access", "Facts", "Fetch", "Run", "Watch", "facts_of"]


@cache
def _interpreter() -> "type[Interpreter]":
    """Those who need only the syntax do not pay for importing it."""
    from chain.shell.interpreter import Interpreter

    return Interpreter


def facts_of(
    text: str,
    *,
    cwd: str,
    home: str,
    project: str | None = None,
    env: Mapping[str, str] | None = None,
    files: Files | None = None,
    watch: Watch | None = None,
    powershell: bool = False,
    shell: Dialect | None = "bash",
) -> Facts:
    """What `text` would do in `cwd`, in `shell` or PowerShell. Nothing is run, and no text makes this raise.

    With `files`, links are followed and patterns are matched against what is there.
    With `watch`, each run has those variables and targets. With no `shell`, the facts of both are joined.
    """
    place = (cwd, home, project or cwd, env or {}, files, watch)
    with GcPause():
        interpreter = _interpreter()(*place)
        first = interpreter.facts_of(text, shell, powershell=powershell)
        if not interpreter.depends_on_dialect or first.refusal:
            return first
        second = _interpreter()(*place).facts_of(text, "zsh")
    if second.refusal:
        return second
    return Facts(
        tuple(dict.fromkeys(first.runs + second.runs)), tuple(dict.fromkeys(first.gaps + second.gaps))
    )
