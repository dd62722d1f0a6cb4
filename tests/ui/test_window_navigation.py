"""Groups, bodies, the search, and moving along edges."""

import numpy as np
import onnx
import onnx.parser
import pytest
from PySide6.QtCore import QPointF, Qt
from window_user import LEFT, user_fixture  # noqa: F401

from inspector.compare.reports.numbers import error_text
from ui.canvas.groups import fold, groups_of
from ui.canvas.painting import rectangle
from ui.canvas.picture import Box, Link, Picture
from ui.widgets import theme

HEAD = '<ir_version: 8, opset_import: ["" : 18, "local" : 1]>'
SCOPED = """main (float[2,3] x) => (float[3,2] y) {
    ["/enc/layer.0/a"] a = Sin(x)
    ["/enc/layer.0/copy"] b = Identity(a)
    ["/enc/layer.0/b"] c = Cos(b)
    ["/enc/layer.1/a"] d = LeakyRelu<alpha = 0.25>(c)
    ["/enc/layer.1/b"] e = Tanh(d)
    ["side"] s = Abs(x)
    ["dec.join"] f = Add(e, s)
    ["dec.exp"] g = Exp(f)
    ["dec.turn"] y = Transpose<perm = [1, 0]>(g)
}"""
NESTED = """main (float[2,3] x, bool flag) => (float[2,3] y) {
    ["first"] a = Sin(x)
    ["choose"] b = If(flag) <
        then_branch = yes () => (float[2,3] t) { ["copy"] u = Identity(a) ["cosine"] t = Cos(u) },
        else_branch = no () => (float[2,3] e) { ["call"] e = local.Twice<slope = 0.5>(a) }>
    ["last"] y = Abs(b)
}
<domain: "local", opset_import: ["" : 18]>
Twice <slope> (p) => (r) { q = LeakyRelu<alpha: float = @slope>(p) r = Softsign(q) }"""
ENC, DEC, LAYER_0, LAYER_1 = (f"⟨group⟩ {name}" for name in ("/enc", "dec", "/enc/layer.0", "/enc/layer.1"))


@pytest.fixture
def show(user, tmp_path):
    def saved(text, name):
        onnx.save(onnx.parser.parse_model(HEAD + text), tmp_path / name)
        return tmp_path / name

    def show(text, converted=None):
        user.window.open_model(saved(text, "model.onnx"), converted and saved(converted, "other.onnx"))
        user.wait()
        return user.window

    return show


def boxes(window):
    return {box.id: box for box in window.canvas.scene.boxes if not box.is_terminal}


def double_click(user, box):
    user.qtbot.mouseDClick(user.window.canvas, LEFT, pos=user.on_screen(box))
    user.wait()


def choose(user, node):
    user.window.workspace.select(node)
    user.wait()


def crumbs(window):
    return [button.text().removeprefix("› ") for button in window.graph_area.breadcrumb.crumbs]


def search(user, text):
    user.window.search.clear()
    user.qtbot.keyClicks(user.window.search, text)
    user.wait()
    return user.window.search.hits


def minimap_shows(window, colour):
    image = window.canvas._minimap._image.toImage()
    return any(image.pixel(x, y) == colour.rgb() for x in range(image.width()) for y in range(image.height()))


def test_groups_collapse_and_expand(user, show):
    window = show(SCOPED)
    assert len(boxes(window)) == 9
    user.do("collapse_all")
    assert set(boxes(window)) == {ENC, DEC}  # `side` has no scope, and joins its reader's
    assert (boxes(window)[ENC].title, boxes(window)[ENC].name) == ("enc", "5 nodes")
    place = user.on_screen(ENC)
    double_click(user, ENC)
    assert set(boxes(window)) == {LAYER_0, LAYER_1, DEC} and user.on_screen(LAYER_0) == place
    assert "3 nodes" in window.node_panel.toPlainText()
    user.do("expand")
    assert window.workspace.selected == "/enc/layer.0/a" and crumbs(window) == ["Model", "enc", "layer.0"]
    user.do("collapse")
    assert window.workspace.selected == LAYER_0
    user.qtbot.mouseClick(window.graph_area.breadcrumb.crumbs[1], LEFT)
    user.wait()
    assert set(boxes(window)) == {ENC, DEC}
    user.do("expand_all")
    assert len(boxes(window)) == 9


