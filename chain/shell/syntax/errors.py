"""Parse errors, and the limits on a command's size."""

from chain.errors import InputError

MAX_LENGTH = 4_000_000
MAX_COMMANDS = 10_000
MAX_PIECES = 100_000
MAX_DEPTH = 48


class ShellSyntaxError(InputError):
    """Text that bash would refuse, or that it could read in more than one way."""


class ShellLimitError(InputError):
    """A command past a stated limit of size or nesting."""

    def __init__(self, excess: str) -> None:
        super().__init__(f"the command {excess}", hint="Split it into smaller commands.")


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ShellLimitError(f"nests more than {MAX_DEPTH} levels deep")
