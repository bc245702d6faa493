"""One session's permissions."""

from __future__ import annotations

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from chain.permissions import tools
from chain.permissions.checked import Checked
from chain.trace import Call, Json, Ruling

if TYPE_CHECKING:
    from chain.machine import Machine
    from chain.settings import Settings


class Permissions:
    """The rules and mode of one session, and the folder that its shell is in."""

    def __init__(self, machine: Machine, settings: Settings) -> None:
        self._machine, self._rules = machine, settings.rules
        mode = machine.permission_mode or "default"
        self.mode = "default" if mode == "manual" else mode
        #: Whether an ask that the `tool.check` chain leaves standing is denied with nobody asked.
        self.never_prompts = self.mode == "dontAsk"
        self.cwd = machine.project

    def removes(self, tool: str) -> Ruling | None:
        """The deny rule that takes `tool` from the model, so that no hook hears of its calls."""
        for rule in self._rules:
            if rule.decision == "deny" and rule.text in (tool, f"{tool}(*)"):
                return Ruling("rule", rule.text, "deny", "a deny rule removes the tool", rule.place)
        return None

    def rejects(self, call: Call) -> Ruling | None:
        """Why the tool turns the input away before any permission is checked, if it does."""
        return None

    def checked_input(self, call: Call) -> Mapping[str, Json]:
        """The input as `tool.check` sees it."""
        return tools.checked_input(call, self.cwd, self._machine.home)

    def is_read_only(self, call: Call) -> bool:
        """Whether the tool says that this input only reads."""
        return call.tool in ("Read", "Grep", "Glob")

    def fits(self, rule: str, call: Call) -> bool:
        """Whether one rule's text matches the call, as a settings hook's `if` is matched."""
        return rule == call.tool or fnmatchcase(f"{call.tool}({call.input.get('command')})", rule)

    def check(self, call: Call) -> Checked:
        """The engine's verdict, before `never_prompts` or auto mode's classifier has its turn."""
        found = [
            Ruling("rule", rule.text, rule.decision, "", rule.place)
            for decision in ("deny", "ask", "allow")
            for rule in self._rules
            if rule.decision == decision and self.fits(rule.text, call)
        ]
        if found:
            return Checked(found[0].decision, found[0], tuple(r for r in found if r.decision != "allow"))
        if self.mode == "bypassPermissions" or self.is_read_only(call):
            return Checked("allow", Ruling("mode", self.mode, "allow"))
        return Checked("ask", Ruling("mode", self.mode, "ask", "no rule allows it"))

    def ran(self, call: Call) -> None:
        """Note a call that ran: a `cd` lasts into later calls."""
