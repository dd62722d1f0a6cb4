"""Exports are read back and run in ONNX Runtime directly, and must give what their source gives."""

import itertools

import numpy as np
import pytest
from onnx_models import Net
from oracle import assert_same, run_onnx

from inspector import Conversion, open_project, save_project
from inspector.backends.mace.format import MultiNetDef
from inspector.backends.mace.target.writing import write_net
from inspector.errors import InspectorError

F = np.float32
both = pytest.mark.parametrize("target", ["mace-cpu", "mace-gpu"])


def ints(*values):
    return np.array(values, np.int64)


def converted(net, outputs, target, fp16=False, **recipe):
    conversion = Conversion(net.save(*outputs), target=target, fp16=fp16)
    conversion.run_all(**recipe)
    assert [step.failure for step in conversion.steps if step.failure] == []
    return conversion


def exported(net, conversion, tolerance=1e-5, turned=lambda array: array):
    """The written net. `turned` brings the source's images into the reader's NCHW order."""
    assert conversion.unsupported() == []
    report = conversion.export(net.folder / "out")
    assert (report.verdict, report.faults) == ("match", [])
    back = Conversion(net.folder / "out")
    assert back.work.file.remarks == ()
    back.run_all(until="lower")
    back.export(net.folder / "back.onnx", verify=False)
    got = run_onnx(net.folder / "back.onnx", {name: turned(array) for name, array in net.feeds.items()})
    assert_same(got, {name: turned(array) for name, array in net.expected.items()}, tolerance)
    return MultiNetDef.FromString((net.folder / "out" / "model.pb").read_bytes()).net_def[0]


def arguments(op):
    return {each.name: each for each in op.arg}


def windows(n, x):
    pool = {"kernel_shape": [3, 3], "strides": [2, 2]}
    return [
        n.conv(x, 4, pads=[1, 0, 2, 1]),
        n.conv(x, 4, pads=[2, 1, 0, 0], group=2),
        n.conv(x, 4, strides=[2, 3], auto_pad="SAME_LOWER"),
        n.conv(x, 4, strides=[2, 2], dilations=[2, 3], pads=[1, 1, 1, 1]),
        n.conv(x, 4, 8, group=4, strides=[2, 2], auto_pad="SAME_UPPER"),
        n.op("MaxPool", x, pads=[2, 0, 0, 1], **pool),
        n.op("MaxPool", x, ceil_mode=1, **pool),
        n.op("AveragePool", x, pads=[2, 1, 0, 0], **pool),
        n.op("AveragePool", x, pads=[1, 1, 1, 1], count_include_pad=1, ceil_mode=1, **pool),
        n.op("GlobalMaxPool", x),
        n.op("Conv", x, n.array(3, 4, 1, 1), n.array(3), pads=[1, 1, 1, 1]),
        n.op("Conv", n.op("Reshape", x, ints(2, 4, 70)), n.array(3, 4, 5), strides=[2], pads=[2, 2]),
    ]


def deconvolutions(n, x):
    return [
        n.op("ConvTranspose", x, n.array(4, 3, 3, 2), n.array(3), strides=[2, 3], pads=[1, 0, 0, 2]),
        n.op("ConvTranspose", x, n.array(4, 3, 3, 3), strides=[2, 2], output_padding=[1, 0], dilations=[1, 2], group=2),
        n.op("Relu", n.op("ConvTranspose", x, n.array(4, 1, 4, 4), strides=[2, 2], auto_pad="SAME_UPPER", group=4)),
    ]


