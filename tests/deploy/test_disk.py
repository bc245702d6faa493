"""A full disk gets a true message and changes nothing, and a power cut leaves a machine that works."""

import json
import os
import resource
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from authz.cli.main import main
from authz.deploy import manage
from authz.deploy.verify.trial import run_trial
from chain.live.scenario import machine_for
from tests.support.deploying import contents, deploy
from tests.support.scenarios import MANAGED


@contextmanager
def files_limited_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))


# The first size stops the files that a plan stages, and the second only the runtime.
@pytest.mark.parametrize("size", [100, 500_000])
@pytest.mark.parametrize("step", ["apply", "out", "install"])
def test_a_full_disk_is_named_and_nothing_changes(machine, small_runtime, tmp_path, capsys, step, size):
    small_runtime["lib/data"] = bytes(600_000)
    deploy(root := machine(managed=MANAGED), "--out", tmp_path / "bundle")
    before = contents(tmp_path)
    with files_limited_to(size):
        if step == "install":
            status = manage.main(["install", str(tmp_path / "bundle"), "--root", str(root)])
        else:
            status = deploy(root, *(["--apply"] if step == "apply" else ["--out", tmp_path / "new/b"]))[
                "exit"
            ]
    place = "root/opt" if step != "out" else "tmp" if size == 100 else "new/b"
    said = capsys.readouterr().err
    assert f"{tmp_path / place}" in said and "File too large" in said and ".lastword-tmp" not in said
    assert (status, contents(tmp_path)) == (2, before)


def test_settings_for_the_server_are_not_lost_to_a_full_disk(machine, tmp_path, capsys):
    (file := tmp_path / "server.json").write_text(text := json.dumps(MANAGED))
    root = machine()
    with files_limited_to(100):
        assert deploy(root, "--server-managed", file, "--for-server", file)["exit"] == 2
    assert (file.read_text(), f"cannot write {file}" in capsys.readouterr().err) == (text, True)


def test_verify_blames_a_full_temporary_folder_and_not_the_deployment(machine, tmp_path, capsys):
    deploy(root := machine(), "--apply")
    before = contents(tmp_path)
    with files_limited_to(100):
        assert main(["verify", "--root", str(root), "--claude", "/bin/true"]) == 2
        with pytest.raises(OSError, match="File too large") as raised:
            run_trial(machine_for({}, root)._replace(root=None), "/bin/true", trusted=False)
    assert f"{tmp_path / 'tmp'} has room" in capsys.readouterr().err
    assert (raised.value.filename, contents(tmp_path)) == (str(tmp_path / "tmp"), before)


@pytest.mark.parametrize("step", ["apply", "install"])
def test_the_whole_runtime_is_on_the_disk_before_the_settings_name_it(machine, tmp_path, monkeypatch, step):
    deploy(root := machine(managed=MANAGED), "--out", tmp_path / "bundle")
    synced, unsynced, replace = set(), [], os.replace

    def watched_replace(source, destination):
        if Path(destination).name == "00-lastword.json":
            unsynced.append([path for path in (root / "opt").rglob("*") if is_at_risk(path)])
        replace(source, destination)
        synced.discard(Path(destination).parent.stat().st_ino)

    def is_at_risk(path):
        return ".lastword" not in str(path.relative_to(root)) and path.stat().st_ino not in synced

    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    monkeypatch.setattr(os, "replace", watched_replace)
    if step == "apply":
        deploy(root, "--apply")
    else:
        manage.main(["install", str(tmp_path / "bundle"), "--root", str(root)])
    assert unsynced == [[]]
