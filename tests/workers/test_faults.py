"""Crashes, full disks and quitting: the user keeps their work, and the machine keeps nothing of ours."""

import errno
import gc
import os
import signal
import subprocess
import sys
import time
import weakref
from pathlib import Path

import numpy as np
import psutil
import pytest
from onnx import TensorProto, helper
from PySide6.QtCore import QCoreApplication, QEvent, QObject
from PySide6.QtWidgets import QMessageBox
from window_user import user_fixture  # noqa: F401

from inspector import Conversion, InspectorError, save_project
from inspector.backends.onnx.runtime import ONNX_RUNTIME
from ui.state.places import sample_path

SAMPLE = sample_path("residual_net.onnx")
posix = pytest.mark.skipif(os.name != "posix", reason="it uses signals and resource limits")


def endless(net):
    """A Loop that never ends."""
    scalars = [("round", TensorProto.INT64, []), ("go", TensorProto.BOOL, []), ("carried", TensorProto.FLOAT, [2])]
    inputs = [helper.make_tensor_value_info(*each) for each in scalars]
    outputs = [helper.make_tensor_value_info(f"next {name}", *rest) for name, *rest in scalars[1:]]
    nodes = [helper.make_node("Identity", ["go"], ["next go"]), helper.make_node("Tanh", ["carried"], ["next carried"])]
    body = helper.make_graph(nodes, "body", inputs, outputs)
    return net.save(net.op("Loop", "", net.weight(np.array(True)), net.input(2), body=body), run=False)


def until(condition):
    for _ in range(1200):
        if result := condition():
            return result
        time.sleep(0.05)
    raise AssertionError("it never happened")


def test_a_model_that_never_finishes_gives_a_message_and_the_next_job_works(net, cli, monkeypatch):
    monkeypatch.setenv("INSPECTOR_TIME_LIMIT", "3")
    code, said = cli("convert", endless(net), net.folder / "out.onnx")
    assert code == 2 and "ONNX Runtime did not finish in 3 seconds" in said and not (net.folder / "out.onnx").exists()
    monkeypatch.undo()
    assert cli("convert", SAMPLE, net.folder / "out.onnx")[0] == 0


def test_a_worker_that_dies_in_the_window_leaves_the_work_open(user, net):
    user.do("open", endless(net))
    user.window.commands["compare"].trigger()
    user.qtbot.waitUntil(lambda: "Running the source" in user.window.checks.lane.activity, timeout=60_000)
    user.qtbot.wait(300)
    ONNX_RUNTIME.start().kill()
    user.wait()
    assert "ONNX Runtime crashed or ran out of memory" in user.message()
    user.do("open", SAMPLE)
    user.do("compare")
    assert user.window.layers.verdict.text().startswith("✓ Match")


@posix
@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGHUP"])
@pytest.mark.parametrize("program", ["from inspector.cli import run; run()", "from ui.app import main; main()"])
def test_quitting_in_a_job_leaves_no_process_and_no_file(net, program, ending):
    (scratch := net.folder / "scratch").mkdir()
    model = endless(net)
    arguments = ["convert", model, net.folder / "out.onnx"] if "cli" in program else [model, model]
    places = {"TMPDIR": str(scratch), "XDG_CONFIG_HOME": str(net.folder / "settings")}
    process = psutil.Popen(
        [sys.executable, "-c", program, *arguments],
        env=os.environ | places,
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(getattr(signal, ending), signal.SIG_DFL),  # a background job ignores some
    )
    until(lambda: list(scratch.rglob("input0.npy")) and process.children())
    workers = process.children(recursive=True)
    process.send_signal(getattr(signal, ending))
    process.wait(60)
    assert [each for each in workers if each.is_running()] == []
    assert list(scratch.iterdir()) == list(net.folder.glob(".inspector-*")) == []


@posix
@pytest.mark.parametrize("target", ["onnx", "mace-cpu", "nnir", "project"])
def test_a_full_disk_keeps_the_earlier_files(tmp_path, target):
    import resource

    conversion = Conversion(SAMPLE, target="onnx" if target == "project" else target)
    conversion.run_all()

    def write():
        if target == "project":
            save_project(conversion, tmp_path / "out")
        else:
            conversion.export(tmp_path / "out", verify=False)
        return contents()

    def contents():
        return {file: file.is_file() and file.read_bytes() for file in tmp_path.rglob("*")}

    earlier, limit = write(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limit[1]))
    try:
        with pytest.raises(InspectorError, match="Cannot write"):
            write()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert contents() == earlier


def test_a_folder_is_replaced_whole_or_not_at_all_and_other_files_stay(tmp_path, monkeypatch):
    conversion, earlier = Conversion(SAMPLE, target="mace-cpu"), {"model.pb": "a", "model.data": "b", "notes.txt": "c"}
    conversion.run_all()
    for name, text in earlier.items():
        (tmp_path / name).write_text(text)
    move = Path.replace

    def failing(file, place):
        if file.parent.name == "new" and place.name == "model.pb":
            raise OSError(errno.ENOSPC, "No space left on device")
        return move(file, place)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(InspectorError, match="No space left"):
        conversion.export(tmp_path, verify=False)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == earlier
    monkeypatch.undo()
    conversion.export(tmp_path, verify=False)
    assert (tmp_path / "notes.txt").read_text() == "c" and (tmp_path / "model.pb").stat().st_size > 1000


def test_models_that_were_open_before_are_let_go(user, net):
    small, alive = net.save(net.batch_norm(net.conv(net.input(1, 3, 6, 8)))), weakref.WeakSet()
    counts = []
    for index in range(50):
        user.do("open", small)
        if index % 10 == 0:
            user.go_to_pass("fold-batch-norm")
            user.do("run_all")
            user.export(net.folder / f"out{index}.onnx")
        conversion = user.window.workspace.work
        alive.update([conversion, *conversion.steps])
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        counts.append(len(user.window.findChildren(QObject)))
    gc.collect()
    assert set(alive) == {conversion, conversion.current} and counts[-1] <= counts[9]


def test_an_unexpected_exception_shows_its_details_and_the_work_survives(user, monkeypatch):
    user.do("open", SAMPLE)
    user.do("apply")
    with monkeypatch.context() as patch:
        patch.setattr("inspector.conversion.work.Work.check", lambda *arguments, **options: {}["<b>key"])
        user.do("compare")
    (box,) = [box for box in user.window.findChildren(QMessageBox) if box.isVisible()]
    assert "Traceback" in box.detailedText() and "KeyError('<b>key')" in user.message()
    user.do("run_all")
    user.do("compare")
    assert user.window.layers.verdict.text().startswith("✓ Match")


def test_an_unexpected_exception_in_the_terminal_is_not_taken_for_a_mismatch(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("inspector.cli.commands.export_model", lambda *arguments, **options: 1 / 0)
    code, said = cli("convert", SAMPLE, tmp_path / "out.onnx")
    assert code == 2 and "ZeroDivisionError" in said and "Traceback" not in said
