"""A call in its circumstances, and what the real evaluator says of it."""

from collections.abc import Iterator
from typing import NamedTuple

from authz.agents import CANNOT_ASK, CLAUDE
from authz.agents.claude.policies import ClaudeCode
from authz.analysis.calls import describe
from authz.analysis.terminal import listed
from authz.decision import Vote
from authz.policy import Policies, SessionFacts, finish
from authz.policy.accounts import Account
from authz.policy.facts import ModFacts
from authz.policy.marks import MARKS
from authz.policy.times import shown_moment
from authz.session import Session
from chain.files import Files, System
from chain.machine import Machine
from chain.trace import Call, Decision, Tier


class Scene(NamedTuple):
    """What is left out is as on the machine."""

    #: None for the load of `mod`.
    call: Call | None
    agent: str | None = None
    mod: ModFacts | None = None
    #: The mod lifts the call's prompt, and does not make the call.
    approves: bool = False
    user: str | None = None
    groups: tuple[str, ...] = ()
    time: float | None = None
    ci: bool = False
    running_agents: int = 0
    exists: tuple[str, ...] = ()
    home: str | None = None
    project: str | None = None
    env: tuple[tuple[str, str], ...] = ()
    system: System | None = None
    links: tuple[tuple[str, str], ...] = ()
    #: The session's past: its earlier calls, the cents spent, a secret read, and subagents' types and models.
    earlier: tuple[Call, ...] = ()
    session_cents: int = 0
    daily_cents: int = 0
    secret: str | None = None
    agent_kinds: tuple[tuple[str, str], ...] = ()
    coding_agent: str = CLAUDE
    #: Marks that no earlier call accounts for, with their counts.
    marks: tuple[tuple[str, int], ...] = ()

    def conditions(self) -> Iterator[str]:
        """Each circumstance, as a clause to follow "if"."""
        if self.mod:
            mod = f"the {self.mod.tier}-tier mod `{self.mod.id}`"
            uses = [f"hooks `{each}`" for each in self.mod.hooks] + [
                f"calls `{each}`" for each in self.mod.calls
            ]
            deed = "approves it" if self.approves else "makes it" if self.call else "loads"
            yield " and ".join((f"{mod} {deed}", *uses))
        clauses = (
            (self.agent, "a subagent makes it"),
            (self.user, f"the account is `{self.user}`"),
            *((group, f"the account is in the group `{group}`") for group in self.groups),
            (self.time, f"the time is {shown_moment(self.time or 0)}"),
            (self.ci, "`CI` is set"),
            (self.coding_agent != CLAUDE, f"the agent is `{self.coding_agent}`"),
            (self.running_agents, f"{self.running_agents} subagents are running"),
            *((path, f"`{path}` exists") for path in self.exists),
            (self.home, f"the home is `{self.home}`"),
            (self.project, f"the project is `{self.project}`"),
            *((value, f"`{name}` is `{value}`") for name, value in self.env),
            *((link, f"`{link}` is a link to `{target}`") for link, target in self.links),
            (self.system, f"the system is `{self.system}`"),
            (
                self.earlier,
                f"it follows {listed(list(dict.fromkeys(f'`{describe(each)}`' for each in self.earlier)))}",
            ),
            *((mark, f"the session already has the mark `{mark}`") for mark, _ in self.marks),
            (self.session_cents, f"the session has spent ${self.session_cents / 100:,.2f}"),
            (self.daily_cents, f"${self.daily_cents / 100:,.2f} have been spent today"),
            (self.secret, "the session has read that secret"),
        )
        yield from (clause for value, clause in clauses if value)

    def options(self) -> list[str]:
        """The options of `lastword check` that set the circumstances, as far as it has any."""
        pairs = (
            ("--user", self.user),
            *(("--group", group) for group in self.groups),
            ("--now", self.time and shown_moment(self.time)),
            ("--env", self.ci and "CI=1"),
            ("--home", self.home),
            ("--project", self.project),
            *(("--env", f"{name}={value}") for name, value in self.env),
            ("--os", self.system),
            ("--spent", (cents := max(self.session_cents, self.daily_cents)) and f"{cents / 100:.2f}"),
            ("--agent", self.coding_agent != CLAUDE and self.coding_agent),
        )
        return [word for flag, value in pairs if value for word in (flag, value)]


