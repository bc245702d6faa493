"""What an authorizer is given. A live session and the model each supply their own."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from authz.agents.claude.config import Config
from authz.agents.claude.current_policies import CurrentPolicies
from chain.trace import Call, Json, Ruling

#: What the seat is to do: give an `answer`, `query` the engine's rules, `rehearse` the call, or nothing.
Reply = dict[str, Json]


class Dependencies(NamedTuple):
    config: Config
    policies: CurrentPolicies
    #: Every deny and ask rule in the settings that matches a call made in a folder.
    rules_on: Callable[[Call, str], Iterable[Ruling]]
    #: Takes a call, its verdict, and the details of `DecisionLog.record` that belong to the call.
    record: Callable[..., None]
