"""A conversion that has no graph to show or repair: only its tensors are compared."""

from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np
import onnx_ir as ir

from inspector.compare.pairing.twins import Twins
from inspector.compare.reports.report import Layer, Report
from inspector.compare.verification import TensorSink
from inspector.progress import Progress


class Captured(ABC):
    precision_tolerance: float | None = None
    """Set if it is known to have less precision than float32."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def suitable_shapes(self, source: ir.Graph) -> dict[str, tuple[int, ...]]:
        """The sizes that it fixes and the source leaves open."""
        return {}

    @abstractmethod
    def compare(self, twins: Twins, tolerance: float | None, progress: Progress, sink: TensorSink | None) -> Report: ...

    @abstractmethod
    def tensors(self, twins: Twins, layer: Layer, progress: Progress) -> tuple[np.ndarray, np.ndarray] | None:
        """A layer's reference and converted tensor, if it was compared."""
