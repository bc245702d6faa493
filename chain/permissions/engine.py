"""One session's permissions: each tool's own opinion, then whole-tool rules and the mode."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Literal

from chain.jsontext import lookup
from chain.machine import Machine
from chain.permissions import modes, tools
from chain.permissions.bash.shell import Shell
from chain.permissions.checked import Checked, Hold, Opinion, by_rule, strictest
from chain.permissions.rulebook import OBJECTIONS, Rulebook
from chain.permissions.skills import skill_opinions
from chain.permissions.validation import invalid_input
from chain.permissions.web import Web
from chain.permissions.workspace import BLOCK_READS, BLOCK_WRITES, Workspace
from chain.settings.model import Document, Rule, Settings
from chain.trace import STRICTNESS, Call, Json, Ruling
from chain.versions import Since


class Permissions:
    """The rules and mode of one session, and the folder that its shell is in."""

    def __init__(self, machine: Machine, settings: Settings) -> None:
        self._machine, self._settings = machine, settings
        version, options = machine.version, lookup(settings.effective, "permissions") or {}
        self.mode = modes.starting_mode(machine, settings)
        #: Whether an ask that the `tool.check` chain leaves standing is denied with nobody asked.
        self.never_prompts = self.mode == "dontAsk" or (
            version >= Since.DENY_INSTEAD_OF_PROMPTING and options.get("denyInsteadOfPrompting") is True
        )
        self.cwd = machine.project
        self._classifies = modes.uses_classifier(self.mode, settings)
        trusted = modes.trusts_project(machine)
        self._rulebook = Rulebook(
            modes.rules_in_use(settings, trusted=trusted, classifier=self._classifies), version
        )
        known = (BLOCK_READS, BLOCK_WRITES) if version >= Since.BLOCK_WRITES_OUTSIDE else (BLOCK_READS,)
        blocks = frozenset(block for block in known if options.get(block) is True)
        self._workspace = Workspace(
            machine, self._rulebook, modes.added_directories(settings, trusted=trusted), blocks
        )
        self._shell = Shell(self._rulebook, self._workspace)
        self._conditions: dict[str, Permissions] = {}

    def removes(self, tool: str) -> Ruling | None:
        """Why the model is not offered `tool`, so that no hook hears of a call to it."""
        if tool in tools.RETIRED:
            return self._ruling(Opinion("deny", f"Claude Code no longer has the tool `{tool}`"))
        rule = self._rulebook.for_tool("deny", tools.ALIASES.get(tool, tool))
        if rule is None or tool == "EndConversation":
            return None
        return self._ruling(Opinion("deny", "the deny rule takes the tool from the model", rule))

    def rejects(self, call: Call) -> Ruling | None:
        """Why the tool turns the input away before it is checked, so that no mod's allow can help."""
        call = _canonical(call)
        if invalid := invalid_input(call, self.mode):
            return self._ruling(Opinion("deny", invalid))
        if call.tool not in ("Read", "Edit", "Write"):
            return None
        return next(map(self._ruling, self._path_denials(call.tool, [self._path(call)])), None)

    def fails(self, call: Call) -> Ruling | None:
        """The deny rule that the tool applies itself as it starts, after `tool.check` has let it through."""
        if _canonical(call).tool == "Agent":
            kind = call.input.get("subagent_type", "general-purpose")
            for specifier, rule in self._rulebook.specified("deny", "Agent"):
                if specifier == kind:
                    return self._ruling(by_rule(rule, f"the agent `{kind}`"))
        return None

    def checked_input(self, call: Call) -> Mapping[str, Json]:
        """The input as `tool.check` sees it, with a file tool's path made absolute."""
        if call.tool in ("Read", *tools.EDITORS) and isinstance(
            call.input.get(field := tools.MAIN_FIELDS[call.tool]), str
        ):
            return {**call.input, field: self._machine.files.shown(self._path(call))}
        return call.input

    def is_read_only(self, call: Call) -> bool:
        """Whether the tool says that this input only reads."""
        if call.tool == "Bash":
            return self._shell.is_read_only(_text(call, "command"))
        return _canonical(call).tool in tools.READ_ONLY

    def fits(self, rule: str, call: Call) -> bool:
        """Whether one rule's text matches the call, as a settings hook's `if` is matched."""
        if rule not in self._conditions:
            only = Rule("deny", rule, "project", Document("project", ""), 0)
            self._conditions[rule] = Permissions(self._machine, self._settings._replace(rules=(only,)))
        alone = self._conditions[rule]
        alone.cwd = self.cwd
        # A hook is run whenever Claude Code cannot tell what a command holds.
        unread = (
            call.tool == "Bash"
            and rule.startswith("Bash(")
            and self._shell.read(_text(call, "command")).obstacle
        )
        return bool(unread or alone.check(call).rulings or alone.fails(call))

    def check(self, call: Call) -> Checked:
        """The engine's verdict, before `never_prompts` or auto mode's classifier has its turn."""
        call = _canonical(call)
        opinions = [
            *self._general_objections(call),
            *self._opinions(call, accepts_edits=self.mode == "acceptEdits"),
        ]
        objecting = {each.rule: each for each in reversed(opinions) if each.rule and each.decision != "allow"}
        rulings = sorted(
            map(self._ruling, reversed(objecting.values())), key=lambda each: -STRICTNESS[each.decision]
        )
        verdict = self._in_this_mode(call, strictest(opinions))
        is_planned_write = self.mode == "plan" and not self.is_read_only(call)
        asks = verdict.decision == "ask"
        return Checked(
            verdict.decision,
            self._ruling(verdict),
            tuple(rulings),
            pinned=asks
            and (
                call.tool in tools.INTERACTIVE
                or (is_planned_write and self._machine.version >= Since.PLAN_MODE_PINS_WRITES)
            ),
            outlasts_hooks=asks and verdict.hold > Hold.LOOSE,
            setting=verdict.setting,
            judged=self._judged(call, verdict) if asks and self._classifies else None,
        )

    def ran(self, call: Call) -> None:
        """Note a call that ran: a `cd` lasts into later calls."""
        if call.tool == "Bash" and call.agent is None and "cd" in (command := _text(call, "command")):
            self.cwd = self._shell.folder_after(command, self.cwd)

    @cached_property
    def _web(self) -> Web:
        return Web(self._rulebook, self._machine.version)

    def _general_objections(self, call: Call) -> Iterable[Opinion]:
        for decision in OBJECTIONS:
            if rule := self._rulebook.for_tool(decision, call.tool):
                yield by_rule(rule, f"every use of {call.tool}")
        for field, rule in self._rulebook.for_parameters(call):
            yield by_rule(rule, f"this `{field}`")

    def _opinions(self, call: Call, *, accepts_edits: bool) -> list[Opinion]:
        """The tool's own opinions, at least one."""
        tool = call.tool
        if tool == "Bash":
            return self._shell.opinions(_text(call, "command"), self.cwd, accepts_edits=accepts_edits)
        if tool in tools.READERS or tool in tools.EDITORS:
            return self._file_opinions(call, accepts_edits=accepts_edits)
        if tool == "WebFetch":
            return self._web.opinions(_text(call, "url"))
        if tool == "Skill":
            return skill_opinions(_text(call, "skill"), self._rulebook, self._machine)
        if tool == "PowerShell" and any(
            self._rulebook.specified(each, tool) for each in (*OBJECTIONS, "allow")
        ):
            return [Opinion("unknown", "PowerShell rules are not modelled")]
        if tool in tools.INTERACTIVE:
            return [Opinion("ask", f"{tool} puts a question to the person", hold=Hold.FIRM)]
        if tool in tools.UNPROMPTED:
            return [Opinion("allow", f"{tool} needs no rule")]
        return [Opinion("ask", f"no rule allows {tool}")]

    def _file_opinions(self, call: Call, *, accepts_edits: bool) -> list[Opinion]:
        workspace, writes = self._workspace, call.tool in tools.EDITORS
        paths = workspace.spellings(self._path(call))
        return [
            *self._path_denials(call.tool, paths),
            *workspace.objections("ask", "Edit" if writes else "Read", paths),
            workspace.writing(paths, accepts_edits=accepts_edits) if writes else workspace.reading(paths),
        ]

    def _path_denials(self, tool: str, paths: Iterable[str]) -> list[Opinion]:
        found = self._workspace.objections("deny", "Edit", paths) if tool in tools.EDITORS else []
        if tool != "NotebookEdit":
            found += self._workspace.objections("deny", "Read", paths)
        if tool in ("Edit", "Write") and (rule := self._rulebook.for_tool("deny", "Read")):
            found.append(by_rule(rule, "every file, and what cannot be read cannot be changed"))
        return found

    def _in_this_mode(self, call: Call, opinion: Opinion) -> Opinion:
        if opinion.decision in ("deny", "unknown") or opinion.hold == Hold.FIRM:
            return opinion
        if self.mode == "plan" and call.tool in tools.EDITORS:
            return Opinion("ask", "plan mode approves no edit", hold=Hold.FIRM)
        if self.mode == "bypassPermissions":
            return Opinion("allow", "the mode asks for nothing")
        if opinion.hold == Hold.LOOSE and (rule := self._rulebook.for_tool("allow", call.tool)):
            return by_rule(rule, f"every use of {call.tool}")
        if (
            self._classifies
            and call.tool in ("Bash", "Agent")
            and opinion.decision == "allow"
            and not opinion.rule
        ):
            return Opinion("ask", "auto mode has its say on every command and agent that no rule allows")
        return opinion

    def _judged(self, call: Call, verdict: Opinion) -> Literal["allow", "unknown"] | None:
        if verdict.hold == Hold.FIRM:
            return None
        if call.tool in tools.READERS:
            return "allow"
        unasked = strictest(self._opinions(call, accepts_edits=self.mode == "auto")).decision == "allow"
        return "allow" if unasked and call.tool != "Agent" else "unknown"

    def _path(self, call: Call) -> str:
        path = _text(call, tools.MAIN_FIELDS[call.tool]).strip()
        if call.tool == "Glob" and (pattern := _text(call, "pattern")).startswith("/"):
            path = pattern.partition("*")[0]
        return self._workspace.locate(path, self.cwd)

    def _ruling(self, opinion: Opinion) -> Ruling:
        if rule := opinion.rule:
            return Ruling("rule", rule.text, opinion.decision, opinion.reason, rule.place)
        return Ruling("mode", self.mode, opinion.decision, opinion.reason)


def _canonical(call: Call) -> Call:
    return call._replace(tool=tools.ALIASES[call.tool]) if call.tool in tools.ALIASES else call


def _text(call: Call, field: str) -> str:
    """A mod's query is not validated, so a field may be missing or of another type."""
    return value if isinstance(value := call.input.get(field), str) else ""
