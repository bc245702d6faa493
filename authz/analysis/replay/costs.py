"""What a message in a transcript cost: its tokens, priced as Claude Code 2.1.358 prices them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from authz.agents import CLAUDE
from authz.agents.adapters import ADAPTERS
from authz.analysis.replay.entries import text_in, time_in
from authz.analysis.replay.inputs import Input
from authz.log.records import object_in
from chain.jsontext import lookup
from chain.trace import Json

#: Dollars for a million tokens of input, and of input read from the cache. The first that fits counts.
_PRICES = (
    (r"(fable|mythos)-5-2\b", 8, 0.2),
    (r"(fable|mythos)-5-1\b", 10, 0.25),
    (r"fable|mythos", 10, 1),
    (r"3-opus|opus-4(-[01]\b|-20|@|$)", 15, 1.5),
    (r"opus-(4|5(?!-\d\b))", 5, 0.5),
    (r"sonnet-4|3-[57]-sonnet", 3, 0.3),
    (r"sonnet", 2, 0.1),
    (r"3-5-haiku", 0.8, 0.08),
    (r"haiku-4", 1, 0.1),
    (r"haiku", 0.1, 0.01),
    (r"", 4, 0.2),
)
_USD_PER_SEARCH = 0.01


class Cost(NamedTuple):
    """A message takes a line for each of its blocks, and is copied into forks. Its `id` stays."""

    id: str
    usd: float
    session: str | None
    time: float | None


def cost_in(line: bytes, file: Input) -> Cost | None:
    value = (b'"usage"' in line and object_in(line)) or {}
    if file.coding_agent != CLAUDE:
        usd, id = ADAPTERS[file.coding_agent].cost_in(value), f"{value.get('id')} {value.get('timestamp')}"
        return Cost(id, usd, file.session, time_in(value, "timestamp")) if usd else None
    message, usage = value.get("message"), lookup(value, "message", "usage")
    if value.get("type") != "assistant" or not isinstance(message, dict) or not isinstance(usage, dict):
        return None
    usd = _count(value, "costUSD") or _price(text_in(message, "model") or "", usage)
    id = text_in(message, "id") or text_in(value, "uuid") or str(hash(line))
    return Cost(id, usd, text_in(value, "sessionId"), time_in(value, "timestamp"))


def _price(model: str, usage: Mapping[str, Json]) -> float:
    fresh, cached = next(prices for pattern, *prices in _PRICES if re.search(pattern, model))
    as_input = (
        _count(usage, "input_tokens")
        + 5 * _count(usage, "output_tokens")
        + 1.25 * _count(usage, "cache_creation_input_tokens")
        + 0.75 * _count(usage, "cache_creation", "ephemeral_1h_input_tokens")
    )
    tokens = fresh * as_input + cached * _count(usage, "cache_read_input_tokens")
    return tokens / 1e6 + _USD_PER_SEARCH * _count(usage, "server_tool_use", "web_search_requests")


def _count(value: Json, *keys: str) -> float:
    found = lookup(value, *keys)
    return found if isinstance(found, int | float) and 0 < found < 1e9 else 0
