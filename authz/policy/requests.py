"""Turns actions into the Cedar requests that policies judge."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import assert_never

from authz.policy.actions import AccessFile, Action, AskModel, FetchUrl, RunCommand, SpawnAgent, UseTool
from authz.policy.agent import Agent
from authz.policy.entities import Entity, Request
from authz.policy.facts import SessionFacts
from authz.policy.fields import leaves
from authz.policy.hosts import host_entities, url_entities
from authz.policy.layer_context import folded
from authz.policy.leaks import SENDS_SECRET, Leaks
from authz.policy.paths import Paths
from chain.errors import InputError
from chain.shell import facts_of
from chain.shell.facts import Access, Run, Watch
from chain.shell.path_kinds import kinds_of
from chain.trace import Call, Effect, Json

MAX_REQUESTS = 100_000
#: Among what is wanted if no other reads are, so that the baseline makes an ordinary read cost nothing.
ONLY_CREDENTIALS = "only reads of credentials"
_LOSES_LOCAL_WORK = ("discards-work", "destroys-history", "commits-credentials", "resets-permissions")
_CONTAINER_TOOLS = frozenset(("docker", "docker-compose", "podman", "nerdctl"))

#: The attributes that are worked out only if a policy reads them.
LOWER_PATHS = ("resource.lowerPath", "resource.fromProject", "resource.fromHome")
PLAIN_LINE = "resource.plainLine"

#: Programs whose operands Claude Code's Read rules cover, and which are not known to read each of them.
_INSPECTORS = frozenset(
    ("ls", "cd", "pushd", "stat", "file", "du", "tree", "man", "git diff", "git grep",
     "fmt", "numfmt", "pr", "tsort", "unexpand", "uniq")
)  # fmt: skip
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_RUN_TIME_WORD = re.compile(r"(?:\$\{[^}]*\})*")

#: The part of a request's context that every action has.
_Context = dict[str, Json]


def check_count(requests: int) -> None:
    if requests > MAX_REQUESTS:
        raise InputError(f"it names more than {MAX_REQUESTS:,} programs, paths and hosts")


class Requests:
    """Makes one session's requests, and may leave out the actions and attributes that are not `wanted`.

    Iterating over them raises InputError for input that has the wrong shape or is past a limit.
    """

    __slots__ = ("_agent", "_cwd", "_is_effect", "_mod", "_paths", "_session", "_wanted", "_watch", "leaks")

    def __init__(
        self,
        agent: Agent,
        paths: Paths,
        session: SessionFacts,
        wanted: Container[str],
        watch: Watch | None = None,
    ) -> None:
        self._agent, self._paths, self._session, self._wanted = agent, paths, session, wanted
        cwd = session.cwd or agent.project
        self._cwd = cwd if cwd == agent.project else agent.files.absolute(cwd, agent.project)
        self._mod: str | None = None
        #: An extension starts a process with no shell, and its words come quoted for bash.
        self._is_effect = False
        self._watch = watch
        state = session.state if SENDS_SECRET in wanted else None
        self.leaks = state and Leaks(agent, state, session.call_id)

    def of_call(self, call: Call, actions: Iterable[Action] | None = None) -> Iterator[Request]:
        """`actions` stand in for those of the call's input."""
        self._mod, self._is_effect = call.mod, False
        if actions is None:
            actions = chain(self._agent.actions(call), () if call.mod else (AskModel(),))
        yield from self._of_actions(self._agent.tool_name(call.tool), actions)

    def of_effect(self, effect: Effect) -> Iterator[Request]:
        # What an extension reads, the model does not see, and its tokens are its own to send.
        self._mod, self._is_effect, self.leaks = effect.mod, True, None
        yield from self._of_actions(effect.name, self._agent.effect_actions(effect))

    def _of_actions(self, tool: str, actions: Iterable[Action]) -> Iterator[Request]:
        context = {"tool": tool, "cwd": self._cwd}
        for action in actions:
            match action:
                case UseTool(name, fields, server):
                    if "call" in self._wanted:
                        id = tool if server or name == tool else self._agent.tool_name(name)
                        request = Request("call", self._tool(id, name, server, fields), context)
                        is_leak = action.sends and self.leaks and self.leaks.is_in_input(fields)
                        yield _sending_a_secret(request) if is_leak else request
                case RunCommand(text, cwd):
                    folder = self._cwd if cwd == "." else self._agent.files.absolute(cwd, self._cwd)
                    yield from self._command(text, {**context, "cwd": folder}, action.powershell)
                case AccessFile(verb, path, recursive):
                    for spelling in self._paths.spellings(self._agent.locate(path, self._cwd)):
                        if self.leaks:
                            self.leaks.read(Access(verb, spelling, recursive))
                        yield from self._access(Access(verb, spelling, recursive), "", context)
                case FetchUrl(url):
                    for entity in url_entities(url) if "fetch" in self._wanted else ():
                        yield Request("fetch", entity, {**context, "program": "", "remote": False})
                case SpawnAgent(kind, model):
                    about = {**context, "runningAgents": self._session.running_agents, "model": model}
                    beside = self._session.agent_kinds
                    yield Request("spawn", Entity("AgentType", folded(kind)), about, beside=beside)
                case AskModel():
                    if "spend" in self._wanted:
                        yield Request("spend", Entity("Budget", "model", {"name": "model"}), context)
                case _:
                    assert_never(action)

    def _tool(self, tool: str, name: str, server: str, fields: Mapping[str, Json]) -> Entity:
        attributes: dict[str, Json] = {"name": name, "server": server, "lowerServer": server.lower()}
        if "resource.fields" in self._wanted:
            attributes["fields"] = {f"{path}={text}" for path, text in leaves(fields)}
        if "resource.nameWords" in self._wanted:
            attributes["nameWords"] = {word.lower() for word in _NAME_WORD.findall(name)}
        entity = Entity("Tool", tool, attributes, tags=fields)
        if "resource.recipients" in self._wanted:
            from authz.policy import mail

            entity = mail.of_tool(entity, fields)
        if not self._wants_sql:
            return entity
        from authz.policy import sql

        return sql.of_tool(entity, fields)

    def _command(self, text: str, context: _Context, powershell: bool) -> Iterator[Request]:
        agent = self._agent
        facts = facts_of(
            text,
            cwd=context["cwd"],
            home=agent.home,
            project=agent.project,
            env=agent.env,
            files=agent.files,
            watch=self._watch,
            powershell=powershell,
            shell="bash" if self._is_effect or powershell else agent.shell,
        )
        if facts.refusal:
            raise InputError(facts.refusal)
        runs = dict.fromkeys(facts.runs) if len(facts.runs) > 1 else facts.runs
        check_count(sum(1 + len(run.accesses) + len(run.fetches) for run in runs))
        is_in_order = "context.marks" not in self._wanted or _is_in_order(text, facts.runs)
        for run in runs:
            here = context if run.cwd == context["cwd"] else {**context, "cwd": run.cwd}
            for request in self._of_run(run, facts.runs, here):
                yield Request(request.action, request.resource, request.context, run, is_in_order)
        for gap in facts.gaps:
            yield _unreadable(gap, context)

    def _of_run(self, run: Run, runs: Sequence[Run], context: _Context) -> Iterator[Request]:
        if not run.traits.isdisjoint(_LOSES_LOCAL_WORK) and self._is_in_scratch(run):
            run = run._replace(traits=run.traits | {"in-scratch"})
        contained = not _CONTAINER_TOOLS.isdisjoint((*run.via, run.program))
        if self.leaks:
            self.leaks.ran(run)
        if run.program:
            request = _run(run, context, with_plain_line=PLAIN_LINE in self._wanted)
            if self.leaks and self.leaks.is_sent_by(run, runs):
                request = _sending_a_secret(request)
            yield self._with_recipients(self._with_sql(request, run, runs), run)
        if "inspect" in self._wanted:
            yield from self._inspections(run, context)
        for access in run.accesses:
            yield from self._access(access, run.program, context, contained and access.remote)
        for host, url in run.fetches if "fetch" in self._wanted else ():
            fetcher = {"program": run.program, "remote": run.remote}
            for entity in host_entities(host, url):
                yield Request("fetch", entity, {**context, **fetcher})

    def _is_in_scratch(self, run: Run) -> bool:
        elsewhere = any(option.startswith(("--git-dir=", "--work-tree=")) for option in run.options)
        return not elsewhere and self._paths.is_scratch(run.cwd)

    def _inspections(self, run: Run, context: _Context) -> Iterator[Request]:
        if f"{run.program} {run.subcommand}".strip() not in _INSPECTORS or run.remote:
            return
        context = {**context, "program": run.program, "remote": False, "recursive": False}
        # The folder of a `cd` is the one that it enters.
        for operand in (run.program not in ("cd", "pushd") and run.operands) or (".",):
            for path in self._paths.spellings(self._agent.files.absolute(operand, run.cwd)):
                yield Request("inspect", self._with_lower_paths(self._paths.entity(path)), context)

    def _with_lower_paths(self, entity: Entity) -> Entity:
        if not any(name in self._wanted for name in LOWER_PATHS):
            return entity
        return entity._replace(attributes={**entity.attributes, **self._paths.lower_forms(entity.id)})

    @property
    def _wants_sql(self) -> bool:
        return "resource.sql" in self._wanted or "resource.tables" in self._wanted

    def _with_sql(self, request: Request, run: Run, runs: Sequence[Run]) -> Request:
        if not self._wants_sql:
            return request
        from authz.policy import sql

        cwd = request.context["cwd"]
        return request._replace(resource=sql.of_run(request.resource, run, runs, cwd, self._agent.files))

    def _with_recipients(self, request: Request, run: Run) -> Request:
        if "resource.recipients" not in self._wanted:
            return request
        from authz.policy import mail

        resource = mail.of_run(request.resource, run)
        return request if resource is request.resource else request._replace(resource=resource)

    def _access(
        self, access: Access, program: str, context: _Context, contained: bool = False
    ) -> Iterator[Request]:
        action = "read" if access.verb == "read" else "write"
        if action not in self._wanted:
            return
        if (
            action == "read"
            and ONLY_CREDENTIALS in self._wanted
            and "credentials" not in kinds_of(access.path, self._agent.home)
        ):
            return
        context = {**context, "program": program, "remote": access.remote, "recursive": access.recursive}
        if action == "write":
            context["deletes"] = access.verb == "delete"
        # Cedar cannot ask what lies beneath a folder, so each named path there gets a request of its own.
        reaches_beneath = access.recursive or access.verb == "delete"
        writer = self._mod if action == "write" else None
        for path in (access.path, *(self._paths.named_beneath(access.path) if reaches_beneath else ())):
            entity = self._paths.entity(
                path, remote=access.remote, writer=writer, program=program, contained=contained
            )
            for each in self._paths.in_policies_case(entity):
                yield Request(action, self._with_lower_paths(each), context)


