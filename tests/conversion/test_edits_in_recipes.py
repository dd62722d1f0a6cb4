"""Edits before the lowering, after a target's own passes, and around what has no shape inference."""

import numpy as np
import onnx
import pytest
import tensorflow as tf
from onnx_models import save_text
from oracle import assert_same, run_onnx
from tf_models import array, save

from inspector import Conversion, InspectorError, open_project, save_project
from inspector.compare.samples.feed import Feed
from inspector.progress import Progress

KERNELS = array(3, 3, 3, 4), array(3, 3, 4, 5)


def tail(x):
    return tf.nn.relu6(tf.nn.conv2d(x, KERNELS[1], 2, "SAME"), name="last")


@pytest.fixture
def frozen(tmp_path):
    def model(x):
        return tail(tf.nn.relu(tf.nn.conv2d(x, KERNELS[0], 1, "SAME"), name="middle"))

    return save(tmp_path, model, array(2, 6, 8, 3), dynamic=[None, 6, 8, 3])[0]


@pytest.fixture
def two_layers(net):
    y = net.op("Relu", net.op("Conv", net.input(1, 3, 6, 8), net.array(4, 3, 3, 3), name="first"))
    return net.save(net.op("Relu", net.op("Conv", y, net.array(5, 4, 1, 1), name="second")))


@pytest.mark.parametrize("passes_before", [0, 1, 2])
@pytest.mark.parametrize("target", ["onnx", "nnir", "mace-cpu"])
def test_a_cut_before_the_lowering_has_its_shape_and_replays(frozen, tmp_path, target, passes_before):
    conversion = Conversion(frozen, target=target)
    for _ in range(passes_before):
        conversion.apply()
    conversion.edit("cut", {"inputs": ["middle:0"]})
    conversion.run_all()
    save_project(conversion, tmp_path / "cut.giproj")
    for each in (conversion, open_project(tmp_path / "cut.giproj")):
        assert list(each.current.model.graph.inputs[0].shape)[1:] == [6, 8, 4]
    out = tmp_path / f"out{conversion.work.target.suffix}"
    assert conversion.export(out).verdict == "match"
    if target == "onnx":
        onnx.checker.check_model(out, full_check=True)
        x = array(3, 6, 8, 4)
        assert_same(run_onnx(out, {"middle:0": x}), {"y0:0": tail(x).numpy()})


def test_a_layout_switch_before_the_lowering_gets_static_shapes(frozen, tmp_path):
    conversion = Conversion(frozen, target="nnir")
    conversion.work.passes.restart(conversion.work.with_shapes(conversion.current, Progress()))
    conversion.edit("switch-layout", {"tensors": ["y0:0"], "to": "NCHW"})
    assert list(conversion.run_all().model.graph.outputs[0].shape) == [1, 5, 3, 4]
    assert conversion.export(tmp_path / "out").verdict == "match"


def test_a_size_that_was_fixed_before_a_cut_still_sets_the_random_input(frozen):
    conversion = Conversion(frozen)
    conversion.edit("fix-shape", {"input": "x0:0", "shape": [3, 6, 8, 3]})
    conversion.edit("cut", {"inputs": ["middle:0"]})
    conversion.run_all()
    assert conversion.compare().verdict == "match"


def test_a_size_that_the_feed_cannot_give_a_cut_is_no_mismatch(frozen):
    conversion = Conversion(frozen)
    conversion.edit("cut", {"inputs": ["middle:0"]})
    conversion.edit("fix-shape", {"input": "middle:0", "shape": [3, 6, 8, 4]})
    conversion.run_all()
    with pytest.raises(InspectorError, match=r"fixed at 3×6×8×4, and on random 1 .* it is 1×6×8×4"):
        conversion.compare()


def test_shape_arithmetic_is_not_cut(net):
    conversion = Conversion(net.save(net.op("Reshape", x := net.input(2, 3), net.op("Shape", x, name="size"))))
    with pytest.raises(InspectorError, match="a constant or a shape"):
        conversion.edit("cut", {"inputs": ["size"]})


def test_a_fused_layer_offers_only_what_its_body_reads(two_layers, net):
    conversion = Conversion(two_layers)
    conversion.run_all(until="fuse-activation")
    with pytest.raises(InspectorError, match="no attribute activation"):
        conversion.edit("set-attribute", {"node": "first", "name": "activation", "value": "Sigmoid"})
    step = conversion.edit("set-attribute", {"node": "first", "name": "strides", "value": [1, 2]})
    assert conversion.export(net.folder / "out.onnx").verdict == "mismatch"
    (result,) = run_onnx(net.folder / "out.onnx", net.feeds).values()
    assert step.model.graph.outputs[0].shape.numpy() == result.shape


@pytest.mark.parametrize("target", ["mace-cpu", "mace-gpu"])
def test_an_edit_above_our_own_ops_keeps_their_shapes(net, target):
    y = net.op("LeakyRelu", net.input(1, 3, 6, 8), name="leaky", alpha=0.25)
    conversion = Conversion(net.save(net.op("Relu", net.conv(y))), target=target)
    conversion.run_all()
    conversion.edit("set-attribute", {"node": "leaky", "name": "alpha", "value": 0.5})
    assert [layer.source for layer in conversion.export(net.folder / "out").faults] == ["leaky"]


def test_a_broken_winograd_triple_is_refused(two_layers, net):
    conversion = Conversion(two_layers, target="mace-gpu")
    conversion.run_all(until="winograd")
    conversion.edit("bypass", {"node": "first/MatMul"})
    with pytest.raises(InspectorError, match="cannot take"):
        conversion.export(net.folder / "out")


def parsed(folder, text):
    return Conversion(save_text(folder / "model.onnx", text))


@pytest.mark.parametrize("node", ["above", "inside"])
def test_a_loop_keeps_its_rank_if_what_it_reads_does(tmp_path, node):
    conversion = parsed(
        tmp_path,
        """main (float[2,3] x) => (float[4,2,3] y) <int64 rounds = {4}> {
            ["above"] a = Sin(x)
            y = Loop(rounds, "") <body = body (int64 i, bool go) => (bool on, float[2,3] row) {
                on = Identity(go)  ["inside"] b = Cos(a)  row = Abs(b)
            }>
        }""",
    )
    conversion.edit("bypass", {"node": node})
    assert conversion.export(tmp_path / "out.onnx").verdict == "mismatch"
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)


def test_an_edit_in_a_branch_that_may_not_have_run_is_no_match(tmp_path):
    conversion = parsed(
        tmp_path,
        """main (float[2,3] x, bool flag) => (float[2,3] y) { y = If(flag) <
            then_branch = yes () => (float[2,3] t) { ["sine"] s = Sin(x)  t = Abs(s) },
            else_branch = no () => (float[2,3] e) { e = Cos(x) }> }""",
    )
    conversion.edit("bypass", {"node": "sine"})
    verdicts = []
    for flag in (True, False):
        np.savez(file := tmp_path / f"{flag}.npz", x=array(2, 3), flag=flag)
        conversion.work.set_feed(Feed((file,)), Progress())
        verdicts.append(conversion.compare().verdict)
    assert verdicts == ["mismatch", "mismatch"]  # the second through a variation with the flag the other way
