"""The policies that a deployment writes and takes away. It never loses a file that it did not write."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from authz.agents.claude.policies import ClaudeCode, load_policies
from authz.agents.config import Config
from authz.deploy.plan import Notice
from authz.deploy.runtime.versions import digest_of
from authz.deploy.target import Target
from authz.policy import Policies, examples
from authz.policy.deployed import COPIES, PolicySet, read_set
from authz.policy.sources import CONFIG_NAME, Source, find_sources
from chain.errors import InputError, Place
from chain.machine import Machine

_NOWHERE = "/nonexistent"


class Update(NamedTuple):
    """What becomes of the layer's files, each by its path on the machine."""

    #: None removes a file.
    contents: dict[str, bytes | None]
    #: Where each new file was given, by the name that it has once deployed.
    origins: dict[str, Path]
    refusals: list[Notice]
    warnings: list[Notice]


def update(target: Target, old: Mapping[str, str], paths: Iterable[Path], *, with_runtime: bool) -> Update:
    """Make the files of `paths` the deployed set. With no paths it stays. `old` are 0.1.0's loose files."""
    ours, origins = untouched(target, old), _origins(paths)
    wanted = PolicySet({name: origin.read() for name, origin in origins.items()}, with_runtime)
    if not origins:
        loose = {path.removeprefix(f"{target.policies}/"): content for path, content in ours.items()}
        wanted = _set_in_place(target) or PolicySet(loose, with_runtime)
    return Update(
        {f"{target.policies}/{name}": wanted.to_bytes() for name in COPIES},
        {f"{target.policies}/{COPIES[0]}/{name}": Path(origin.name) for name, origin in origins.items()},
        list(_in_the_way(target, wanted, ours)) if origins else [],
        list(_left_alone(target, old.keys() - ours.keys())),
    )


def removal(target: Target, old: Mapping[str, str]) -> Update:
    ours = untouched(target, old)
    gone = (*ours, *(f"{target.policies}/{name}" for name in COPIES))
    return Update(dict.fromkeys(gone), {}, [], list(_left_alone(target, old.keys() - ours.keys())))


def own_policies(target: Target, config: Config, *, keep_broken: bool = False) -> Policies:
    """Those of the deployment's own layer and above, loaded as the seat will."""
    machine = target.machine._replace(project=_NOWHERE)
    if target.is_managed:
        machine = machine._replace(home=_NOWHERE, env={})
    return load_policies(machine, baseline=config.baseline, managed=config.managed, keep_broken=keep_broken)


def check(after: Target, config: Config, origins: Mapping[str, Path]) -> list[Notice]:
    """Load the deployed policies as the seat will, and try the examples of the new ones.

    Raises InputError for a policy that does not load, since deployed it would deny every call.
    """
    try:
        policies = own_policies(after, config)
    except InputError as error:
        if error.place is None or error.place.file not in origins:
            raise
        place = error.place._replace(file=str(origins[error.place.file]))
        raise InputError(str(error).removeprefix(f"{error.place}: "), hint=error.hint, place=place) from None
    return [
        Notice(
            "policy-example",
            f"`{policy.id}`: {message}",
            "Fix the policy or its examples; `lastword policy check` tries them.",
            policy.place._replace(file=str(origins[policy.place.file])),
        )
        for policy, layer, *_ in policies.in_force
        if policy.place.file in origins
        for message in examples.problems(policy, layer, policies.agent)
    ]


def untouched(target: Target, installed: Mapping[str, str]) -> dict[str, bytes]:
    """The installed files that are still as lastword wrote them."""
    contents = {path: target.machine.files.read(path) for path in installed}
    return {
        p: content
        for p, content in contents.items()
        if content is not None and digest_of(content) == installed[p]
    }


def _set_in_place(target: Target) -> PolicySet | None:
    try:
        return read_set(target.machine.files, target.policies)
    except ValueError as error:
        hint = f"Run `{target.repair} --policy PATH` to write them anew."
        raise InputError(str(error), hint=hint, place=Place(f"{target.policies}/{COPIES[0]}")) from None


def _in_the_way(target: Target, wanted: PolicySet, ours: Mapping[str, bytes]) -> Iterator[Notice]:
    for name, content in wanted.files.items():
        path = f"{target.policies}/{name}"
        if path not in ours and target.machine.files.read(path) not in (None, content):
            message = "This file was written or changed by hand, and would stay in force beside the new one."
            fix = f"Move it away: `mv {target.quoted(path)} .`"
            yield Notice("policy-in-the-way", message, fix, Place(path))


def _left_alone(target: Target, paths: Iterable[str]) -> Iterator[Notice]:
    for path in filter(target.machine.files.exists, sorted(paths)):
        message = "This policy file was changed after it was deployed, so it stays."
        yield Notice("policy-kept", message, "Delete it if it is no longer wanted.", Place(path))


def _origins(paths: Iterable[Path]) -> dict[str, Source]:
    found: dict[str, Source] = {}
    for name, source in (pair for path in paths for pair in _files_of(path)):
        if not (other := found.setdefault(name, source)).path.samefile(source.path):
            raise InputError(
                f"{other.name} and {source.name} would be installed under one name", hint="Rename one."
            )
    return found


def _files_of(path: Path) -> Iterator[tuple[str, Source]]:
    """Each file with the name under which a layer's folder will read it."""
    for source in find_sources(ClaudeCode(Machine.describe(empty=True)), [path]):
        if path.is_dir():
            yield Path(source.name).relative_to(path).as_posix().removeprefix(f"{COPIES[0]}/"), source
        else:
            yield CONFIG_NAME if path.suffix.lower() == ".toml" else f"{path.stem.lstrip('.')}.cedar", source
