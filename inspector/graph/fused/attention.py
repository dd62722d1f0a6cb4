"""Attention and RotaryEmbedding, spelled out."""

import math

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.builder import Builder
from inspector.graph.nodes import attribute, dims, input_of, optional_input, rank

_FIRST_OPSET_WITH_RANGE = 11


def is_guarded(node: ir.Node) -> bool:
    """Whether a query with every key masked must give zeros, as in ONNX. A source with no such guard needs none."""
    return node.meta.get("is_guarded", True)


def set_guarded(node: ir.Node, value: bool) -> None:
    node.meta["is_guarded"] = value


def head_size(node: ir.Node, index: int = 0) -> int | None:
    """Of an Attention's queries, keys or values."""
    shape = dims(input_of(node, index)) or ("?",)
    heads = attribute(node, "kv_num_heads" if index else "q_num_heads", 1) if len(shape) == 3 else 1
    return shape[-1] // heads if isinstance(shape[-1], int) else None


def attention(b: Builder, node: ir.Node) -> ir.Value:
    if any(node.inputs[4:]) or attribute(node, "softcap") or any("window" in name for name in node.attributes):
        raise Refused("it has a cache, a soft cap or a window")
    if (count := rank(input_of(node))) is None or not ("scale" in node.attributes or head_size(node)):
        raise Refused("the size of its heads is unknown")
    q, k, v = (_by_head(b, node, index) for index in range(3))
    heads = (dims(q) or ())[1]
    scale = attribute(node, "scale") if "scale" in node.attributes else 1 / math.sqrt(head_size(node) or 1)
    keys = b.transpose(k, (0, 1, 3, 2)) if count == 4 else _transposed_further(b, k)
    q = q if scale == 1 else b.op("Mul", q, b.like(q, scale))
    scores = b.op("MatMul", q, _repeated(b, keys, heads))
    if attribute(node, "is_causal"):
        scores = b.op("Add", scores, _causal_mask(b, scores))
    if (mask := optional_input(node, 3)) is not None:
        added = mask
        if mask.dtype == ir.DataType.BOOL:
            added = b.once(("added", mask), lambda: b.op("Where", mask, b.like(q, 0), b.like(q, -np.inf)))
        scores = b.op("Add", scores, added)
    weights = b.op("Softmax", scores, axis=3)
    if mask is not None and is_guarded(node):
        weights = b.op("Where", b.op("IsNaN", weights), b.like(q, 0), weights)
    result = b.op("MatMul", weights, _repeated(b, v, heads))
    if count == 4:
        return result
    width = attribute(node, "q_num_heads") * (head_size(node, 2) or 0)
    return b.op("Reshape", b.transpose(result, (0, 2, 1, 3)), [0, 0, width or -1])


def _by_head(b: Builder, node: ir.Node, index: int) -> ir.Value:
    value = input_of(node, index)
    if rank(value) == 4:
        return value
    heads = attribute(node, "kv_num_heads" if index else "q_num_heads")
    return b.transpose(b.op("Reshape", value, [0, 0, heads, head_size(node, index) or -1]), (0, 2, 1, 3))


def _transposed_further(b: Builder, keys: ir.Value) -> ir.Value:
    """One Transpose in the place of two."""
    first = keys.producer()
    assert first is not None
    b.editor.release(keys)
    return b.transpose(input_of(first), (0, 2, 3, 1))


def _repeated(b: Builder, value: ir.Value, heads: int | str) -> ir.Value:
    """A head of keys or values for each head of queries. A single one broadcasts."""
    own = (dims(value) or ())[1]
    if not isinstance(own, int) or not isinstance(heads, int) or own in (1, heads):
        return value
    return b.op("Gather", value, np.repeat(np.arange(own), heads // own), axis=1)


def _causal_mask(b: Builder, scores: ir.Value) -> ir.Value | np.ndarray:
    sizes = (dims(scores) or ())[2:]
    if b.editor.opset < _FIRST_OPSET_WITH_RANGE:
        if not isinstance(sizes[0], int) or not isinstance(sizes[1], int):
            raise Refused("a causal mask of any length needs a later opset")
        return b.like(scores, np.where(np.tri(sizes[0], sizes[1]), 0, -np.inf))

    def build() -> ir.Value:
        shape = b.op("Shape", scores)
        rows, columns = (b.op("Range", 0, b.op("Gather", shape, axis), 1) for axis in (2, 3))
        is_later = b.op("Greater", columns, b.op("Unsqueeze", rows, axes=[1]))
        return b.op("Where", is_later, b.like(scores, -np.inf), b.like(scores, 0))

    return b.once(("causal", sizes, scores.dtype), build)


def rotary(b: Builder, node: ir.Node) -> ir.Value:
    given, positions = input_of(node), optional_input(node, 3)
    shape = dims(given) or ("?",)
    heads = attribute(node, "num_heads", 0) if len(shape) == 3 else 1
    if not isinstance(shape[-1], int) or not heads:
        raise Refused("the size of its heads is unknown")
    size = shape[-1] // heads
    turned = attribute(node, "rotary_embedding_dim", 0) or size
    x = given if len(shape) == 4 else b.op("Reshape", given, [0, 0, heads, size])
    lanes = np.arange(turned).reshape(-1, 2).T if attribute(node, "interleaved") else np.arange(turned).reshape(2, -1)
    places = np.argsort(lanes.ravel())

    def for_each_lane(table: ir.Value, sign: int) -> ir.Value:
        table = table if positions is None else b.op("Gather", table, positions)
        both = b.op("Concat", table if sign > 0 else b.op("Neg", table), table, axis=2)
        both = b.op("Gather", both, places, axis=2) if attribute(node, "interleaved") else both
        return b.op("Unsqueeze", both, axes=[1 if len(shape) == 4 else 2])

    key = positions, len(shape), tuple(places)
    cos = b.once(("cos", input_of(node, 1), *key), lambda: for_each_lane(input_of(node, 1), 1))
    sin = b.once(("sin", input_of(node, 2), *key), lambda: for_each_lane(input_of(node, 2), -1))

    def part(start: int, end: int) -> ir.Value:
        return x if end - start == size else b.op("Slice", x, starts=[start], ends=[end], axes=[3])

    if attribute(node, "interleaved"):
        partners = b.op("Gather", x, np.arange(turned) ^ 1, axis=3)
    else:
        partners = b.op("Concat", part(turned // 2, turned), part(0, turned // 2), axis=3)
    result = b.op("Add", b.op("Mul", part(0, turned), cos), b.op("Mul", partners, sin))
    result = result if turned == size else b.op("Concat", result, part(turned, size), axis=3)
    return result if len(shape) == 4 else b.op("Reshape", result, [0, 0, shape[-1]])
