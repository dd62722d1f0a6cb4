"""The known ways in which a conversion goes wrong, one function each."""

from inspector.compare.causes import activations, batch_norms, norms, weight_orders, windows
from inspector.compare.causes.registry import Fix, Suspect, fixes_for

__all__ = ["Fix", "Suspect", "activations", "batch_norms", "fixes_for", "norms", "weight_orders", "windows"]
