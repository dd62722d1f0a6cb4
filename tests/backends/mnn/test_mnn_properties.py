"""Models with open sizes, random and chosen, are exported and run in MNN at several sizes, against ONNX Runtime."""

import collections
import contextlib

import numpy as np
import onnx
import pytest
from hypothesis import settings
from onnx_models import Net
from onnxruntime.capi.onnxruntime_pybind11_state import Fail
from oracle import run_onnx
from random_graphs import MOVES, RandomNet, any_axis, ints

from inspector import Conversion, InspectorError
from inspector.backends.mnn.runtime import MNN
from inspector.backends.onnx.writing import write_onnx
from inspector.progress import Progress
from inspector.workers.runner import Runner
from inspector.workers.tensor_files import Stored

GRAPHS = 2 * settings.default.max_examples
OTHER_SIZES = 4
TOLERANCE = 1e-3  # of a whole graph's output, through MNN's approximate exp and tanh


def any_pool(net, x, shape):
    """With strides that outrun the kernel, and last windows that start in the padding."""
    kind, count = net.pick("MaxPool", "AveragePool"), len(shape) - 2
    kernel, strides = net.numbers(1, 4, count), net.numbers(1, 3, count)
    window = net.some(count_include_pad=1) if kind == "AveragePool" else {}
    if net.chance(0.35):
        strides = list(map(min, kernel, strides))  # ONNX Runtime would pad by a negative amount
        window["auto_pad"] = net.pick("SAME_UPPER", "SAME_LOWER")
    else:
        window |= net.some(pads=[net.number(0, size - 1) for size in kernel * 2])
        window |= net.some(ceil_mode=1) if net.opset >= 10 else {}
    return net.op(kind, x, kernel_shape=kernel, strides=strides, **window)


def any_pad(net, x, shape):
    mode = net.pick("constant", "constant", "reflect", "edge")
    low = -1 if mode == "constant" and net.chance(0.2) else 0
    pads = [net.number(low, min(2, size - 1) if mode == "reflect" else 2) * net.chance() for size in shape * 2]
    return net.op_with(11, "Pad", x, {"pads": ints(*pads), "value": net.pick(None, np.float32(0.7))}, mode=mode)


def any_resize(net, x, shape):
    mode, count = net.pick("nearest", "nearest", "linear", "linear", "cubic"), len(shape) - 2
    scales = np.float32([1, 1, *(net.pick(0.5, 0.75, 1, 1.5, 2, 2, 2.5, 3, 4) for _ in range(count))])
    if net.opset < 11:
        return net.op("Upsample" if net.opset < 10 else "Resize", x, scales, mode=mode)
    grid = net.some(
        coordinate_transformation_mode=net.pick("asymmetric", "asymmetric", "align_corners", "pytorch_half_pixel"),
        nearest_mode=net.pick("floor", "floor", "ceil", "round_prefer_ceil"),
    )
    if net.chance(0.6):
        return net.op("Resize", x, np.float32([]), scales, mode=mode, **grid)
    sizes = net.op("Concat", net.op("Gather", net.op("Shape", x), ints(0, 1)), ints(*net.numbers(1, 12, count)), axis=0)
    return net.op("Resize", x, np.float32([]), np.float32([]) if net.opset < 13 else "", sizes, mode=mode, **grid)


def gather(net, x, shape):
    return net.op("Gather", x, ints(*net.pick([0], [-1, 0], [0, 0, 1])), axis=any_axis(net, shape))


class OpenNet(RandomNet):
    """Its batch and its map are of any size, but in one graph of five."""

    moves = MOVES + [(any_pool, (3, 4, 5)), (any_resize, (3, 4, 5))] * 6 + [(any_pad, range(1, 6))] * 4
    moves += [(gather, range(1, 6))]

    def __init__(self, folder, seed):
        super().__init__(folder, seed)
        shape = self.feeds["x"].shape
        self.free_axes = [0, *range(2, len(shape))] if seed % 5 else []
        declared = [f"size{axis}" if axis in self.free_axes else size for axis, size in enumerate(shape)]
        self.inputs[0] = onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, declared)

    def samples(self, path, step):
        """Feeds with the source's outputs. A Reshape or a weight may tie the graph to its first sizes.

        So may a pass: a batch norm that it recognises does not broadcast an open axis of 1, as the arithmetic did.
        """
        yield self.feeds, self.expected
        for _ in range(OTHER_SIZES if self.free_axes else 0):
            shape = list(self.feeds["x"].shape)
            for axis in self.free_axes:
                shape[axis] = self.number(4, 14) if axis else self.number(1, 3)
            feeds = self.feeds | {"x": self.array(*shape)}
            with contextlib.suppress(Exception):  # ONNX Runtime's errors have no common base
                run_onnx(step, feeds)
                inner = run_onnx(with_every_tensor(path), feeds)
                if all(each.size and np.abs(each).max() < 1e4 for each in inner.values()):
                    yield feeds, {name: inner[name] for name in self.outputs}


