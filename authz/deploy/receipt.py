"""The record of a deployment, from which it is updated and undone."""

import posixpath
import stat

from pydantic import BaseModel, ConfigDict, StrictInt, ValidationError

from authz.deploy.plan import Write
from authz.deploy.target import Target
from chain.errors import InputError, Place, check_format

FORMAT = 1


class _Versioned(BaseModel):
    format: StrictInt


class Edit(BaseModel):
    """A settings file's text without and with lastword. `before` is None if lastword made the file."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    before: str | None
    after: str


class Receipt(_Versioned):
    """Files are named by their paths on the machine."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: int = FORMAT
    settings: dict[str, Edit] = {}
    #: The digest of each loose policy file that 0.1.0 installed.
    policies: dict[str, str] = {}
    #: The folders that were not there before.
    folders: tuple[str, ...] = ()

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"

    def over(self, earlier: "Receipt") -> "Receipt":
        """This one, with what an earlier one says of other files."""
        return Receipt(
            settings={**earlier.settings, **self.settings},
            policies={**earlier.policies, **self.policies},
            folders=tuple(sorted({*earlier.folders, *self.folders})),
        )


def read_receipt(target: Target) -> Receipt:
    """The receipt of the deployment in place. It is empty if there is none."""
    return _read(target, target.receipt).over(_read(target, target.old_receipt))


def receipt_write(target: Target, receipt: Receipt) -> Write:
    """The receipt repeats the edited files, so it is no more open than they are."""
    statuses = filter(None, map(target.machine.files.stat, receipt.settings))
    private = not target.is_managed or any(not status.st_mode & stat.S_IROTH for status in statuses)
    content = receipt.model_copy(update={"policies": {}}).to_bytes()
    return Write(target.receipt, target.machine.files.read(target.receipt), content, private)


def _read(target: Target, file: str) -> Receipt:
    if (content := target.machine.files.read(file)) is None:
        return Receipt()
    place = Place(target.shown(file))
    hint = (
        f"Run `rm {target.quoted(file)}`, and this command again. "
        "Removal then takes out only lastword's keys."
    )
    try:
        check_format(_Versioned.model_validate_json(content).format, FORMAT, place)
        receipt = Receipt.model_validate_json(content)
    except ValidationError as error:
        raise InputError(
            f"the receipt is damaged: {error.errors()[0]['msg']}", hint=hint, place=place
        ) from None
    for path in (*receipt.settings, *receipt.policies):
        if not posixpath.normpath(path).startswith(f"{target.settings_dir}/"):
            raise InputError(f"`{path}` is not in {target.settings_dir}", hint=hint, place=place)
    return receipt