def test_the_group_around_the_selection_has_a_ground(user, show):
    def has_ground(box):
        left_of_it = rectangle(window.canvas.scene.area_of([box])).bottomLeft() + QPointF(-12, 0)
        return window.canvas.grab().toImage().pixel(window.canvas.to_widget(left_of_it).toPoint()) == ground

    window, ground = show(SCOPED), theme.GROUP_GROUND.rgb()
    window.canvas.fit()
    window.workspace.select("/enc/layer.1/a", reveal=False)
    assert [box for box in boxes(window) if has_ground(box)] == ["/enc/layer.1/a", "/enc/layer.1/b"]


def test_a_node_in_a_body_is_edited_as_a_step(user, show):
    window = show(NESTED)
    choose(user, "cosine")
    assert not window.commands["end_at"].isEnabled()
    user.do("bypass")
    assert boxes(window)["cosine"].mark == "removed" and crumbs(window)[1] == "choose: then_branch"
    assert set(window.workspace.work.current.diff.changed) == {"choose"}


def test_a_fold_is_reviewed_while_another_body_is_on_screen(user, net):
    x = net.batch_norm(net.conv(net.input(1, 3, 6, 8), name="conv"))
    sides = {side: net.subgraph(lambda: [net.op("Neg", x)]) for side in ("then_branch", "else_branch")}
    user.do("open", net.save(net.op("If", net.input(name="flag", value=np.array(True)), name="choose", **sides)))
    choose(user, "choose")
    user.do("enter_body")
    user.go_to_pass("fold-batch-norm")
    assert user.window.workspace.view.path and user.window.fold_panel.title.text().endswith("conv")


def test_a_site_opens_its_group_and_a_collapsed_group_counts_its_changes(user, show):
    window = show(SCOPED)
    user.do("collapse_all")
    user.do("preview")
    assert boxes(window)["/enc/layer.0/copy"].mark == "removed" and {LAYER_1, DEC} < set(boxes(window))
    user.do("collapse_all")
    assert boxes(window)[ENC].lines[-1] == ("−1", True) and not boxes(window)[DEC].mark
    assert minimap_shows(window, theme.WARNING)


def test_a_collapsed_group_shows_its_fault_and_worst_error(user, show):
    window = show(SCOPED, SCOPED.replace("Tanh", "Sigmoid"))
    (fault,) = window.selection.faults
    user.do("collapse_all")
    highlights = window.canvas.highlights
    assert highlights.flags == {ENC: "1 fault"} and "over" in highlights.tints[ENC].title
    assert highlights.notes[ENC].startswith(f"worst error {error_text(fault.local_error)}")
    assert minimap_shows(window, theme.BAD)
    user.do("next_fault")
    assert fault.node in boxes(window) and fault.node in window.graph_area.graphs.beside.scene.index


def test_a_large_model_with_flat_names_opens_collapsed(user, show):
    nodes = "\n".join(f'["n{i}"] v{i + 1} = Sin(v{i})' for i in range(1100))
    window = show(f"main (float[2] v0) => (float[2] v1100) {{ {nodes} }}")
    assert [box.name for box in boxes(window).values()] == ["100 nodes"] * 11
    choose(user, "n750")
    assert len(boxes(window)) == 110 and window.canvas.rect().contains(user.on_screen("n750"))


def test_a_keras_models_own_scope_is_no_group_and_a_lowered_node_stays_with_its_transposes():
    names = [f"model/conv{n}/op{end}" for n in range(20) for end in ("/Transpose", "", "/Transpose_2")] + ["Identity"]
    picture = Picture([Box(name, "Op", name, "") for name in names], list(map(Link, names, names[1:])))
    folded = fold(picture, groups_of(picture), lambda group: False).picture
    assert [box.title for box in folded.boxes] == [*(f"conv{n}/op" for n in range(20)), "Op"]
    assert len(folded.links) == 20


def test_parts_follow_the_edges_and_not_the_order_of_the_boxes():
    names = [f"n{n}" for n in range(500)]
    picture = Picture(
        [Box(name, "Op", name, "") for name in names[::2] + names[1::2]], list(map(Link, names, names[1:]))
    )
    assert len(fold(picture, groups_of(picture), lambda group: False).picture.links) == 4


