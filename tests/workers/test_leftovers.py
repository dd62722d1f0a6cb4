"""The sweep at start removes the temporary folders of dead runs, and nothing else."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from inspector.files import ScratchFolder
from inspector.leftovers import sweep

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it uses signals, links and user ids")


def python(program, *arguments):
    return subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)


@pytest.fixture
def dead(tmp_path, monkeypatch):
    """The folder of a run that was killed."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    program = "from inspector.files import *; s = ScratchFolder(); print(s.path, flush=True); os.kill(os.getpid(), 9)"
    folder = Path(python(program).stdout.strip())
    (folder / "0.npy").write_text("tensor")
    return folder


def test_a_start_removes_only_the_folders_of_dead_runs(dead, tmp_path):
    living, (_, place, pid, _) = ScratchFolder(), dead.name.split("-")
    others = ["inspector-notes", f"inspector-{int(place, 16) ^ 1:08x}-{pid}-abcdefgh", f"{dead.name}.kept"]
    for name in others:
        (tmp_path / name).mkdir()
    (tmp_path / others[0] / "mine").write_text("work")
    (tmp_path / f"inspector-{place}-{pid}-linklink").symlink_to(tmp_path / others[0])
    (tmp_path / f"inspector-{place}-{pid}-filefile").write_text("")
    (dead / "link").symlink_to(tmp_path / others[0])
    before = set(tmp_path.iterdir())
    assert python("from inspector.cli import run; run()", "--help").returncode == 0
    assert set(tmp_path.iterdir()) == before - {dead}
    assert living.path.exists() and (tmp_path / others[0] / "mine").exists()


def test_another_users_folder_stays(dead, monkeypatch):
    monkeypatch.setattr(os, "getuid", lambda: dead.stat().st_uid + 1)
    sweep()
    assert dead.exists()


@pytest.mark.parametrize(("before", "said"), [("SIG_DFL", "ended\n"), ("SIG_IGN", "")])
def test_a_hang_up_ends_a_run_once_and_not_under_nohup(dead, before, said):
    program = f"from inspector.startup import *; signal.signal(signal.SIGHUP, signal.{before})"
    program += "; leave_nothing_behind(lambda *_: print('ended'))" + f"; signal.raise_signal({signal.SIGHUP:d})" * 2
    assert python(program).stdout == said