def with_every_tensor(path):
    model = onnx.load(path)
    names = {name for node in model.graph.node for name in node.output} - {each.name for each in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in sorted(names))
    return model.SerializeToString()


def assert_same_in_mnn(file, feeds, expected):
    stored = {name: Stored(file.with_name(f"{name}.npy")) for name in feeds}
    for name, array in feeds.items():
        np.save(stored[name].file, array)
    run = Runner(MNN, file).run(stored, expected, Progress(), folder=file.with_name("run"), as_written=True)
    assert run.whole_run_error is None
    for name, want in expected.items():
        got, what = np.load(run.files[name]), f"{name}, with x of {feeds['x'].shape}"
        assert got.shape == want.shape, f"{what}: {got.shape} is not {want.shape}"
        np.testing.assert_allclose(got, want, rtol=0, atol=TOLERANCE * np.abs(want).max(initial=0.1), err_msg=what)


def try_graph(folder, seed):
    """Returns the number of runs, or why the graph was refused."""
    net = OpenNet(folder, seed)
    try:
        path = net.save(*net.outputs)
    except Fail:  # its shape inference and its kernel disagree on some ceil-mode pools
        return "ONNX Runtime cannot load the source"
    try:
        conversion = Conversion(path, target="mnn")
        conversion.run_all()
        assert [step.failure for step in conversion.steps if step.failure] == []
        if refused := conversion.unsupported():
            return refused[0].reason
        conversion.export(folder / "out.mnn", verify=False)
        write_onnx(conversion.current.model, folder / "step.onnx")
        samples = list(net.samples(path, folder / "step.onnx"))
        for feeds, expected in samples:
            assert_same_in_mnn(folder / "out.mnn", feeds, expected)
    except Exception as error:
        error.add_note(f"Seed {seed}:\n{onnx.printer.to_text(onnx.load(path))[:4000]}")
        raise
    return len(samples)


def test_an_unchecked_export_is_right_at_every_size_or_is_refused(tmp_path):
    outcomes = [try_graph(tmp_path, seed) for seed in range(GRAPHS)]
    runs = [each for each in outcomes if isinstance(each, int)]
    refusals = collections.Counter(each for each in outcomes if isinstance(each, str))
    print(f"{GRAPHS} graphs: {len(runs)} right in {sum(runs)} runs", *refusals.most_common(), sep="\n")
    assert len(runs) > 0.7 * GRAPHS and sum(runs) > 2 * len(runs)


def pool(op, kernel, strides, **settings):
    return lambda n, x: n.op(op, x, kernel_shape=kernel, strides=strides, **settings)


def resize(*scales, **modes):
    return lambda n, x: n.op("Resize", x, *[""] * (n.opset > 10), np.float32([1, 1, *scales]), **modes)


def packed(n, x):
    """A convolution's result is in MNN's packed layout, where the lanes past the channels then hold 0.5."""
    return n.op("HardSigmoid", n.conv(x, 6, 6))


def volume(n, x):
    return n.op("Reshape", n.conv(x, 6, 16), np.array([0, 4, 4, -1, 1]))


def line(n, x):
    return n.op("Conv", n.op("Reshape", x, ints(0, 0, -1)), n.array(4, 6, 3), n.array(4))


def fed(n, *shape):
    return n.input(*shape, name=f"fed{len(n.feeds)}", value=np.abs(n.array(*shape)))


