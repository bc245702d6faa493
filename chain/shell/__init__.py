"""Shell commands as data: their syntax, what they do, and other ways to spell them."""

from collections.abc import Mapping

from chain.files import Files
from chain.shell.facts import Access, Dialect, Facts, Fetch, Run, Watch
from chain.shell.gc_pause import gc_paused

__all__ = ["Access", "Facts", "Fetch", "Run", "Watch", "facts_of"]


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
    from chain.shell.interpreter import Interpreter  # Those who need only the syntax do not pay for it.

    def read(*, zsh: bool) -> Facts:
        return Interpreter(cwd, home, project or cwd, env or {}, files, watch).facts_of(
            text, powershell, zsh=zsh
        )

    with gc_paused():
        first = read(zsh=shell == "zsh")
        if shell or powershell or first.refusal:
            return first
        second = read(zsh=True)
    if second.refusal:
        return second
    return Facts(
        tuple(dict.fromkeys(first.runs + second.runs)), tuple(dict.fromkeys(first.gaps + second.gaps))
    )
