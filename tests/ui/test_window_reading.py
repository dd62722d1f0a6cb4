"""Reading a graph: compact boxes, short names, modules, shapes, and both graphs of a comparison."""

import xml.etree.ElementTree

import numpy as np
import onnx
import pytest
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QListWidgetItem, QStyleOptionViewItem
from window_user import user_fixture  # noqa: F401

from inspector import Conversion
from inspector.graph.known_shapes import KnownShapes
from ui.canvas.groups import group_id
from ui.canvas.painting import rectangle
from ui.panels.welcome import BROKEN_PAIR, sample_path
from ui.widgets import sentence_list
from ui.widgets.tables import Column, Table

TRACE = (
    'File "net.py", line 3, in forward\n    x = self.layer(x)\n  File "block.py", line 41, in forward\n    <b>f(x)</b>'
)
TRACE += '\n  File "/lib/torch/nn/modules/linear.py", line 134, in forward\n    return F.linear(x)'


def boxes(canvas):
    return {box.id: box for box in canvas.scene.boxes}


def in_sight(canvas):
    sight = rectangle(canvas.sight)
    return [
        box.id
        for box, area in zip(canvas.scene.boxes, canvas.scene.areas, strict=True)
        if sight.contains(rectangle(area))
    ]


def choose(user, node):
    user.window.workspace.select(node)
    user.wait()
    return user.window.node_panel.toPlainText().replace("\xa0", " ")


def search(user, text):
    user.window.search.setText(text)
    user.wait()
    return user.window.search


@pytest.fixture
def exported(net):
    """As PyTorch's exporter writes a model: flat names, with the modules and the shapes beside them."""
    x = net.op("Add", net.input(2, 5, declared=["batch", "seq"]), net.input(2, 5, name="m", declared=["batch", "seq"]))
    for layer in (0, 1, 10):
        for part, kind in (("attention", "Attention"), ("output", "Output")):
            for op in ("Sin", "Cos"):
                x = net.op(op, x, name=f"{op.lower()}_{len(net.nodes)}")
                modules = f"enc.layer.{layer}: lib.Layer/enc.layer.{layer}.{part}: lib.{kind}"
                notes = {"namespace": f": Net/{modules}/{x}: aten.op", "pkg.torch.onnx.stack_trace": TRACE}
                onnx.helper.set_metadata_props(net.nodes[-1], notes)
    model = onnx.load(path := net.save(x, net.op("NonZero", net.op("Abs", "m", name="size"), name="places")))
    model.graph.value_info.append(onnx.helper.make_tensor_value_info("sin_5", onnx.TensorProto.FLOAT, ["batch", "seq"]))
    model.producer_name, model.producer_version = "pytorch", "2.9"
    onnx.helper.set_model_props(model, {"licence": "<i>MIT</i>"})
    onnx.save(model, path)
    return path


def test_twelve_nodes_of_a_chain_and_a_site_with_its_neighbours_are_in_sight(user, net):
    x = net.input(1, 4, 40, 30)
    for n in range(10):
        x = net.op("Relu", net.batch_norm(net.conv(x, 4, name=f"conv{n}"), name=f"bn{n}"), name=f"relu{n}")
    window = user.window
    window.resize(1920, 1016)
    user.do("open", net.save(x))
    choose(user, "bn5")
    assert window.canvas.zoom == 1 and len(in_sight(window.canvas)) >= 12
    window.resize(1366, 704)
    user.go_to_pass("fold-batch-norm")
    user.do("side_by_side")
    for n in range(1, 6):
        window.workspace.select_site(window.workspace.view.step.sites[n])
        user.wait()
        around = {f"relu{n - 1}", f"conv{n}", f"relu{n}"}
        assert around <= set(in_sight(window.canvas))
        assert {*around, f"bn{n}"} <= set(in_sight(window.graph_area.graphs.beside))