def to_size(n, x, **modes):
    sizes = n.op("Add", n.op("Mul", n.op("Shape", x), ints(1, 1, 2, 1)), ints(0, 0, -1, 3))
    return n.op("Resize", x, "", "", sizes, **modes)


ASYMMETRIC = {"coordinate_transformation_mode": "asymmetric"}
FAULTS = {
    "ceil pool": (17, pool("MaxPool", [3, 2], [3, 3], ceil_mode=1)),
    "valid ceil pool": (17, pool("MaxPool", [3, 2], [2, 2], ceil_mode=1, auto_pad="VALID")),
    "ceil average": (19, pool("AveragePool", [3, 2], [3, 2], ceil_mode=1, pads=[1, 0, 2, 1], count_include_pad=1)),
    "same average": (17, pool("AveragePool", [3, 3], [2, 1], auto_pad="SAME_UPPER", count_include_pad=1)),
    "pad channels": (17, lambda n, x: n.op("Pad", packed(n, x), ints(0, 0, 0, 0, 0, 1, 0, 0))),
    "pad every axis": (17, lambda n, x: n.op("Pad", x, ints(1, 2, 0, 1, 1, 0, 2, 0), np.float32(0.7))),
    "mirror channels": (17, lambda n, x: n.op("Pad", x, ints(0, 2, 1, 1, 0, 1, 2, 0), mode="reflect")),
    "pad by axes": (18, lambda n, x: n.op("Pad", x, ints(1, 0, 2, 3), "", ints(-1, 2))),
    "crop": (17, lambda n, x: n.op("Pad", x, ints(-1, 0, -1, 2, 1, 0, 1, -2), np.float32(2))),
    "computed crop": (
        11,
        lambda n, x: n.op(
            "Pad",
            x,
            n.op("Sub", n.op("Gather", n.op("Shape", x), ints(1, 1, 2, 3, 1, 1, 3, 1)), ints(*[6] * 2, 8, 8, *[6] * 4)),
        ),
    ),
    "old pad value": (9, lambda n, x: n.op("Pad", x, pads=[0, 0, 1, 0, 0, 0, 0, 2], value=1.5)),
    "round up": (17, resize(2, 1.5, nearest_mode="round_prefer_ceil", **ASYMMETRIC)),
    "ceil": (17, resize(3, 0.75, nearest_mode="ceil")),
    "to a size": (17, lambda n, x: to_size(n, x, nearest_mode="floor", **ASYMMETRIC)),
    "old resize": (10, resize(2, 3, mode="linear")),
    "cubic": (17, resize(2, 1.5, mode="cubic")),
    "cubic inside": (17, lambda n, x: to_size(n, x, mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1)),
    "resize by axes": (18, lambda n, x: n.op("Resize", x, "", np.float32([2, 3]), axes=[3, 2], mode="linear")),
    "constant first": (
        17,
        lambda n, x: n.op("MaxPool", n.op("Sub", n.array(1, 6, 1, 1), packed(n, x)), kernel_shape=[2, 1]),
    ),
    "constant of more axes": (17, lambda n, x: n.op("Mul", packed(n, x), n.array(1, 1, 1, 1, 1))),
    "slopes by cell": (17, lambda n, x: n.op("PRelu", n.op("Transpose", x, perm=[0, 2, 3, 1]), n.array(6))),
    "fed statistics": (17, lambda n, x: n.op("BatchNormalization", x, *n.array(3, 6), fed(n, 6))),
    "fed bias": (17, lambda n, x: n.op("Conv", x, n.array(4, 6, 3, 2), fed(n, 4))),
    "fed groups": (18, lambda n, x: n.op("ConvTranspose", x, fed(n, 6, 2, 3, 2), group=2, strides=[2, 1])),
    "same deconv": (
        17,
        lambda n, x: n.op("ConvTranspose", x, n.array(6, 2, 3, 2), strides=[2, 1], auto_pad="SAME_LOWER"),
    ),
    "sparse same": (17, lambda n, x: n.op("Conv", x, n.array(4, 6, 1, 1), strides=[3, 3], auto_pad="SAME_UPPER")),
    "groups 3-d": (9, lambda n, x: n.op("Conv", volume(n, x), n.array(6, 2, 2, 3, 1), group=2, strides=[2, 1, 1])),
    "deconv 3-d": (
        17,
        lambda n, x: n.op(
            "ConvTranspose",
            volume(n, x),
            n.array(4, 3, 3, 2, 2),
            n.array(6),
            group=2,
            strides=[2, 1, 2],
            pads=[1, 0, 0, 0, 1, 0],
        ),
    ),
    "one cell 3-d": (
        17,
        lambda n, x: n.op(
            "Conv",
            n.op("Slice", volume(n, x), ints(0, 0), ints(1, 3), ints(0, 3)),
            n.array(6, 2, 1, 3, 1),
            group=2,
            strides=[3, 2, 1],
        ),
    ),
    "global pool 3-d": (17, lambda n, x: n.op("GlobalMaxPool", volume(n, x))),
    "false bias": (17, lambda n, x: n.op("Add", n.op("Relu", line(n, x)), n.array(4, 1))),
    "bias of another axis": (17, lambda n, x: n.op("Add", n.op("Reshape", n.conv(x, 6), ints(0, -1, 4)), n.array(4))),
    "lone concat": (17, lambda n, x: [y := n.op("Exp", x), n.op("Concat", y, axis=1)]),
    "ties": (
        17,
        lambda n, x: n.op(
            "Resize",
            n.op("Slice", x, ints(0), ints(7), ints(2)),
            "",
            np.float32([1, 1, 2 / 7, 1]),
            nearest_mode="round_prefer_ceil",
            **ASYMMETRIC,
        ),
    ),
    "read output": (17, lambda n, x: [y := n.op("Flatten", n.conv(x, 6)), n.op("Relu", y)]),
}


