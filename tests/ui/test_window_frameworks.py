"""PyTorch against its ONNX, and Keras against its .tflite, in the window."""

import tflite_models
import torch_models
from window_user import user_fixture  # noqa: F401


def test_a_pt2_is_converted_and_compared_with_its_export(user, tmp_path):
    user.do("open", torch_models.small_net(tmp_path / "net.pt2"))
    user.do("run_all")
    assert user.export(tmp_path / "net.onnx").startswith("✓ Match")
    user.do("compare_with", tmp_path / "net.onnx")
    user.wait()
    assert user.window.layers.verdict.text().startswith("✓ Match")


def test_a_wrong_tflite_gets_its_layer_named(user, tmp_path):
    tflite_models.small_net().save(tmp_path / "net.keras")
    wrong = tflite_models.converted(tflite_models.small_net(slope=0.7), (1, 12, 10, 3), tmp_path / "net.tflite")
    user.do("open", tmp_path / "net.keras")
    user.do("compare_with", wrong)
    user.wait()
    assert [fault.cause for fault in user.window.checks.report.faults] == ["activation"]
    assert not user.window.commands["repair"].isEnabled()


def test_a_long_name_in_the_status_bar_does_not_widen_the_window(user):
    status = user.window.statusBar()
    status.activity.setText("Looking for the fault near " + "scope/name;" * 60)
    assert status.activity.parentWidget().minimumSizeHint().width() < 400
