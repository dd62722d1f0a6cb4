"""Functions that exist to keep small results exact, which their plain formulas round to 0."""

import functools
import math

import numpy as np
import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import rule
from inspector.graph.nodes import element_type, present_inputs
from inspector.lowering.context import Lowering

_ERFC_FITS = {ir.DataType.FLOAT: (9, 11.0), ir.DataType.DOUBLE: (22, 26.5)}
"""The polynomial's degree, and the argument at which the result underflows."""


@rule("Log1p", "Log of 1 + x, corrected for the rounding of that sum")
def log1p(b: Lowering) -> ir.Value:
    (x,) = b.inputs
    one, near = b.like(x, 1), b.op("Clip", x, b.like(x, -0.5), b.like(x, 1))  # further out the correction is 0
    total = b.op("Add", near, one)
    lost = b.op("Sub", near, b.op("Sub", total, one))
    return b.op("Add", b.op("Log", b.op("Add", x, one)), b.op("Div", lost, total))


@rule("Expm1", "Exp less 1, corrected for the rounding of Exp")
def expm1(b: Lowering) -> ir.Value:
    (x,) = b.inputs
    near = b.op("Clip", x, b.like(x, -0.5), b.like(x, 0.5))
    power = b.op("Exp", near)
    lost = b.op("Mul", b.op("Sub", near, b.op("Log", power)), power)
    return b.op("Add", b.op("Sub", b.op("Exp", x), b.like(x, 1)), lost)


@rule("Erfc", "Exp times a polynomial; in a GELU, Erf and Sub")
def erfc(b: Lowering) -> ir.Value:
    (x,) = b.inputs
    if _gates_its_argument(b):
        return b.op("Sub", b.like(x, 1), b.op("Erf", x))
    dtype = ir.DataType.DOUBLE if element_type(x) == ir.DataType.DOUBLE else ir.DataType.FLOAT
    wide = b.cast(x, dtype)
    sign, tail = b.op("Sign", wide), _tail(b, b.op("Abs", wide), *_ERFC_FITS[dtype])
    # erfc(-z) = 2 - erfc(z)
    return b.cast(b.op("Add", b.op("Sub", b.like(wide, 1), sign), b.op("Mul", sign, tail)), element_type(x))


def _gates_its_argument(b: Lowering) -> bool:
    """GELU is x/2 · erfc(-x/√2). ONNX defines it with Erf, and runtimes look for that form."""

    def unscaled(value: ir.Value) -> ir.Value:
        while (node := value.producer()) is not None and node.op_type in ("Mul", "Div", "RealDiv", "Neg", "Identity"):
            varying = [each for each in present_inputs(node) if not b.constants.is_constant(each)]
            if len(varying) != 1:
                break
            (value,) = varying
        return value

    result, x = b.source.outputs[0], unscaled(b.inputs[0])
    readers = result.consumers()
    return (
        bool(readers)
        and not result.is_graph_output()
        and all(node.op_type == "Mul" and x in map(unscaled, present_inputs(node)) for node in readers)
    )


def _tail(b: Lowering, z: ir.Value, degree: int, limit: float) -> ir.Value:
    """erfc(z) = exp(-z²) · t · p(t - 1/2) for z ≥ 0, where t = 2 / (2 + z)."""
    z = b.op("Min", z, b.like(z, limit + 1))
    t = b.op("Div", b.like(z, 2), b.op("Add", z, b.like(z, 2)))
    centred, (*rest, highest) = b.op("Sub", t, b.like(z, 0.5)), _coefficients(degree, limit)
    series = b.like(z, highest)
    for coefficient in reversed(rest):
        series = b.op("Add", b.op("Mul", centred, series), b.like(z, coefficient))  # type: ignore[assignment]
    # Exp magnifies the rounding of z², so it is taken apart into the square of a short number and a small rest.
    short = b.op("Mul", b.op("Floor", b.op("Mul", z, b.like(z, 64))), b.like(z, 1 / 64))
    small = b.op("Exp", b.op("Mul", b.op("Sub", short, z), b.op("Add", short, z)))
    large = b.op("Exp", b.op("Neg", b.op("Mul", short, short)))
    return b.op("Mul", b.op("Mul", b.op("Mul", series, t), small), large)


@functools.cache
def _coefficients(degree: int, limit: float) -> list[float]:
    def scaled(centred: np.ndarray) -> np.ndarray:
        return np.array([math.erfc(z) * math.exp(z * z) * (2 + z) / 2 for z in 2 / (centred + 0.5) - 2])

    fit = np.polynomial.Chebyshev.interpolate(scaled, degree, [2 / (2 + limit) - 0.5, 0.5])
    return fit.convert(kind=np.polynomial.Polynomial).coef.astype(float).tolist()
