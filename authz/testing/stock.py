"""Stock neighbours, each with one behaviour that is common in real mods."""

from authz.analysis.search.stock import (
    MARKETPLACE,
    answerer,
    asker,
    denier,
    overrider,
    rewriter,
    short_cut,
    thrower,
    watcher,
)

__all__ = [
    "MARKETPLACE",
    "answerer",
    "asker",
    "denier",
    "overrider",
    "rewriter",
    "short_cut",
    "thrower",
    "watcher",
]
