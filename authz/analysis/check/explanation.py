"""`check --explain`: the requests that a call becomes, and why a policy does or does not match them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches

from authz.analysis.check.hiding import Hider
from authz.analysis.terminal import COLOURS, listed, plain, shortened, styled
from authz.policy import Policies, SessionFacts
from authz.policy.authorizer import approvals_in
from authz.policy.conditions import conditions_in, context_of, unmet, values_read
from authz.policy.entities import Entity, Request
from authz.policy.policies import InForce
from authz.session import Session
from chain.errors import InputError, Place
from chain.trace import Call, Effect, Json, Trace

_Made = tuple[Entity, Request]

_AMBIENT = ("user", "now", "ci", "agent")
_WIDTH = 300


class Explainer:
    """`ids` are the policies to account for. Raises InputError for one that is not in force."""

    def __init__(self, policies: Policies, ids: Sequence[str]) -> None:
        known = [entry.policy.id for entry in policies.in_force]
        for name in (name for name in ids if name not in known):
            near = "".join(f"Did you mean `{each}`? " for each in get_close_matches(name, known, 1))
            hint = f"{near}`lastword policy list` names them."
            raise InputError(f"no policy `{name}` is in force", hint=hint)
        self._policies = policies
        self._named = [entry for entry in policies.in_force if entry.policy.id in ids]

    def explain(self, trace: Trace, cwd: str, state: Session | None = None) -> Json:
        """The explanation as JSON, which `print` also renders."""
        policies = self._policies
        session = SessionFacts(cwd, tiers={link.mod: link.tier for link in trace.links}, state=state)
        calls = [trace.call] if trace.final == trace.call else [trace.call, trace.final]
        sources: list[tuple[Call | Effect, str | None]] = [(call, None) for call in calls]
        sources += [(effect, None) for effect in trace.effects]
        sources += [(trace.final, link.mod) for link in approvals_in(trace, policies)]
        made: list[_Made] = []
        refusal = None
        try:
            for source, approver in sources:
                made += policies.requests(source, session, approver)
        except InputError as error:
            made, refusal = [], str(error)
        hide = Hider(policies, calls, [request.run for _, request in made if request.run], state)
        return {
            "refused": refusal,
            "requests": [_request_json(*each, hide) for each in made],
            "policies": [_policy_json(policies, entry, made, hide) for entry in self._named],
        }

    @staticmethod
    def print(explanation: Json) -> None:
        requests = explanation["requests"]
        if explanation["refused"]:
            print(f"  No requests, as the call is refused: {plain(explanation['refused'])}\n")
            return
        ambient = {name: requests[0]["context"][name] for name in (*_AMBIENT, "groups")}
        print(f"  Requests (empty values are left out)\n    in each: {_pairs(ambient)}")
        for number, request in enumerate(requests, 1):
            resource = request["resource"]
            context = {name: value for name, value in request["context"].items() if name not in ambient}
            print(f"    {_title(number, request)}")
            for label, text in (
                ("resource", _pairs({**resource["attributes"], "in": resource["in"]})),
                ("tags", _pairs(resource["tags"])),
                ("context", _pairs(context)),
                ("unknown", plain("; ".join(request["unknown"]))),
            ):
                if text:
                    print(f"        {styled(f'{label:<9}', 'dim')}{text}")
        for policy in explanation["policies"]:
            result = "matches" if policy["matched"] else "does not match"
            place = shortened(Place(policy["file"], policy["line"]))
            print(f"\n  Policy {styled(policy['id'], 'bold')} {result}  {styled(place, 'dim')}")
            for line in _reasons(policy, requests):
                print(f"    {line}")
        print()


def _request_json(principal: Entity, request: Request, hide: Hider) -> Json:
    resource, run = request.resource, request.run
    tags = hide.input(resource.tags)
    doubts = [f"{each.name or 'the folder'}: {each.why}" for each in run.doubts] if run else []
    if run and run.supposes:
        doubts.append(f"whether `{run.supposes}` takes a value")
    doubts += [f"`{name}` may have more members" for name in resource.incomplete]
    return {
        "principal": {"type": principal.type, "id": principal.id, "attributes": dict(principal.attributes)},
        "action": request.action,
        "resource": {
            "type": resource.type,
            "id": hide(resource.id),
            "attributes": hide.attributes(resource.attributes, run),
            "in": sorted(hide(resource.parents)),
            "tags": tags,
        },
        "context": {**hide(context_of(request)), "groups": list(request.context["user"].parents)},
        "unknown": hide(doubts),
    }


def _policy_json(policies: Policies, entry: InForce, made: Sequence[_Made], hide: Hider) -> Json:
    policy, options = entry.policy, entry.layer.options
    conditions = conditions_in(policy)
    results = []
    for number, (principal, request) in enumerate(made, 1):
        if request.action not in policy.actions:
            continue
        votes, views = policies.judge_alone(entry, principal, request)
        # Where the policy is tried on several readings, the nearest miss says most.
        misses = [(unmet(conditions, principal, view, options), view) for view in views if not votes]
        failed, view = min(misses, key=lambda miss: len(miss[0]), default=([], request))
        results.append(
            {
                "request": number,
                "applies": bool(views),
                "votes": [{"decision": v.decision, "reason": hide(v.reason)} for v in dict.fromkeys(votes)],
                "failed": [
                    {
                        "clause": each.clause,
                        "condition": each.text,
                        "line": each.place.line,
                        "values": hide(values_read(each, principal, view, options)),
                    }
                    for each in failed
                ],
            }
        )
    return {
        "id": policy.id,
        "layer": entry.layer.name,
        "file": policy.place.file,
        "line": policy.place.line,
        "actions": list(policy.actions),
        "matched": any(result["votes"] for result in results),
        "requests": results,
    }


def _reasons(policy: Json, requests: Sequence[Json]) -> Iterator[str]:
    if not policy["requests"]:
        actions = listed([f"`{action}`" for action in policy["actions"]])
        yield f"Its scope is {actions}, and the call makes no such request."
    for result in policy["requests"]:
        yield _title(result["request"], requests[result["request"] - 1])
        if not result["applies"]:
            yield f"    The {policy['layer']} layer's policies do not judge this mod."
        for vote in result["votes"]:
            yield f"    {styled(vote['decision'], COLOURS[vote['decision']])}: {plain(vote['reason'])}"
        for each in result["failed"]:
            outcome = "is true" if each["clause"] == "unless" else "is false"
            yield f"    line {each['line']}: {each['clause']} `{plain(each['condition'], _WIDTH)}` {outcome}"
            for name, value in each["values"].items():
                yield f"      {plain(name)} is {'missing' if value is None else _shown(value)}"


def _title(number: int, request: Json) -> str:
    principal, resource = (
        f"{request[part]['type']}::{_shown(request[part]['id'])}" for part in ("principal", "resource")
    )
    by = "" if request["principal"]["type"] == "Model" else f" by {principal}"
    return f"{number:<3} {styled(request['action'], 'bold')} {resource}{by}"


def _pairs(values: Mapping[str, Json]) -> str:
    return "  ".join(
        f"{plain(name)}={_shown(value)}" for name, value in values.items() if value not in ("", [])
    )


def _shown(value: Json) -> str:
    return plain(json.dumps(value, ensure_ascii=False), _WIDTH)
