import os
import subprocess
import sys
import threading

import psutil
import pytest

from inspector.errors import Cancelled, InspectorError
from inspector.progress import Progress
from inspector.workers.worker import Worker


@pytest.fixture
def worker(tmp_path, monkeypatch):
    jobs = """
import os, sys, time
def pid(): print("noise"); return os.getpid()
def crash(): os.write(2, b"Check failed: rank == 4\\n"); os.abort()
def hang(): time.sleep(600)
def unread(): time.sleep(1); return sys.stdin.readline()
def hoard(): return bytearray(2**60)
"""
    (tmp_path / "jobs.py").write_text(jobs)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    worker = Worker("The helper", "jobs")
    yield worker
    worker.stop()


def test_it_stays_warm_and_comes_back_after_a_crash(worker):
    first = worker.call("pid", Progress())
    assert worker.call("pid", Progress()) == first
    with pytest.raises(InspectorError, match="The helper crashed") as crash:
        worker.call("crash", Progress())
    assert "Check failed: rank == 4" in crash.value.details
    assert worker.call("pid", Progress()) != first


def test_cancel_kills_it(worker):
    process, progress = worker.start(), Progress()
    threading.Timer(0.3, progress.cancel).start()
    with pytest.raises(Cancelled):
        worker.call("hang", progress)
    assert process.poll() is not None
    assert worker.call("pid", Progress()) != process.pid


def test_one_that_hangs_or_runs_out_of_memory_gives_a_message(worker, monkeypatch):
    with pytest.raises(InspectorError, match="ran out of memory"):
        worker.call("hoard", Progress())
    with monkeypatch.context() as patch, pytest.raises(InspectorError, match="The helper stopped responding"):
        patch.setattr("inspector.workers.watchdog.IDLE_SECONDS", 2.0)
        worker.call("hang", Progress())
    assert worker.call("pid", Progress())


def test_nothing_reads_the_pipe_during_a_call(worker, monkeypatch):
    """On Windows, a pending read makes the import of NumPy hang."""
    monkeypatch.setenv("INSPECTOR_TIME_LIMIT", "20")
    worker.call("pid", Progress())
    threading.Timer(0.5, lambda: print("later", file=worker.start().stdin, flush=True)).start()
    assert worker.call("unread", Progress()) == "later\n"


def test_it_ends_when_the_main_process_is_killed(worker, tmp_path):
    program = (
        "from inspector.workers.worker import *; w = Worker('', 'jobs'); print(w.call('pid', Progress()), flush=True)"
    )
    hang = "print(json.dumps(['hang', {}]), file=w.start().stdin, flush=True); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", f"{program}; {hang}"], env=environment, **pipes) as main:
        orphan = psutil.Process(int(main.stdout.readline()))
        assert main.stdout.readline()  # the worker has its endless job
        main.kill()
        _, alive = psutil.wait_procs([orphan], 5)  # before the main process is reaped
        assert not alive or orphan.status() == psutil.STATUS_ZOMBIE
