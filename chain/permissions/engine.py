"""One session's permissions: each tool's own opinion, then whole-tool rules and the mode."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Literal

from chain import tools
from chain.jsontext import lookup
from chain.machine import Machine
from chain.permissions import file_tools, modes
from chain.permissions.availability import why_unavailable
from chain.permissions.bash.tool import BashTool
from chain.permissions.checked import AskStrength, Checked, Opinion, by_rule, strictest
from chain.permissions.rulebook import OBJECTIONS, rulebook_of
from chain.permissions.skills import skill_opinions
from chain.permissions.validation import invalid_input
from chain.permissions.web import Web
from chain.permissions.workspace import Workspace
from chain.rule_syntax import parse_rule
from chain.settings.documents import Document, Rule, Settings
from chain.tools import canonical, text_of
from chain.trace import STRICTNESS, Call, Decision, Json, Ruling
from chain.versions import Since


class Permissions:
    """The rules and mode of one session, and the folder that its shell is in."""

    def __init__(self, machine: Machine, settings: Settings) -> None:
        self._machine, self._settings = machine, settings
        self.mode = modes.starting_mode(machine, settings)
        #: Whether an ask that the `tool.check` chain leaves standing is denied with nobody asked.
        self.never_prompts = self.mode == "dontAsk" or modes.denies_prompts(machine, settings)
        self.cwd = machine.project
        self._classifies = modes.uses_classifier(self.mode, settings)
        rules = tuple(modes.rules_in_use(settings, classifier=self._classifies))
        self._rulebook = rulebook_of(rules, machine.version)
        added = lookup(settings.effective, "permissions", "additionalDirectories") or ()
        added = (*added, *machine.added_dirs)
        self._workspace = Workspace(machine, self._rulebook, added, modes.blocks(machine, settings))
        self._bash = BashTool(self._rulebook, self._workspace)
        self._conditions: dict[str, Permissions] = {}

    def removes(self, tool: str) -> Ruling | None:
        """Why the model is not offered `tool`, so that no hook hears of a call to it."""
        self._note(Call(tool, {}))
        tool = tools.ALIASES.get(tool, tool)
        if (rule := self._rulebook.for_tool("deny", tool)) and tool != "EndConversation":
            return self._ruling(Opinion("deny", "the deny rule takes the tool from the model", rule))
        if absent := why_unavailable(tool, self._machine, self._rulebook):
            return self._ruling(Opinion("deny", absent))
        return None

    def rejects(self, call: Call) -> Ruling | None:
        """Why the tool rejects the input before it is checked, so that no mod's allow can help."""
        self._note(call)
        if invalid := invalid_input(canonical(call), self.mode):
            return self._ruling(Opinion("deny", invalid))
        return next(map(self._ruling, self._refusals(call)), None)

    def check(self, call: Call) -> Checked:
        """The engine's verdict, before `never_prompts` or auto mode's classifier is applied."""
        self._note(call)
        call = canonical(call)
        own = self._opinions(call, accepts_edits=self.mode == "acceptEdits")
        opinions = [*self._general_objections(call), *own]
        verdict = self._apply_mode(call, opinions)
        refusals = self._refusals(call) if call.tool in tools.EDITORS else ()
        objections = self._objections([*opinions, *refusals])
        if verdict.decision != "ask":
            return Checked(verdict.decision, self._ruling(verdict), objections, setting=verdict.setting)
        return Checked(
            "ask",
            self._ruling(verdict),
            objections,
            setting=verdict.setting,
            pinned=self._is_pinned(call),
            outlasts_hooks=verdict.strength > AskStrength.LOOSE,
            judged=self._classifier_result(call, verdict) if self._classifies else None,
        )

    def fails(self, call: Call) -> Ruling | None:
        """The deny rule that the tool applies itself as it starts, after `tool.check` has let it through."""
        if canonical(call).tool == "Agent":
            kinds = tools.agent_types(call)
            for specifier, rule in self._rulebook.specified("deny", "Agent"):
                if specifier in kinds:
                    return self._ruling(by_rule(rule, f"the agent `{specifier}`"))
        return None

    def decision(self, call: Call) -> Decision:
        """The decision on a call when there are no hooks or mods."""
        if self.removes(call.tool) or self.rejects(call) or self.fails(call):
            return "deny"
        return self.check(call).decision

    def ran(self, call: Call) -> None:
        """Note a call that ran: a `cd` lasts into later calls, and so does what is learnt of the shell."""
        self._bash.has_run |= call.tool == "Bash"
        if call.tool == "Bash" and call.agent is None:
            self.cwd = self._bash.folder_after(text_of(call, "command"), self.cwd)

    def checked_input(self, call: Call) -> Mapping[str, Json]:
        """The input as `tool.check` sees it, with a file tool's path made absolute."""
        if call.tool in ("Read", *tools.EDITORS) and text_of(call, field := tools.MAIN_FIELDS[call.tool]):
            return {**call.input, field: self._machine.files.shown(self._path(call))}
        return call.input

    def is_read_only(self, call: Call) -> bool:
        """Whether the tool says that this input only reads."""
        if call.tool == "Bash":
            return self._bash.is_read_only(text_of(call, "command"))
        return canonical(call).tool in tools.READ_ONLY

    def fits(self, rule: str, call: Call) -> bool:
        """Whether one rule's text matches the call, as a settings hook's `if` is matched."""
        tool, specifier = parse_rule(rule)
        if specifier is not None and tool != canonical(call).tool:
            return False
        if rule not in self._conditions:
            # An `if` names a path under the tool's own name, and matches commands as the first release did.
            is_path = specifier is not None and tool in tools.FILE_TOOLS
            text = f"{'Read' if tool in tools.READERS else 'Edit'}({specifier})" if is_path else rule
            machine = self._machine._replace(version=Since.MODS) if tool == "Bash" else self._machine
            only = Rule("deny", text, "project", Document("project", ""), 0)
            self._conditions[rule] = Permissions(machine, self._settings._replace(rules=(only,)))
        alone = self._conditions[rule]
        alone.cwd = self.cwd
        return bool(alone.check(call).rulings or alone.fails(call))

    @cached_property
    def _web(self) -> Web:
        return Web(self._rulebook, self._machine.version)

    def _note(self, call: Call) -> None:
        if self._machine.checked_calls is not None:
            self._machine.checked_calls.append(call)

    def _general_objections(self, call: Call) -> Iterator[Opinion]:
        for decision in OBJECTIONS:
            if rule := self._rulebook.for_tool(decision, call.tool):
                yield by_rule(rule, f"every use of {call.tool}")
        for field, rule in self._rulebook.for_parameters(call):
            yield by_rule(rule, f"this `{field}`")

    def _opinions(self, call: Call, *, accepts_edits: bool) -> list[Opinion]:
        """The tool's own opinions, at least one."""
        tool = call.tool
        if tool == "Bash" or (tool == "Monitor" and "command" in call.input):
            return self._bash.opinions(text_of(call, "command"), self.cwd, accepts_edits=accepts_edits)
        if tool in tools.FILE_TOOLS:
            return file_tools.opinions(tool, self._path(call), self._workspace, accepts_edits=accepts_edits)
        if tool == "WebFetch":
            return self._web.opinions(text_of(call, "url"))
        if tool == "Skill":
            return skill_opinions(text_of(call, "skill"), self._rulebook, self._machine)
        if tool == "PowerShell":
            return [Opinion("unknown", "lastword does not model how Claude Code reads PowerShell")]
        if tool in tools.INTERACTIVE:
            return [Opinion("ask", f"{tool} puts a question to the person", strength=AskStrength.FIRM)]
        if tool in tools.UNPROMPTED:
            return [Opinion("allow", f"{tool} needs no rule")]
        return [Opinion("ask", f"no rule allows {tool}")]

    def _apply_mode(self, call: Call, opinions: Sequence[Opinion]) -> Opinion:
        opinion = strictest(opinions)
        if opinion.decision in ("deny", "unknown") or opinion.strength == AskStrength.FIRM:
            return opinion
        if self.mode == "bypassPermissions":
            return Opinion("allow", "the mode asks for nothing")
        if opinion.strength == AskStrength.PROTECTED:
            return opinion
        if self.mode == "plan" and call.tool in tools.EDITORS:
            return Opinion("ask", "plan mode approves no edit", strength=AskStrength.FIRM)
        if rule := self._rulebook.for_tool("allow", call.tool):
            return by_rule(rule, f"every use of {call.tool}")
        if opinion.decision == "ask":
            if call.tool == "Bash" and modes.sandbox_approves(self._machine, self._settings):
                return Opinion("unknown", "the command runs unasked if the Bash sandbox works on the machine")
        elif self._classifies and call.tool in ("Bash", "Agent") and not all(each.rule for each in opinions):
            return Opinion("ask", "auto mode has its say on every command and agent that no rule allows")
        return opinion

    def _is_pinned(self, call: Call) -> bool:
        pins_writes = self.mode == "plan" and self._machine.version >= Since.PLAN_MODE_PINS_WRITES
        return call.tool in tools.INTERACTIVE or (pins_writes and not self.is_read_only(call))

    def _classifier_result(self, call: Call, verdict: Opinion) -> Literal["allow", "unknown"] | None:
        """Auto mode skips its classifier for reads, and for whatever `acceptEdits` would approve."""
        if verdict.strength == AskStrength.FIRM:
            is_a_removal = call.tool == "Bash" and not (verdict.rule or verdict.setting)
            return "unknown" if is_a_removal else None
        if call.tool in tools.READERS:
            return "allow"
        unasked = strictest(self._opinions(call, accepts_edits=self.mode == "auto")).decision == "allow"
        return "allow" if unasked and call.tool != "Agent" else "unknown"

    def _refusals(self, call: Call) -> list[Opinion]:
        if call.tool not in ("Read", "Edit", "Write"):
            return []
        return file_tools.refusals(call.tool, self._path(call), self._workspace, self._rulebook)

    def _path(self, call: Call) -> str:
        return file_tools.path_of(call, self._workspace, self.cwd)

    def _objections(self, opinions: Iterable[Opinion]) -> tuple[Ruling, ...]:
        first: dict[Rule, Opinion] = {}
        for opinion in opinions:
            if opinion.rule and opinion.decision != "allow":
                first.setdefault(opinion.rule, opinion)
        if not first:
            return ()
        return tuple(sorted(map(self._ruling, first.values()), key=lambda each: -STRICTNESS[each.decision]))

    def _ruling(self, opinion: Opinion) -> Ruling:
        if rule := opinion.rule:
            return Ruling("rule", rule.text, opinion.decision, opinion.reason, rule.place)
        return Ruling("mode", self.mode, opinion.decision, opinion.reason)
