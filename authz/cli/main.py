"""Entry point. Only the chosen subcommand's module is imported, which keeps start-up short."""

import argparse
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence

from authz.version import __version__

#: Each has a module beside this one, with `configure(parser)` and `run(args) -> exit status`.
COMMANDS = {
    "chain": "show which mods load, in what order, and why",
    "check": "show what Claude Code and lastword do with a tool call",
    "audit": "find settings that do nothing and orders that lose a deny",
    "init": "write managed settings for a chosen posture",
    "diff": "show what changes, and what loosens, between two set-ups",
    "snapshot": "save what an audit needs from one machine",
    "deploy": "put the authorizer in the path of real tool calls",
    "verify": "prove on the installed Claude Code that a deny holds",
    "log": "filter or sum up the decision log, or explain one decision",
    "policy": "check and list Cedar policies, or import rules",
    "replay": "run transcripts, logs or command lists through the policies",
    "test": "run mods together in every order that matters",
    "inspect": "list a mod's hooks and what it can do to a call",
    "drift": "replay recorded scenarios on a Claude Code binary",
    "completion": "print a shell completion script",
}
#: What `tempfile` says when every folder that it tries is full.
_NO_TEMPORARY_FOLDER = "No usable temporary directory"


def build_parser(configured: Sequence[str] = tuple(COMMANDS)) -> argparse.ArgumentParser:
    """The parser, with options for the `configured` subcommands only."""
    parser = argparse.ArgumentParser(
        prog="lastword",
        description="Deny-wins authorization for Claude Code mods.",
        epilog="Exit status: 0 clean; 1 something to act on; 2 bad usage or unreadable input.",
    )
    parser.add_argument("--version", action="version", version=f"lastword {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name in configured:
            module = importlib.import_module(f"authz.cli.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand and give its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that cannot show a character is no reason to fail.
        sys.stdout.reconfigure(errors="backslashreplace")
    words = sys.argv[1:] if argv is None else argv
    args = _parse(words or ["--help"])
    try:
        status: int = args.run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        _drop_output()
        return 141
    except Exception as error:
        if os.environ.get("LASTWORD_DEBUG"):
            raise
        report_error(error)
        return 2
    return status


def as_process() -> None:
    """The console entry point. Garbage collection is reduced, as it would mostly scan imported modules."""
    gc.set_threshold(250_000)
    status = main()
    try:
        sys.stdout.flush()
    except OSError:
        _drop_output()
    gc.freeze()
    sys.exit(status)


def _drop_output() -> None:
    """Python flushes again at exit, and would report a closed pipe or a full disk a second time."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _parse(words: Sequence[str]) -> argparse.Namespace:
    """argparse ends a list of positionals at the first option, so a command's `operands` take the rest."""
    parser = build_parser(words[:1])
    args, rest = parser.parse_known_args(words)
    end = rest.index("--") if "--" in rest else len(rest)
    if rest and "operands" in args and not any(word.startswith("-") for word in rest[:end]):
        setattr(args, args.operands, [*getattr(args, args.operands), *rest[:end], *rest[end + 1 :]])
    elif rest:
        from authz.secrets import masked

        # A command that was not quoted ends up here, secrets and all.
        shown = dict(zip(words, masked({"args": list(words)})["args"], strict=True))
        parser.error(f"unrecognized arguments: {' '.join(shown.get(word, word) for word in rest)}")
    args.words = words
    return args


def report_error(error: Exception) -> None:
    from authz.analysis.terminal import plain
    from chain.errors import NO_ROOM, InputError

    if isinstance(error, InputError):
        message, hint = str(error), error.hint
    elif isinstance(error, OSError) and (error.errno in NO_ROOM or _NO_TEMPORARY_FOLDER in str(error)):
        message = f"cannot write{f' {error.filename}' if error.filename else ''}: {error.strerror}"
        hint = "Free some space there, or in the temporary folder, which TMPDIR can move."
    elif isinstance(error, OSError) and error.filename:
        message, hint = f"{error.filename}: {error.strerror}", "Check the path and its permissions."
    else:
        message = f"internal error: {type(error).__name__}: {error}"
        hint = "Nothing was decided. Set LASTWORD_DEBUG=1 for a traceback to report."
    print(f"lastword: {plain(message)}", file=sys.stderr)
    if hint:
        print(f"  hint: {plain(hint)}", file=sys.stderr)
