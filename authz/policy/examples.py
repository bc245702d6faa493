"""Runs the examples that policies carry, on an imaginary machine, so that they come out alike anywhere."""

import json
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, cast, get_args

from authz.decision import Vote
from authz.policy.accounts import Account
from authz.policy.agent import Agent
from authz.policy.authorizer import authorize
from authz.policy.definitions import SPEND_LIMITS, Layer, Options, Policy
from authz.policy.facts import ModFacts, SessionFacts
from authz.policy.marks import MARKS
from authz.policy.policies import Policies, is_failure
from authz.policy.shipped import is_shipped
from authz.policy.times import parse_moment
from authz.session import Session
from chain.errors import NO_ROOM, InputError, Place
from chain.files import Files
from chain.trace import Answer, Call, Link, Tier, Trace

HOME = "/home/dev"
PROJECT = f"{HOME}/project"

_SHIPPED_OPTIONS = Options(
    allowed_hosts=("example.com",),
    max_agents=4,
    max_agents_by_type=(("plan", 2),),
    max_agents_by_model=(("opus", 1),),
    spend_limits=tuple(zip(SPEND_LIMITS.values(), (1000, 5000, 500, 2500), strict=True)),
)
_SETTINGS = (
    "exists", "agents", "agent", "mod", "tier", "hooks", "calls", "user", "groups", "now", "ci", "shell",
    "in", "secret", "marks", "spent", "today", "running", "model",
)  # fmt: skip
#: When an example runs, unless it says: a Wednesday.
_NOW = "2025-01-01T12:00Z"
_PREFIX = re.compile(r"\[(\w+=[^\]]*)\]\s*")
_TOOL = re.compile(r"([A-Z]\w*|mcp__[\w.-]+)\((.*)\)")


class Failure(NamedTuple):
    """A policy that does not do what its examples say, or has none."""

    policy: str
    message: str
    place: Place


class Scene(NamedTuple):
    """An example on its imaginary machine."""

    agent: Agent
    #: None for a mod's load.
    call: Call | None
    #: The votes on the example, and a function that gives those on another call in its place.
    votes: list[Vote]
    votes_on: Callable[[Call], list[Vote]]


def failures(policies: Policies) -> list[Failure]:
    """Every example that comes out wrong. Each policy is tried alone, and without its waivers."""
    return [
        Failure(policy.id, message, policy.place)
        for policy, layer, *_ in policies.in_force
        for message in problems(policy, layer, policies.agent)
    ]


def alone(policy: Policy, layer: Layer) -> Layer:
    """A layer with only this policy, enforced."""
    options = _SHIPPED_OPTIONS if is_shipped(policy) else layer.options
    return Layer("given", (policy._replace(observed=False),), options=options)


def problems(policy: Policy, layer: Layer, agent: Agent) -> Iterator[str]:
    """What is wrong with one policy's examples."""
    for annotation, examples in (("match", policy.must_match), ("no_match", policy.must_not_match)):
        if not examples:
            yield f"it has no `@{annotation}` example"
        for example in examples:
            try:
                with staged(example, [alone(policy, layer)], agent) as scene:
                    votes = scene.votes
            except (InputError, OSError) as error:
                if getattr(error, "errno", None) in NO_ROOM:
                    raise
                yield f"`{example}` is not an example: {error}"
                continue
            if errors := [vote.reason for vote in votes if is_failure(vote)]:
                yield f"`{example}` makes it fail. {errors[0]}"
            elif bool(votes) != (annotation == "match"):
                yield f"it matches `{example}`, and must not" if votes else f"it does not match `{example}`"