def arithmetic(n, x):
    positive = n.op("Add", n.op("Abs", x), F(0.5))
    return [
        *(n.op(op, x) for op in ("HardSwish", "HardSigmoid", "Elu", "LeakyRelu", "Exp", "Neg")),
        n.op("Clip", x, F(-0.5), F(1)),
        n.op("Clip", x, F(0.2)),
        n.op("PRelu", x, n.array(4, 1, 1)),
        n.op("PRelu", x, n.array(10)),
        n.op("Sub", n.array(7, 1), x),
        n.op("Div", n.array(4, 1, 1), n.op("Sqrt", positive)),
        n.op("Sub", F(2), x),
        n.op("Sub", n.op("ReduceMax", x, axes=[0, 3]), x),
        n.op("Mean", x, positive, n.op("GlobalAveragePool", x)),
        n.op("Tanh", n.batch_norm(x)),
        n.op("LRN", x, size=3, alpha=0.3),
    ]


def layouts(n, x):
    last, rows = n.op("Transpose", x, perm=[0, 2, 3, 1]), n.op("Reshape", x, ints(2, 28, 10))
    shuffled = n.op("Transpose", n.op("Reshape", x, ints(2, 2, 2, 7, 10)), perm=[0, 2, 1, 3, 4])
    return [
        n.op("Relu", n.op("Gemm", n.op("Flatten", x), n.array(5, 280), n.array(5), transB=1, alpha=0.5)),
        n.op("Concat", n.op("Flatten", last), n.op("Flatten", x), axis=1),
        n.conv(n.op("Reshape", shuffled, ints(2, 4, 7, 10)), 4),
        *(n.op("Softmax", x, axis=axis) for axis in (1, 2)),
        n.op("LogSoftmax", rows),
        n.op("MatMul", n.op("Sigmoid", n.op("Transpose", rows, perm=[0, 2, 1])), rows),
        n.op("ReduceSum", x, ints(1, 2), keepdims=0),
        n.op("Concat", *n.op("Split", x, ints(1, 3), axis=1, outputs=2)[::-1], axis=1),
        n.op("Slice", x, ints(1, -4), ints(3, 99), ints(1, 3)),
        n.op("Pad", x, ints(0, 1, 0, 2, 0, 2, 0, 1), F(3)),
        n.op("Pad", x, ints(0, 0, 1, 2, 0, 0, 3, 1), mode="reflect"),
        n.op("Slice", x, ints(-1, 1), ints(-99, 9), ints(1, 2), ints(-2, 3)),
        n.op("Gather", x, ints(3, 0, 1, 1, 2, -1), axis=1),
        n.op("Gather", rows, ints(4, 5, 6, 5).reshape(2, 2), axis=2),
        n.op("Flatten", n.op("Transpose", n.op("Reshape", x, ints(2, 2, 2, 7, 2, 5)), perm=[3, 5, 0, 2, 4, 1])),
        n.op("DepthToSpace", x, blocksize=2, mode="CRD"),
        n.op("SpaceToDepth", n.op("DepthToSpace", n.conv(x, 4, 20), blocksize=2), blocksize=2),
        n.op("SpaceToDepth", n.op("DepthToSpace", n.conv(x, 4, 16), blocksize=2, mode="CRD"), blocksize=2),
        n.op("Resize", x, "", np.array([1, 1, 2, 3], F)),
        n.op("Resize", x, "", "", ints(2, 4, 9, 6), mode="linear"),
    ]


@both
@pytest.mark.parametrize("build", [windows, deconvolutions, arithmetic, layouts])
def test_ops(tmp_path, build, target):
    net = Net(tmp_path)
    exported(net, converted(net, build(net, net.input(2, 4, 7, 10)), target))


@both
def test_an_old_opset(tmp_path, target):
    net = Net(tmp_path, opset=9)
    x = net.input(1, 4, 7, 10)
    outputs = [
        net.op("Softmax", net.op("HardSigmoid", x), axis=2),
        net.conv(x, 4, pads=[2, 1, 0, 0], group=2),
        net.op("Relu", net.op("MatMul", net.op("Flatten", x), net.array(280, 3))),
    ]
    exported(net, converted(net, outputs, target))


