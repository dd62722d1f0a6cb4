"""The multiply-accumulates of convolutions, matrix products and recurrent layers, from their shapes."""

import math
from collections.abc import Callable
from functools import partial

import onnx_ir as ir

from inspector.graph.functions import OWN_DOMAIN, standard_op
from inspector.graph.nodes import all_nodes, attribute, dims, input_of, static_size, subgraphs


class _Unknown(Exception):
    """A size that the count needs is not known."""


def _size(value: ir.Value, axes: slice = slice(None)) -> int:
    shape = dims(value)
    size = None if shape is None else static_size(shape[axes])
    if size is None:
        raise _Unknown
    return size


def _convolution(node: ir.Node, kernel: int = 1) -> int:
    return _size(node.outputs[0]) * _size(input_of(node, kernel), slice(1, None))


def _transposed_convolution(node: ir.Node) -> int:
    return _size(input_of(node)) * _size(input_of(node, 1), slice(1, None))


def _matrix_product(node: ir.Node) -> int:
    return _size(node.outputs[0]) * _size(input_of(node), slice(-1, None))


def _gemm(node: ir.Node) -> int:
    return _size(input_of(node)) * _size(node.outputs[0], slice(1, None))


def _recurrent(node: ir.Node) -> int:
    return _size(input_of(node), slice(2)) * (_size(input_of(node, 1)) + _size(input_of(node, 2)))


def _einsum(node: ir.Node) -> int:
    """One for each combination of the indices. With more than two operands it depends on the order of the products."""
    terms = attribute(node, "equation", "").replace(" ", "").split("->")[0].split(",")
    if len(terms) == 1:
        return 0
    if len(terms) > 2:
        raise _Unknown
    sizes: dict[str | int, int] = {}
    for position, term in enumerate(terms):
        value, (before, _, after) = input_of(node, position), term.partition("...")
        spread = len(dims(value) or ()) - len(before) - len(after)
        if dims(value) is None:
            raise _Unknown
        labels: list[str | int] = [*before, *range(-spread, 0), *after]
        for axis, label in enumerate(labels):
            sizes[label] = max(sizes.get(label, 0), _size(value, slice(axis, axis + 1)))
    return math.prod(sizes.values())


def _attention(node: ir.Node) -> int:
    if any(node.inputs[4:]):  # a cache of earlier keys
        raise _Unknown
    return (_size(input_of(node)) + _size(node.outputs[0])) * _size(input_of(node, 1), slice(-2, -1))


_RULES: dict[str, Callable[[ir.Node], int]] = {
    **dict.fromkeys(("Conv", "ConvInteger", "DeformConv"), _convolution),
    **dict.fromkeys(("MatMul", "MatMulInteger", "QLinearMatMul"), _matrix_product),
    **dict.fromkeys(("GRU", "LSTM", "RNN"), _recurrent),
    "QLinearConv": partial(_convolution, kernel=3),
    "ConvTranspose": _transposed_convolution,
    "Gemm": _gemm,
    "Einsum": _einsum,
    "Attention": _attention,
}


def macs_of(node: ir.Node) -> int | None:
    """None where it cannot be told: for an unknown shape or op, and for a branch or a loop that has any."""
    if node.domain not in ("", OWN_DOMAIN):
        return None
    if inner := subgraphs(node):
        return None if any(each.domain or each.op_type in _RULES for graph in inner for each in all_nodes(graph)) else 0
    try:
        rule = _RULES.get(standard_op(node))  # Winograd's products are the MatMul between its transforms
        return rule(node) if rule else 0
    except (_Unknown, ValueError):  # an invalid node lacks an input
        return None
