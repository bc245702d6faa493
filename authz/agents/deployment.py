"""A deployment as the authorizer and the backstop find it: its choices, its policies and its log."""

from pathlib import Path

from authz.agents import CLAUDE
from authz.agents.config_file import read_config
from authz.agents.current_policies import CurrentPolicies
from authz.decision import Verdict
from authz.log import DecisionLog, log_folder
from authz.log.records import Logged
from authz.session import Store, state_file
from chain.machine import Machine, files_of_this_host
from chain.trace import Call, Json
from chain.versions import NEWEST, Version


class Deployment:
    """This machine, from the point of view of a session in `project`. Raises InputError or OSError."""

    def __init__(
        self, config_file: str, project: str, agent: str = CLAUDE, *, version: Version | None = None
    ) -> None:
        self.config = read_config(config_file, _content_of)
        # The project may have been deleted since the session began, which `describe` would refuse.
        machine = Machine.describe(project="/", version=version or NEWEST)
        files = files_of_this_host(project)
        self.machine = machine._replace(
            files=files, project=files.absolute(project), version_is_assumed=not version
        )
        self.policies = CurrentPolicies.deployed(self.machine, self.config, agent)
        self._agent = agent
        own = self.machine.config_dir
        self.store = Store(files.shown(state_file(own)))
        self.log = DecisionLog(Path(files.shown(log_folder(own))))

    def record(self, call: Call, verdict: Verdict, **details: Json) -> Logged:
        got_through = verdict.decision == "deny" and details.get("outcome") in ("ran", "answered")
        imposed = not (self.config.observe or got_through)
        about = {
            "coding_agent": self._agent,
            "revision": self.policies.revision,
            "user": self.policies.user,
            "project": self.machine.files.shown(self.machine.project),
        }
        id = self.log.record(call, verdict, imposed=imposed, **{**about, **details})
        return Logged(id or "", self.log.failure, imposed, self.policies.revision)


def _content_of(file: str) -> bytes | None:
    return Path(file).read_bytes() if Path(file).exists() else None
