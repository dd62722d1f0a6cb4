"""Several samples in the window, and a comparison that is saved or exported."""

import numpy as np
import pytest
from onnx_models import save_text
from PIL import Image
from window_user import user_fixture  # noqa: F401

from inspector import ImageSettings
from ui.dialogs.inputs import InputsDialog
from ui.panels.welcome import BROKEN_PAIR
from ui.state.places import sample_path

SOURCE, BROKEN = map(sample_path, BROKEN_PAIR)
CLIPPED = "main (float[2,6] x) => (float[2,6] y) <float top = {%g}> { h = Min(x, top)  y = Sin(h) }"


def compare(user, source, converted):
    user.do("open", source)
    user.do("compare_with", converted)
    return user.window


def feed(user, *paths):
    user.do("inputs")
    dialog = next(each for each in user.window.findChildren(InputsDialog) if each.isVisible())
    dialog.files.setPlainText("\n".join(map(str, paths)))
    dialog.accept()
    user.wait()


def test_a_row_shows_its_worst_sample_and_the_tensor_panel_follows_the_choice(user, tmp_path):
    window = compare(user, *(save_text(tmp_path / f"{top}.onnx", CLIPPED % top) for top in (1000, 10)))
    (tmp_path / "inputs").mkdir()
    for name, gain in (("dim", 1), ("bright", 100), ("usual", 2)):
        np.save(tmp_path / "inputs" / f"{name}.npy", np.random.default_rng(0).random((2, 6), "f") * gain)
    feed(user, tmp_path / "inputs")
    layers, panel = window.layers, window.tensor_panel
    assert layers.scope.text() == "On 3 samples" and layers.table.selected.sample == "bright.npy"
    window.details.setCurrentWidget(panel)
    user.wait()
    assert panel.page.study.limits["reference"] > 50 and panel.sample.text() == "on bright.npy"

    layers.samples.setCurrentText("dim.npy")
    layers.samples.activated.emit(layers.samples.currentIndex())
    user.wait()
    user.wait()
    assert {layer.status for layer in layers.table.rows} == {"ok"} and "Mismatch" in layers.verdict.text()
    assert panel.page.study.limits["reference"] < 1 and panel.sample.text() == "on dim.npy"


def test_the_tensor_panel_offers_the_local_difference(user):
    window = compare(user, SOURCE, BROKEN)
    user.click_row(window.layers.table, len(window.layers.table.rows) - 1)
    window.details.setCurrentWidget(panel := window.tensor_panel)
    user.wait()
    output = window.layers.table.selected
    assert panel.page.study.limits["difference"] == pytest.approx(output.max_abs)
    panel.extent.setCurrentText("Local")
    user.wait()
    assert panel.page.study.limits["difference"] == pytest.approx(output.local_max_abs) and output.max_abs > 1e-3


def test_exporting_the_paired_tensors_leaves_the_verdict_as_it_is(user, tmp_path):
    window = compare(user, SOURCE, BROKEN)
    report, verdict = window.checks.report, window.layers.verdict.text()
    user.do("export_tensors", tmp_path / "tensors.npz")
    assert len(np.load(tmp_path / "tensors.npz")) == 2 * len(report.layers)
    assert window.checks.report is report and window.layers.verdict.text() == verdict
    assert window.commands["repair"].isEnabled()


def test_a_comparison_is_saved_and_opens_again(user, tmp_path):
    window = compare(user, SOURCE, BROKEN)
    np.save(tmp_path / "picture.npy", np.random.default_rng(0).random((1, 3, 48, 64), "f"))
    feed(user, tmp_path / "picture.npy")
    user.do("repair")
    user.do("save", tmp_path / "pair.giproj")
    user.qtbot.waitUntil(lambda: window.projects.path is not None)
    user.do("open", sample_path("mobile_net.pb"))
    user.do("open", tmp_path / "pair.giproj")
    assert window.layers.verdict.text().startswith("✓ Match") and "picture.npy" in window.layers.scope.text()
    user.do("undo")
    assert window.layers.verdict.text().startswith("✕ Mismatch: 2 of")


def test_the_imagenet_preset_follows_the_colour_order(user, tmp_path):
    Image.new("RGB", (20, 10), (200, 100, 50)).save(tmp_path / "orange.png")
    user.do("open", SOURCE)
    user.do("inputs")
    dialog = user.window.findChild(InputsDialog)
    dialog.files.setPlainText(str(tmp_path / "orange.png"))
    dialog.preset.setCurrentText("ImageNet")
    dialog.order.setCurrentText("BGR")
    assert dialog.mean.text() == "103.53, 116.28, 123.675"
    dialog.accept()
    user.wait()
    assert user.window.workspace.work.settings.feed.image == ImageSettings.IMAGENET.in_order(is_bgr=True)
    assert "(ImageNet)" in user.window.layers.note.text()


def test_a_dump_asks_for_the_devices_input(user, tmp_path):
    x = np.random.default_rng(5).random((2, 6), "f")
    np.save(tmp_path / "x.npy", x)
    np.savez(tmp_path / "dump.npz", y=np.sin(x))
    window = compare(user, save_text(tmp_path / "m.onnx", CLIPPED % 10), tmp_path / "dump.npz")
    assert window.layers.verdict.text().startswith("? Incomplete") and "Compare > Inputs" in window.layers.note.text()
    feed(user, tmp_path / "x.npy")
    assert window.layers.verdict.text().startswith("✓ Match")


def test_an_export_is_not_named_as_another_format_and_no_picture_replaces_a_sample(user, tmp_path):
    user.do("open", SOURCE)
    assert "choose the MNN target" in user.export(tmp_path / "out.mnn") and not list(tmp_path.glob("out*"))
    Image.new("RGB", (20, 10), (200, 100, 50)).save(picture := tmp_path / "orange.png")
    feed(user, picture)
    user.do("export_png", picture)
    assert "would overwrite" in user.message() and Image.open(picture).size == (20, 10)
