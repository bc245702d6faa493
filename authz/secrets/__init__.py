"""Finds secrets in text, commands and JSON, and masks them. All output goes through `masked`."""

from authz.secrets.masking import MARK, Masker, masked

__all__ = ["MARK", "Masker", "masked"]
