"""The parts of the manual that are made from the code."""

import importlib
import re
from pathlib import Path

from authz.analysis.audit import audits
from authz.analysis.audit.registry import all_audits
from authz.cli.main import COMMANDS
from authz.policy import shipped

TOP = Path(__file__).parents[2]
PAGES = [TOP / "README.md", TOP / "CHANGELOG.md", *sorted(TOP.glob("docs/**/*.md"))]
_GENERATED = re.compile(r"(<!-- generated:(\w+) -->\n).*?(<!-- end -->)", re.S)


def refreshed(text):
    return _GENERATED.sub(lambda found: f"{found[1]}{PARTS[found[2]]()}\n{found[3]}", text)


def _table(heading, rows):
    lines = ("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (heading, *rows))
    return "\n".join((next(lines), "|---" * len(heading) + "|", *lines))


def _commands():
    return _table(("Command", "Use it to"), ((f"`{name}`", summary) for name, summary in COMMANDS.items()))


def _audits():
    """Each audit's docstring."""
    sections = []
    for audit in all_audits():
        module = importlib.import_module(f"{audits.__name__}.{audit.id.replace('-', '_')}")
        sections.append(f"### `{audit.id}`\n\n" + module.__doc__.replace("\n\n", "\n", 1).strip())
    return "\n\n".join(sections)


def _baseline(decision):
    """The comments above each policy."""
    rows = []
    for name in shipped.names_in("baseline"):
        text = (TOP / f"policies/baseline/{name}.cedar").read_text(encoding="utf-8").replace("\n//   ", " ")
        for policy in shipped.pack("baseline", name):
            if policy.decision == decision:
                found = re.search(rf'// Stops: (.*)\n// Lets pass: (.*)\n@id\("{policy.id}"\)', text)
                rows.append((f"`{policy.id}`", *found.groups()))
    return _table(("Id", "Stops", "Lets pass"), rows)


def _optional():
    packs = {name: shipped.pack("optional", name) for name in shipped.names_in("optional")}
    rows = ((f"`{name}`", ", ".join(f"`{policy.id}`" for policy in pack)) for name, pack in packs.items())
    return _table(("Pack", "Policies"), rows)


def _notices():
    source = "".join(file.read_text(encoding="utf-8") for file in TOP.glob("authz/**/*.py"))
    names = re.findall(r'(?:\bNotice\(|\bCaveat\(|\bFOREIGN =)\s*"([a-z-]+)"', source)
    return ", ".join(f"`{name}`" for name in sorted(set(names)))


PARTS = {
    "commands": _commands,
    "audits": _audits,
    "denied": lambda: _baseline("deny"),
    "asked": lambda: _baseline("ask"),
    "optional": _optional,
    "notices": _notices,
}