def _sending_a_secret(request: Request) -> Request:
    attributes = {**request.resource.attributes, "sendsSecret": True}
    return request._replace(resource=request.resource._replace(attributes=attributes))


def _is_in_order(text: str, runs: Sequence[Run]) -> bool:
    """Whether the command is a plain list. `runs` leaves out repeats, and shows a loop's body once."""
    text = text.replace("&&", ";").replace(">&", ">")
    parts = re.split(r"[;|\n]+", text.strip("; \n"))
    is_plain = not re.search(r"[({`&]|\bdo\b", text) and not any(run.via for run in runs)
    return is_plain and len(parts) == len(runs)


def _unreadable(why: str, context: _Context) -> Request:
    return _run(Run("", words=(why,)), context)


def _run(run: Run, context: _Context, *, with_plain_line: bool = False) -> Request:
    line = " ".join(run.words)
    attributes = {
        "name": run.program,
        "subcommand": run.subcommand,
        "flags": run.flags,
        "options": run.options,
        "operands": run.operands,
        "line": line,
        "lowerLine": line.lower(),
        "wrappers": run.via,
        "fedBy": run.fed_by,
        "traits": run.traits,
        "env": run.env,
        "targets": run.targets,
    }
    if with_plain_line:
        program, *arguments = run.words
        certain = (word for word in arguments if not _RUN_TIME_WORD.fullmatch(word))
        attributes["plainLine"] = " ".join((program.rpartition("/")[2].removesuffix(".exe"), *certain))
    return Request("run", Entity("Program", run.program, attributes), {**context, "remote": run.remote})
