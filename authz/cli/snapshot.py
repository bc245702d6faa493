"""`lastword snapshot`: what an audit needs from one machine, in one file."""

import argparse
import shutil
import sys
from pathlib import Path

from authz.analysis.fleet.capture import host_name, take_snapshot
from authz.analysis.fleet.format import is_snapshot
from authz.analysis.terminal import plain
from authz.cli.options import add_machine_options, machine_from
from chain.errors import InputError
from chain.files import read_limited


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Audit a folder of them with `lastword audit FOLDER`."
    add = parser.add_argument
    add(
        "-o",
        "--output",
        metavar="PATH",
        type=Path,
        help="a .json file, or else a folder to put NAME.json in (default: print it)",
    )
    add("--name", help="what reports call the machine (default: its host name, or the root's name)")
    add_machine_options(parser)


def run(args: argparse.Namespace) -> int:
    machine = machine_from(args)
    name = args.name or (machine.root.name if machine.root else host_name(machine)) or "machine"
    if len(name) > 200 or not name.isprintable() or not {"/", "\\"}.isdisjoint(name):
        raise InputError(
            f"`{name[:200]}` cannot name a snapshot", hint="Give a --name that could be a file's."
        )
    content = take_snapshot(machine, name).text().encode()
    if args.output is None:
        sys.stdout.buffer.write(content)
    else:
        _save(_destination(args.output, name), content)
    return 0


def _destination(output: Path, name: str) -> Path:
    """A new path is a folder unless it ends in `.json`, so that snapshots do not overwrite each other."""
    if not output.is_dir() and (output.exists() or output.suffix.lower() == ".json"):
        return output
    output.mkdir(parents=True, exist_ok=True)
    return output / f"{name}.json"


def _save(file: Path, content: bytes) -> None:
    if file.is_file() and file.stat().st_size and not is_snapshot(read_limited(file)):
        raise InputError(f"`{file}` exists and is not a snapshot", hint="Give another --output.")
    if file.exists() and not file.is_file():  # Such as /dev/stdout.
        file.write_bytes(content)
    else:
        _replace(file.resolve(), content)
    print(f"Saved {plain(file)}.", file=sys.stderr)


def _replace(file: Path, content: bytes) -> None:
    """By rename, so that a full disk leaves the last snapshot as it was."""
    new = file.with_name(f".{file.name}.part")
    try:
        new.write_bytes(content)
        if file.exists():
            shutil.copymode(file, new)
        new.replace(file)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(file)) from None
    finally:
        new.unlink(missing_ok=True)
