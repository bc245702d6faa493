"""What is remembered from one call to the next: marks, counts, spend. It names no agent and no policy."""

from authz.session.session import Session, Spend
from authz.session.store import StateError, Store, state_file

__all__ = ["Session", "Spend", "StateError", "Store", "state_file"]
