"""Which forms of an op NNIR takes as they are. The legalising pass and the writer both ask."""

import onnx_ir as ir

from inspector.backends.nnir.format import derived_stride
from inspector.errors import Refused
from inspector.graph.constants import Constants
from inspector.graph.nodes import attribute, input_of, optional_input, present_inputs
from inspector.passes.legalise.sliding import slides
from inspector.passes.legalise.spelling import sizes


def misread_strides(node: ir.Node) -> list[int] | None:
    """The strides that the runtime would derive, if they are not the node's."""
    axes = slides(node)
    derived = [
        derived_stride(each.length, each.before, each.extent, each.windows) if each.windows > 1 else each.stride
        for each in axes
    ]
    return None if derived == [each.stride for each in axes] else derived


def is_plain_transposed(node: ir.Node) -> bool:
    is_even = all(each.before == each.overhang and each.dilation == 1 for each in slides(node))
    return is_even and attribute(node, "group", 1) == 1


def is_plain_gemm(constants: Constants, node: ir.Node) -> bool:
    bias = optional_input(node, 2)
    is_row = bias is None or (constants.is_constant(bias) and sizes(bias)[:-1] in ([], [1]))
    return is_row and not attribute(node, "transA")


def spread_axes(value: ir.Value, whole: list[int]) -> range | None:
    """The run of axes of `whole` along which a broadcast operand varies. None if the run has a gap."""
    shape = [1] * (len(whole) - len(sizes(value))) + sizes(value)
    if shape == whole:
        return range(len(whole))
    varying = [axis for axis, size in enumerate(shape) if size > 1]
    start, end = (varying[0], varying[-1] + 1) if varying else (0, 0)
    return range(start, end) if shape[start:end] == whole[start:end] else None


def ordered_operands(constants: Constants, node: ir.Node) -> list[ir.Value]:
    """Only the second can be broadcast, so a full one goes first where the op allows, and a constant last."""
    whole = sizes(node.outputs[0])

    def order(value: ir.Value) -> tuple[bool, bool]:
        return spread_axes(value, whole) != range(len(whole)), constants.is_constant(value)

    return present_inputs(node) if node.op_type == "Sub" else sorted(present_inputs(node), key=order)


def sliced_cells(constants: Constants, node: ir.Node) -> list[range]:
    """What a Slice keeps of each axis."""
    starts, ends, axes, steps = (constants.argument(node, name) for name in ("starts", "ends", "axes", "steps"))
    if starts is None or ends is None or axes is None or steps is None:
        raise Refused("its bounds are computed at run time")
    cells = [range(size) for size in sizes(input_of(node))]
    for axis, start, end, step in zip(axes or range(len(starts)), starts, ends, steps or [1] * len(ends), strict=True):
        cells[axis] = cells[axis][max(start, -len(cells[axis])) : end : step]
    return cells
