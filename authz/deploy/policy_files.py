"""Which policy files a deployment writes and takes away. It never loses one that it did not write."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from authz.deploy.model import Notice
from authz.deploy.receipt import digest
from authz.deploy.target import Target
from authz.enforce.config import Config
from authz.policy import examples, load_policies
from authz.policy.layers import CONFIG_NAME, find_sources
from chain.errors import InputError, Place
from chain.machine import Machine

_NOWHERE = "/nonexistent"


def sources(target: Target, paths: Iterable[Path]) -> dict[str, Path]:
    """The files of the `--policy` options, by where each is to stand."""
    found: dict[str, Path] = {}
    for name, file in (pair for path in paths for pair in _files_of(path)):
        if not (other := found.setdefault(f"{target.policies}/{name}", file)).samefile(file):
            raise InputError(f"{other} and {file} would be installed under one name", hint="Rename one.")
    return found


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
            "Mend the policy or its examples; `lastword policy check` tries them.",
            failure.place._replace(file=str(origins[failure.place.file])),
        )
        for failure in (examples.failures(policies) if origins else ())
        if failure.place.file in origins
    ]


def untouched(target: Target, installed: Mapping[str, str]) -> dict[str, bytes]:
    """The installed files that are still as lastword wrote them."""
    contents = {path: target.machine.files.read(path) for path in installed}
    return {
        p: content
        for p, content in contents.items()
        if content is not None and digest(content) == installed[p]
    }


def in_the_way(target: Target, wanted: Mapping[str, bytes], ours: Mapping[str, bytes]) -> Iterator[Notice]:
    for path, content in wanted.items():
        if path not in ours and target.machine.files.read(path) not in (None, content):
            message = "This policy file was written or changed by hand, and the deployment would replace it."
            yield Notice(
                "policy-in-the-way", message, "Move it away, or deploy it with --policy.", Place(path)
            )


def left_alone(target: Target, paths: Iterable[str]) -> Iterator[Notice]:
    for path in filter(target.machine.files.exists, sorted(paths)):
        message = "This policy file was changed after it was deployed, so it stays."
        yield Notice("policy-kept", message, "Delete it if it is no longer wanted.", Place(path))


def _files_of(path: Path) -> Iterator[tuple[str, Path]]:
    """Each file with the name under which a layer's folder will read it."""
    for source in find_sources(Machine.describe(empty=True), [path]):
        if path.is_dir():
            yield Path(source.name).relative_to(path).as_posix(), source.path
        else:
            yield CONFIG_NAME if path.suffix.lower() == ".toml" else f"{path.stem.lstrip('.')}.cedar", path
