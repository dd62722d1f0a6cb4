"""Seeded random ONNX graphs, made of the patterns that the passes look for and of their near misses."""

import math

import numpy as np
import onnx
import spelled_ops
from onnx import helper
from onnx_models import Net, float_tensor
from oracle import run_onnx

MOVES = []


def move(weight, ranks=range(1, 6)):
    """A way to grow the graph from a tensor of one of these ranks."""
    return lambda function: MOVES.extend([(function, ranks)] * weight) or function


def ints(*numbers):
    return np.array(numbers, np.int64)


class RandomNet(Net):
    """ONNX Runtime runs each move as it is made. That gives the shapes, and takes back what the runtime cannot run."""

    moves = MOVES

    def __init__(self, folder, seed):
        super().__init__(folder)
        self.random, self.arrays, self.shared = np.random.default_rng(seed), {}, {}
        self.opset = self.pick(9, 10, 11, 12, 13, 15, 17, 18, 19, 21, 22)
        shape = [self.pick(1, 2), self.pick(2, 3, 4, 6), *self.numbers(4, 9, self.pick(1, 2, 2, 2, 2, 2, 2, 3))]
        self.free_axes = self.pick([], [], [0], [0, *range(2, len(shape))])
        declared = [f"size{axis}" if axis in self.free_axes else size for axis, size in enumerate(shape)]
        self.input(*shape, declared=declared)
        self.arrays.update(self.feeds)
        for _ in range(self.number(3, 9)):
            self.grow()
        made, read = list(self.arrays)[1:] or [self.op("Neg", "x")], {x for node in self.nodes for x in node.input}
        self.outputs = [x for x in made[:-1] if self.chance(0.06 if x in read else 0.7)] + made[-1:]

    def pick(self, *options):
        return options[self.random.integers(len(options))]

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def number(self, low, high):
        return int(self.random.integers(low, high + 1))

    def numbers(self, low, high, count):
        return [self.number(low, high) for _ in range(count)]

    def some(self, **attributes):
        """The others take their defaults."""
        return {name: value for name, value in attributes.items() if self.chance()}

    def constant(self, *shape, scale=1.0, positive=False):
        """A weight: shared with an earlier node, fed at run time, a Constant, computed, or a plain initializer."""
        key = shape, scale, positive
        if key in self.shared and self.chance(0.4):
            return self.shared[key]
        array = np.asarray(self.random.uniform(0.3, 2, shape) if positive else self.array(*shape) * scale, self.dtype)
        if self.chance(0.02):
            return self.input(*shape, name=f"fed{len(self.feeds)}", value=array)
        if self.chance(0.05):
            return self.op("Constant", value=onnx.numpy_helper.from_array(array))
        if self.chance(0.08):
            return self.op("Transpose", array.T) if shape and self.chance() else self.op("Neg", -array)
        self.shared[key] = self.weight(array)
        return self.shared[key]

    def grow(self):
        x = list(self.arrays)[-1] if self.chance(0.8) else self.pick(*self.arrays)
        shape, start = self.arrays[x].shape, len(self.nodes)
        self.pick(*(function for function, ranks in self.moves if len(shape) in ranks))(self, x, shape)
        if not (results := self._results(self.nodes[start:])):
            del self.nodes[start:]
        self.arrays.update(results)

    def _results(self, nodes):
        """The new activations, or none if the move is no good."""
        live = set(self.arrays)
        for node in nodes:
            if node.op_type in ("If", "Loop") or live.intersection(node.input):
                live.update(node.output)
        names = [name for node in nodes for name in node.output if name in live]
        feeds = self.feeds | self.arrays
        inputs = [float_tensor(name, array.shape) for name, array in feeds.items()]
        graph = helper.make_graph(nodes, "move", inputs, [onnx.ValueInfoProto(name=x) for x in names], self.weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)
        try:
            results = run_onnx(model.SerializeToString(), feeds)
        except Exception:  # ONNX Runtime's errors have no common base
            return {}
        results = {name: array for name, array in results.items() if array.dtype == self.dtype and array.ndim}
        is_tame = all(
            0 < each.size < 20_000 and each.ndim < 6 and np.abs(each).max() < 100 for each in results.values()
        )
        return results if is_tame else {}


