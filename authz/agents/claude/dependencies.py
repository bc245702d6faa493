"""What an authorizer is given. A live session and the model each supply their own."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from authz.agents.claude.roster import Member
from authz.agents.config import Config
from authz.agents.current_policies import CurrentPolicies
from authz.log.records import Logged
from authz.session import Session
from chain.machine import Machine
from chain.mods.host import Host
from chain.mods.source import ModSource
from chain.plugins import Plugin
from chain.settings import Settings
from chain.trace import Call, Json, Ruling


class Dependencies(NamedTuple):
    config: Config
    policies: CurrentPolicies
    machine: Machine
    #: Runs the replicas. It starts no process until one is needed.
    host: Host
    settings: Callable[[], Settings]
    #: Every deny and ask rule in the settings that matches a call made in a folder.
    rules_on: Callable[[Call, str], Iterable[Ruling]]
    plugin_of: Callable[[Member], Plugin]
    source_of: Callable[[Member], ModSource | None]
    #: What the mod's `register` was given, if that can be known. Takes the `pluginConfigs` of `--settings`.
    options_of: Callable[[Plugin, Json], Mapping[str, Json] | None]
    #: The content of the mod's `$.store`.
    store_of: Callable[[Member], Mapping[str, Json]]
    #: What a session remembers, given its id.
    session_of: Callable[[str], Session]
    #: Takes a call, its verdict, and the call's details for `DecisionLog.record`.
    record: Callable[..., Logged]
