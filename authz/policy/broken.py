"""What is said while a policy file does not load, or the session's state cannot be used."""

from collections.abc import Iterable

from authz.decision import Vote
from authz.policy import deployed
from authz.policy.actions import AccessFile, UseTool
from authz.policy.agent import Agent
from authz.policy.definitions import ERROR_ID, Layer
from authz.policy.facts import SessionFacts
from authz.session import StateError
from chain.errors import InputError
from chain.trace import Call, Effect

STATE_ID = "session-state"


def state_vote(error: StateError) -> Vote:
    reason = f"What this session has read and spent is not known, since {error}. {error.remedy}"
    return Vote("policy", STATE_ID, "ask", reason)


def broken_vote(layer: Layer) -> Vote:
    """The person may answer for their own or their project's policies, and not for the organization's."""
    error = layer.errors[0]
    fault = f"{str(error).removesuffix('.')}. {repair_of(layer, error)}"
    if layer.name == "managed":
        reason = f"Every call is denied until an admin fixes a managed policy file. Tell the user: {fault}"
        return Vote("policy", ERROR_ID, "deny", reason, error.place)
    reason = f"Every call asks until a {layer.name} policy file is fixed: {fault}"
    return Vote("policy", ERROR_ID, "ask", reason, error.place)


def repair_of(layer: Layer, error: InputError) -> str:
    anew = error.place and deployed.repair(layer.name, error.place.file)
    return anew or "`lastword policy check` says how to fix it."


def reads_broken_file(agent: Agent, layers: Iterable[Layer], call: Call, session: SessionFacts) -> bool:
    """Whether all that a call does is to read a file that does not load."""
    files = agent.files
    places = (error.place for layer in layers for error in layer.errors)
    broken = {files.real_path(files.absolute(place.file)) for place in places if place} - {None}
    cwd = agent.locate(session.cwd or ".")
    try:
        actions = [action for action in agent.actions(call) if not isinstance(action, UseTool)]
        return (
            agent.is_read_only(call)
            and bool(actions)
            and all(
                isinstance(action, AccessFile) and files.real_path(agent.locate(action.path, cwd)) in broken
                for action in actions
            )
        )
    except InputError:
        return False


def only_reads(agent: Agent, effect: Effect) -> bool:
    try:
        return all(
            isinstance(each, AccessFile) and each.verb == "read" for each in agent.effect_actions(effect)
        )
    except (InputError, LookupError, TypeError):
        return False
