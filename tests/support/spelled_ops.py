"""Norms, activations, rotary embeddings and attention, in the ways that exporters spell them out."""

import math

import numpy as np

F = np.float32


def ints(*numbers):
    return np.array(numbers, np.int64)


def mean(net, x, axes):
    return net.op_with(18, "ReduceMean", x, {"axes": ints(*axes)})


NORMS = {
    "divided": "centred",
    "scale and offset": "centred",
    "mean of squares": "centred",
    "rms": "plain",
    "rms by power": "plain",
}


def norm(net, x, axes, weights, spelling, epsilon=1e-3):
    """`weights` is the shape of γ and β."""
    op, gamma, beta = net.op, 1 + net.array(*weights) / 4, net.array(*weights)
    if NORMS.get(spelling) == "plain":
        total = op("Add", mean(net, op("Pow", x, F(2)), axes), F(epsilon))
        factor = op("Reciprocal", op("Sqrt", total)) if spelling == "rms" else op("Pow", total, F(-0.5))
        return op("Mul", gamma, op("Mul", x, factor))
    centre = mean(net, x, axes)
    if spelling == "mean of squares":
        variance = op("Sub", mean(net, op("Mul", x, x), axes), op("Mul", centre, centre))
    else:
        centred = op("Sub", x, centre)
        variance = mean(net, op("Mul", centred, centred), axes)
    if spelling == "epsilon outside":
        return op("Mul", op("Div", centred, op("Add", op("Sqrt", variance), F(epsilon))), gamma)
    deviation = op("Sqrt", op("Add", variance, F(epsilon)))
    if spelling == "divided":
        return op("Add", op("Mul", op("Div", centred, deviation), gamma), beta)
    scale = op("Mul", op("Reciprocal", deviation), gamma)
    return op("Add", op("Mul", x, scale), op("Sub", beta, op("Mul", centre, scale)))


GROUP_NORMS = ("as instances", "by arithmetic")


