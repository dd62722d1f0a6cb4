"""With static shapes, a resize is a constant matrix on each axis."""

import numpy as np
import onnx_ir as ir

from inspector.backends.nnir.target.legalise.linear_maps import mixed, zero_weights
from inspector.errors import Refused
from inspector.graph.builder import Builder
from inspector.graph.constants import Constants
from inspector.graph.nodes import attribute, input_of
from inspector.passes.legalise.resizing import Sampling, Stretch, scales_input
from inspector.passes.legalise.spelling import sizes, spelling


def is_doubling(constants: Constants, node: ir.Node) -> bool:
    """Whether it is NNIR's `upsample`."""
    shape = sizes(input_of(node))
    if len(shape) != 4 or sizes(node.outputs[0]) != [*shape[:2], 2 * shape[2], 2 * shape[3]]:
        return False
    sampling, stretches = Sampling.of(node, constants.opset), _stretches(constants, node)
    return (sampling.mode, list(stretches)) == ("nearest", [2, 3]) and all(
        np.array_equal(sampling.taps(each)[0][0], each.results // 2) for each in stretches.values()
    )


@spelling(
    "Resize Upsample",
    "NNIR only doubles a map, so a convolution mixes the values along each axis.",
    lambda constants, node: not is_doubling(constants, node),
)
def resize(b: Builder, node: ir.Node) -> ir.Value:
    x, sampling = input_of(node), Sampling.of(node, b.constants.opset)
    for axis, stretch in _stretches(b.constants, node).items():
        matrix = zero_weights(int(stretch.count), int(stretch.length))
        for cells, shares in sampling.taps(stretch):
            matrix[np.arange(len(matrix)), cells.astype(int)] += 1 if shares is None else shares
        x = mixed(b, x, axis, matrix)
    return x


def _stretches(constants: Constants, node: ir.Node) -> dict[int, Stretch]:
    """By axis, but for those with a scale of 1."""
    given, shape = scales_input(node, constants.opset), sizes(input_of(node))
    scales = attribute(node, "scales", ()) if given is None else constants.get(given)
    if scales is None:
        raise Refused("its scales are computed at run time")
    axes = [axis % len(shape) for axis in attribute(node, "axes", range(len(shape)))]
    stated, pairs = dict(zip(axes, scales, strict=False)), zip(shape, sizes(node.outputs[0]), strict=True)
    stretches = {axis: Stretch.of(*pair, stated.get(axis)) for axis, pair in enumerate(pairs)}
    return {axis: each for axis, each in stretches.items() if each.scale != 1}