class Judge:
    """Puts scenes to one set of policies."""

    def __init__(self, policies: Policies) -> None:
        self._policies = policies
        self._moved: dict[object, tuple[Policies, _WithFiles]] = {}

    def decision(self, scene: Scene) -> Decision:
        decisions = {vote.decision for vote in self.votes(scene)} - {"allow"}
        if decisions and (scene.approves or not scene.call):
            return "ask" if scene.call else "deny"
        if decisions and scene.coding_agent in CANNOT_ASK:
            return "deny"
        return "deny" if "deny" in decisions else "ask" if decisions else "allow"

    def votes(self, scene: Scene) -> list[Vote]:
        policies = self._placed(scene)
        agent, mod = policies.agent, scene.mod
        usual = agent.account, agent.ci, policies.time, agent.name
        agent.name = scene.coding_agent
        account = Account(scene.user) if scene.user else usual[0]
        agent.account = account._replace(groups=scene.groups or account.groups)
        agent.ci, policies.time = scene.ci or usual[1], scene.time or usual[2]
        try:
            session = _session(scene, policies)
            if scene.call is None:
                return policies.load_votes(mod) if mod else []
            if mod and scene.approves:
                return policies.approval_votes(mod.id, scene.call, session)
            return policies.votes(
                scene.call._replace(agent=scene.agent, mod=mod.id if mod else None), session
            )
        finally:
            agent.account, agent.ci, policies.time, agent.name = usual

    def _placed(self, scene: Scene) -> Policies:
        """The policies on an empty machine that is as the scene says, if it says anything of one."""
        policies, key = self._policies, (scene.home, scene.project, scene.env, scene.system, scene.links)
        if not (scene.exists or any(key)):
            return policies
        if key not in self._moved:
            agent = policies.agent
            files = _WithFiles(scene.system or agent.files.system)
            project = agent.locate(scene.project) if scene.project else agent.project
            moved = ClaudeCode(
                Machine(files, scene.home or agent.home, project, dict(scene.env), is_empty=True)
            )
            moved.account = agent.account
            files.links = {moved.locate(link): target for link, target in scene.links}
            self._moved[key] = Policies(moved, policies.layers, policies.owners), files
        placed, files = self._moved[key]
        placed.time, files.added = policies.time, set(map(placed.agent.locate, scene.exists))
        return placed


def _session(scene: Scene, policies: Policies) -> SessionFacts:
    state, now = Session(), policies.now()
    for mark, count in scene.marks:
        state.add(MARKS, [f"builtin:{mark}"], count)
    if scene.secret:
        state.secrets.learn(f"SECRET={scene.secret}")
    if scene.session_cents or scene.daily_cents:
        state.charge("own", scene.session_cents / 100, now)
        Session(state.store, "other").charge(
            "other", max(scene.daily_cents - scene.session_cents, 0) / 100, now
        )
    tiers: dict[str, Tier] = {scene.mod.id: scene.mod.tier} if scene.mod else {}
    session = SessionFacts(
        running_agents=scene.running_agents, tiers=tiers, state=state, agent_kinds=scene.agent_kinds
    )
    for number, call in enumerate(scene.earlier):
        own = session._replace(call_id=str(number))
        votes = policies.votes(call, own)
        finish(votes, own, ran=all(vote.decision != "deny" for vote in votes))
    return session._replace(call_id="last")


class _WithFiles(Files):
    """An empty machine but for the names in `added`, and `links`."""

    def __init__(self, system: System) -> None:
        super().__init__({}, system)
        self.added: set[str] = set()
        self.links: dict[str, str] = {}

    def resolve(self, path: str) -> str:
        return self.links.get(path, path)

    def exists(self, path: str) -> bool:
        return path in self.added
