"""`lastword test`: runs mods together in every order that matters."""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from authz.analysis.calls import read_steps
from authz.analysis.terminal import counted, json_text, listed, plain, show_progress
from authz.cli.options import (
    add_format_option,
    add_list_option,
    add_machine_options,
    add_stubs_option,
    machine_from,
    note_if_assumed,
)
from chain.errors import InputError
from chain.machine import Machine
from chain.trace import Call, Json

if TYPE_CHECKING:
    from authz.analysis.ignore import Ignore
    from authz.analysis.search.results import Order, Report
    from chain.mods.stubs import Stub


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "The mods are tried on an empty unmanaged machine and an empty managed one, and also under "
        "the settings of a machine given with --root, --home, --project or --managed. "
        "Exit status: 0 with at most warnings; 1 on a failure, or if nothing was tested; 2 for bad input."
    )
    add = parser.add_argument
    add("mods", metavar="MOD_DIR", nargs="*", help="a user's mod (default: .); a lone one gets neighbours")
    add_list_option(parser, "--prepend", "DIR", "a mod in the organization's prepend tier")
    add_list_option(parser, "--append", "DIR", "a mod in the organization's append tier")
    add_list_option(parser, "--option", "MOD.KEY=VALUE", "a value for a mod's userConfig")
    add("--calls", metavar="FILE", help='steps to try, like {"tool", "input"}, one a line; - is stdin')
    add("--cases", metavar="FILE", type=Path, action="append", default=[], help="one more case file")
    add_list_option(parser, "--transcripts", "PATH", "try the calls in transcripts or logs")
    add("--generate", action="store_true", help="make up calls even beside --calls or --transcripts")
    add_stubs_option(parser)
    add(
        "--max-runs",
        metavar="N",
        type=int,
        default=3000,
        help="runs spent on orders, on each machine (default: 3000)",
    )
    add("--fail-on", choices=("failure", "warning"), default="failure", help="the least that fails the run")
    add_list_option(parser, "--ignore", "KIND=REASON", "set a kind of failure aside")
    add("--ignore-file", metavar="FILE", type=Path, help="a TOML file of failures to set aside")
    add("--save", metavar="FILE", type=Path, help="keep the failures: as cases in a .json, else in pytest")
    add("--watch", action="store_true", help="run again whenever a file changes")
    add(
        "--replaces",
        metavar="FILE",
        type=Path,
        help="compare the mods with this settings file's hooks instead",
    )
    add("--run-hooks", action="store_true", help="with --replaces, run those hooks outside a sandbox")
    parser.set_defaults(operands="mods")
    add_format_option(parser, "junit")
    add_machine_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.save and args.save.suffix != ".json" and args.save.exists():
        raise InputError(f"`{args.save}` already exists", hint="Give --save the name of a new file.")
    if args.max_runs < 0:
        raise InputError("--max-runs cannot be negative")
    if args.run_hooks and not args.replaces:
        raise InputError("--run-hooks has no meaning without --replaces")
    folders = [*args.prepend, *args.mods, *args.plugin_dir, *args.append]
    if not folders and Path("hooks/hooks.json").exists():
        folders = args.mods = ["."]
    if args.watch:
        from authz.cli.watch import watch

        if args.save or args.calls == "-":
            raise InputError("--watch goes with neither --save nor standard input", hint="Run those once.")
        given = (args.calls, args.stubs, args.replaces, args.ignore_file, *args.cases, *(args.managed or ()))
        watch([Path(path) for path in (*folders, *given) if path], lambda: _run_once(args))
    return _run_once(args)


def _run_once(args: argparse.Namespace) -> int:
    from chain.mods.host import Host

    with Host(for_search=True) as host, tempfile.TemporaryDirectory(prefix="lastword-") as scratch:
        # Deno starts while Python is still importing.
        host.start()
        from authz.analysis.search.sessions import GivenSession
        from authz.analysis.search.suite import run_suite
        from authz.cli.mod_cases import run_cases
        from chain.mods.stubs import read_stubs

        # Hypothesis would otherwise leave a cache in the current folder.
        os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", scratch)
        ignores = _ignores(args)
        mods, machines = _mods(args), _machines(args, Path(scratch))
        note_if_assumed(*machines.values())
        given = GivenSession(
            (*(read_steps(args.calls) if args.calls else ()), *_past_calls(args.transcripts, Path(scratch)))
        )
        stubs = read_stubs(args.stubs).stubs if args.stubs else ()
        found = run_cases(args, mods, machines["unmanaged"], host, stubs)
        calls, stubs = given.calls, (*stubs, *found.stubs)
        if args.replaces:
            from authz.analysis.search.runner import ChainRunner
            from authz.cli import replaces

            runner = ChainRunner("unmanaged", machines["unmanaged"], host, stubs=stubs)
            own = [call for session in found.sessions for call in session.calls]
            args.generate |= not calls
            return replaces.run(args, runner, mods, [*calls, *own], Path(scratch))
        report = run_suite(
            mods,
            machines,
            host,
            calls=calls,
            sessions=[given, *found.sessions],
            generate=args.generate or not calls,
            stubs=stubs,
            runs=args.max_runs,
            fail_on=args.fail_on,
            ignores=ignores,
            progress=show_progress,
        )._replace(cases=tuple(found.results))
        show_progress("")
        _print(report, args.format)
        if args.save and report.losses:
            _save(report, args, machines, stubs)
    return 0 if report.passed else 1


