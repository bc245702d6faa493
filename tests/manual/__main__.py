"""Rewrites the manual's generated parts."""

from tests.manual.tables import PAGES, refreshed

for page in PAGES:
    page.write_text(refreshed(page.read_text(encoding="utf-8")), encoding="utf-8")