def small_cnn(net):
    x = net.op("Conv", net.input(1, 3, 8, 6), net.array(5, 3, 3, 3), net.array(5), pads=[1] * 4, name="conv")
    x = net.op("MaxPool", net.op("Clip", x, F(0), F(6)), kernel_shape=[2, 2], strides=[2, 2], name="pool")
    return [net.op("Relu", net.op("Gemm", net.op("Flatten", x), net.array(60, 7), net.array(7), name="dense"))]


@both
def test_what_the_loader_needs(tmp_path, target):
    net, is_gpu = Net(tmp_path), target == "mace-gpu"
    written = exported(net, converted(net, small_cnn(net), target))
    assert [op.type for op in written.op] == ["Conv2D", "Pooling", "FullyConnected", "Reshape", "Eltwise"]
    conv, pool, dense, *_ = map(arguments, written.op)
    assert (conv["activation"].s, conv["max_limit"].f, dense["activation"].s) == (b"RELUX", 6, b"RELU")
    assert (conv["padding_values"].ints, pool["round_mode"].i) == ([2, 2], 0)
    assert ("wino_block_size" in conv, arguments(written)["runtime_type"].i) == (False, 2 * is_gpu)
    assert [(info.dims, info.data_format) for info in (*written.input_info, *written.output_info)] == [
        ([1, 8, 6, 3], 1),
        ([1, 7], 0),
    ]


def convolutions(net, *channels):
    x = net.input(1, channels[0], 10, 14)
    for inward, outward in itertools.pairwise(channels):
        x = net.op("Conv", x, net.array(outward, inward, 3, 3), net.array(outward), pads=[1] * 4)
    return [x]


@pytest.mark.parametrize("until", [None, "gpu-images", "plan-memory"])
def test_winograd_is_left_out_unless_it_is_asked_for(net, until):
    conversion = converted(net, convolutions(net, 3, 8, 5), "mace-gpu", until=until)
    assert [step.name for step in conversion.steps if step.skipped] == ["winograd"]
    assert not any("wino_block_size" in arguments(op) for op in exported(net, conversion).op)


@pytest.mark.parametrize(("channels", "verdict"), [((3, 8, 5), "incomplete"), ((4, 4, 4), "match")])
def test_winograd_on_request_is_checked_and_warned_of(net, tmp_path, channels, verdict):
    conversion = converted(net, convolutions(net, *channels), "mace-gpu", until="winograd")
    conversion.run_all()
    save_project(conversion, tmp_path / "saved.giproj")
    conversion = open_project(tmp_path / "saved.giproj")
    assert conversion.compare().verdict == "match"
    report = conversion.export(tmp_path / "out")
    assert (report.verdict, {layer.status for layer in report.layers}) == (verdict, {"ok"})
    assert ("second inference will be wrong" in " ".join(report.notes)) == (verdict != "match")
    assert len(Conversion(tmp_path / "out").work.file.remarks) == (verdict != "match")
    assert any("first inference" in note for note in conversion.export(tmp_path / "unchecked", verify=False).notes)


def test_a_project_that_only_planned_winograd_can_take_it_or_leave_it(net, tmp_path):
    save_project(converted(net, convolutions(net, 3, 8, 5), "mace-gpu", until="fuse-activation"), tmp_path / "a.giproj")
    taking, leaving = open_project(tmp_path / "a.giproj"), open_project(tmp_path / "a.giproj")
    assert (taking.next_pass, len(taking.apply().sites)) == ("winograd", 2)
    leaving.run_all()
    exported(net, leaving)


def by_one_number(op, is_left):
    def build(net):
        x = net.op("MatMul", net.input(1, 8), net.array(8, 6))
        length = net.op("Sqrt", net.op("ReduceSum", net.op("Mul", x, x), ints(1)))
        return net.op(op, *(x, length)[:: -1 if is_left else 1])

    return build


def padded(shape, mode, *pads):
    return lambda net: net.op("Pad", net.input(*shape), ints(*pads), mode=mode)


