"""The resizes in which MNN reads other cells than ONNX does, at any size. They become Gathers, axis by axis."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from inspector.backends.mnn.target.legalise.flaw import OPEN_SIZE, Flaw
from inspector.errors import Refused
from inspector.graph.builder import Builder
from inspector.graph.constants import Constants
from inspector.graph.editor import Scope
from inspector.graph.nodes import attribute, dims, element_type, input_of, optional_input
from inspector.passes.legalise.resizing import Sampling, Stretch, scales_input
from inspector.passes.legalise.traced import Traced, operand

_FIRST_OPSET_WITH_RANGE = 11
_LONGEST_AXIS = 2**14
"""An open axis with a constant scale is tried at this length, which covers the cells of all shorter ones."""
_BELOW_HALF = np.float32(0.499)
_GRIDS = {
    "nearest": ("asymmetric", "align_corners", "half_pixel", "pytorch_half_pixel"),
    "linear": ("asymmetric", "align_corners", "half_pixel", "pytorch_half_pixel"),
    "cubic": ("asymmetric", "align_corners"),
}


class _Axis(NamedTuple):
    """What is known of an axis that may be resized. `place` is its index among the node's scales or sizes."""

    place: int
    length: int | None
    wanted: int | None
    scale: float | None

    @property
    def stretch(self) -> Stretch | None:
        return Stretch.of(self.length, self.wanted, self.scale) if self.length and self.wanted else None


def resize(scope: Scope, node: ir.Node) -> Flaw | None:
    reason, shape = "MNN would resize this in another way", dims(input_of(node))
    try:
        sampling = Sampling.of(node, scope.opset)
    except Refused as refusal:
        return Flaw(f"{reason}: {refusal}")
    if shape is None:
        return Flaw(f"MNN resizes only some tensors rightly, {OPEN_SIZE}")
    axes = _axes(scope.constants, node)
    is_plain = len(shape) == 4 and axes.keys() <= {2, 3} and list(attribute(node, "axes", range(4))) == [0, 1, 2, 3]
    if is_plain and all(_is_right(node, sampling, each) for each in axes.values()):
        return None
    if scope.opset < _FIRST_OPSET_WITH_RANGE and any(each.wanted is None for each in axes.values()):
        return Flaw(f"{reason}, {OPEN_SIZE}")
    if sampling.mode != "nearest" and element_type(input_of(node)) not in (ir.DataType.FLOAT, ir.DataType.FLOAT16):
        return Flaw(f"{reason}, and only floats can be blended by other ops")
    return Flaw(reason, "Gathers pick the cells along each axis.", partial(_gathered, sampling, axes))


def _scales(constants: Constants, node: ir.Node) -> list[float | None]:
    """Empty if it gives sizes."""
    given = scales_input(node, constants.opset)
    if given is None:
        return list(attribute(node, "scales", ()))
    if (array := constants.get(given)) is not None:
        return array.tolist()
    return [] if optional_input(node, 3) is not None else [None] * len(attribute(node, "axes", dims(input_of(node))))


def _axes(constants: Constants, node: ir.Node) -> dict[int, _Axis]:
    shape, scales, found = dims(input_of(node)) or (), _scales(constants, node), {}
    sizes = None if scales else constants.entries(input_of(node, 3))
    for place, axis in enumerate(attribute(node, "axes", range(len(shape)))):
        length, scale, count = shape[axis], scales[place] if scales else None, sizes[place] if sizes else None
        if scale == 1 or (count == length and count not in (None, "?")):
            continue
        if scale is not None and isinstance(length, int):
            count = int(np.float32(scale) * np.float32(length))
        known = (each if isinstance(each, int) else None for each in (length, count))
        found[axis % len(shape)] = _Axis(place, next(known), next(known), scale)
    return found


def _is_right(node: ir.Node, sampling: Sampling, axis: _Axis) -> bool:
    """Whether MNN's own kernel reads the right cells along the height or the width."""
    if sampling.transform not in _GRIDS.get(sampling.mode, ()) or (
        sampling.excludes_outside and sampling.mode == "cubic"
    ):
        return False
    stretch, is_whole = axis.stretch, axis.scale is not None and float(axis.scale).is_integer()
    if node.op_type == "Upsample" and not is_whole:  # MNN works the scale out from the sizes
        return False
    if sampling.mode != "nearest":
        return True
    if stretch is None:
        # With these, a cell's place depends on the axis's length too.
        if axis.scale is None or sampling.transform == "align_corners":
            return False
        if sampling.transform == "pytorch_half_pixel" and axis.scale < 2:
            return False
        stretch = Stretch.of(_LONGEST_AXIS, int(_LONGEST_AXIS * axis.scale), axis.scale)
    step = stretch.length / stretch.count if axis.scale is None else 1 / stretch.scale
    return all(np.array_equal(each, sampling.taps(stretch)[0][0]) for each in _nearest_in_mnn(sampling, stretch, step))


def _nearest_in_mnn(sampling: Sampling, stretch: Stretch, step: np.float32) -> list[np.ndarray]:
    """It multiplies by a rounded step, and has two ways to round. A processor may fuse the product and the sum."""
    offset = np.float32(0)
    if sampling.transform == "align_corners":
        step = (stretch.length - 1) / max(stretch.count - 1, np.float32(1))
    elif sampling.transform == "half_pixel" or (sampling.transform == "pytorch_half_pixel" and stretch.count > 1):
        offset = step / 2 - np.float32(0.5)
    nudge = np.float32(0) if sampling.rounding in (None, "floor") else _BELOW_HALF
    products = stretch.results * step, stretch.results.astype(np.float64) * step
    return [np.floor(np.float32(each + offset) + nudge).clip(0, stretch.length - 1) for each in products]


def _gathered(sampling: Sampling, axes: dict[int, _Axis], b: Builder, node: ir.Node) -> ir.Value:
    x = input_of(node)
    dtype, rank = element_type(x) or ir.DataType.FLOAT, len(dims(x) or ())
    for index, axis in axes.items():
        terms = []
        for cells, shares in sampling.taps(axis.stretch or _traced(b, node, index, axis)):
            terms.append(b.op("Gather", x, operand(b, cells, ir.DataType.INT64), axis=index))
            if shares is not None:
                column, shape = operand(b, shares, dtype), [-1] + [1] * (rank - index - 1)
                column = b.op("Reshape", column, shape) if isinstance(column, ir.Value) else column.reshape(shape)
                terms[-1] = b.op("Mul", terms[-1], column)
        x = terms[0]
        for term in terms[1:]:
            x = b.op("Add", x, term)
    return x if axes else b.op("Identity", x)


def _traced(b: Builder, node: ir.Node, index: int, axis: _Axis) -> Stretch:
    def entry(known: float | None, vector: ir.Value | None, place: int) -> Any:
        return Traced(b, b.op("Gather", vector, place)) if known is None else np.float32(known)

    length = entry(axis.length, None if axis.length else b.op("Shape", input_of(node)), index)
    if _scales(b.constants, node):
        scale = entry(axis.scale, scales_input(node, b.constants.opset), axis.place)
        count = np.floor(scale * length)
    else:
        count = entry(axis.wanted, input_of(node, 3), axis.place)
        scale = count / length
    if axis.wanted is not None:
        return Stretch(length, count, scale, np.arange(axis.wanted, dtype=np.float32))
    return Stretch(length, count, scale, Traced(b, b.op("Range", 0, operand(b, count, ir.DataType.INT64), 1)))
