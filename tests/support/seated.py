"""The model of a scenario's machine with the real seat and the live authorizer in it."""

import json

from authz.agents.claude.server import reply_line
from authz.agents.current_policies import CurrentPolicies
from authz.analysis.check.installation import installation_on
from authz.analysis.check.seated_session import SeatedSession
from chain.mods.hooks import RejectedError
from chain.settings.layers import load_settings


class LiveSession(SeatedSession):
    """Messages take the way of a live session: as lines of text, which are validated.

    `outage` is how the authorizer fails once the mods have loaded.
    """

    outage = None

    def __init__(self, machine, host, **options):
        settings = load_settings(machine)
        installation = installation_on(machine, settings)
        policies = CurrentPolicies.deployed(machine, installation.config)
        super().__init__(machine, settings, installation, policies, host, **options)

    def _send(self, message):
        if self.outage == "dies":
            raise RejectedError("it stopped")
        if self.outage == "misreads":
            message = {**message, "reports": [{"kind": "unheard-of"}]}
        if self.outage == "answers-another":
            return {"n": message["n"] - 1}
        return json.loads(reply_line(json.dumps(message).encode(), self._conversation_for(message)))
