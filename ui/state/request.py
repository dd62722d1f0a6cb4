"""A model to open, and how."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inspector.compare.feeds import Feed
from inspector.conversion.comparison import Comparison
from inspector.conversion.conversion import Conversion
from inspector.conversion.opening import InputShapes
from inspector.conversion.project import open_project
from inspector.files import is_project
from inspector.progress import Progress


@dataclass(frozen=True)
class Request:
    path: Path
    inputs: InputShapes = field(default_factory=dict)
    outputs: tuple[str, ...] = ()
    signature: str | None = None
    converted: Path | None = None
    """Another tool's conversion of it, or tensors dumped from one."""
    feed: Feed = field(default_factory=Feed)
    tolerance: float | None = None
    weights: Path | None = None
    target: str = "onnx"
    fp16: bool = False
    relocated: Path | None = None
    """Where a project's model is now."""

    @property
    def is_project(self) -> bool:
        return is_project(self.path)

    @classmethod
    def of(cls, conversion: Conversion) -> "Request":
        """What opens the conversion's model again, at step 0."""
        choice, ends = conversion.choice, (conversion.inputs, conversion.outputs)
        converted = conversion.converted if isinstance(conversion, Comparison) else None
        checking = conversion.feed if converted else Feed(), conversion.tolerance
        return cls(
            choice.path,
            *ends,
            choice.signature,
            converted,
            *checking,
            choice.weights,
            conversion.target.name,
            conversion.fp16,
        )

    def load(self, progress: Progress) -> Conversion:
        if self.is_project:
            return open_project(self.path, source=self.relocated, weights=self.weights, progress=progress)
        options: dict[str, Any] = {"inputs": self.inputs, "outputs": self.outputs, "signature": self.signature}
        options |= {"weights": self.weights, "progress": progress}
        if self.converted is None:
            return Conversion(self.path, **options, target=self.target, fp16=self.fp16)
        comparison = Comparison(self.path, self.converted, **options, feed=self.feed, tolerance=self.tolerance)
        comparison.learn_shapes(progress)
        return comparison