ABORTED = {
    "unit length": by_one_number("Div", False),
    "number first": by_one_number("Sub", True),
    "edge of one cell": padded((1, 6, 4), "edge", 1, 1, 0, 0, 0, 1),
    "wide edge": padded((1, 3, 1, 5), "edge", 0, 2, 1, 3, 0, 0, 2, 0),
    "wrap": padded((2, 3, 4, 5), "wrap", 0, 1, 2, 0, 0, 0, 1, 3),
}


@both
@pytest.mark.parametrize("case", ABORTED)
def test_what_mace_would_abort_on_is_written_in_another_way(tmp_path, case, target):
    net = Net(tmp_path, 19)
    written = exported(net, converted(net, [ABORTED[case](net)], target))
    shapes = {name: shape.dims for op in written.op for name, shape in zip(op.output, op.output_shape, strict=True)}
    assert "Pad" not in [op.type for op in written.op]
    for op in (op for op in written.op if op.type == "Eltwise" and target == "mace-gpu"):
        assert all(shapes[name] == shapes[op.output[0]] for name in op.input)


@pytest.mark.parametrize(
    ("guard", "case", "target", "cause"),
    [
        ("arithmetic._broadcasts", "unit length", "mace-gpu", "cannot broadcast 1×1×1×1 against 1×1×1×6"),
        ("reshaping._can_pad", "edge of one cell", "mace-cpu", "mirrors more cells"),
    ],
)
def test_the_read_back_fails_where_mace_aborts(net, monkeypatch, guard, case, target, cause):
    monkeypatch.setattr(f"inspector.backends.mace.target.{guard}", lambda *arguments: True)
    with pytest.raises(InspectorError, match=cause):
        converted(net, [ABORTED[case](net)], target).export(net.folder / "out")


@both
def test_channels_last_borders_need_no_transposes(tmp_path, target):
    net = Net(tmp_path)
    x = net.conv(net.op("Transpose", net.input(1, 8, 6, 3), perm=[0, 3, 1, 2]))
    conversion = converted(net, [net.op("Transpose", x, perm=[0, 2, 3, 1])], target)
    written = exported(net, conversion, turned=lambda array: array.transpose(0, 3, 1, 2))
    assert ([op.type for op in written.op], written.input_info[0].dims) == (["Conv2D"], [1, 8, 6, 3])


@pytest.mark.parametrize("skip", [(), ("legalise",)])
def test_an_output_that_is_read_gets_a_copy(tmp_path, skip):
    net = Net(tmp_path)
    first = net.conv(net.input(1, 3, 8, 6))
    written = exported(net, converted(net, [first, net.conv(net.conv(first, 4), 4)], "mace-cpu", skip=skip))
    assert first not in [name for op in written.op for name in op.input]


@both
def test_outputs_that_share_a_tensor_each_get_a_copy(tmp_path, target):
    net = Net(tmp_path)
    first, second = net.conv(net.input(1, 3, 8, 6)), net.conv("x")
    outputs = [first, net.op("Identity", first), net.op("Identity", second), net.op("Identity", second)]
    written = exported(net, converted(net, outputs, target))
    assert set(outputs).isdisjoint(name for op in written.op for name in op.input)


