"""A deployment as the authorizer and the backstop find it: its choices, its policies and its log."""

from pathlib import Path

from authz.decision import Verdict
from authz.enforce.config import Config
from authz.enforce.current import CurrentPolicies
from authz.log import DecisionLog, log_folder
from chain.machine import Machine
from chain.trace import Call, Json
from chain.versions import NEWEST


class Deployment:
    """This machine, from the point of view of a session in `project`. Raises InputError or OSError."""

    def __init__(self, config_file: str, project: str) -> None:
        self.config = Config.parse(Path(config_file).read_bytes(), config_file)
        # The project may have been deleted since the session began, which `describe` would refuse.
        machine = Machine.describe(project="/", version=NEWEST)
        self._machine = machine._replace(project=machine.files.absolute(project))
        self.policies = CurrentPolicies.deployed(self._machine, self.config)
        self.log = DecisionLog(Path(log_folder(self._machine)))

    def record(self, call: Call, verdict: Verdict, **details: Json) -> None:
        revision, project, imposed = self.policies.revision, self._machine.project, not self.config.observe
        self.log.record(call, verdict, revision=revision, project=project, imposed=imposed, **details)
