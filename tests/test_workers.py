import threading

import pytest

from inspector.engines.worker import Worker
from inspector.errors import Cancelled, InspectorError
from inspector.progress import Progress


@pytest.fixture
def worker(tmp_path, monkeypatch):
    jobs = """
import os, time
def pid(): print("noise"); return os.getpid()
def crash(): os.abort()
def hang(): time.sleep(600)
"""
    (tmp_path / "jobs.py").write_text(jobs)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    worker = Worker("The helper", "jobs")
    yield worker
    worker.stop()


def test_it_stays_warm_and_comes_back_after_a_crash(worker):
    first = worker.call("pid", Progress())
    assert worker.call("pid", Progress()) == first
    with pytest.raises(InspectorError, match="The helper crashed"):
        worker.call("crash", Progress())
    assert worker.call("pid", Progress()) != first


def test_cancel_kills_it(worker):
    process, progress = worker.start(), Progress()
    threading.Timer(0.3, progress.cancel).start()
    with pytest.raises(Cancelled):
        worker.call("hang", progress)
    assert process.poll() is not None
    assert worker.call("pid", Progress()) != process.pid
