"""The decision log: one redacted JSON line for each call."""

from authz.log.files import log_folder
from authz.log.reader import read_log
from authz.log.writer import DecisionLog

__all__ = ["DecisionLog", "log_folder", "read_log"]
