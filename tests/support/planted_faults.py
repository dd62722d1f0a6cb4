"""A random graph, and a copy with other names and one random fault. ONNX Runtime says whether the fault shows."""

import numpy as np
import onnx
from onnx import numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import Fail
from oracle import run_onnx
from random_graphs import RandomNet

from inspector import Comparison, Conversion, InspectorError

SHOWS = 1e-4
"""Of an output's largest value. Rounding stays under it."""
_OTHER_WORDS = {
    "auto_pad": ["SAME_UPPER", "SAME_LOWER", "VALID"],
    "mode": ["reflect", "edge", "constant", "nearest", "linear"],
    "coordinate_transformation_mode": ["asymmetric", "align_corners", "half_pixel"],
    "nearest_mode": ["floor", "ceil"],
}


def all_graphs(graph):
    yield graph
    for attribute in (each for node in graph.node for each in node.attribute if each.HasField("g")):
        yield from all_graphs(attribute.g)


def nodes_of(model):
    return [node for graph in all_graphs(model.graph) for node in graph.node]


def another_attribute(net, model):
    if attributes := [each for node in nodes_of(model) for each in node.attribute if not each.HasField("g")]:
        each = net.pick(*attributes)
        if each.ints:
            each.ints[net.number(0, len(each.ints) - 1)] += net.pick(-1, 1)
        elif each.HasField("s"):
            each.s = net.pick(*_OTHER_WORDS[each.name]).encode()
        elif each.HasField("f"):
            each.f *= net.pick(0.1, 1.05, 2)
        elif each.HasField("i"):
            each.i += net.pick(-1, 1)


def another_constant(net, model):
    read = {name for node in nodes_of(model) for name in node.input}
    if weights := [each for each in model.graph.initializer if each.name in read and 0 not in each.dims]:
        weight = net.pick(*weights)
        array = numpy_helper.to_array(weight).copy()
        if array.dtype.kind != "f" or net.chance(0.3):
            array.flat[net.number(0, array.size - 1)] += True
        else:
            array = net.pick(array * 1.002, array + 0.01, np.flip(array), -array).astype(array.dtype)
        weight.CopyFrom(numpy_helper.from_array(np.asarray(array), weight.name))


def swapped_input(net, model):
    """Two of a node's inputs change places, or it reads an earlier tensor of the same shape."""
    node = net.pick(*(each for each in model.graph.node if each.input))
    earlier = ["x", *(name for each in model.graph.node[: list(model.graph.node).index(node)] for name in each.output)]
    shapes = {name: array.shape for name, array in net.arrays.items()}
    alike = [name for name in earlier if name != node.input[0] and shapes.get(name, 0) == shapes.get(node.input[0])]
    if alike and (len(node.input) < 2 or net.chance()):
        node.input[0] = net.pick(*alike)
    elif len(node.input) > 1:
        node.input[0], node.input[1] = node.input[1], node.input[0]


def dropped_node(net, model):
    if nodes := [each for each in nodes_of(model) if each.input and len(each.output) == 1 and each.op_type != "If"]:
        node = net.pick(*nodes)
        kept, lost = node.input[0], node.output[0]
        node.CopyFrom(onnx.helper.make_node("Identity", [kept], [lost]))
        for reader in nodes_of(model):
            reader.input[:] = [kept if name == lost else name for name in reader.input]


FAULTS = (another_attribute, another_constant, swapped_input, dropped_node)


def scramble(model):
    """All names but the inputs' and the outputs'."""
    names = {"": ""} | {each.name: each.name for each in (*model.graph.input, *model.graph.output)}

    def other(name):
        return names.setdefault(name, f"t{len(names) * 7919 % 100_003}")

    for graph in all_graphs(model.graph):
        for each in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
            each.name = other(each.name)
        for node in graph.node:
            node.name, node.input[:], node.output[:] = "", map(other, node.input), map(other, node.output)


def outputs_differ(net, path):
    try:
        got = run_onnx(path, net.feeds)
    except Exception:  # ONNX Runtime's errors have no common base
        return True
    return any(
        (got[name].shape, got[name].dtype) != (want.shape, want.dtype)
        or not np.allclose(got[name], want, rtol=0, atol=SHOWS * np.abs(want).max(), equal_nan=True)
        for name, want in net.expected.items()
    )


def try_seed(folder, seed):
    """What was planted, whether it shows, and the verdict. One seed in five plants nothing.

    Half of the copies have been through our passes, so that they are spelled otherwise than the source.
    """
    net, theirs = RandomNet(folder, seed), folder / "theirs.onnx"
    try:
        source, fault = net.save(*net.outputs), (*FAULTS, None)[seed % 5]
    except Fail:  # about one seed in 10,000
        return None, False, "the graph does not run"
    model = onnx.load(source)
    if seed % 2:
        conversion = Conversion(source)
        conversion.run_all(skip=["fuse-activation"])
        conversion.export(theirs, verify=False)
        model = onnx.load(theirs)
    del model.graph.value_info[:]
    if fault:
        fault(net, model)
    scramble(model)
    onnx.save(model, theirs)
    np.savez(folder / "feed.npz", **net.feeds)
    shows = fault is not None and outputs_differ(net, theirs)
    # Weights that are fed need the values that they were made with, and many graphs run at one size only.
    feed = folder / "feed.npz" if len(net.feeds) > 1 or len(net.free_axes) > 1 or net.chance(0.2) else None
    try:
        report = Comparison(source, theirs, feed=feed).compare()
        verdict = "other axis order" if report.verdict == "match" and report.reordered else report.verdict
    except InspectorError:
        verdict = "refused"
    return fault and fault.__name__, shows, verdict
