"""Finds the waivers that have no effect. The policy stays in force, so they do not stop a load."""

from authz.policy.definitions import Waiver
from authz.policy.examples import Failure
from authz.policy.policies import CANARY_ID, Policies
from authz.policy.times import shown_moment


def void_waivers(policies: Policies) -> list[Failure]:
    """Each waiver that can never apply, and why."""
    return [
        Failure(waiver.policy, f"this waiver does nothing: {why}", waiver.place)
        for layer in policies.layers
        for waiver in layer.waivers
        if (why := _why_void(waiver, policies))
    ]


def _why_void(waiver: Waiver, policies: Policies) -> str | None:
    named = [entry for entry in policies.in_force if entry.policy.id == waiver.policy]
    waived = [entry.policy for entry in named if waiver in entry.waivers]
    if not named:
        return "no policy in force has that id"
    if not waived:
        if waiver.policy == CANARY_ID:
            return "the canary is always on"
        return f"the policy is in the {named[0].layer.name} layer, which this layer did not turn on"
    if waiver.until is not None and waiver.until <= policies.now():
        return f"it ran out at {shown_moment(waiver.until)}"
    for key, action in (("host", "fetch"), ("command", "run")):
        if getattr(waiver, key) and not {action, "approve"}.intersection(waived[0].actions):
            return f"the policy is not about the action `{action}`, so leave out the `{key}`"
    if waiver.path and not {"read", "write", "approve"}.intersection(waived[0].actions):
        return "the policy is not about files, so give a `project` in place of the `path`"
    return None