def test_groups_that_feed_each_other_keep_both_edges():
    names = ["a/1", "b/1", "b/2", "a/2"]
    picture = Picture([Box(name, "Op", name, "") for name in names], list(map(Link, names, names[1:])))
    links = fold(picture, groups_of(picture), lambda group: False).picture.links
    assert {(link.source[-1], link.target[-1]) for link in links} == {("a", "b"), ("b", "a")}


def test_bodies_and_functions_are_entered_and_left(user, show):
    window = show(NESTED)
    double_click(user, "choose")
    assert set(boxes(window)) == {"copy", "cosine"}
    assert crumbs(window) == ["Model", "choose: then_branch", "(or else_branch)"]
    assert window.canvas.scene.links[0] == Link("⟨input⟩ a", "copy")
    user.do("next_body")
    choose(user, "call")
    user.do("enter_body")
    assert [box.title for box in boxes(window).values()] == ["LeakyRelu", "Softsign"]
    choose(user, next(iter(boxes(window))))
    assert "the caller's slope" in window.node_panel.toPlainText() and not window.commands["bypass"].isEnabled()
    user.do("leave_body")
    assert window.workspace.selected == "call"
    user.qtbot.mouseClick(window.graph_area.breadcrumb.crumbs[0], LEFT)
    user.wait()
    assert window.workspace.selected == "choose" and crumbs(window) == ["Model"]


def test_a_body_shows_its_own_changes(user, show):
    window = show(NESTED.replace("local.Twice<slope = 0.5>", "Neg"))
    user.do("preview")
    assert boxes(window)["choose"].mark == "changed"
    choose(user, "cosine")
    assert boxes(window)["copy"].mark == "removed"


def test_the_search_counts_hits_in_collapsed_groups(user, show):
    window = show(SCOPED)
    user.do("collapse_all")
    assert search(user, "op:tanh") == ["/enc/layer.1/b"]
    assert search(user, "perm=[1, 0]") == ["dec.turn"]
    assert search(user, "shape:3x2 dec") == ["dec.turn"]
    assert search(user, "nothing") == [] and window.search.count.text() == "0 found"
    assert len(search(user, "LAYER.1")) == 2 and window.canvas.highlights.hits == {ENC: 2}
    user.do("previous_match")
    assert window.search.count.text() == "2 of 2" and window.canvas.rect().contains(user.on_screen("/enc/layer.1/b"))
    user.qtbot.keyClick(window.search, Qt.Key.Key_Escape)
    assert not window.canvas.highlights.hits


def test_the_search_goes_into_bodies_and_out_again(user, show):
    window = show(NESTED)
    assert len(search(user, "softsign")) == 1 and window.canvas.highlights.hits == {"choose": 1}
    user.do("next_match")
    assert boxes(window)[window.workspace.selected].title == "Softsign"
    search(user, "last")
    user.do("next_match")
    assert window.workspace.selected == "last" and crumbs(window) == ["Model"]


def test_keys_travel_along_edges(user, show):
    window = show(SCOPED)
    choose(user, "dec.exp")
    visited = []
    for command in ("go_up", "go_up", "go_right", "go_left", "go_down"):
        user.do(command)
        visited.append(window.workspace.selected)
    assert visited == ["dec.join", "/enc/layer.1/b", "side", "/enc/layer.1/b", "dec.join"]


def test_upstream_and_downstream_follow_the_selection(user, show):
    window = show(SCOPED)
    choose(user, "side")
    user.do("downstream")
    assert window.canvas.highlights.trace == {"side", "dec.join", "dec.exp", "dec.turn", "⟨output⟩ y"}
    user.do("upstream")
    choose(user, "/enc/layer.0/a")
    assert window.canvas.highlights.trace == {"/enc/layer.0/a", "⟨input⟩ x"}
    user.do("upstream")
    assert window.canvas.highlights.trace is None


def test_only_the_changes_and_their_neighbours(user, show):
    window = show(SCOPED)
    user.do("preview")
    user.do("only_changes")
    assert [box.title for box in boxes(window).values()] == ["Sin", "Cos", "unchanged", "Identity"]
    choose(user, "dec.exp")
    assert "dec.exp" in boxes(window) and "dec.join" not in boxes(window)
    user.do("only_changes")
    assert len(boxes(window)) == 9
