"""The shells of Windows. Their readers are imported late, since few commands start them."""

from chain.shell.invocation import Invocation


def powershell(call: Invocation) -> None:
    from chain.shell.powershell.command_line import run_powershell

    run_powershell(call)


def cmd(call: Invocation) -> None:
    from chain.shell.powershell.cmd import run_cmd

    if not call.name[-1].isdigit():  # It has no versions, so `cmd2` is another program.
        run_cmd(call)
