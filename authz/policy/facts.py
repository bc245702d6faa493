"""What policies are told about a session and its mods, beside the call itself."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from authz.session import Session
from chain.trace import Tier


class SessionFacts(NamedTuple):
    """The session at the moment of a call."""

    #: The folder in which the call runs. None means the project.
    cwd: str | None = None
    #: Subagents that are running, not counting one that this call starts.
    running_agents: int = 0
    #: By mod id. A mod that is not listed is in the `user` tier.
    tiers: Mapping[str, Tier] = {}
    #: When the call was made, in seconds since 1970. None means now.
    time: float | None = None
    #: What the session remembers. With None it has no past, and nothing is kept.
    state: Session | None = None
    #: Names the call in `state`, so that judging it again neither counts it twice nor shows it its own marks.
    call_id: str = ""
    #: The type and the model of each of `running_agents`, as far as they are known.
    agent_kinds: Sequence[tuple[str, str]] = ()


#: A session in the project's folder, with nothing running.
NEW_SESSION = SessionFacts()


class ModFacts(NamedTuple):
    """What is known of a mod before it loads. The id is `name@marketplace`."""

    id: str
    tier: Tier = "user"
    hooks: Sequence[str] = ()
    calls: Sequence[str] = ()
