"""Which cells a resize reads along one axis, and in what shares.

The arithmetic is in float32, as runtimes do it. It uses only NumPy's ufuncs, so an open size can be a `Traced`.
"""

from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.nodes import attribute, optional_input

Numbers = Any
"""float32 numbers, or a `Traced`."""

_FIRST_OPSET_WITH_MODES = 11
_TIE = 0.5 + 1e-6
"""As in ONNX Runtime, a place that misses the middle of two cells by a rounding error is still a tie."""
_TRANSFORMS = ("asymmetric", "align_corners", "half_pixel", "pytorch_half_pixel", "tf_half_pixel_for_nn")


class Stretch(NamedTuple):
    """One axis of `length` cells becomes `count`."""

    length: Numbers
    count: Numbers
    scale: Numbers
    results: Numbers
    """0, 1, … up to `count`."""

    @classmethod
    def of(cls, length: int, count: int, scale: float | None = None) -> "Stretch":
        ratio = np.float32(count) / np.float32(length) if scale is None else np.float32(scale)
        return cls(np.float32(length), np.float32(count), ratio, np.arange(count, dtype=np.float32))


class Sampling(NamedTuple):
    """A Resize's or an Upsample's settings, whatever its opset."""

    mode: str
    transform: str
    rounding: str | None
    """None before opset 11, where it is up when shrinking and down otherwise."""
    cubic_a: float
    excludes_outside: bool

    @classmethod
    def of(cls, node: ir.Node, opset: int) -> "Sampling":
        is_old = opset < _FIRST_OPSET_WITH_MODES
        transform = attribute(node, "coordinate_transformation_mode", "asymmetric" if is_old else "half_pixel")
        if attribute(node, "antialias") or attribute(node, "keep_aspect_ratio_policy", "stretch") != "stretch":
            raise Refused("a resize that antialiases or keeps the aspect ratio cannot be spelled out")
        if transform not in _TRANSFORMS:
            raise Refused(f"its coordinate mode {transform} cannot be spelled out")
        return cls(
            attribute(node, "mode", "nearest"),
            transform,
            None if is_old else attribute(node, "nearest_mode", "round_prefer_floor"),
            attribute(node, "cubic_coeff_a", -0.75),
            bool(attribute(node, "exclude_outside")),
        )

    def places(self, stretch: Stretch) -> Numbers:
        """Where each result lies among the input's cells."""
        length, count, scale, results = stretch
        if self.transform == "asymmetric":
            return results / scale
        if self.transform == "align_corners":
            return results * (length - 1) / np.maximum(count - 1, 1)
        if self.transform == "tf_half_pixel_for_nn":
            return (results + 0.5) / scale
        centres = (results + 0.5) / scale - 0.5
        return centres * np.minimum(count - 1, 1) if self.transform == "pytorch_half_pixel" else centres

    def taps(self, stretch: Stretch) -> list[tuple[Numbers, Numbers]]:
        """Each result is a sum over these: a cell, and its share. The nearest cell has no share."""
        places, last = self.places(stretch), stretch.length - 1
        if self.mode == "nearest":
            return [(_clipped(self._rounded(places, stretch.scale), last), None)]
        if self.mode != "cubic":
            places = _clipped(places, last)
        first = np.floor(places)
        past, a = places - first, self.cubic_a
        if self.mode != "cubic":
            return [(first, 1 - past), (np.minimum(first + 1, last), past)]
        near = [((a + 2) * gap - (a + 3)) * gap * gap + 1 for gap in (past, 1 - past)]
        far = [a * (((gap - 5) * gap + 8) * gap - 4) for gap in (1 + past, 2 - past)]
        cells, shares = [first + offset for offset in range(-1, 3)], [far[0], *near, far[1]]
        if self.excludes_outside:
            inside = [_clipped(cell + 1, 1) * _clipped(stretch.length - cell, 1) for cell in cells]
            shares = [share * counts for share, counts in zip(shares, inside, strict=True)]
            total = sum(shares[1:], shares[0])
            shares = [share / total for share in shares]
        return [(_clipped(cell, last), share) for cell, share in zip(cells, shares, strict=True)]

    def _rounded(self, places: Numbers, scale: Numbers) -> Numbers:
        if self.rounding is None:
            shrinks = np.ceil(_clipped(1 - scale, 1))
            return np.floor(places) + shrinks * (np.ceil(places) - np.floor(places))
        if self.rounding in ("floor", "ceil"):
            return np.floor(places) if self.rounding == "floor" else np.ceil(places)
        first = np.floor(places)
        past = places - first
        return first + (np.ceil(past - _TIE) if self.rounding == "round_prefer_floor" else np.floor(past + _TIE))


def scales_input(node: ir.Node, opset: int) -> ir.Value | None:
    return optional_input(node, 1 if opset < _FIRST_OPSET_WITH_MODES else 2)


def _clipped(numbers: Numbers, most: Numbers) -> Numbers:
    return np.minimum(np.maximum(numbers, 0), most)
