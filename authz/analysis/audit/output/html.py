"""One page that needs no other file, no script and no network."""

from datetime import UTC, datetime
from pathlib import Path

import jinja2
from markupsafe import Markup

from authz.analysis.audit.finding import SEVERITIES
from authz.analysis.audit.output import diagram
from authz.analysis.audit.output.wording import example_of, state_name, states_of, tally
from authz.analysis.audit.report import Report
from authz.analysis.terminal import plain
from authz.version import __version__


def render(report: Report) -> str:
    """A fleet's report shows each of its groups, with that group's own chain."""
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    environment.filters |= {"prose": _prose, "example": example_of, "tally": tally, "diagram": diagram.draw}
    environment.filters |= {"state": state_name, "states": states_of}
    template = environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    now = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")
    return template.render(whole=report, now=now, severities=SEVERITIES, sizes=diagram, version=__version__)


def _visible(value: object) -> object:
    """Escaping stops markup, but not the characters that reorder or hide text."""
    return value if isinstance(value, Markup) else plain(value)


def _prose(text: str) -> Markup:
    """Text in which backticks mark code."""
    parts = plain(text).split("`")
    if len(parts) % 2 == 0:
        return Markup.escape(plain(text))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts)
    )
