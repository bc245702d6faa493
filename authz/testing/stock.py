"""Stock neighbours, each with one behaviour that is common in real mods."""

from authz.analysis.search.stock import *  # noqa: F403
from authz.analysis.search.stock import __all__ as __all__
