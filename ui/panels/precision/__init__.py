"""What reduced precision costs, layer by layer."""

from ui.panels.precision.panel import PrecisionPanel

__all__ = ["PrecisionPanel"]
