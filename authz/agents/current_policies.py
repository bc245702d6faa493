"""The policies as they stand now. They follow their files."""

from collections.abc import Callable
from functools import partial

from authz.agents import CLAUDE
from authz.agents.claude.policies import ClaudeCode, Supposed, load_policies
from authz.agents.config import Config
from authz.decision import Vote
from authz.policy import Policies, SessionFacts, authorize
from authz.policy.upgrades import across_upgrades
from chain.machine import Machine
from chain.trace import Trace


class CurrentPolicies:
    """`load` gives the policies. With `follows`, it is called when they change."""

    def __init__(self, load: Callable[[], Policies], *, follows: bool = True) -> None:
        self._load, self._follows = load, follows
        self._policies: Policies | None = None

    @classmethod
    def deployed(cls, machine: Machine, config: Config, agent: str = CLAUDE) -> "CurrentPolicies":
        load = partial(
            load_policies,
            baseline=config.baseline,
            managed=config.managed,
            keep_broken=True,
            suppose=Supposed(agent=agent),
        )
        folder = ClaudeCode(machine).policy_folders()["managed" if config.managed else "user"]
        return cls(across_upgrades(lambda files: load(machine._replace(files=files)), machine.files, folder))

    @property
    def latest(self) -> Policies | None:
        """As they were last read, without looking at their files."""
        return self._policies

    @property
    def revision(self) -> str:
        return self._policies.revision if self._policies else ""

    @property
    def user(self) -> str:
        return self._policies.agent.account.name if self._policies else ""

    def votes_on(self, trace: Trace, session: SessionFacts) -> list[Vote]:
        """The policies' votes on a call."""
        return [vote for vote in authorize(trace, self.now(), session).votes if vote.kind == "policy"]

    def now(self) -> Policies:
        if self._policies is None or (self._follows and self._policies.stale()):
            self._policies = self._load()
        return self._policies
