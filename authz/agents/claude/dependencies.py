"""What an authorizer is given. A live session and the model each supply their own."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from authz.agents.claude.config import Config
from authz.agents.claude.current_policies import CurrentPolicies
from authz.agents.claude.roster import Reader
from chain.trace import Call, Ruling


class Dependencies(NamedTuple):
    config: Config
    policies: CurrentPolicies
    read_source: Reader
    #: Every deny and ask rule in the settings that matches a call made in a folder.
    rules_on: Callable[[Call, str], Iterable[Ruling]]
    #: Takes a call, its verdict, and the call's details for `DecisionLog.record`. Returns why that failed.
    record: Callable[..., str | None]
