"""Deploying onto a laid-out machine."""

import contextlib
import io
import json
import sys
from pathlib import Path

from authz.agents.claude.policies import load_policies
from authz.cli.main import main
from authz.deploy.runtime import launcher
from chain.live.paths import HOME, PROJECT
from chain.live.scenario import machine_for


def deploy(root, *options):
    """Run `lastword deploy` on the machine under `root`. Gives its JSON report, with `exit` added."""
    machine = ["--root", str(root), "--home", HOME, "--project", PROJECT, "--format", "json"]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        status = main(["deploy", *machine, *map(str, options)])
    return {**json.loads(printed.getvalue() or "{}"), "exit": status}


def shrink_runtime(monkeypatch):
    """Give small files to stand in for the interpreter and the libraries, which take long to copy."""
    tree = {
        "run.py": Path(launcher.__file__),
        "python/bin/python": f'#!/bin/sh\nexec {sys.executable} "$@"\n'.encode(),
        "lib/data": b"first",
    }
    monkeypatch.setattr("authz.deploy.runtime.contents.sources", lambda *_: tree)
    monkeypatch.setattr("authz.deploy.runtime.versions._finish_switch", lambda _: None)
    return tree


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


def policy(name):
    return f'@id("{name}")\n@reason("No.")\nforbid (principal, action == Action::"fetch", resource);\n'


def in_force(root):
    """The ids of the machine's own policies, with `-` before each that is waived. Raises if one is broken."""
    entries = load_policies(machine_for({}, root), baseline=False).in_force
    return sorted(
        "-" * bool(each.waivers) + each.policy.id for each in entries if each.layer.name != "builtin"
    )
