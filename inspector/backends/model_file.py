"""What every reader is given, and what it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import onnx_ir as ir

from inspector.lowering import OPSET
from inspector.progress import Progress
from inspector.workers.runner import NoFramework, Runnable

FeedShapes = Mapping[str, tuple[int, ...]]


def model_of(graph: ir.Graph, domain: str) -> ir.Model:
    """For a graph of one framework's own ops. It also imports the ONNX opset that they are lowered to."""
    graph.opset_imports.update({"": OPSET, domain: 1})
    return ir.Model(graph, ir_version=8, producer_name="Graph Inspector")


@dataclass(frozen=True)
class Source:
    """A model in its own ops, and the way to run it by its own framework."""

    path: Path
    framework: str
    model: ir.Model
    runnable: Runnable | NoFramework
    settle_inputs: Callable[[ir.Graph, FeedShapes], None] = field(default=lambda graph, feed_shapes: None)
    """Called once the outputs are chosen, for formats that do not declare their inputs in full."""
    signatures: tuple[str, ...] = ()
    """Those that a SavedModel offers."""
    signature: str | None = None
    files: tuple[Path, ...] = ()
    """What was read besides `path`."""
    missing_weights: str | None = None
    """Why the model can only be looked at."""
    remarks: tuple[str, ...] = ()
    """What the reader assumed or left out. Every report repeats them."""

    @property
    def all_files(self) -> tuple[Path, ...]:
        return (self.path, *self.files)

    def stamps(self) -> list[tuple[int, int]]:
        """They change when one of its files does."""
        return [
            (status.st_size, status.st_mtime_ns)
            for status in (each.stat() for each in self.all_files if each.is_file())
        ]

    @property
    def is_channels_last(self) -> bool:
        """Whether its framework's images usually are."""
        return self.framework in ("TensorFlow", "Keras")


@dataclass(frozen=True)
class Choice:
    """What the user picked."""

    path: Path
    weights: Path | None = None
    signature: str | None = None


@dataclass(frozen=True)
class Reader:
    patterns: tuple[str, ...]
    """The names of its files, as lower-case globs."""
    read: Callable[[Choice, Progress], Source]
    claims: Callable[[Path], bool] = lambda path: False
    """Whether a folder, or a file that another reader's patterns may match, is one of its models."""
    takes_weights: bool = False
    takes_signature: bool = False