def open_export(folder, opset, build):
    net = Net(folder, opset)
    made = build(net, net.input(2, 6, 9, 8, declared=["n", 6, "h", "w"]))
    conversion = Conversion(net.save(*([made] if isinstance(made, str) else made)), target="mnn")
    conversion.run_all()
    return net, conversion


@pytest.mark.parametrize("case", FAULTS)
def test_a_known_fault_of_mnn_is_steered_round_at_every_size(tmp_path, case):
    net, conversion = open_export(tmp_path, *FAULTS[case])
    assert conversion.export(tmp_path / "out.mnn").verdict == "match"
    for shape in [(2, 6, 9, 8), (1, 6, 10, 6), (3, 6, 8, 11), (1, 6, 26, 14)]:
        feeds = net.feeds | {"x": net.array(*shape)}
        assert_same_in_mnn(tmp_path / "out.mnn", feeds, run_onnx(tmp_path / "model.onnx", feeds))


@pytest.mark.parametrize(
    "build",
    [
        resize(2, 3),
        resize(2, 4, nearest_mode="floor", **ASYMMETRIC),
        resize(1.5, 2, mode="linear"),
        pool("MaxPool", [3, 3], [2, 2], ceil_mode=1),
        lambda n, x: n.op("Pad", x, ints(0, 0, 1, 2, 0, 0, 2, 1), mode="edge"),
    ],
)
def test_what_mnn_gets_right_stays_its_own_op(tmp_path, build):
    assert open_export(tmp_path, 17, build)[1].current.sites == ()


@pytest.mark.parametrize(
    ("opset", "build", "reason"),
    [
        (17, pool("AveragePool", [3, 3], [2, 1], auto_pad="SAME_LOWER", count_include_pad=1), "--input"),
        (17, lambda n, x: n.conv(x, 6, strides=[1, 4], auto_pad="SAME_UPPER"), "--input"),
        (10, resize(0.75, 1), "--input"),
        (18, resize(0.5, 0.5, mode="linear", antialias=1), "antialias"),
        (18, pool("LpPool", [3, 3], [2, 2], pads=[0, 1, 1, 0]), "uneven"),
        (19, lambda n, x: n.op("Pad", x, ints(0, 0, 1, 2, 0, 0, 2, 1), mode="wrap"), "wraps"),
    ],
)
def test_what_cannot_be_made_right_is_refused_even_unchecked(tmp_path, opset, build, reason):
    conversion = open_export(tmp_path, opset, build)[1]
    assert [reason in problem.reason for problem in conversion.unsupported()] == [True]
    with pytest.raises(InspectorError, match="cannot take"):
        conversion.export(tmp_path / "out.mnn", verify=False)
