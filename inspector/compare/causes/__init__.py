"""The known ways in which a conversion goes wrong, one function each."""

from inspector.compare.causes import (  # noqa: F401 (they register their causes)
    activations,
    batch_norms,
    omissions,
    rotary,
    shapes,
    side_by_side,
    swaps,
    weight_orders,
    windows,
)
from inspector.compare.causes.registry import Fix

__all__ = ["Fix"]
