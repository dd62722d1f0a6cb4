"""Layers whose result can be so small that it is mostly rounding, and how large that rounding can get.

Relative to such a result, two right implementations differ by any amount. The mean of values that were just centred
is one; a sigmoid far out in its tail is another.
"""

from collections.abc import Callable

import numpy as np
import onnx_ir as ir

from inspector.graph.nodes import input_of, name_of
from inspector.passes.prune.pass_through import is_identity

_ULPS = 4
# In lower case and without underscores, which makes most dialects agree.
_AVERAGES = ("mean", "reducemean", "globalaveragepool", "globalavgpool", "avgpool", "averagepool", "pool2d", "pooling")
_SUMS = ("sum", "reducesum")
_COMPUTED_NEAR_ONE = ("sigmoid", "erfc", "expm1", "log1p", "elu", "selu", "softplus", "bnll")


def rounding_noise(source: ir.Value, result: np.ndarray, load: Callable[[str], np.ndarray | None]) -> float:
    """An absolute error that says nothing against the layer that makes `source`. It is 0 for most ops."""
    node = source.producer()
    while node is not None and is_identity(node):
        node = input_of(node).producer()
    if node is None or result.dtype.kind != "f":
        return 0.0
    unit = _ULPS * float(np.finfo(result.dtype).eps)
    op = node.op_type.lower().replace("_", "")
    if op in _COMPUTED_NEAR_ONE:
        return unit
    terms = load(name_of(input_of(node))) if op in _AVERAGES + _SUMS else None
    if terms is None or not terms.size or not np.isfinite(terms).all():
        return 0.0
    return unit * float(np.abs(terms).max()) * ((terms.size / result.size) ** 0.5 if op in _SUMS else 1)
