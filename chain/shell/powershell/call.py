"""One use of a cmdlet, as its handler sees it."""

from chain.shell.invocation import Invocation
from chain.shell.powershell.binding import Bound, Cmdlet, is_on
from chain.shell.powershell.heap import Value, charge
from chain.shell.powershell.state import State


class CmdletCall:
    def __init__(
        self, state: State, cmdlet: Cmdlet, bound: Bound, items: Value | None, run: Invocation
    ) -> None:
        self.state, self.shell, self.cmdlet, self.bound, self.run = state, state.shell, cmdlet, bound, run
        #: What the pipeline gives it.
        self.items = items or ()

    def __getitem__(self, name: str) -> Value:
        return self.bound.get(name, ())

    def has(self, name: str) -> bool:
        return is_on(self.bound, name)

    def start(self, words: list[str], stdin: Value = ()) -> Value:
        """Follows the program that does the same, so that what holds for that one holds for the cmdlet."""
        charge(self.shell, 30 + 10 * len(words))
        context = self.run.inner_context()._replace(stdin="\n".join(stdin) + "\n" if stdin else None)
        return lines(self.shell.launch(words, context))

    def start_described(self) -> Value:
        """Follows the command in the data's `does`."""
        words = []
        for word in self.cmdlet.does:
            condition, _, word = word.rpartition("?")
            before, _, name = word.removesuffix("}").partition("{")
            if not condition or self.has(condition):
                words += [before + item for item in self[name]] if name else [word]
        return self.start(words, self["Value"] or (() if self.cmdlet.piped else self.items))


def lines(output: str) -> Value:
    """A program's output as items. One that is too long to be a list of names stays whole."""
    return tuple(output.splitlines()) if output.count("\n") < 64 else (output,)
