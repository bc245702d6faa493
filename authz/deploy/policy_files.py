"""Which policy files a deployment writes and takes away. It never loses one that it did not write."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from authz.agents.claude.config import Config
from authz.agents.claude.policies import ClaudeCode, load_policies
from authz.deploy.plan import Notice
from authz.deploy.receipt import digest
from authz.deploy.target import Target
from authz.policy import examples
from authz.policy.sources import CONFIG_NAME, find_sources
from chain.errors import InputError, Place
from chain.files import read_limited
from chain.machine import Machine

_NOWHERE = "/nonexistent"


class Update(NamedTuple):
    """What becomes of the layer's files, each by its path on the machine."""

    #: None removes a file.
    contents: dict[str, bytes | None]
    #: For the receipt: the digest of each file that lastword wrote.
    digests: dict[str, str]
    #: Where each new file was given.
    origins: dict[str, Path]
    refusals: list[Notice]
    warnings: list[Notice]


def update(target: Target, installed: Mapping[str, str], paths: Iterable[Path]) -> Update:
    """Put the files of `paths` in place of those `installed` earlier. With no paths, those stay."""
    files = target.machine.files
    ours, origins = _untouched(target, installed), _origins(target, paths)
    wanted = {path: read_limited(origin) for path, origin in origins.items()} or ours
    edited = {path: old for path, old in installed.items() if path not in ours and path not in wanted}
    # A file that someone put in place before lastword did remains theirs.
    written = {p: digest(content) for p, content in wanted.items() if p in installed or not files.exists(p)}
    return Update(
        {**dict.fromkeys(ours), **wanted},
        {**edited, **written},
        origins,
        list(_in_the_way(target, wanted, ours)),
        list(_left_alone(target, edited)),
    )


def removal(target: Target, installed: Mapping[str, str]) -> Update:
    ours = _untouched(target, installed)
    return Update(dict.fromkeys(ours), {}, {}, [], list(_left_alone(target, installed.keys() - ours.keys())))


def check(after: Target, config: Config, origins: Mapping[str, Path]) -> list[Notice]:
    """Load the deployed policies as the seat will, and try the examples of the new ones.

    Raises InputError for a policy that does not load, since deployed it would deny every call.
    """
    machine = after.machine._replace(project=_NOWHERE)
    if after.is_managed:
        machine = machine._replace(home=_NOWHERE, env={})
    try:
        policies = load_policies(machine, baseline=config.baseline, managed=config.managed)
    except InputError as error:
        if error.place is None or error.place.file not in origins:
            raise
        place = error.place._replace(file=str(origins[error.place.file]))
        raise InputError(str(error).removeprefix(f"{error.place}: "), hint=error.hint, place=place) from None
    return [
        Notice(
            "policy-example",
            f"`{failure.policy}`: {failure.message}",
            "Fix the policy or its examples; `lastword policy check` tries them.",
            failure.place._replace(file=str(origins[failure.place.file])),
        )
        for failure in (examples.failures(policies) if origins else ())
        if failure.place.file in origins
    ]


def _untouched(target: Target, installed: Mapping[str, str]) -> dict[str, bytes]:
    """The installed files that are still as lastword wrote them."""
    contents = {path: target.machine.files.read(path) for path in installed}
    return {
        p: content
        for p, content in contents.items()
        if content is not None and digest(content) == installed[p]
    }


def _in_the_way(target: Target, wanted: Mapping[str, bytes], ours: Mapping[str, bytes]) -> Iterator[Notice]:
    for path, content in wanted.items():
        if path not in ours and target.machine.files.read(path) not in (None, content):
            message = "This policy file was written or changed by hand, and the deployment would replace it."
            yield Notice(
                "policy-in-the-way", message, "Move it away, or deploy it with --policy.", Place(path)
            )


def _left_alone(target: Target, paths: Iterable[str]) -> Iterator[Notice]:
    for path in filter(target.machine.files.exists, sorted(paths)):
        message = "This policy file was changed after it was deployed, so it stays."
        yield Notice("policy-kept", message, "Delete it if it is no longer wanted.", Place(path))


def _origins(target: Target, paths: Iterable[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for name, file in (pair for path in paths for pair in _files_of(path)):
        if not (other := found.setdefault(f"{target.policies}/{name}", file)).samefile(file):
            raise InputError(f"{other} and {file} would be installed under one name", hint="Rename one.")
    return found


def _files_of(path: Path) -> Iterator[tuple[str, Path]]:
    """Each file with the name under which a layer's folder will read it."""
    for source in find_sources(ClaudeCode(Machine.describe(empty=True)), [path]):
        if path.is_dir():
            yield Path(source.name).relative_to(path).as_posix(), source.path
        else:
            yield CONFIG_NAME if path.suffix.lower() == ".toml" else f"{path.stem.lstrip('.')}.cedar", path
