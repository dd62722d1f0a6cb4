"""Q/DQ pairs as badges, and dequantised weights inside their readers."""

import numpy as np
import pytest
from onnx_models import Net
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QHelpEvent
from PySide6.QtWidgets import QApplication, QToolTip
from window_user import LEFT, user_fixture  # noqa: F401

from inspector import Conversion
from inspector.progress import Progress
from ui.canvas.findings import flags_on
from ui.canvas.outline import Outline
from ui.canvas.views import view_of

STEP, ZERO = np.float32(0.1), np.uint8(100)


def pair(net, x, name, back=STEP):
    return net.op("DequantizeLinear", net.op("QuantizeLinear", x, STEP, ZERO, name=f"{name}_q"), back, ZERO, name=name)


def block(folder, is_quantised=True):
    net = Net(folder)
    x, stored = net.input(1, 3, 6, 8), np.int8(net.array(3, 3, 1, 1) * 20)
    if not is_quantised:
        y = net.op("Conv", x, stored * np.float32(0.02), name="unit/conv")
        return net.save(net.op("Add", net.op("Tanh", y, name="unit/tanh"), y, name="add"), name="source.onnx")
    weights = net.op("DequantizeLinear", stored, np.float32(0.02), name="w")
    y = pair(net, net.op("Conv", pair(net, x, "in"), weights, name="unit/conv"), "mid")
    return net.save(net.op("Add", net.op("Tanh", y, name="unit/tanh"), y, name="add"))


def view(path, outline=None):
    return view_of(Conversion(path).current, False, False, outline, Progress())


def badges(scene):
    return [box.id for box in scene.boxes if box.is_badge]


def test_the_graph_has_the_sources_shape(tmp_path):
    source, scene = view(block(tmp_path, False)).scene, view(block(tmp_path)).scene
    assert [box.id for box in scene.boxes if not box.is_badge] == [box.id for box in source.boxes]
    assert [scene.area_of([box.id])[0] for box in source.boxes] == source.areas[:, 0].tolist()
    assert badges(scene) == ["in", "mid"] and scene.boxes[scene.index["unit/conv"]].lines == (
        ("W  3×3×1×1  int8", False),
    )
    conv, badge, tanh = (scene.area_of([name]) for name in ("unit/conv", "mid", "unit/tanh"))
    assert conv[3] < badge[1] < badge[3] < tanh[1]


def test_a_badge_says_its_range_and_can_become_nodes(user, tmp_path):
    user.do("open", block(tmp_path))
    window, place = user.window, user.on_screen("mid")
    QApplication.sendEvent(window.canvas, QHelpEvent(QEvent.Type.ToolTip, place, window.canvas.mapToGlobal(place)))
    assert "uint8" in QToolTip.text() and "−10 to 15.5" in QToolTip.text()
    user.qtbot.mouseClick(window.canvas, LEFT, pos=place)
    user.do("show_quantisers")
    assert not badges(window.canvas.scene) and {"mid_q", "mid", "w"} <= window.canvas.scene.index.keys()
    assert window.canvas.highlights.selected == "mid" and window.commands["show_quantisers"].isChecked()
    user.do("run_all")
    assert not badges(window.canvas.scene)
    user.do("show_quantisers")
    assert badges(window.canvas.scene) == ["in", "mid"]


@pytest.mark.parametrize(("node", "box"), [("mid_q", "mid"), ("w", "unit/conv")])
def test_a_hidden_node_is_found_selected_and_flagged_at_its_box(user, tmp_path, node, box):
    user.do("open", block(tmp_path))
    window = user.window
    assert flags_on(window.workspace.view, {node: "fault"}) == {box: "fault"}
    user.do("collapse_all")
    assert box not in window.canvas.scene.index
    window.canvas.zoom_by(3)
    window.search.setText("mid_q op:quant" if node == "mid_q" else "op:dequant shape:3x3x1x1")
    user.wait()
    user.qtbot.keyClick(window.search, Qt.Key.Key_Return)
    user.wait()
    assert window.workspace.selected == node and window.canvas.rect().contains(user.on_screen(box))
    assert (window.canvas.highlights.selected, window.canvas.highlights.hits) == (box, {box: 1})


def test_a_badge_has_its_row_and_its_twin(user, tmp_path):
    user.do("open", block(tmp_path, False))
    user.do("compare_with", block(tmp_path))
    window = user.window
    user.qtbot.mouseClick(window.canvas, LEFT, pos=user.on_screen("mid"))
    assert window.canvas.highlights.selected == "mid" and window.selection.layer.source == "unit/conv"
    assert window.graph_area.graphs.beside.highlights.selected == "unit/conv"
    user.do("show_quantisers")
    assert window.workspace.view.beside and "mid_q" in window.canvas.scene.index


@pytest.mark.parametrize("side_by_side", [False, True])
def test_a_changed_quantiser_is_a_node_with_its_mark(tmp_path, side_by_side):
    step = Conversion(block(tmp_path)).edit("bypass", {"node": "unit/tanh"})
    assert badges(view_of(step, True, side_by_side, Outline(), Progress()).scene) == ["in", "mid"]
    net = Net(tmp_path)
    x = net.input(2, 3)
    quantised = net.op("QuantizeLinear", x, STEP, ZERO, name="q", axis=0)
    net.op("DequantizeLinear", quantised, STEP, ZERO, name="dq")
    conversion = Conversion(net.save(net.op("Sin", x)))
    shown = view_of(conversion.apply(), True, side_by_side, Outline(), Progress())
    assert [box.id for box in (shown.beside or shown).scene.boxes if box.mark == "removed"] == ["q", "dq"]


def test_a_badge_is_only_on_the_edges_that_go_through_it(net):
    x = net.input(2, 3)
    scene = view(net.save(net.op("Add", pair(net, x, "one"), x, name="add"))).scene
    assert badges(scene) == ["one"] and not scene.hosts
    assert {("⟨input⟩ x", "add"), ("⟨input⟩ x", "one"), ("one", "add")} < {link[:2] for link in scene.links}


def test_what_is_no_plain_pair_stays_nodes(net):
    x = net.input(2, 3)
    outputs = pair(net, x, "unlike", back=STEP * 2), pair(net, x, "shared"), "shared_q"
    scene = view(net.save(*outputs)).scene
    assert not badges(scene) and len(scene.boxes) == 8


def test_a_weight_that_is_quantised_in_the_graph_and_two_pairs_in_a_row(net):
    x = pair(net, pair(net, net.input(2, 3), "one"), "two")
    shown = view(net.save(net.op("MatMul", x, pair(net, net.array(3, 4), "w"), name="product")))
    assert badges(shown.scene) == ["one", "two"] and shown.box_of("w_q") == shown.box_of("w") == "product"
    assert len(shown.scene.links) == 4