def test_the_selected_node_stays_in_sight_when_the_window_shrinks(user, net):
    x = net.input(2, 3)
    for n in range(30):
        x = net.op("Sin", x, name=f"sin{n}")
    user.window.resize(1920, 1016)
    user.do("open", net.save(x))
    user.window.workspace.select(lowest := in_sight(user.window.canvas)[-1], reveal=False)
    user.window.resize(1366, 600)
    user.wait()
    assert lowest in in_sight(user.window.canvas)


def test_a_box_drops_the_prefix_of_its_group_which_a_caption_names_once(user, net):
    x = net.input(2, 3)
    for name in (f"/bert/layer.{n}/self/{op}" for n in range(2) for op in ("first", "query/Add", "Softmax")):
        x = net.op("Sin", x, name=name)
    user.do("open", net.save(x))
    shown = [(box.name, box.caption) for box in user.window.canvas.scene.boxes[4:7]]
    assert shown == [("first", "layer.1/self"), ("query/Add", ""), ("Softmax", "")]


def test_tables_and_lists_drop_the_scope_that_their_rows_share(qtbot):
    names = [f"/bert/encoder/layer.{n}/attention/self/Softmax" for n in range(8)]
    table, items = Table([column := Column("name", str)]), sentence_list()
    qtbot.addWidget(table)
    qtbot.addWidget(items)
    table.show_rows(["input", *names])
    assert table.fitted(names[3], column, 1500) == "…/layer.3/attention/self/Softmax"
    short = "…/layer.3/…/Softmax"
    assert table.fitted(names[3], column, table.fontMetrics().horizontalAdvance(short) + 2) == short
    table.show_rows(["stem/conv", "head/conv"])
    assert table.fitted("stem/conv", column, 1500) == "stem/conv"
    assert table.fitted("residual_net_broken.onnx", column, 110).startswith("res")
    for name in names:
        QListWidgetItem(f"✕ {name}\nIts pads are 1/2", items)
    items.itemDelegate().initStyleOption(option := QStyleOptionViewItem(), items.model().index(3, 0))
    assert option.text.splitlines() == ["✕ …/layer.3/attention/self/Softmax", "Its pads are 1/2"]


def test_modules_make_the_groups_and_are_searched_and_shown(user, exported):
    window = user.window
    user.do("open", exported)
    assert search(user, "layer.1 attention").hits == ["sin_5", "cos_6"]
    user.do("collapse_all")
    layer = boxes(window.canvas)[group_id("enc.layer.1")]
    assert (layer.title, layer.name, window.canvas.highlights.hits) == ("Layer", "enc.layer.1", {layer.id: 2})
    page = choose(user, "sin_5")
    sibling = boxes(window.canvas)[group_id("enc.layer.1.output")]
    assert (sibling.title, sibling.name) == ("Output", "output")
    for text in ("enc.layer.1.attention", "Layer › Attention", "block.py:41, in forward", "<b>f(x)</b>", "aten.op"):
        assert text in page


def test_shapes_say_where_they_come_from(user, exported):
    window = user.window
    user.do("open", exported)
    page = window.node_panel.toPlainText()
    assert all(text in page for text in ("opset", "17", "pytorch 2.9", "<i>MIT</i>")) and "seq_2" not in page
    labels = {name: box.label for name, box in boxes(window.canvas).items()}
    assert [labels[name] for name in ("size", "sin_5", "places")] == ["batch×seq", "batch×seq  (file)", "2×?"]
    assert "[batch×seq] file" in choose(user, "sin_5") and "[batch×seq] inferred" in choose(user, "size")
    user.do("compare")
    shape = "×".join(map(str, window.workspace.work.source.last_shapes["places"]))
    assert window.canvas.highlights.labels["places"] == f"{shape}  (last run)"
    assert "sin_5" not in window.canvas.highlights.labels and f"[{shape}] last run" in choose(user, "places")


