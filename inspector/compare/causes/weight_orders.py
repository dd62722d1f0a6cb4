"""Weights that hold the right numbers in the wrong places."""

import itertools
from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.compare.causes.registry import Proposals, Suspect, cause, new_attributes, new_weights
from inspector.graph.editor import Editor
from inspector.graph.nodes import attribute, input_of, present_inputs, produced_by, shape_text
from inspector.graph.onnx_ops import CONVOLUTIONS
from inspector.graph.permutations import channels_first, inverse, permute

_DENSE = ("MatMul", "Gemm")


def _kernel(suspect: Suspect) -> np.ndarray | None:
    return suspect.weights if suspect.op in CONVOLUTIONS else None


@cause("kernel-transposed")
def kernel_transposed(suspect: Suspect) -> Proposals:
    weights, kernel = suspect.weights if suspect.op in _DENSE else None, _kernel(suspect)
    if kernel is not None and kernel.ndim > 3 and kernel.shape[-1] == kernel.shape[-2] > 1:
        size = shape_text(kernel.shape[2:])
        yield f"The height and width of its {size} kernel are swapped", new_weights(kernel.swapaxes(-1, -2))
    if kernel is not None and kernel.shape[0] == kernel.shape[1] > 1:
        yield (
            f"The {len(kernel)} input and output channels of its kernel are swapped",
            new_weights(kernel.swapaxes(0, 1)),
        )
    if weights is not None and weights.ndim == 2 and weights.shape[0] == weights.shape[1]:
        yield f"Its {shape_text(weights.shape)} weights are transposed", new_weights(weights.T)


@cause("kernel-flipped")
def kernel_flipped(suspect: Suspect) -> Proposals:
    if (kernel := _kernel(suspect)) is not None:
        axes, size = [axis for axis in range(2, kernel.ndim) if kernel.shape[axis] > 1], shape_text(kernel.shape[2:])
        if axes:
            yield f"Its {size} kernel is flipped, as for a true convolution", new_weights(np.flip(kernel, tuple(axes)))
        for axis in axes if len(axes) > 1 else ():
            yield f"Its {size} kernel is flipped along axis {axis}", new_weights(np.flip(kernel, axis))


@cause("channel-order")
def channel_order(suspect: Suspect) -> Proposals:
    node, kernel = suspect.node, _kernel(suspect)
    if kernel is not None and attribute(node, "group", 1) == 1:
        axis = 1 if suspect.op == "Conv" else 0
        example = ", as BGR for RGB" if kernel.shape[axis] == 3 else ""
        yield (
            f"It takes its {kernel.shape[axis]} input channels in reverse{example}",
            new_weights(np.flip(kernel, axis)),
        )
    if suspect.op == "Concat" and len(node.inputs) <= 4:
        for order in list(itertools.permutations(range(len(node.inputs))))[1:]:
            yield f"It should join its inputs in the order {list(order)}", partial(_reorder_inputs, order)
    if suspect.op == "DepthToSpace" and suspect.scope.opset >= 11:
        used = attribute(node, "mode", "DCR")
        right = "CRD" if used == "DCR" else "DCR"
        yield f"It unpacks its channels as {used}; the source has {right}", new_attributes(mode=right)


def _reorder_inputs(order: tuple[int, ...], editor: Editor, node: ir.Node) -> None:
    for index, value in enumerate(permute(present_inputs(node), order)):
        editor.set_input(node, index, value)


@cause("flatten-order")
def flatten_order(suspect: Suspect) -> Proposals:
    node, weights = suspect.node, suspect.weights
    if suspect.op not in _DENSE or weights is None or weights.ndim != 2:
        return
    axis = attribute(node, "transB", 0)
    flatten = produced_by(input_of(node), "Flatten", "Reshape")
    for shape in _flattened_shapes(suspect, weights.shape[axis]) if flatten else ():
        rows = np.arange(weights.shape[axis])
        for order, has, wants in (
            (channels_first(len(shape)), "first", "last"),
            (inverse(channels_first(len(shape))), "last", "first"),
        ):
            sentence = (
                f"It reads a map flattened channels-{has}, with weights for {shape_text(shape[1:])} channels-{wants}"
            )
            moved = rows.reshape(shape).transpose(order).ravel()
            yield sentence, new_weights(weights.take(moved, axis))
            sentence = f"Its weights were reordered to channels-{has}, but the {shape_text(shape[1:])} map was not"
            yield sentence, new_weights(weights.take(np.argsort(moved), axis))


def _flattened_shapes(suspect: Suspect, size: int) -> list[tuple[int, ...]]:
    """The shapes that the source flattens on the way to the candidates."""
    shapes = []
    for value in suspect.candidates:
        for _ in range(4):
            producer = value.producer()
            if producer is None or not producer.inputs:
                break
            value = input_of(producer)
            array = suspect.facts.reference.load(value.name or "")
            if array is not None and array.ndim > 2 and np.prod(array.shape[1:]) == size:
                shapes.append((1, *array.shape[1:]))
                break
    return list(dict.fromkeys(shapes))