def group_norm(net, x, shape, groups, spelling):
    op, by_channel = net.op, (shape[1], *[1] * (len(shape) - 2))
    if spelling == "as instances":
        rows = op("Reshape", x, ints(0, groups, -1))
        rows = op("InstanceNormalization", rows, np.ones(groups, F), np.zeros(groups, F), epsilon=0.01)
    else:
        rows = op("Reshape", x, ints(0, groups, shape[1] // groups, -1))
        rows = norm(net, rows, [2, 3], (groups, shape[1] // groups, 1), "divided", 0.01)
    joined = op("Reshape", rows, op("Shape", x))
    return op("Add", op("Mul", joined, net.array(*by_channel)), net.array(*by_channel))


ACTIVATIONS = {
    "erf": "Gelu",
    "erf, half first": "Gelu",
    "tanh": "Gelu",
    "silu": "Swish",
    "quick": "Swish",
    "mish": "Mish",
    "hard swish": "HardSwish",
    "hard sigmoid": "HardSigmoid",
}
NEAR_ACTIVATIONS = ("erf of 0.7 x", "hard swish up to 7")


def activation(net, x, spelling):
    op = net.op
    if spelling.startswith("erf"):
        inner = op("Mul", x, F(0.706)) if spelling == "erf of 0.7 x" else op("Div", x, F(math.sqrt(2)))
        step = op("Add", op("Erf", inner), F(1))
        return op("Mul", op("Mul", F(0.5), x), step) if "first" in spelling else op("Mul", op("Mul", x, step), F(0.5))
    if spelling == "tanh":
        inner = op("Mul", op("Add", x, op("Mul", op("Pow", x, F(3)), F(0.044715))), F(math.sqrt(2 / math.pi)))
        return op("Mul", x, op("Mul", op("Add", F(1), op("Tanh", inner)), F(0.5)))
    if spelling in ("silu", "quick"):
        return op("Mul", op("Sigmoid", x if spelling == "silu" else op("Mul", x, F(1.702))), x)
    if spelling == "mish":
        return op("Mul", x, op("Tanh", op("Softplus", x)))
    ramp = net.op_with(11, "Clip", op("Add", x, F(3)), {"min": F(0), "max": F(7 if spelling.endswith("7") else 6)})
    return op("Div", ramp if spelling == "hard sigmoid" else op("Mul", x, ramp), F(6))


def _lanes(net, x, start, end, step=1):
    if net.opset < 10:
        return net.op("Gather", x, np.arange(start, end, step), axis=3)
    return net.op("Slice", x, ints(start), ints(end), ints(3), ints(step))


def rotary(net, x, shape, is_interleaved, has_right_tables=True):
    """`x` is batch, head, position and feature."""
    op, size = net.op, shape[3]
    angles = np.arange(shape[2])[:, None] * 30 ** -(np.arange(size // 2) / size)
    angles = np.repeat(angles, 2, 1) if is_interleaved == has_right_tables else np.tile(angles, 2)
    if is_interleaved:
        halves = op("Neg", _lanes(net, x, 1, size, 2)), _lanes(net, x, 0, size, 2)
        stacked = op("Concat", *(net.op_with(13, "Unsqueeze", each, {"axes": ints(4)}) for each in halves), axis=4)
        turned = op("Reshape", stacked, ints(0, 0, 0, size))
    else:
        turned = op("Concat", op("Neg", _lanes(net, x, size // 2, size)), _lanes(net, x, 0, size // 2), axis=3)
    return op("Add", op("Mul", x, F(np.cos(angles))), op("Mul", turned, F(np.sin(angles))))


SCALES = ("scores", "queries", "both")
MASKS = (None, "added", "chosen", "guarded", "causal", "stretched")


def attention(net, x, shape, heads=2, shared=2, scale="scores", mask=None, **twists):
    """`x` is batch, position and feature. A mask hides the keys whose first feature is under −0.5."""
    op, size, factor = net.op, 4, twists.get("factor", 0.5)
    weights = [net.array(shape[2], count * size) / F(shape[2] ** 0.5) for count in (heads, shared, shared)]

    def by_head(index, count):
        product = op("MatMul", x, weights[twists.get("order", (0, 1, 2))[index]])
        split = op("Reshape", product, ints(twists.get("batch", 0), 0 if "batch" not in twists else -1, count, size))
        y = op("Transpose", split, perm=[0, 2, 1, 3])
        if "rotary" in twists and index < 2:
            y = rotary(net, y, (shape[0], count, shape[1], size), *twists["rotary"])
        if count in (heads, 1):
            return y
        y = op("Expand", net.op_with(13, "Unsqueeze", y, {"axes": ints(2)}), ints(1, 1, heads // count, 1, 1))
        return op("Reshape", y, ints(0, heads, -1, size))

    q, k, v = by_head(0, heads), by_head(1, shared), by_head(2, shared)
    k = op("Transpose", k, perm=[0, 1, 3, 2])
    if scale == "both":
        q, k = op("Mul", q, F(factor**0.5)), op("Mul", k, F(factor**0.5))
    scores = op("MatMul", op("Mul", q, F(factor)) if scale == "queries" else q, k)
    scores = op("Div", scores, F(1 / factor)) if scale == "scores" else scores
    if twists.get("cap"):
        scores = op("Mul", op("Tanh", scores), F(3))
    if mask == "causal":
        scores = op("Add", scores, F(np.where(np.tri(shape[1]), 0, -1e9)))
    elif mask:
        keeps = op("Greater", op("Reshape", op("Gather", x, ints(0), axis=2), ints(0, 1, 1, -1)), F(-0.5))
        keeps = op("Not", keeps) if twists.get("is_inverted") else keeps
        keeps = op("Expand", keeps, op("Shape", scores)) if mask == "stretched" else keeps
        hidden = F(twists.get("fill", -np.inf if mask == "guarded" else -1e9))
        is_chosen = mask == "chosen"
        scores = (
            op("Where", keeps, scores, hidden) if is_chosen else op("Add", scores, op("Where", keeps, F(0), hidden))
        )
    shares = op("Softmax", scores, axis=twists.get("axis", 3))
    shares = op("Where", op("IsNaN", shares), F(0), shares) if mask == "guarded" else shares
    return op("Reshape", op("Transpose", op("MatMul", shares, v), perm=[0, 2, 1, 3]), ints(0, 0, -1))
