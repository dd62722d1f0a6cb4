"""Splitting a model around the nodes that cannot be converted."""

import numpy as np
import onnx
import pytest
import tensorflow as tf
from oracle import run_onnx

from inspector.backends.base import Choice
from inspector.conversion import project
from inspector.conversion.exports import part_step, parts_of, write_and_check
from inspector.conversion.work import Request, Work
from inspector.errors import InspectorError
from inspector.graph.nodes import dims
from inspector.progress import Progress

KERNEL = np.random.default_rng(0).normal(size=(3, 3, 4, 4)).astype("f")


def dilate(x, name):
    return tf.nn.dilation2d(x, KERNEL[..., 0], [1, 1, 1, 1], "SAME", "NHWC", [1, 1, 1, 1], name=name)


def conv(x, name):
    return tf.nn.relu(tf.nn.conv2d(x, KERNEL, 1, "SAME"), name=name)


def opened(folder, build):
    with tf.Graph().as_default() as graph:
        tf.identity(build(tf.compat.v1.placeholder("float32", [None, 8, 6, 4], "x")), name="y")
    (folder / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
    return Work(Request(Choice(folder / "model.pb")), Progress(), learns_shapes=True), graph


def with_a_skip(x):
    early = conv(x, "early")
    return conv(dilate(conv(early, "late"), "morph"), "after") + early


def test_the_head_the_op_and_the_tail_compute_the_source(tmp_path):
    work, graph = opened(tmp_path, with_a_skip)
    work.edit("split", {"nodes": ["morph"]}, Progress())
    step = work.passes.run_all()
    report = work.check(step, Progress())
    assert report.headline.startswith("Match (part of the model)") and "without 1 node (Dilation2D)" in report.part
    written = {
        name: write_and_check(work, tmp_path / f"{name}.onnx", part_step(step, outputs, name, Progress()), Progress())
        for name, outputs in parts_of(work, step).items()
    }
    assert all(each.report.verdict == "match" and each.report.part for each in written.values())
    assert [(end.name, end.layout) for end in written["tail"].facts.ends] == [
        ("morph:0", "NHWC"),
        ("early:0_in", "NHWC"),
        ("y:0", "NHWC"),
    ]
    assert written["head"].facts.size == (tmp_path / "head.onnx").stat().st_size
    assert [node.op_type for node in onnx.load(tmp_path / "tail.onnx").graph.node].count("Conv") == 1

    x = np.random.default_rng(1).random((5, 8, 6, 4), "f")  # a batch size that no run has seen
    head = run_onnx(tmp_path / "head.onnx", {"x:0": x})
    fed = {"morph:0": dilate(head["late:0"], None).numpy(), "early:0_in": head["early:0"]}
    with tf.compat.v1.Session(graph=graph) as session:
        expected = session.run("y:0", {"x:0": x})
    np.testing.assert_allclose(run_onnx(tmp_path / "tail.onnx", fed)["y:0"], expected, rtol=1e-4, atol=1e-3)

    project.save(work, tmp_path / "split.giproj")
    again = project.replay(tmp_path / "split.giproj", project.Moved(), (), Progress())
    assert list(again.current.nodes) == list(step.nodes)


def test_a_fault_in_the_head_or_in_the_tail_is_found(tmp_path):
    work, _ = opened(tmp_path, with_a_skip)
    work.edit("split", {"nodes": ["morph"]}, Progress())
    work.passes.run_all()
    for node in ("late", "after"):
        assert work.check(work.edit("bypass", {"node": node}, Progress()), Progress()).verdict == "mismatch"
        work.history.undo()


def test_several_gaps_give_parts_in_running_order_and_no_empty_tail(tmp_path):
    work, _ = opened(tmp_path, lambda x: dilate(conv(dilate(conv(dilate(conv(x, "a"), "p"), "b"), "q"), "c"), "r"))
    work.passes.run_all()
    step = work.edit("split", {"nodes": ["p", "q", "r"]}, Progress())
    assert parts_of(work, step) == {"head": ["a:0"], "middle1": ["b:0"], "tail": ["c:0"]}
    assert work.check(work.passes.run_all(), Progress()).verdict == "match"


def test_a_cut_after_an_unknown_op_takes_the_shape_that_the_runs_saw(tmp_path):
    work, _ = opened(tmp_path, lambda x: conv(dilate(x, "morph"), "after"))
    (start,) = work.edit("cut", {"inputs": ["morph:0"]}, Progress()).model.graph.inputs
    assert dims(start)[1:] == (8, 6, 4) and not isinstance(dims(start)[0], int)
    assert work.check(work.passes.run_all(), Progress()).verdict == "match"


@pytest.mark.parametrize(("node", "reason"), [("morph", "nothing would be left"), ("other", "no output needs")])
def test_a_split_that_leaves_nothing_or_names_nothing_is_refused(tmp_path, node, reason):
    work, _ = opened(tmp_path, lambda x: dilate(x, "morph"))
    with pytest.raises(InspectorError, match=reason):
        work.edit("split", {"nodes": [node]}, Progress())
    assert not work.history.can_undo
