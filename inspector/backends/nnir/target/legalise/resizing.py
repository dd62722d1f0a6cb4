"""With static shapes, a resize is a constant matrix on each axis."""

from collections.abc import Callable

import numpy as np
import onnx_ir as ir

from inspector.backends.nnir.target.legalise.linear_maps import mixed, zero_weights
from inspector.errors import Refused
from inspector.graph.builder import Builder
from inspector.graph.constants import Constants
from inspector.graph.nodes import attribute, input_of, optional_input
from inspector.passes.legalise.spelling import sizes, spelling

_ROUNDINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda places: np.ceil(places - 0.5),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5),
}


def is_doubling(constants: Constants, node: ir.Node) -> bool:
    """Whether it is NNIR's `upsample`."""
    shape = sizes(input_of(node))
    if len(shape) != 4 or sizes(node.outputs[0]) != [*shape[:2], 2 * shape[2], 2 * shape[3]]:
        return False
    return all(
        np.array_equal(places, np.arange(len(places)) // factor)
        for places, factor in zip(_source_places(constants, node), (1, 1, 2, 2), strict=True)
    )


@spelling(
    "Resize Upsample",
    "NNIR only doubles a map, so a convolution mixes the values along each axis.",
    lambda constants, node: not is_doubling(constants, node),
)
def resize(b: Builder, node: ir.Node) -> ir.Value:
    x = input_of(node)
    for axis, places in enumerate(_source_places(b.constants, node)):
        if not np.array_equal(places, np.arange(sizes(x)[axis])):
            x = mixed(b, x, axis, _matrix(node, places, sizes(x)[axis]))
    return x


def _matrix(node: ir.Node, places: np.ndarray, length: int) -> np.ndarray:
    cells = np.floor(places).astype(int)[:, None] + np.arange(-1, 3)
    gaps = np.abs(cells - places[:, None])
    if attribute(node, "mode") == "cubic":
        a = attribute(node, "cubic_coeff_a", -0.75)
        shares = np.where(gaps <= 1, np.polyval([a + 2, -a - 3, 0, 1], gaps), a * np.polyval([1, -5, 8, -4], gaps))
    else:
        shares = np.maximum(1 - gaps, 0)
    if attribute(node, "exclude_outside"):
        shares *= (cells >= 0) & (cells < length)
        shares /= shares.sum(axis=1, keepdims=True)
    matrix = zero_weights(len(places), length)
    np.add.at(matrix, (np.arange(len(places))[:, None], cells.clip(0, length - 1)), shares)
    return matrix


def _source_places(constants: Constants, node: ir.Node) -> list[np.ndarray]:
    """For each axis, where each result lies in the input. They are worked out in float32, as runtimes do."""
    mode, is_old = attribute(node, "mode", "nearest"), constants.opset < 11
    policy = attribute(node, "keep_aspect_ratio_policy", "stretch")
    if attribute(node, "antialias") or policy != "stretch":
        raise Refused("a resize that antialiases or keeps the aspect ratio cannot be spelled out")
    given, shape = optional_input(node, 1 if is_old else 2), sizes(input_of(node))
    scales = attribute(node, "scales", ()) if given is None else constants.get(given)
    if scales is None:
        raise Refused("its scales are computed at run time")
    axes = [axis % len(shape) for axis in attribute(node, "axes", range(len(shape)))]
    stated, found = dict(zip(axes, scales, strict=False)), []
    for axis, (length, count) in enumerate(zip(shape, sizes(node.outputs[0]), strict=True)):
        scale = np.float32(stated.get(axis, count / length))
        transform = "asymmetric" if is_old else attribute(node, "coordinate_transformation_mode", "half_pixel")
        places = _transformed("asymmetric" if scale == 1 else transform, length, count, scale)
        if mode == "nearest":
            old_rounding = "ceil" if scale < 1 else "floor"
            places = _ROUNDINGS[old_rounding if is_old else attribute(node, "nearest_mode", "round_prefer_floor")](
                places
            )
        found.append(places if mode == "cubic" else places.clip(0, length - 1))
    return found


def _transformed(transform: str, length: int, count: int, scale: np.float32) -> np.ndarray:
    places = np.arange(count, dtype=np.float32)
    if transform == "asymmetric" or (count == 1 and transform in ("align_corners", "pytorch_half_pixel")):
        return places / scale
    if transform == "align_corners":
        return places * (length - 1) / (count - 1)
    if transform in ("half_pixel", "pytorch_half_pixel"):
        return (places + 0.5) / scale - 0.5
    if transform == "tf_half_pixel_for_nn":
        return (places + 0.5) / scale
    raise Refused(f"its coordinate mode {transform} cannot be spelled out")
