"""Stock neighbours, each with one behaviour that is common in real mods."""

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
