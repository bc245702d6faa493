import subprocess
import sys
import tempfile

import pytest

from authz.cli.main import report_error


def test_a_full_disk_is_named_once():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "authz", "init", "lastword"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("No space left on device")) == (2, 1)
    assert "internal error" not in done.stderr


def test_a_full_temporary_folder_is_named(monkeypatch, capsys):
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setattr(tempfile, "_candidate_tempdir_list", list)
    with pytest.raises(OSError, match="temporary") as raised:
        tempfile.mkdtemp()
    report_error(raised.value)
    assert "TMPDIR" in capsys.readouterr().err
