"""Stock neighbours, each with one behaviour that mods in the wild have."""

from authz.analysis.search.stock import (
    MARKETPLACE,
    answerer,
    overrider,
    rewriter,
    short_cut,
    thrower,
    watcher,
)

__all__ = ["MARKETPLACE", "answerer", "overrider", "rewriter", "short_cut", "thrower", "watcher"]
