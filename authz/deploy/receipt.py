"""The record of a deployment, from which it is updated and undone."""

import hashlib
import posixpath

from pydantic import BaseModel, ConfigDict, ValidationError

from authz.deploy.target import Target
from chain.errors import InputError, Place

FORMAT = 1


class _Versioned(BaseModel):
    format: int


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
    #: The digest of each policy file as it was installed.
    policies: dict[str, str] = {}
    #: The folders that were not there before.
    folders: tuple[str, ...] = ()

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_receipt(target: Target) -> Receipt | None:
    """The receipt of the deployment in place, if there is one."""
    if (content := target.machine.files.read(target.receipt)) is None:
        return None
    place = Place(target.receipt)
    hint = "Restore the file, or remove the deployment by hand as docs/deploy.md describes."
    try:
        if (found := _Versioned.model_validate_json(content).format) > FORMAT:
            raise InputError(
                f"a newer lastword wrote this deployment (format {found}; this one reads {FORMAT})",
                hint="Upgrade lastword.",
                place=place,
            )
        receipt = Receipt.model_validate_json(content)
    except ValidationError as error:
        raise InputError(
            f"the receipt is damaged: {error.errors()[0]['msg']}", hint=hint, place=place
        ) from None
    for path in (*receipt.settings, *receipt.policies):
        if not posixpath.normpath(path).startswith(f"{target.settings_dir}/"):
            raise InputError(f"`{path}` is not in {target.settings_dir}", hint=hint, place=place)
    return receipt
