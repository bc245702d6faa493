"""A deployment as the authorizer and the backstop find it: its choices, its policies and its log."""

from collections.abc import Iterable
from pathlib import Path

from authz.agents.claude.config_file import parse_config
from authz.agents.claude.current_policies import CurrentPolicies
from authz.agents.claude.dependencies import Dependencies
from authz.agents.claude.roster import read_in_place
from authz.decision import Verdict
from authz.log import DecisionLog, log_folder
from chain.machine import Machine
from chain.trace import Call, Json, Ruling
from chain.versions import NEWEST


class Deployment:
    """This machine, from the point of view of a session in `project`. Raises InputError or OSError."""

    def __init__(self, config_file: str, project: str) -> None:
        self.config = parse_config(Path(config_file).read_bytes(), config_file)
        # The project may have been deleted since the session began, which `describe` would refuse.
        machine = Machine.describe(project="/", version=NEWEST)
        self.machine = machine._replace(project=machine.files.absolute(project))
        self.policies = CurrentPolicies.deployed(self.machine, self.config)
        self.log = DecisionLog(Path(log_folder(self.machine.config_dir)))

    def dependencies(self) -> Dependencies:
        return Dependencies(self.config, self.policies, read_in_place, self._rules_on, self.record)

    def _rules_on(self, call: Call, cwd: str) -> Iterable[Ruling]:
        """Read afresh, which is affordable: this is wanted only when a person is about to be asked."""
        from chain.permissions import Permissions
        from chain.settings.layers import load_settings

        permissions = Permissions(self.machine, load_settings(self.machine))
        permissions.cwd = cwd
        return permissions.check(call).rulings

    def record(self, call: Call, verdict: Verdict, **details: Json) -> str | None:
        revision, project, imposed = self.policies.revision, self.machine.project, not self.config.observe
        self.log.record(
            call,
            verdict,
            revision=revision,
            user=self.policies.user,
            project=project,
            imposed=imposed,
            **details,
        )
        return self.log.failure