def test_an_export_whose_output_could_be_overwritten_is_not_kept(tmp_path, monkeypatch):
    def without_a_copy(b, value, view, is_shared):
        b.net.outputs[value.name] = view.tensor

    monkeypatch.setattr("inspector.backends.mace.target.borders.add_output", without_a_copy)
    net = Net(tmp_path)
    first = net.conv(net.input(1, 3, 8, 6))
    with pytest.raises(InspectorError, match=f"may overwrite the output {first}"):
        converted(net, [first, net.conv(first, 4)], "mace-cpu", skip=["legalise"]).export(tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("plant", "cause"),
    [
        (lambda file, net: net.output_info[0].dims.reverse(), "described as 4×5×6×1, and is 1×6×5×4"),
        (lambda file, net: setattr(net.output_info[0], "data_format", 2), "described as 1×6×5×4, and is 1×4×6×5"),
        (lambda file, net: setattr(net.output_info[0], "data_format", 0), "has no data format"),
        (lambda file, net: setattr(net.output_info[0], "data_type", 3), "not described as float32"),
        (lambda file, net: file.input_tensor.pop(), "input_tensor"),
        (lambda file, net: file.output_tensor.pop(), "output_tensor"),
        (lambda file, net: setattr(net, "data_size", 76), "end at byte 76"),
    ],
)
def test_a_fault_outside_the_ops_is_caught(tmp_path, monkeypatch, plant, cause):
    def write_wrongly(net, folder, progress):
        placements = write_net(net, folder, progress)
        file = MultiNetDef.FromString((folder / "model.pb").read_bytes())
        plant(file, file.net_def[0])
        (folder / "model.pb").write_bytes(file.SerializeToString())
        return placements

    monkeypatch.setattr("inspector.backends.mace.target.write_net", write_wrongly)
    net = Net(tmp_path)
    with pytest.raises(InspectorError, match=cause):
        converted(net, [net.conv(net.input(1, 3, 8, 6))], "mace-cpu").export(tmp_path / "out")


@pytest.mark.parametrize(("data", "weights"), [(1e5, 1e-3), (1e3, 1e3), (1e-4, 1e-4), (1e-8, 1e3)])
@pytest.mark.parametrize(("target", "verdict"), [("mace-cpu", "match"), ("mace-gpu", "mismatch")])
def test_activations_out_of_float16s_range_are_a_fault_on_the_gpu(tmp_path, data, weights, target, verdict):
    net = Net(tmp_path)
    x = net.input(1, 3, 8, 6, value=net.array(1, 3, 8, 6) * F(data))
    path = net.save(net.op("Conv", x, net.array(4, 3, 1, 1) * F(weights)))
    np.savez(tmp_path / "feed.npz", **net.feeds)
    conversion = Conversion(path, target=target, fp16=True, feed=tmp_path / "feed.npz")
    conversion.run_all()
    assert conversion.export(tmp_path / "out").verdict == verdict


@both
def test_half_precision(tmp_path, target):
    net = Net(tmp_path)
    written = exported(net, converted(net, small_cnn(net), target, fp16=True), 5e-3)
    assert {written.data_type, *(each.data_type for each in written.tensors)} == {3}
    assert all(each.offset % 4 == 0 for each in written.tensors)
    assert {each.data_type for each in (*written.input_info, *written.output_info)} == {1}


@both
def test_an_unticked_layer_stays_float32_or_is_named(tmp_path, target):
    net = Net(tmp_path)
    conversion = converted(net, small_cnn(net), target, fp16=True, until="legalise")
    conversion.apply(["half-precision:dense"])
    conversion.run_all()
    if target == "mace-gpu":
        assert "dense" in [each.node for each in conversion.unsupported()]
    else:
        assert [each.data_type for each in exported(net, conversion, 5e-3).tensors] == [3, 3, 1, 1]


def test_every_refused_node_is_named(tmp_path):
    net = Net(tmp_path)
    x = net.conv(net.op("Erf", net.input(1, 4, 8, 6), name="erf"), 4, group=2, name="grouped")
    x = net.op("Resize", x, "", np.array([1, 1, 1.7, 1], F), mode="linear", name="odd")
    conversion = converted(net, [x], "mace-cpu", skip=["legalise"])
    assert [each.node for each in conversion.unsupported()] == ["erf", "grouped", "odd"]
    with pytest.raises(InspectorError, match="Erf, Conv, Resize"):
        conversion.export(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_weights_over_the_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("inspector.backends.mace.target.translation._MOST_BYTES", 1000)
    net = Net(tmp_path)
    assert [each.node for each in converted(net, small_cnn(net), "mace-cpu").unsupported()] == ["dense"]
