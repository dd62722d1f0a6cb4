"""What every reader returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import onnx_ir as ir

from inspector.engines import Runnable

FeedShapes = Mapping[str, tuple[int, ...]]


@dataclass(frozen=True)
class Source:
    """A model in its own ops, and the way to run it by its own framework."""

    path: Path
    framework: str
    model: ir.Model
    runnable: Runnable
    settle_inputs: Callable[[ir.Graph, FeedShapes], None] = field(default=lambda graph, feed_shapes: None)
    """Called once the outputs are chosen, for formats that do not declare their inputs in full."""
    signatures: tuple[str, ...] = ()
    """Those that a SavedModel offers."""
    signature: str | None = None
