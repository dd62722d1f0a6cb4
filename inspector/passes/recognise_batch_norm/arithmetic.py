"""Batch norm that is spelled out in arithmetic becomes BatchNormalization. It is found by structure, in two forms:

    x·s + (β − μ·s)        with s = γ / √(σ² + ε)        (tf.nn.batch_normalization, Keras 3)
    (x − μ) / √(σ² + ε) · γ + β

γ and β may be absent. This must run before constants fold, which would leave only s and an offset.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.builder import Builder
from inspector.graph.constants import Constants
from inspector.graph.editor import Editor, Scope
from inspector.graph.nodes import dims, input_of, is_float, numpy_type, only_reader, produced_by, why_shared
from inspector.graph.origins import add_sources, set_origin, transposed_origin
from inspector.graph.permutations import channels_first, inverse
from inspector.passes.base import Findings, Match, refuse


@dataclass
class _Scale:
    """γ / √(σ² + ε), or a part of it."""

    variance: ir.Value
    epsilon: float
    nodes: list[ir.Node]
    gamma: ir.Value | None = None


@dataclass
class _Chain:
    """The ops from the data to the result, with the constants that they apply."""

    path: list[ir.Node]
    """The nodes that the data flows through."""
    data_index: int
    scale: _Scale
    mean: ir.Value
    beta: ir.Value | None
    others: list[ir.Node]


def find(scope: Scope) -> Findings:
    constants = scope.constants
    for node in scope.nodes("Add", "Sub"):
        if constants.is_constant(node.outputs[0]) or not is_float(node.outputs[0]):
            continue
        chain = _scaled_then_shifted(constants, node) if node.op_type == "Add" else _centred_first(constants, node)
        if chain is None:
            continue
        shared = (why_shared(a.outputs[0], b) for a, b in itertools.pairwise(chain.path))
        if reason := next(filter(None, shared), None):
            yield refuse(node, reason)
        elif (axis := _channel_axis(chain)) is None:
            yield refuse(node, "its statistics are not one value per channel of an input of known rank")
        else:
            nodes = [*reversed(chain.path), *chain.others, *chain.scale.nodes]
            explanation = f"These {len(nodes)} ops spell out a batch norm with epsilon {chain.scale.epsilon:.3g}."
            yield Match(nodes, explanation, partial(_rewrite, chain, axis))


def _either_order(node: ir.Node | None) -> Iterator[tuple[int, ir.Value, ir.Value]]:
    if node is not None:
        yield 0, input_of(node, 0), input_of(node, 1)
        yield 1, input_of(node, 1), input_of(node, 0)


def _deviation(constants: Constants, value: ir.Value) -> _Scale | None:
    root = produced_by(value, "Sqrt")
    total = produced_by(input_of(root), "Add") if root is not None and constants.is_constant(value) else None
    for _, variance, epsilon in _either_order(total):
        if root is not None and total is not None and (number := constants.scalar(epsilon)) is not None:
            return _Scale(variance, float(number), [root, total])
    return None


def _scale(constants: Constants, value: ir.Value) -> _Scale | None:
    node = produced_by(value, "Reciprocal", "Div", "Mul")
    if node is None or not constants.is_constant(value):
        return None
    if node.op_type == "Mul":
        options = [(_scale(constants, a), b) for _, a, b in _either_order(node) if not produced_by(a, "Mul")]
    elif node.op_type == "Div":
        numerator = input_of(node)
        options = [(_deviation(constants, input_of(node, 1)), numerator)]
        if (inverse_only := options[0][0]) and constants.scalar(numerator) == 1:
            return _Scale(inverse_only.variance, inverse_only.epsilon, [node, *inverse_only.nodes])
    else:
        found = _deviation(constants, input_of(node))
        return found and _Scale(found.variance, found.epsilon, [node, *found.nodes])
    for found, gamma in options:
        if found and found.gamma is None:
            return _Scale(found.variance, found.epsilon, [node, *found.nodes], gamma)
    return None


def _scaled_then_shifted(constants: Constants, add: ir.Node) -> _Chain | None:
    for _, scaled, offset in _either_order(add):
        product = produced_by(scaled, "Mul")
        if product is None or not constants.is_constant(offset):
            continue
        difference = produced_by(offset, "Sub")
        mean_product = produced_by(input_of(difference, 1) if difference else offset, "Mul")
        for index, _, factor in _either_order(product):
            means = [a for _, a, b in _either_order(mean_product) if b is factor]
            if mean_product is None or not means or (scale := _scale(constants, factor)) is None:
                continue
            if difference is not None:
                return _Chain([product, add], index, scale, means[0], input_of(difference), [difference, mean_product])
            if negation := produced_by(means[0], "Neg"):
                return _Chain([product, add], index, scale, input_of(negation), None, [mean_product, negation])
    return None


def _centred_first(constants: Constants, difference: ir.Node) -> _Chain | None:
    def follower(node: ir.Node, *op_types: str) -> tuple[ir.Node, ir.Value] | None:
        reader = only_reader(node.outputs[0])
        if reader is not None and produced_by(reader.outputs[0], *op_types):
            for index, data, operand in _either_order(reader):
                is_in_order = index == 0 or reader.op_type != "Div"
                if data is node.outputs[0] and is_in_order and constants.is_constant(operand):
                    return reader, operand
        return None

    mean = input_of(difference, 1)
    if not constants.is_constant(mean) or (step := follower(difference, "Div", "Mul")) is None:
        return None
    scale = (_deviation if step[0].op_type == "Div" else _scale)(constants, step[1])
    if scale is None:
        return None
    chain = _Chain([difference, step[0]], 0, scale, mean, None, [])
    if scale.gamma is None and (step := follower(chain.path[-1], "Mul")):
        chain.path.append(step[0])
        scale.gamma = step[1]
    if step := follower(chain.path[-1], "Add"):
        chain.path.append(step[0])
        chain.beta = step[1]
    return chain


def _parameters(chain: _Chain) -> list[ir.Value | None]:
    return [chain.scale.gamma, chain.beta, chain.mean, chain.scale.variance]


def _channel_axis(chain: _Chain) -> int | None:
    shape = dims(input_of(chain.path[0], chain.data_index))
    if shape is None or len(shape) < 2:
        return None
    varying = set()
    for parameter in filter(None, _parameters(chain)):
        sizes = dims(parameter)
        if sizes is None or len(sizes) > len(shape):
            return None
        varying |= {(axis, size) for axis, size in enumerate(sizes, len(shape) - len(sizes)) if size != 1}
    if not varying:
        return next((axis for axis in (len(shape) - 1, 1) if shape[axis] == 1), None)
    (axis, size), *more = varying
    return axis if not more and axis > 0 and (shape[axis] == size or isinstance(shape[axis], str)) else None


def _rewrite(chain: _Chain, axis: int, editor: Editor) -> None:
    last, x = chain.path[-1], input_of(chain.path[0], chain.data_index)
    given = [editor.constants.get(value) for value in _parameters(chain)]
    if any(value is not None and array is None for value, array in zip(_parameters(chain), given, strict=True)):
        raise Refused("its statistics cannot be evaluated ahead of time")
    filled = [np.ravel(default if array is None else array) for array, default in zip(given, (1, 0, 0, 1), strict=True)]
    parameters = [array.astype(numpy_type(x)) for array in np.broadcast_arrays(*filled)]
    builder, perm = Builder(editor, last), channels_first(len(dims(x) or ()), axis)
    node = builder.node("BatchNormalization", builder.transpose(x, perm), *parameters, epsilon=chain.scale.epsilon)
    set_origin(node.outputs[0], transposed_origin(last.outputs[0], perm))
    add_sources(node, *chain.path, *chain.others, *chain.scale.nodes)
    editor.stand_in(last.outputs[0], builder.transpose(node.outputs[0], inverse(perm)))
    builder.take_identity(node, last)
