"""The number formats under float32 that a model holds its tensors and weights in, in any backend's spelling.

A model in reduced precision is checked through its *float twin*: the same graph in float32, with these as marks.
"""

from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import onnx_ir as ir

from inspector.graph.nodes import present_inputs
from inspector.graph.precision import half_of

_STEPS_IN_16_BITS = 16  # there, exp and tanh are read from tables


@dataclass(frozen=True, eq=False)
class Format:
    """A float type, or integer codes with value = (code − zero_point) × scale."""

    dtype: np.dtype
    held_in: str | None
    """The tensor of the real model that has these numbers, if a runtime can hand it out."""
    scale: np.ndarray | None = None
    """None for floats, and for codes whose range is set anew on every run."""
    zero_point: np.ndarray | float = 0.0
    axis: int = 0
    """That which `scale` runs along, if it is no scalar."""
    follows: "Format | None" = None
    """An earlier tensor's, if this one only moves its codes about. The range is then that one's to answer for."""
    is_prescribed: bool = False
    """The runtime allows it no finer range, so a coarse one is no fault."""

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype.name

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest code, or float."""
        known = (ml_dtypes.finfo if self.is_float else ml_dtypes.iinfo)(self.dtype)
        return float(known.min), float(known.max)

    @property
    def range(self) -> tuple[float, float] | None:
        """Over all channels."""
        if self.scale is None:
            return None
        low, high = ((code - self.zero_point) * self.scale for code in self.limits)
        return float(np.min(low)), float(np.max(high))

    @property
    def starts_at_zero(self) -> bool:
        """Such a range does the work of a Relu, which quantisers then drop."""
        return self.range is not None and self.range[0] == 0

    def fitted(self, low: float, high: float) -> "Format":
        """With the range of these values, and 0 as a code."""
        (first, last), low, high = self.limits, min(low, 0), max(high, 0)
        scale = (high - low) / (last - first) or 1.0
        return Format(self.dtype, self.held_in, np.array(scale, np.float32), float(np.rint(first - low / scale)))

    def steps_for(self, array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scale and the zero point, shaped to go with the array."""
        if self.scale is None:
            finite = array[np.isfinite(array)]
            return self.fitted(float(finite.min(initial=0)), float(finite.max(initial=0))).steps_for(array)
        shape = [-1 if self.scale.ndim and axis == self.axis % array.ndim else 1 for axis in range(array.ndim)]
        return self.scale.reshape(shape), np.broadcast_to(np.float32(self.zero_point), self.scale.shape).reshape(shape)

    def decoded(self, codes: np.ndarray) -> np.ndarray:
        scale, zero_point = self.steps_for(codes)
        return ((codes - zero_point.astype(np.float64)) * scale).astype(np.float32)

    def rounded(self, array: np.ndarray) -> np.ndarray:
        """What is left of the values in this format."""
        with np.errstate(all="ignore"):
            if self.is_float:
                return array.astype(self.dtype).astype(array.dtype)
            scale, zero_point = self.steps_for(array)
            return (np.clip(np.rint(array / scale) + zero_point, *self.limits) - zero_point) * scale


@dataclass(frozen=True, eq=False)
class Rounding:
    """How a weight was rounded."""

    name: str
    tolerance: float
    """How far that usually moves a layer's result, at most."""
    allowance: float
    """What the twin's layer is allowed for it: as much, or less where the twin has the weight as it was before."""
    steps: Callable[[], np.ndarray] | None = None
    """Gives the gap between neighbouring values at each element."""
    tiny: float = 0.0
    """The share of its elements that are too small for the float type to keep all their digits."""
    shipped: ir.TensorProtocol | None = None
    """The rounded weight, if the twin has another in its place."""


def float_rounding(dtype: np.dtype, array: np.ndarray | None = None) -> Rounding:
    known = ml_dtypes.finfo(dtype)
    epsilon, normal = float(known.eps), float(known.smallest_normal)
    tolerance = 5e-3 * epsilon / 2**-10
    if array is None:
        return Rounding(dtype.name, tolerance, tolerance)
    is_tiny = np.abs(array) < normal
    tiny = float(np.mean(is_tiny if is_tiny.all() else is_tiny & (array != 0))) if array.size else 0.0

    def steps() -> np.ndarray:
        """Some converters store 0 for whatever is under the least normal number."""
        return np.where(array == 0, np.float32(2 * normal), np.maximum(np.abs(array), normal) * epsilon)

    return Rounding(dtype.name, tolerance, tolerance, steps, tiny)


def integer_rounding(bits: int, steps: Callable[[], np.ndarray] | None = None) -> Rounding:
    """A sum of many weights, each off by half a step, is off by up to two and a half steps of its own range."""
    tolerance = max(2.5 / 2 ** (bits - 1), 1e-4)
    return Rounding(f"int{bits}", tolerance, tolerance, steps)


HALF = float_rounding(np.dtype(np.float16))
UNKNOWN_INTEGERS = Rounding("int8", 0.05, 0.05)
"""For a layer that runs in integers as it is, so that its activations are rounded too."""


def format_of(value: ir.Value) -> Format | None:
    return value.meta.get("format")


def set_format(value: ir.Value, held: Format | None) -> None:
    value.meta["format"] = held


def set_rounding(item: ir.Value | ir.Node, rounding: Rounding) -> None:
    item.meta["rounding"] = rounding


def rounding_of(item: ir.Value | ir.Node) -> Rounding | None:
    """For a node, the coarsest of its own and its weights'."""
    if isinstance(item, ir.Value):
        return item.meta.get("rounding")
    return coarsest(*_roundings(item))


def allowance_of(node: ir.Node) -> float:
    return max((each.allowance for each in _roundings(node) if each), default=0.0)


def _roundings(node: ir.Node) -> tuple[Rounding | None, ...]:
    return node.meta.get("rounding"), *map(rounding_of, present_inputs(node)), HALF if half_of(node) else None


def coarsest(*roundings: Rounding | None) -> Rounding | None:
    def coarseness(rounding: Rounding) -> tuple[float, bool, float, bool]:
        """Weights that are all tiny are mostly a bias of zeros, so those that are partly tiny tell more."""
        return rounding.tolerance, 0 < rounding.tiny < 1, rounding.tiny, rounding.steps is None

    return max(filter(None, roundings), key=coarseness, default=None)


def steps_allowed(codes: ir.Value) -> int:
    """A runtime's integer kernel is within one step of the same op in floats."""
    held = format_of(codes)
    return 0 if held is None or held.is_float else 1 if held.dtype.itemsize == 1 else _STEPS_IN_16_BITS
