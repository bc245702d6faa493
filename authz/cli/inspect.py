"""`lastword inspect`: a mod's hooks, its `$` calls, and what it can do to a tool call."""

import argparse

from authz.analysis.search.inspection import as_json, inspect_mod, lines_of
from authz.analysis.terminal import json_text
from authz.cli.options import add_format_option


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0, or 1 if Claude Code would not load the mod; 2 for unreadable input."
    parser.add_argument("mod", metavar="MOD_DIR", help="the folder that holds hooks/hooks.json")
    add_format_option(parser)


def run(args: argparse.Namespace) -> int:
    found = inspect_mod(args.mod)
    print(json_text(as_json(found), indent=2) if args.format == "json" else "\n".join(lines_of(found)))
    return 1 if found.refusals else 0
