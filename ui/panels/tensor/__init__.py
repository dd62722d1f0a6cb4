"""The Tensor panel: an activation or a weight, element by element."""

from ui.panels.tensor.panel import TensorPanel

__all__ = ["TensorPanel"]
