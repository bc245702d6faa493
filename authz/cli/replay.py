"""`lastword replay`: what would have been stopped, and by what."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from authz.analysis.replay.evaluator import Setup
from authz.analysis.replay.inputs import find_inputs
from authz.analysis.replay.replay import Replay
from authz.cli import replay_report
from authz.cli.options import (
    add_format_option,
    add_list_option,
    add_machine_options,
    add_person_options,
    add_policy_options,
    add_stubs_option,
    machine_from,
    note_if_assumed,
    supposed_in,
)
from chain.errors import InputError


class _Progress:
    """A line on standard error: rewritten on a terminal, and now and then elsewhere."""

    def __init__(self, total: int) -> None:
        self._total, self._done = total, 0
        self._on_terminal = sys.stderr.isatty()
        self._pause = 0.2 if self._on_terminal else 5.0
        self._started = self._shown = time.monotonic()

    def advance(self, count: int) -> None:
        self._done += count
        now = time.monotonic()
        if self._done > 0 and now - self._shown >= self._pause:
            self._shown, share = now, min(self._done / self._total, 1)
            left = (now - self._started) * (1 - share) / share
            line = f"replayed {share:.0%} of {self._total / 1e6:,.1f} MB, about {left:.0f} s left"
            print(
                f"\r\x1b[K{line}" if self._on_terminal else f"{line}\n", end="", file=sys.stderr, flush=True
            )

    def clear(self) -> None:
        if self._on_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exit status: 1 if a verdict is not allow (with --against, if one changes) or a line is damaged "
        "or a file skipped; 2 if there is no call to judge."
    )
    add = parser.add_argument
    add(
        "paths",
        nargs="+",
        metavar="PATH",
        help="transcripts, logs, folders of them, or a command a line; - is stdin",
    )
    add_list_option(
        parser,
        "--against",
        "POLICIES",
        "list each call whose verdict changes with this file or folder in place of --policy; repeatable",
    )
    add("--samples", type=int, default=3, metavar="N", help="calls to show for each cause (default: 3)")
    add("--jobs", type=int, default=0, metavar="N", help="processes to use (default: one for each core)")
    add_stubs_option(parser)
    add(
        "--run-hooks", action="store_true", help="really run the settings' hooks, on this host, for each call"
    )
    parser.set_defaults(operands="paths")
    add_format_option(parser)
    add_policy_options(parser)
    add_person_options(parser)
    add_machine_options(parser)


def run(args: argparse.Namespace) -> int:
    if min(args.samples, args.jobs) < 0:
        raise InputError("--samples and --jobs cannot be negative", hint="Give a count.")
    note_if_assumed(machine := machine_from(args))
    setup = Setup(
        machine,
        paths=tuple(args.policy),
        baseline=not args.no_baseline,
        against=tuple(args.against),
        suppose=supposed_in(args),
        stubs=args.stubs,
        run_hooks=args.run_hooks,
        # A file must not choose whose hooks are run.
        one_project=args.project is not None or args.run_hooks,
    )
    setup.policies_in(None)  # A broken policy is reported before any work is done.
    with tempfile.TemporaryDirectory(prefix="lastword-replay-") as scratch:
        inputs, skipped = find_inputs(args.paths, Path(scratch))
        replay = Replay(inputs, setup, Path(scratch), args.samples)
        progress = _Progress(sum(file.size for file in inputs))
        try:
            tally = replay.run(args.jobs, progress.advance)
        finally:
            progress.clear()
        render = replay_report.as_json if args.format == "json" else replay_report.as_text
        for line in render(tally, skipped, replay.changes() if setup.against else None):
            print(line)
    if not tally.calls:
        raise InputError("there is no call to judge", hint="Give transcripts, logs or a command a line.")
    found = tally.changed if setup.against else tally.calls - tally.verdicts["allow"]
    return 1 if found or tally.damaged or skipped else 0
