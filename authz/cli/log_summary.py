"""The text of `lastword log --summary`."""

from collections.abc import Iterator

from authz.analysis.terminal import counted, plain, styled
from authz.log.summary import RESULTS
from chain.trace import Json

_COLUMNS = ("calls", *RESULTS, "users", "hosts")
_WIDEST_NAME = 60


def summary_lines(summary: Json, most_rows: int) -> Iterator[str]:
    """`most_rows` is 0 for all."""
    total = summary["total"]
    if not total["calls"]:
        yield "No decision fits."
        return
    spread = ", ".join(counted(total[f"{noun}s"], noun) for noun in ("call", "session", "user", "host"))
    yield plain(f"{spread}, from {total['first'][:10]} to {total['last'][:10]}.")
    for table in summary["tables"]:
        fields, rows = table["by"], table["rows"]
        cells = [[*fields, *(name.replace("_", " ") for name in _COLUMNS), "example"]]
        for row in rows[: most_rows or None]:
            names = (plain(row[field] or "(unknown)", _WIDEST_NAME) for field in fields)
            cells.append([*names, *(f"{row[name]:,}" for name in _COLUMNS), plain(row["example"] or "")])
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        yield ""
        for number, line in enumerate(cells):
            text = "  ".join(
                cell.rjust(width) if len(fields) <= at < len(line) - 1 else cell.ljust(width)
                for at, (cell, width) in enumerate(zip(line, widths, strict=True))
            ).rstrip()
            yield text if number else styled(text, "bold")
        if left := len(rows) + 1 - len(cells):
            yield styled(f"and {left:,} more; --last 0 shows all.", "dim")
