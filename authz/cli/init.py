"""`lastword init`: managed settings for a chosen posture."""

import argparse
import json
import sys
from pathlib import Path

from authz.analysis.postures import POSTURES, marketplace_from, settings_for
from authz.analysis.terminal import plain
from authz.cli.options import add_list_option
from chain.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "posture",
        choices=POSTURES,
        metavar="POSTURE",
        help="; ".join(f"{k}: {v}" for k, v in POSTURES.items()),
    )
    add_list_option(
        parser,
        "--marketplace",
        "NAME=SOURCE",
        "a marketplace: an absolute folder, owner/repo on GitHub, or a URL",
    )
    add_list_option(parser, "--mod", "ID", "one of the organization's mods, outermost first")
    add("--out", metavar="FILE", type=Path, help="a new file to write (default: standard output)")


def run(args: argparse.Namespace) -> int:
    marketplaces = dict(map(marketplace_from, args.marketplace))
    if len(marketplaces) < len(args.marketplace):
        raise InputError("two marketplaces have one name", hint="Give each once.")
    text = json.dumps(settings_for(args.posture, marketplaces, args.mod), indent=2)
    if args.out is None:
        print(text)
    else:
        _create(args.out, text)
        print(f"Wrote {plain(args.out)}.", file=sys.stderr)
    if args.posture == "lastword":
        print(
            "Denies hold only once these settings are in place and `lastword deploy --apply` has run.",
            file=sys.stderr,
        )
    return 0


def _create(file: Path, text: str) -> None:
    try:
        file.touch(exist_ok=False)
    except FileExistsError:
        hint = "Write a drop-in beside it, in managed-settings.d, or choose another name."
        raise InputError(f"{file} exists, and is left as it is", hint=hint) from None
    try:
        file.write_text(f"{text}\n", encoding="utf-8")
    except OSError as error:
        file.unlink()  # Claude Code would not start on half a file.
        raise OSError(error.errno, error.strerror, str(file)) from None