@contextmanager
def staged(example: str, layers: Sequence[Layer], agent: Agent) -> Iterator[Scene]:
    """Raises InputError for text that is no example."""
    settings, text = _split(example)
    present, hooks, calls = (
        re.findall("[^,]+", settings.get(name, "")) for name in ("exists", "hooks", "calls")
    )
    mod, tier = settings.get("mod"), cast(Tier, settings.get("tier", "user"))

    def votes_on(call: Call) -> list[Vote]:
        call = call._replace(agent=settings.get("agent"), mod=mod)
        # The mod both makes the call and approves it, so that one example serves either kind of policy.
        links = [Link(mod, tier, event, Answer("allow")) for event in agent.approval_events[:1] if mod]
        if "model" in settings:
            call = call._replace(input={**call.input, "model": settings["model"]})
        session = _session(settings, policies.now())._replace(tiers={mod: tier} if mod else {})
        verdict = authorize(Trace(call, call, "runs", tuple(links)), policies, session)
        return [vote for vote in verdict.votes if vote.kind == "policy"]

    with _example_agent(agent, present) as agent:
        agent.account = Account(
            settings.get("user", "dev"), tuple(re.findall("[^,]+", settings.get("groups", "")))
        )
        agent.ci = settings.get("ci") == "true"
        agent.name = settings.get("in", agent.name)
        agent.shell = "zsh" if settings.get("shell") == "zsh" else "bash"
        policies = Policies(agent, layers)
        policies.time = parse_moment(settings.get("now", _NOW))
        if mod and text == "load":
            yield Scene(agent, None, policies.load_votes(ModFacts(mod, tier, hooks, calls)), votes_on)
        else:
            call = _call(text, agent)
            yield Scene(agent, call, votes_on(call), votes_on)


def _session(settings: dict[str, str], now: float) -> SessionFacts:
    """A session with the past that the example gives it."""
    state = Session()
    if "secret" in settings:
        state.secrets.learn(f"SECRET={settings['secret']}")
    for name, count in re.findall(r"([^,*]+)\*?(\d*)", settings.get("marks", "")):
        state.add(MARKS, [f"builtin:{name}"], int(count or 1))
    if "spent" in settings or "today" in settings:
        state.charge("own", spent := float(settings.get("spent", 0)), now)
        Session(state.store, "other").charge("other", float(settings.get("today", 0)) - spent, now)
    kinds = re.findall("([^,:]+):?([^,]*)", settings.get("running", ""))
    return SessionFacts(
        running_agents=int(settings.get("agents", len(kinds))), state=state, agent_kinds=kinds
    )


@contextmanager
def _example_agent(agent: Agent, present: list[str]) -> Iterator[Agent]:
    """The agent on a machine where only these files exist."""
    empty = agent.for_examples(Files({}), HOME, PROJECT)
    if not present:
        yield empty
        return
    with tempfile.TemporaryDirectory() as root:
        for name in present:
            path = Path(root + empty.locate(name))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        yield agent.for_examples(Files({"/": Path(root)}), HOME, PROJECT)


def example_parts(example: str, agent: Agent) -> tuple[dict[str, str], Call | None]:
    """Its settings and its call, which is None for a mod's load. Raises InputError."""
    settings, text = _split(example)
    return settings, None if "mod" in settings and text == "load" else _call(text, agent)


def _split(example: str) -> tuple[dict[str, str], str]:
    """The settings in an example's `[name=value ...]` prefix, and the rest of it."""
    if not (prefix := _PREFIX.match(example)):
        return {}, example
    settings = dict(setting.partition("=")[::2] for setting in prefix[1].split())
    if unknown := sorted(settings.keys() - _SETTINGS):
        raise InputError(f"`{unknown[0]}` is none of {', '.join(_SETTINGS)}")
    if not re.fullmatch(r"[0-9]{1,9}", settings.get("agents", "0")):
        raise InputError("`agents` is not a number")
    for name in ("spent", "today"):
        if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", settings.get(name, "0")):
            raise InputError(f"`{name}` is not a number of dollars")
    if not re.fullmatch(r"([^,*]+(\*[0-9]{1,9})?(,|$))*", settings.get("marks", "")):
        raise InputError("`marks` is not like `customer-data,push*20`")
    if settings.get("ci", "true") not in ("true", "false"):
        raise InputError("`ci` is neither true nor false")
    if settings.get("shell", "bash") not in ("bash", "zsh"):
        raise InputError("`shell` is neither bash nor zsh")
    if settings.get("tier", "user") not in get_args(Tier):
        raise InputError(f"`{settings['tier']}` is not a tier")
    return settings, example[prefix.end() :]


def _call(text: str, agent: Agent) -> Call:
    if text.startswith('{"'):
        try:
            fields = json.loads(text)
            return Call(str(fields["tool"]), dict(fields["input"]))
        except (ValueError, KeyError, TypeError):
            raise InputError('it is not JSON like {"tool": "Read", "input": {}}') from None
    tool, argument = found.groups() if (found := _TOOL.fullmatch(text)) else (None, text)
    if call := agent.example_call(tool, argument):
        return call
    name, equals, value = argument.partition("=")
    if argument and not equals:
        raise InputError(f"write this tool's input as `{tool}(field=value)`")
    return Call(str(tool), {name: value} if argument else {})