def window(net, kernel, reach=2):
    count = len(kernel)
    steps = net.some(strides=net.numbers(1, 3, count))
    if net.chance(0.25):
        return steps | {"auto_pad": net.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
    return steps | net.some(pads=[net.number(0, min(size - 1, reach)) for size in kernel * 2])


@move(6, (3, 4, 5))
def convolution(net, x, shape):
    channels, count = shape[1], len(shape) - 2
    is_plain = net.chance(0.3)
    groups = 1 if is_plain else net.pick(1, channels, math.gcd(channels, 2))
    kernel, outward = [3] * count if is_plain else net.numbers(1, 3, count), groups * net.number(1, 4 // groups + 1)
    settings = net.some(pads=net.numbers(0, 2, 2 * count)) if is_plain else window(net, kernel)
    if not is_plain and "auto_pad" not in settings:
        settings |= net.some(dilations=net.numbers(1, 2, count))
    op_type, sides = "Conv", (outward, channels // groups)
    if not is_plain and net.chance(0.3):
        op_type, sides = "ConvTranspose", (channels, outward // groups)
        if "auto_pad" not in settings:
            settings |= net.some(output_padding=[net.number(0, s - 1) for s in settings.get("strides", [1] * count)])
    weights = net.constant(*sides, *kernel, scale=(channels // groups * math.prod(kernel)) ** -0.5)
    bias = [net.constant(outward)] if net.chance() else []
    y = net.op(op_type, x, weights, *bias, group=groups, **settings, **net.some(kernel_shape=kernel))
    follow(net, y, (shape[0], outward, *[1] * count))


@move(5, (4,))
def convolution_block(net, x, shape):
    """The usual 3x3 layer, with its padding, its bias and its activation as nodes of their own."""
    if net.chance():
        x = net.op_with(11, "Pad", x, {"pads": ints(0, 0, *net.numbers(0, 2, 2), 0, 0, *net.numbers(0, 2, 2))})
    x = net.op("Conv", x, net.constant(shape[1], shape[1], 3, 3, scale=0.2), pads=net.numbers(0, 1, 4))
    if net.chance():
        x = either_way(net, "Add", x, per_channel(net, shape))
    net.op(net.pick("Relu", "Sigmoid", "Tanh"), x)


def follow(net, x, shape):
    """What a linear layer often has after it."""
    while net.chance(0.55):
        x = net.pick(batch_norm, spelled_batch_norm, split_batch_norm, arithmetic, activation)(net, x, shape)


def per_channel(net, shape, axis=1, **kind):
    sizes = [size if index == axis else 1 for index, size in enumerate(shape)]
    return net.constant(*sizes[net.pick(0, axis) :], **kind)


def either_way(net, op_type, *operands):
    return net.op(op_type, *operands[:: net.pick(1, 1, -1)])


@move(2, (2, 3, 4, 5))
def batch_norm(net, x, shape):
    weights = [net.constant(shape[1], positive=index == 3) for index in range(4)]
    return net.op("BatchNormalization", x, *weights, **net.some(epsilon=0.1))


@move(1, (2, 3, 4, 5))
def split_batch_norm(net, x, shape):
    gamma, beta = np.ones(shape[1], net.dtype), np.zeros(shape[1], net.dtype)
    y = net.op("BatchNormalization", x, gamma, beta, net.constant(shape[1]), net.constant(shape[1], positive=True))
    y = either_way(net, "Mul", y, per_channel(net, shape))
    return either_way(net, "Add", y, per_channel(net, shape)) if net.chance(0.8) else y


@move(1, (2, 3, 4, 5))
def spelled_batch_norm(net, x, shape):
    axis = net.pick(1, 1, len(shape) - 1)
    gamma, beta, mean, variance = (per_channel(net, shape, axis, positive=index == 3) for index in range(4))
    deviation = net.op("Sqrt", net.op("Add", variance, np.float32(0.01)))
    if net.chance():
        normal = net.op("Div", net.op("Sub", x, mean), deviation)
        return either_way(net, "Add", either_way(net, "Mul", normal, gamma), beta)
    scale = either_way(net, "Mul", net.op("Reciprocal", deviation), gamma)
    return either_way(net, "Add", either_way(net, "Mul", x, scale), net.op("Sub", beta, net.op("Mul", mean, scale)))


@move(3)
def arithmetic(net, x, shape):
    op_type = net.pick("Add", "Add", "Mul", "Mul", "Sub", "Div", "Max", "Min")
    if net.chance(0.1):
        operand = np.full(net.pick((), (1,), [1] * (len(shape) + 1)), op_type in ("Mul", "Div"), net.dtype)
    elif net.chance(0.25):
        operand = net.constant(*net.pick((), shape[-1:], shape[1:], (1,)), positive=op_type == "Div")
    else:
        operand = per_channel(net, shape, min(1, len(shape) - 1), positive=op_type == "Div")
    return net.op("Div", x, operand) if op_type == "Div" else either_way(net, op_type, x, operand)


@move(4)
def activation(net, x, shape):
    kind = net.pick("Relu", "Relu", "Clip", "Clip", "Sigmoid", "Tanh", "LeakyRelu", "PRelu", "HardSigmoid", "Other")
    if kind == "Clip":
        bounds = net.pick((0, 6), (0, 6), (-1, 0.5), (0, None), (None, 1), (0.5, 2), (-2, -1))
        low, high = (None if each is None else np.float32(each) for each in bounds)
        return net.op_with(11, "Clip", x, {"min": low, "max": high})
    if kind == "PRelu":
        return net.op(kind, x, per_channel(net, shape, net.pick(min(1, len(shape) - 1), len(shape) - 1)))
    if kind == "Other":
        return net.op(net.pick("Abs", "Neg", "Identity", "Dropout", "HardSwish", "Softplus", "Elu"), x)
    return net.op(kind, x, **(net.some(alpha=0.1234567) if kind in ("LeakyRelu", "HardSigmoid") else {}))


@move(4, (2, 3, 4, 5))
def transposes(net, x, shape):
    """One alone, or two around ops that they may move through."""
    perm = net.pick([0, *range(2, len(shape)), 1], net.random.permutation(len(shape)).tolist())
    x, shape = net.op("Transpose", x, perm=perm), tuple(shape[axis] for axis in perm)
    for _ in range(net.number(0, 2)):
        x = net.pick(activation, arithmetic, softmax)(net, x, shape)
    if net.chance(0.4):
        x = net.pick(pad, concat, split, strided_slice, reduction)(net, x, shape)
    if net.chance(0.7):
        net.op("Transpose", x, **({"perm": np.argsort(perm).tolist()} if net.chance(0.9) else {}))


@move(1)
def pad(net, x, shape):
    mode = net.pick("constant", "constant", "constant", "reflect", "edge", "wrap" if net.opset >= 19 else "edge")
    first, low = net.pick(0, 2, 2, 2), -1 if mode == "constant" and net.chance(0.15) else 0
    pads = [net.number(low, min(2, size - 1)) * (axis >= first) for axis, size in [*enumerate(shape)] * 2]
    arguments = {"pads": ints(*pads), "value": net.pick(None, np.float32(0), np.float32(0), np.float32(-1.5))}
    if net.opset >= 18 and net.chance():
        axes = net.random.permutation(len(shape))
        arguments |= {"pads": arguments["pads"].reshape(2, -1)[:, axes].ravel(), "axes": axes - net.pick(0, len(shape))}
    return net.op_with(11, "Pad", x, arguments, mode=mode)


@move(3, (3, 4, 5))
def padded_window(net, x, shape):
    padded = pad(net, activation(net, x, shape) if net.chance(0.4) else x, shape)
    for _ in range(net.pick(1, 1, 2)):
        net.pick(convolution, pool)(net, padded, shape)


@move(3, (3, 4, 5))
def pool(net, x, shape):
    kind, kernel = net.pick("MaxPool", "AveragePool"), net.numbers(1, 3, len(shape) - 2)
    if net.chance(0.1):
        return net.op(f"Global{kind}", x)
    kernel = [min(pair) for pair in zip(kernel, shape[2:], strict=True)]
    settings = window(net, kernel) | (net.some(count_include_pad=1) if kind == "AveragePool" else {})
    if "auto_pad" in settings and "strides" in settings:  # ONNX Runtime would pad by a negative amount
        settings["strides"] = [min(pair) for pair in zip(kernel, settings["strides"], strict=True)]
    if net.opset >= 10 and "auto_pad" not in settings and net.chance(0.3):
        settings["ceil_mode"] = 1
        if net.opset < 22:  # ONNX's inference would count a last window that starts in the padding, and refuse the file
            ends = settings.get("pads", [0] * 2 * len(kernel))[len(kernel) :]
            settings["strides"] = [net.number(1, size - end) for size, end in zip(kernel, ends, strict=True)]
    return net.op(kind, x, kernel_shape=kernel, **settings)


@move(2)
def reshapes(net, x, shape):
    for _ in range(net.number(1, 2)):
        kind = net.pick("Flatten", "Reshape", "Reshape", "Measured", "Unsqueeze")
        if kind == "Flatten":
            x = net.op(kind, x, axis=net.pick(1, 1, 0, 2))
        elif kind == "Reshape":
            x = net.op(kind, x, ints(*net.pick((0, -1), (0, 0, -1), (-1, *shape[1:]), (0, -1, 1, shape[-1]), shape)))
        elif kind == "Measured":
            batch = net.op("Gather", net.op("Shape", x), ints(0))
            x = net.op("Reshape", x, net.op("Concat", batch, ints(*net.pick([-1], [shape[-1], -1])), axis=0))
        else:
            axes = {"axes": ints(net.number(0, 2))}
            x = net.op_with(13, kind, x, axes)
            x = net.op_with(13, "Squeeze", x, axes) if net.chance() else x


@move(3, (2, 3, 4))
def dense(net, x, shape):
    if len(shape) > 2 and net.chance(0.7):
        x, shape = net.op("Flatten", x), (shape[0], math.prod(shape[1:]))
    inward, outward = shape[-1], net.pick(net.number(1, 5), shape[1] % 7 + 1)
    if len(shape) > 2 or net.chance(0.4):
        y = net.op("MatMul", x, net.constant(inward, outward, scale=inward**-0.5))
    else:
        settings = net.some(alpha=0.5, beta=-2.0, transB=1)
        if net.chance(0.2):
            x, settings = net.op("Transpose", x), settings | {"transA": 1}
        weights = net.constant(*(inward, outward)[:: -1 if "transB" in settings else 1], scale=inward**-0.5)
        has_bias = net.opset < 11 or net.chance(0.7)
        bias = [net.constant(*net.pick([outward], [outward], [1, outward], [], [shape[0], 1]))] if has_bias else []
        y = net.op("Gemm", x, weights, *bias, **settings)
    follow(net, y, (*shape[:-1], outward))


def any_axis(net, shape):
    return net.number(-len(shape) if net.opset >= 11 else 0, len(shape) - 1)


def twin(net, x, shape):
    """Another tensor of this shape, if there is one."""
    return net.pick(*([name for name, array in net.arrays.items() if array.shape == shape and name != x] or [x]))


@move(2)
def join(net, x, shape):
    net.op(net.pick("Add", "Add", "Mul", "Sub", "Max", "Sum"), x, twin(net, x, shape))


@move(1)
def concat(net, x, shape):
    return net.op("Concat", x, *(twin(net, x, shape) for _ in range(net.number(0, 2))), axis=any_axis(net, shape))


@move(1)
def split(net, x, shape):
    axis = any_axis(net, shape)
    first = net.number(1, max(1, shape[axis] - 1))
    return net.pick(*net.op_with(13, "Split", x, {"split": ints(first, shape[axis] - first)}, axis=axis, outputs=2))


@move(1)
def strided_slice(net, x, shape):
    arguments = {
        "starts": ints(net.number(0, 1)),
        "ends": ints(net.pick(-1, 3, 99)),
        "axes": ints(any_axis(net, shape)),
    }
    return net.op_with(10, "Slice", x, arguments | (net.some(steps=ints(2)) if net.opset >= 10 else {}))


@move(1, (2, 3, 4, 5))
def reduction(net, x, shape):
    kind, axes = net.pick("ReduceMean", "ReduceMax", "ReduceSum"), net.pick([any_axis(net, shape)], [2, 3], [1, 2])
    return net.op_with(13 if kind == "ReduceSum" else 18, kind, x, {"axes": ints(*axes)}, **net.some(keepdims=0))


@move(1, (2, 3, 4, 5))
def softmax(net, x, shape):
    return net.op("Softmax", x, **net.some(axis=any_axis(net, shape)))


@move(1, (4,))
def resize(net, x, shape):
    scales, mode = np.float32([1, 1, *net.numbers(1, 2, 2)]), net.pick("nearest", "linear")
    if net.opset < 11:
        return net.op("Upsample" if net.opset < 10 else "Resize", x, scales, mode=mode)
    grid = net.some(coordinate_transformation_mode=net.pick("asymmetric", "align_corners"), nearest_mode="floor")
    return net.op("Resize", x, np.float32([]), scales, mode=mode, **grid)


@move(1)
def duplicates(net, x, shape):
    kind = net.pick("Relu", "Tanh", "Identity")
    net.op("Add", net.op(kind, x), net.op(kind, x))


@move(1, (3, 4, 5))
def branches(net, x, shape):
    """The bodies read the outer graph's tensors and weights. The condition is constant, or depends on the data."""

    def body():
        y = twin(net, x, shape) if net.chance(0.3) else x
        if net.chance():
            y = net.op("Conv", y, net.constant(shape[1], shape[1], *[1] * (len(shape) - 2), scale=0.5))
        for _ in range(net.number(1, 2)):
            y = net.pick(batch_norm, split_batch_norm, spelled_batch_norm, activation)(net, y, shape)
        return [y]

    condition = np.array(net.chance())
    if net.chance(0.6):
        condition = net.op("Greater", net.op("ReduceMax", x, keepdims=0), np.float32(net.pick(-1000, 1000)))
    net.op("If", condition, then_branch=net.subgraph(body), else_branch=net.subgraph(body))


def recurrent_loop(net, x, shape, kind, twist=None):
    """A Loop over the first axis of `x`. A `twist` makes it something that no recurrent op computes."""
    (steps, batch, features), units, name = shape, 3, f"loop{net.count}"
    gates, states = {"RNN": 1, "GRU": 3, "LSTM": 4}[kind], [f"{name}_h", f"{name}_c"][: 1 + (kind == "LSTM")]
    h, c, op = states[0], states[-1], net.op

    def body():
        step = op("Gather", x, np.array(0) if twist == "same step" else f"{name}_i")
        if kind == "GRU":
            fed = op("Split", op("MatMul", step, net.array(features, 3 * units)), outputs=3, axis=1, **parts(3))
            kept = [op("Gemm", h, net.array(units, units), net.array(units), transB=1, alpha=0.5) for _ in fed]
            r, z = (op("Sigmoid", op("Add", a, b)) for a, b in zip(fed[:2], kept, strict=False))
            n = op("Tanh", op("Add", fed[2], op("Mul", kept[2], r)))
            new = [
                op(
                    "Add",
                    n,
                    op("Mul", r if twist == "other gate" else z, op("Add" if twist == "sign" else "Sub", h, n)),
                )
            ]
            new = [op("Add", new[0], op("Mul", z, h))] if twist == "other gate" else new
        else:
            joined = op("MatMul", op("Concat", step, h, axis=1), net.array(features + units, gates * units) / 2)
            total = op("Add", joined, net.array(gates * units))
            if kind == "RNN":
                new = [op("LeakyRelu", total, alpha=0.3)]
            else:
                i, g, f, o = op("Split", total, outputs=4, axis=-1, **parts(4))
                f = op("Add", f, op("Mul", c, net.array(units)) if twist == "peephole" else np.ones((), net.dtype))
                cell = op("Add", op("Mul", op("Sigmoid", f), c), op("Mul", op("Tanh", g), op("Sigmoid", i)))
                new = [op("Mul", op("Tanh", c if twist == "old cell" else cell), op("Sigmoid", o)), cell]
        more = op("Less", op("ReduceMax", new[0], keepdims=0), np.float32(0.5)) if twist == "stops" else f"{name}_go"
        shown = {"all cells": new[-1], "old state": h}.get(twist, new[0])
        more = helper.make_tensor_value_info(op("Identity", more), onnx.TensorProto.BOOL, [])
        return [more, *new, op("Identity", shown)]

    def parts(count):
        return {"num_outputs": count} if net.opset >= 18 else {}

    scalars = (("i", onnx.TensorProto.INT64), ("go", onnx.TensorProto.BOOL))
    inputs = [helper.make_tensor_value_info(f"{name}_{key}", dtype, []) for key, dtype in scalars]
    graph = net.subgraph(body, [*inputs, *(float_tensor(each, [None, units]) for each in states)])
    initial = [net.array(batch, units) for _ in states]
    return op("Loop", np.array(steps), np.array(True), *initial, outputs=len(states) + 1, body=graph)


@move(1, (3, 4))
def recurrent(net, x, shape):
    if net.opset >= 12 and not net.free_axes:
        shape = (shape[1], shape[0], math.prod(shape[2:]))
        steps = net.op("Reshape", x, ints(*shape))
        recurrent_loop(net, steps, (net.pick(shape[0], 1), *shape[1:]), net.pick("RNN", "GRU", "LSTM"))


@move(2, (2, 3, 4))
def spelled_norm(net, x, shape):
    axes = net.pick([len(shape) - 1], [len(shape) - 1], [1], list(range(2, len(shape))) or [1])
    if len(shape) > 2 and shape[1] % 2 == 0 and net.chance(0.25):
        return spelled_ops.group_norm(net, x, shape, 2, net.pick(*spelled_ops.GROUP_NORMS))
    weights = [size if axis == net.pick(1, axes[-1]) else 1 for axis, size in enumerate(shape)]
    return spelled_ops.norm(net, x, axes, weights, net.pick(*spelled_ops.NORMS, "epsilon outside"), 0.01)


@move(2)
def spelled_activation(net, x, shape):
    return spelled_ops.activation(net, x, net.pick(*spelled_ops.ACTIVATIONS, *spelled_ops.NEAR_ACTIVATIONS))


@move(2, (4,))
def rotary(net, x, shape):
    if shape[3] % 2:
        x, shape = net.op("Concat", x, net.op("Tanh", x), axis=3), (*shape[:3], 2 * shape[3])
    return spelled_ops.rotary(net, x, shape, net.chance(), has_right_tables=net.chance(0.85))


@move(2, (3, 4))
def attention(net, x, shape):
    if len(shape) == 4:
        x = net.op("Reshape", x, ints(0, 0, -1))
    shape, heads = (*shape[:2], math.prod(shape[2:])), net.pick((1, 1), (2, 2), (4, 2), (3, 1))
    settings = {"scale": net.pick(*spelled_ops.SCALES), "mask": net.pick(*spelled_ops.MASKS)}
    return spelled_ops.attention(net, x, shape, *heads, **settings, axis=net.pick(3, 3, 3, 3, 2))