def _ignores(args: argparse.Namespace) -> "list[Ignore]":
    if not args.ignore and not args.ignore_file:
        return []
    from authz.analysis.search.grading import KINDS
    from authz.cli.audit import ignores_from

    return ignores_from(args, KINDS)


def _mods(args: argparse.Namespace) -> "Order":
    from authz.analysis.search.setups import mod, order_of

    given = order_of(
        [
            *(mod(folder, tier="prepend") for folder in args.prepend),
            *args.mods,
            *args.plugin_dir,
            *(mod(folder, tier="append") for folder in args.append),
        ]
    )
    if not given:
        raise InputError("there are no mods to test", hint="Give one or more mod folders.")
    by_name = {each.plugin.name: each for each in given}
    declared = {
        f"{name}.{key}": (name, key, field)
        for name, each in by_name.items()
        for key, field in each.plugin.manifest.get("userConfig", {}).items()
    }
    for assignment in args.option:
        target, equals, text = assignment.partition("=")
        if not equals or target not in declared:
            known = listed([f"`{each}`" for each in declared]) if declared else "none"
            raise InputError(
                f"--option `{assignment}` sets no option of these mods",
                hint=f"Give its name, `=` and a value. Their manifests' `userConfig` declares {known}.",
            )
        name, key, field = declared[target]
        by_name[name] = mod(by_name[name], options={key: _option_value(text, field)})
    return tuple(by_name.values())


def _option_value(text: str, declared: Json) -> Json:
    if declared.get("type") not in ("number", "boolean") and not declared.get("multiple"):
        return text
    try:
        return json.loads(text)
    except ValueError:
        raise InputError(
            f"`{text}` is not a value of this option", hint='Write it as JSON: 3, true or ["a"].'
        ) from None


def _machines(args: argparse.Namespace, scratch: Path) -> dict[str, Machine]:
    from authz.analysis.search.setups import MACHINES
    from chain.live.paths import HOME, PROJECT
    from chain.live.scenario import lay_out

    places = (args.root, args.home, args.project, args.managed, args.server_managed)
    described = (
        machine_from(args) if any((*places, args.settings, args.managed_settings, args.add_dir)) else None
    )

    def rooted(folder: Path, settings: Mapping[str, Json]) -> Machine:
        lay_out(settings, folder)
        place = {"root": folder, "home": HOME, "project": PROJECT, "managed": None, "server_managed": None}
        machine = machine_from(argparse.Namespace(**vars(args) | place | {"os": None})).without_flags()
        if described and described.mod_files:
            return machine._replace(
                mod_files=described.mod_files, home=described.home, project=described.project
            )
        return machine._replace(mod_files=None)

    machines = {name: rooted(scratch / name, settings) for name, settings in MACHINES.items()}
    return machines | ({"described": described} if described else {})


def _past_calls(paths: list[str], scratch: Path) -> Iterator[Call]:
    from authz.analysis.replay.entries import entries_in
    from authz.analysis.replay.inputs import Piece, find_inputs, lines_of

    found = damaged = 0
    files, skipped = find_inputs(paths, scratch)
    for each in skipped:
        print(f"warning: skipped {each.file!r}: {each.reason}", file=sys.stderr)
    for file in files:
        for line, _ in lines_of(Piece(file, 0, file.size)):
            entries = None if line is None else entries_in(line, file)
            damaged, found = damaged + (entries is None), found + len(entries or ())
            yield from (entry.call for entry in entries or ())
    if paths and not found:
        raise InputError(
            "the transcripts hold no tool call", hint="Give .jsonl files from ~/.claude/projects."
        )
    if damaged:
        print(f"warning: {damaged:,} damaged lines of the transcripts were skipped", file=sys.stderr)


def _print(report: "Report", form: str) -> None:
    from authz.analysis.search.formats import as_json, as_junit
    from authz.analysis.search.rendering import report_lines

    if form == "json":
        print(json_text(as_json(report), indent=2))
    else:
        print(as_junit(report) if form == "junit" else "\n".join(report_lines(report)))


def _save(
    report: "Report", args: argparse.Namespace, machines: dict[str, Machine], stubs: "tuple[Stub, ...]"
) -> None:
    from authz.testing.saving import save_cases, save_tests

    if args.save.suffix == ".json":
        added = save_cases(report.losses, args.save, machines, stubs)
        print(f"Added {counted(added, 'case')} to {plain(args.save)}", file=sys.stderr)
    else:
        save_tests(report.losses, args.save, machines, stubs)
        print(f"Saved the failures as tests in {plain(args.save)}", file=sys.stderr)
