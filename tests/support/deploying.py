"""Deploying onto a laid-out machine."""

import contextlib
import io
import json

from authz.cli.main import main
from chain.live.paths import HOME, PROJECT


def deploy(root, *options):
    """Run `lastword deploy` on the machine under `root`. Gives its JSON report, with `exit` added."""
    machine = ["--root", str(root), "--home", HOME, "--project", PROJECT, "--format", "json"]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        status = main(["deploy", *machine, *map(str, options)])
    return {**json.loads(printed.getvalue() or "{}"), "exit": status}


def deployed(*options):
    """A `prepare` for `observe` that deploys lastword with these options."""

    def prepare(root):
        report = deploy(root, "--apply", *options)
        assert report["exit"] == 0, report.get("refusals")

    return prepare


def contents(root):
    """Every file and folder under `root`, with its mode, for comparing before and after."""
    return {
        path.relative_to(root).as_posix(): (
            path.lstat().st_mode,
            path.read_bytes() if path.is_file() else None,
        )
        for path in root.rglob("*")
    }


def ids(notices):
    return [notice["id"] for notice in notices]
