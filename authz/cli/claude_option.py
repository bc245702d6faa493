"""The option that names the Claude Code binary to run."""

import argparse
import os
import shutil

from chain.errors import InputError


def add_claude_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--claude", metavar="BINARY", help="the Claude Code to run (default: `claude` on PATH)"
    )


def claude_from(args: argparse.Namespace) -> str:
    """The binary's absolute path."""
    name = args.claude or "claude"
    if not (found := shutil.which(os.path.abspath(name) if os.path.isfile(args.claude or "") else name)):
        raise InputError(f"`{name}` is not a program that can be run", hint="Name Claude Code with --claude.")
    return os.path.abspath(found)
