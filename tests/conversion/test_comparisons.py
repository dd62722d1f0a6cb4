"""A comparison as a piece of work: what may be done to it, and what must never change its verdict."""

import errno
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from inspector import Comparison, Conversion, InspectorError, open_project, save_project
from inspector.backends.onnx.runtime import ONNX_RUNTIME
from ui.panels.welcome import BROKEN_PAIR
from ui.state.places import sample_path

SOURCE, BROKEN = map(sample_path, BROKEN_PAIR)


@pytest.fixture
def feed(tmp_path):
    np.savez(tmp_path / "feed.npz", image=np.random.default_rng(1).random((1, 3, 48, 64), "f"))
    return tmp_path / "feed.npz"


def test_the_source_is_never_compared_with_itself():
    comparison = Comparison(SOURCE, BROKEN)
    assert isinstance(comparison, Conversion)
    comparison.set_target("mnn")
    assert comparison.compare().verdict == "mismatch"
    assert not comparison.undo()
    assert comparison.compare().verdict == "mismatch"
    with pytest.raises(InspectorError, match="not checked against itself"):
        comparison.compare(comparison.steps[0])


def test_it_reopens_with_its_inputs_tolerance_pins_and_repairs(tmp_path, feed, cli):
    source, broken = (shutil.copy(each, tmp_path) for each in (SOURCE, BROKEN))
    comparison = Comparison(source, broken, feed=feed, tolerance=3e-5)
    unpaired = comparison.compare().layers[-2].converted
    comparison.pin(unpaired, None)
    comparison.repair()
    save_project(comparison, tmp_path / "pair.giproj")

    again = open_project(tmp_path / "pair.giproj")
    assert isinstance(again, Comparison) and again.tolerance == 3e-5
    report = again.compare()
    assert report == comparison.compare()
    assert (report.verdict, report.samples, len(again.current.sites)) == ("match", ("feed.npz",), 2)
    assert unpaired not in [layer.converted for layer in report.layers]
    assert again.undo() and len(again.compare().faults) == 2
    assert cli("compare", tmp_path / "pair.giproj")[0] == 0

    (tmp_path / "elsewhere").mkdir()
    moved = (tmp_path / BROKEN.name).rename(tmp_path / "elsewhere" / "moved.onnx")
    assert "converted model is no longer at" in cli("compare", tmp_path / "pair.giproj")[1]
    assert cli("compare", tmp_path / "pair.giproj", moved)[0] == 0


def test_a_project_of_format_1_keeps_its_feed_file(tmp_path, feed):
    save_project(Conversion(SOURCE), tmp_path / "old.giproj")
    stored = json.loads((tmp_path / "old.giproj").read_text()) | {"format": 1, "feed": {"file": "feed.npz"}}
    (tmp_path / "old.giproj").write_text(json.dumps(stored))
    assert open_project(tmp_path / "old.giproj").compare().samples == ("feed.npz",)


@pytest.mark.parametrize("as_folder", [False, True])
def test_no_export_overwrites_a_sample(feed, as_folder):
    before, comparison = feed.read_bytes(), Comparison(SOURCE, BROKEN, feed=feed.parent if as_folder else feed)
    fault = comparison.compare().faults[0]
    for write in (comparison.export_tensors, comparison.export, lambda to: comparison.export_reproduction(to, fault)):
        with pytest.raises(InspectorError, match="would overwrite"):
            write(feed)
    assert feed.read_bytes() == before


def test_a_program_with_its_own_resources_package_can_save_a_page(tmp_path):
    (tmp_path / "resources").mkdir()
    (tmp_path / "resources" / "__init__.py").touch()
    program = f"import resources, inspector; inspector.Conversion({str(SOURCE)!r}).compare().save('report.html')"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert "Match" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.skipif(sys.platform != "linux", reason="only there can another process be given a limit")
def test_a_worker_that_cannot_store_a_tensor_gives_no_verdict(cli, tmp_path):
    import resource

    try:
        resource.prlimit(ONNX_RUNTIME.start().pid, resource.RLIMIT_FSIZE, (20_000, 20_000))
        code, said = cli("compare", SOURCE, SOURCE)
    finally:
        ONNX_RUNTIME.stop()
    assert code == 2 and "The temporary folder" in said and "atch" not in said


def test_a_full_disk_in_our_own_process_gives_no_verdict(cli, monkeypatch, tmp_path):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(np, "save", full)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    code, said = cli("compare", SOURCE, SOURCE)
    assert code == 2 and f"The temporary folder {tmp_path} cannot be used: No space left" in said
