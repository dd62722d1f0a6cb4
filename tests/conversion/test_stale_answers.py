"""A verdict is about the files as they are, and says so if it is about a part."""

import csv
import json
import shutil

import numpy as np
import pytest
from onnx_models import save_text
from window_user import LEFT, user_fixture  # noqa: F401

from inspector import Comparison, Conversion, InspectorError
from ui.panels.welcome import BROKEN_PAIR
from ui.state.places import sample_path

SOURCE, BROKEN = map(sample_path, BROKEN_PAIR)
CHAIN = """main (float[2,6] x) => (float[2,6] y) <float top = {%g}> {
    a = Mod<fmod = 1>(x, top)  b = Sin(a)  y = Exp(b) }"""


def test_a_changed_model_gives_no_verdict_until_it_is_reloaded(tmp_path):
    source, theirs = (save_text(tmp_path / name, CHAIN % 9) for name in ("source.onnx", "theirs.onnx"))
    comparison = Comparison(source, theirs)
    comparison.pin("b", None)
    layer = comparison.compare().layers[0]
    for path, verdict in ((theirs, "mismatch"), (source, "match")):
        save_text(path, CHAIN % 0.5)
        for stale in (comparison.compare, comparison.repair, lambda: comparison.layer_tensors(layer)):
            with pytest.raises(InspectorError, match=f"{path.name} has changed since it was opened"):
                stale()
        comparison.reload()
        report = comparison.compare()
        assert report.verdict == verdict and "b" not in [each.converted for each in report.layers]
    save_text(theirs, (CHAIN % 0.5).replace("b", "c"))
    comparison.reload()
    assert "The pin of b was dropped" in comparison.compare().notes[-1]


def test_a_changed_sample_is_run_again(tmp_path):
    models = [save_text(tmp_path / f"{top}.onnx", CHAIN % top) for top in (90, 9)]
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((2, 6), "f"))
    comparison = Comparison(*models, feed=tmp_path / "x.npy")
    assert comparison.compare().verdict == "match"
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((2, 6), "f") * 50)
    assert comparison.compare().verdict == "mismatch"


def test_reloading_takes_the_steps_again(tmp_path):
    conversion = Conversion(shutil.copy(SOURCE, tmp_path))
    conversion.run_all(until="fuse-bias")
    conversion.apply(decline=["fold-batch-norm:stem.conv"])
    before = [(step.name, step.declined) for step in conversion.steps], conversion.next_pass
    conversion.reload()
    assert ([(step.name, step.declined) for step in conversion.steps], conversion.next_pass) == before


def test_the_window_drops_its_verdict_and_reloads_to_the_same_place(user, tmp_path):
    window, theirs = user.window, tmp_path / "theirs.onnx"
    comparison = Comparison(SOURCE, BROKEN)
    comparison.repair()
    comparison.export(theirs)
    window.open_model(SOURCE, theirs)
    user.wait()
    user.click_row(window.layers.table, 9)
    selected, sight = window.workspace.selected, window.canvas.sight
    assert window.layers.verdict.text().startswith("✓ Match")
    shutil.copy(BROKEN, theirs)
    user.qtbot.waitUntil(lambda: not window.layers.verdict.text())
    notice = window.graph_area.notice
    assert notice.isVisible() and "theirs.onnx has changed" in notice.text.text()
    user.qtbot.mouseClick(notice.reload, LEFT)
    user.wait()
    assert window.layers.verdict.text().startswith("✕ Mismatch: 2 of") and not notice.isVisible()
    assert window.workspace.selected == selected and window.canvas.sight[1] == pytest.approx(sight[1], abs=150)


def test_reloading_in_the_window_keeps_a_preview(user):
    user.do("open", SOURCE)
    user.go_to_pass("fold-batch-norm")
    user.click_row(user.window.sites.table, 0, tick=True)
    declined, work = user.window.workspace.declined, user.window.workspace.work
    user.do("reload")
    workspace = user.window.workspace
    assert workspace.work is not work and workspace.is_previewing and workspace.declined == declined != set()


def test_every_report_on_a_part_says_so(tmp_path, cli):
    reports = [each for suffix in ("json", "csv", "html") for each in ("--report", tmp_path / f"r.{suffix}")]
    model, part = save_text(tmp_path / "m.onnx", CHAIN % 9), "from a to b, without 2 nodes (Mod, Exp)"
    code, said = cli("convert", model, tmp_path / "out.onnx", "--input", "a", "--output", "b", *reports)
    assert code == 0 and "Match (part of the model): 1 of 1" in said and part in said
    assert json.loads((tmp_path / "r.json").read_text())["part"] == part in (tmp_path / "r.html").read_text("utf-8")
    assert next(csv.DictReader((tmp_path / "r.csv").read_text().splitlines()))["part"] == part
    assert part in cli("convert", model, tmp_path / "out.onnx", "--input", "a", "--output", "b", "--no-verify")[1]
    assert "part of" not in cli("convert", model, tmp_path / "out.onnx", "--input", "x", "--output", "y")[1]
    conversion = Conversion(model, outputs=["b"])
    conversion.edit("cut", {"inputs": ["a"], "outputs": ["b"]})
    assert conversion.compare().part == "from a to b, without 2 nodes (Mod, Exp)"


def test_the_title_of_a_part_says_so(user):
    user.do("open", SOURCE)
    workspace = user.window.workspace
    workspace.open(type(workspace.request)(workspace.request.choice, outputs=["stem.relu"]))
    user.wait()
    assert user.window.windowTitle().startswith("Part of residual_net.onnx")
    assert "only a part of the model: from image to stem.relu" in user.window.graph_area.notice.text.text()
