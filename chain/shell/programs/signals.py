"""Programs that signal processes."""

import re

from chain.shell.invocation import Invocation
from chain.shell.unknowns import AGENT, GROUP

#: Bash refuses a number that is no signal, but the `kill` program takes it for a group.
_NO_SIGNAL = re.compile(r"-(6[5-9]|[7-9][0-9]|[1-9][0-9]{2,})")


def kill(call: Invocation) -> None:
    """The first word with a dash is the signal. Any later one is a process group."""
    first, *targets = call.words[1:] or [""]
    signal = "TERM"
    if first in ("-l", "-L", "--list", "--table"):
        return
    if first in ("-s", "-n", "--signal") and targets:
        signal = targets.pop(0)
    elif first.startswith("-") and first != "--" and not _NO_SIGNAL.fullmatch(first):
        signal = first[1:]
    else:
        targets.insert(0, first)
    call.arguments.operands = targets = [target for target in targets if target != "--"]
    call.arguments.flags = {word for word in call.words[1:2] if word not in targets}
    groups = any(re.fullmatch(r"-(?![A-Za-z-]).+|0+", target.strip()) for target in targets)
    if signal != "0" and (groups or GROUP in call.shell.unknowns.origins(" ".join(targets)).labels):
        call.traits.add("signals-group")
    is_agent = AGENT in call.shell.unknowns.origins(" ".join(targets)).labels
    if signal != "0" and (is_agent or (call.shell.value("PPID") in targets)):
        call.traits.add("stops-agent")
    if "1" in targets and signal not in ("0", "1", "HUP") and not call.context.remote:
        call.traits.add("stops-machine")


def by_name(call: Invocation) -> None:
    """Signal 0 only tests whether a process is there, and sshd reloads on a hang-up."""
    signals = call.arguments.values("--signal")
    if signals == ["0"]:
        call.traits.difference_update(("signals-group", "stops-agent"))
    elif "sshd" in call.arguments.operands and set(signals) & {"HUP", "SIGHUP", "1"}:
        call.traits.discard("stops-agent")