def test_a_stale_shape_in_the_file_is_not_shown(net):
    def shown(stored, **options):
        model.graph.value_info[0].CopyFrom(onnx.helper.make_tensor_value_info("places", onnx.TensorProto.INT64, stored))
        onnx.save(model, path)
        graph = Conversion(path, **options).current.model.graph
        return KnownShapes(graph).best(graph[0].outputs[0]).dims

    model = onnx.load(path := net.save(net.op("Neg", net.op("NonZero", net.input(2, 3), name="places"))))
    model.graph.value_info.add()
    assert shown([2, 6]) == (2, 6)
    assert shown([3, 6]) == shown([2, "unk__7"]) == shown([2, 6], inputs={"x": [4, 3]}) == (2, "?")


def test_the_search_and_the_image_cover_both_graphs(user, tmp_path):
    window, left = user.window, user.window.graph_area.graphs.beside
    window.open_model(*map(sample_path, BROKEN_PAIR))
    user.wait()
    user.do("export_svg", tmp_path / "both.svg")
    text = "".join(xml.etree.ElementTree.parse(tmp_path / "both.svg").getroot().itertext())
    assert all(each in text for each in (*BROKEN_PAIR, "BatchNormalization", "Conv_10", "fault: epsilon"))
    user.do("export_png", tmp_path / "both.png")
    widths = [rectangle(each.scene.bounds).width() for each in (left, window.canvas)]
    assert QImage(str(tmp_path / "both.png")).width() > 2 * sum(widths)
    user.do("collapse_all")
    box = search(user, "op:batchnorm layer2")
    assert (box.hits, box.count.text(), left.highlights.hits) == ([], "2 found", {group_id("layer2"): 2})
    user.do("previous_match")
    assert (box.count.text(), left.highlights.selected) == ("2 of 2", "layer2.b.bn") and "layer2.b.bn" in in_sight(left)
    search(user, "op:globalaverage")
    sides = []
    for _ in range(3):
        user.do("next_match")
        sides.append(window.workspace.selected_beside)
    assert sides == [None, "pool", None]


def test_found_covers_no_label(user, net):
    user.do("open", net.save(net.op("Sin", net.op("Cos", net.input(100, 3, 20, 10), name="a"), name="b")))
    canvas = user.window.canvas

    def pixels():
        image = canvas.grab().toImage().convertToFormat(QImage.Format.Format_RGB32)
        return np.frombuffer(image.constBits(), np.uint32).reshape(image.height(), -1).copy()

    plain = pixels()
    search(user, "op:cos")
    changed, edge = pixels() != plain, user.on_screen("a").x()
    assert changed[:, :edge].any() and not changed[:, edge : edge + 150].any()


@pytest.mark.parametrize(("library", "file"), [("keras", "m.keras"), ("tf_keras", "m.h5")])
def test_a_keras_model_opens_as_its_layers(user, tmp_path, library, file):
    keras = pytest.importorskip(library)
    layers, image = keras.layers, keras.Input((6, 8, 3))
    twice = layers.Dense(4, name="conv_1")  # Keras 3 traces `conv` under that name
    inner = keras.Sequential([keras.Input((6, 8, 4)), layers.ReLU(name="act")], name="inner")
    x = twice(inner(twice(layers.BatchNormalization(name="bn")(layers.Conv2D(4, 1, name="conv")(image)))))
    keras.Model(image, x).save(str(tmp_path / file))
    user.do("open", tmp_path / file)
    canvas = user.window.canvas
    shown = sorted(
        (box for box in canvas.scene.boxes if not box.is_terminal), key=lambda box: user.on_screen(box.id).y()
    )
    assert [box.title for box in shown] == ["Conv2D", "BatchNormalization", "Dense", "Sequential", "Dense"]
    assert [box.name for box in shown[:2]] == ["conv", "bn"] and shown[0].label == "?×6×8×4"
    choose(user, shown[3].id)
    user.do("expand")
    assert boxes(canvas)[group_id("inner/act")].title == "ReLU"
    user.do("run_all")
    user.do("collapse_all")
    assert all(box.is_group or box.is_terminal for box in canvas.scene.boxes)
