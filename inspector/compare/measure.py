"""How far a tensor is from its reference. Every element counts."""

import math
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from inspector.graph.nodes import all_nodes, present_inputs, shape_text, upstream
from inspector.graph.op_kinds import QUANTISERS

_TOLERANCES = {"float16": 5e-3, "float32": 1e-4, "float64": 1e-6, "complex64": 1e-4, "complex128": 1e-6}
INT8_TOLERANCE = 0.05
"""Eight bits step by 0.4% of the range, and a layer sums many such steps."""
_SMALLEST_SCALE = 1e-30  # below this, float32 arithmetic depends on whether a framework flushes denormals
_CHUNK = 2**16


@dataclass(frozen=True)
class Difference:
    error: float | None = None
    """max |a − b| over max |reference|."""
    max_abs: float | None = None
    cosine: float | None = None
    finding: str | None = None
    """A difference that no tolerance excuses: shape, dtype, NaN, Inf, or integers that differ."""
    weakness: str | None = None
    """Why agreement proves little here."""
    proves_nothing: bool = False
    share_differing: float | None = None
    """For integers that differ."""
    snr: float | None = None

    def exceeds(self, tolerance: float) -> bool:
        return self.finding is not None or (self.error or 0) > tolerance


def tolerance_for(dtype: np.dtype) -> float:
    return _TOLERANCES.get(dtype.name, 0.0)


def tolerance_of_precision(model: ir.Model) -> float | None:
    """For a conversion that computes in less precision than float32."""
    nodes = list(all_nodes(upstream(model.graph.outputs)))
    if any(node.op_type in QUANTISERS or node.op_type.startswith("QLinear") for node in nodes):
        return INT8_TOLERANCE
    halves = (value.dtype == ir.DataType.FLOAT16 for node in nodes for value in present_inputs(node))
    return _TOLERANCES["float16"] if any(halves) else None


def as_dtype_of(reference: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Another tool may choose another precision, or other integers. That is then no finding."""
    kinds = {reference.dtype.kind, actual.dtype.kind}
    is_safe = kinds == {"f"} or (kinds <= set("iu") and np.array_equal(actual.astype(reference.dtype), actual))
    return actual.astype(reference.dtype, copy=False) if is_safe else actual


def measure(reference: np.ndarray, actual: np.ndarray) -> Difference:
    if reference.shape != actual.shape:
        return Difference(finding=f"The shape is {shape_text(actual.shape)}, not {shape_text(reference.shape)}")
    if reference.dtype != actual.dtype and not reference.dtype.kind == actual.dtype.kind == "U":
        return Difference(finding=f"The dtype is {actual.dtype.name}, not {reference.dtype.name}")
    if reference.size == 0:
        return Difference(0.0, 0.0, weakness="The tensor is empty, which proves little")
    finding = weakness = share = None
    if reference.dtype.kind not in "fc" and (count := np.count_nonzero(reference != actual)):
        finding, share = f"{count:,} of {reference.size:,} elements differ", int(count) / reference.size
    if reference.dtype.kind == "U":
        return Difference(None if finding else 0.0, finding=finding)
    expected, got = np.ravel(reference), np.ravel(actual)
    if expected.dtype.kind == "c":
        expected, got = (each.view(each.real.dtype) for each in (expected, got))
    finite = np.isfinite(expected) & np.isfinite(got)
    if not finite.all():
        odd_expected, odd_got = expected[~finite], got[~finite]
        if count := np.count_nonzero((odd_expected != odd_got) & ~(np.isnan(odd_expected) & np.isnan(odd_got))):
            finding = f"NaN or Inf differs from the reference in {count:,} of {reference.size:,} elements"
        if not finite.any():
            return Difference(finding=finding, weakness="The reference is all NaN or Inf", proves_nothing=True)
        weakness = f"Both are NaN or Inf in {odd_got.size:,} of {reference.size:,} elements"
        expected, got = expected[finite], got[finite]
    max_abs, scale, cosine, snr = _summarise(expected, got)
    if scale < _SMALLEST_SCALE:
        weakness = "The reference is all zeros, which proves little"
    return Difference(
        max_abs / max(scale, _SMALLEST_SCALE), max_abs, cosine, finding, weakness, share_differing=share, snr=snr
    )


def _summarise(expected: np.ndarray, got: np.ndarray) -> tuple[float, float, float | None, float | None]:
    """In float64, a cache-sized piece at a time."""
    max_abs = scale = product = expected_energy = got_energy = noise = 0.0
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, expected.size, _CHUNK):
            a, b = (each[start : start + _CHUNK].astype(np.float64) for each in (expected, got))
            gap = a - b
            noise += float(np.einsum("i,i", gap, gap))
            max_abs, scale = max(max_abs, float(np.abs(gap).max())), max(scale, float(np.abs(a).max()))
            product += float(np.einsum("i,i", a, b))
            expected_energy += float(np.einsum("i,i", a, a))
            got_energy += float(np.einsum("i,i", b, b))
    norm = math.sqrt(expected_energy) * math.sqrt(got_energy)
    snr = 10 * (math.log10(expected_energy) - math.log10(noise)) if noise and expected_energy else None
    return max_abs, scale, product / norm if 0 < norm < math.inf else None, snr
