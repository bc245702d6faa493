"""Runs the examples that policies carry, on an imaginary machine, so that they come out alike anywhere."""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, cast, get_args

from authz.decision import Vote
from authz.policy.model import Layer, ModFacts, Options, Policy
from authz.policy.policies import Policies, is_failure
from authz.policy.shipped import is_shipped
from chain.errors import InputError, Place
from chain.files import Files
from chain.machine import Machine
from chain.trace import Call, Tier

HOME = "/home/dev"
PROJECT = f"{HOME}/project"

_SHIPPED_OPTIONS = Options(allowed_hosts=("example.com",), max_agents=4)
_SETTINGS = ("exists", "agents", "agent", "mod", "tier", "hooks", "calls")
_PREFIX = re.compile(r"\[(\w+=[^\]]*)\]\s*")
_TOOL = re.compile(r"([A-Z]\w*|mcp__[\w.-]+)\((.*)\)")
_ARGUMENTS = {
    **dict.fromkeys(("Read", "Write", "Edit"), "file_path"),
    **dict.fromkeys(("Grep", "Glob"), "path"),
    **dict.fromkeys(("Bash", "Monitor", "PowerShell"), "command"),
    "NotebookEdit": "notebook_path",
    "WebFetch": "url",
    "Agent": "subagent_type",
}


class Failure(NamedTuple):
    """A policy that does not do what its examples say, or has none."""

    policy: str
    message: str
    place: Place


def failures(policies: Policies) -> list[Failure]:
    """Every example that comes out wrong. Each policy is tried alone, and without its waivers."""
    return [
        Failure(policy.id, message, policy.place)
        for policy, layer, _ in policies.in_force
        for message in _faults(policy, _SHIPPED_OPTIONS if is_shipped(policy) else layer.options)
    ]


def _faults(policy: Policy, options: Options) -> Iterator[str]:
    alone = Layer("given", (policy,), options=options)
    for annotation, examples in (("match", policy.must_match), ("no_match", policy.must_not_match)):
        if not examples:
            yield f"it has no `@{annotation}` example"
        for example in examples:
            try:
                votes = _votes_on(example, alone)
            except (InputError, OSError) as error:
                yield f"`{example}` is not an example: {error}"
                continue
            if errors := [vote.reason for vote in votes if is_failure(vote)]:
                yield f"`{example}` makes it fail. {errors[0]}"
            elif bool(votes) != (annotation == "match"):
                yield f"it matches `{example}`, and must not" if votes else f"it does not match `{example}`"


def _votes_on(example: str, layer: Layer) -> list[Vote]:
    settings, text = _split(example)
    present, hooks, calls = (
        re.findall("[^,]+", settings.get(name, "")) for name in ("exists", "hooks", "calls")
    )
    mod, tier = settings.get("mod"), cast(Tier, settings.get("tier", "user"))
    with _machine_with(present) as machine:
        policies = Policies(machine, [layer])
        if mod and text == "load":
            return policies.load_votes(ModFacts(mod, tier, hooks, calls))
        call = _call(text)._replace(agent=settings.get("agent"))
        own = policies.votes(call._replace(mod=mod), running_agents=int(settings.get("agents", 0)), tier=tier)
        return own + (policies.approval_votes(mod, call, tier) if mod else [])


@contextmanager
def _machine_with(present: list[str]) -> Iterator[Machine]:
    """A machine on which only these files exist."""
    machine = Machine(Files({}), HOME, PROJECT, env={}, is_empty=True)
    if not present:
        yield machine
        return
    with tempfile.TemporaryDirectory() as root:
        for name in present:
            path = Path(root + machine.locate(name))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        yield machine._replace(files=Files({"/": Path(root)}))


def _split(example: str) -> tuple[dict[str, str], str]:
    """The settings in an example's `[name=value ...]` prefix, and the rest of it."""
    if not (prefix := _PREFIX.match(example)):
        return {}, example
    settings = dict(setting.partition("=")[::2] for setting in prefix[1].split())
    if unknown := sorted(settings.keys() - _SETTINGS):
        raise InputError(f"`{unknown[0]}` is none of {', '.join(_SETTINGS)}")
    if not re.fullmatch(r"[0-9]{1,9}", settings.get("agents", "0")):
        raise InputError("`agents` is not a number")
    if settings.get("tier", "user") not in get_args(Tier):
        raise InputError(f"`{settings['tier']}` is not a tier")
    return settings, example[prefix.end() :]


def _call(text: str) -> Call:
    if text.startswith('{"'):
        try:
            fields = json.loads(text)
            return Call(str(fields["tool"]), dict(fields["input"]))
        except (ValueError, KeyError, TypeError):
            raise InputError('it is not JSON like {"tool": "Read", "input": {}}') from None
    if not (found := _TOOL.fullmatch(text)):
        return Call("Bash", {"command": text})
    tool, argument = found.groups()
    if tool in _ARGUMENTS:
        return Call(tool, {_ARGUMENTS[tool]: argument})
    name, equals, value = argument.partition("=")
    if argument and not equals:
        raise InputError(f"write this tool's input as `{tool}(field=value)`")
    return Call(tool, {name: value} if argument else {})
