"""What a backend is: the files that it claims, and what it makes of them."""

import importlib.util
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import onnx_ir as ir

from inspector.files import Stamps, stamps_of
from inspector.graph.editor import Editor
from inspector.graph.parts import Part
from inspector.lowering import OPSET, is_channels_last
from inspector.lowering.dialects import Dialect
from inspector.passes import lower, prune
from inspector.passes.base import Pass
from inspector.progress import Progress
from inspector.workers.runner import Runner

FeedShapes = Mapping[str, tuple[int, ...]]
Role = Literal["source", "converted"]
Stages = Callable[[], Sequence[ir.Model]]
"""Gives the source in ONNX's ops, before and after our folds."""


@dataclass(frozen=True)
class Choice:
    """What the user picked."""

    path: Path
    weights: Path | None = None
    signature: str | None = None
    role: Role = "source"


@dataclass(frozen=True)
class Reader:
    """One kind of file or folder."""

    patterns: tuple[str, ...]
    """The names of its files, as lower-case globs."""
    read: Callable[[Choice, Progress], "ModelFile"]
    claims: Callable[[Path], bool] = lambda path: False
    """Whether a folder, or a file that another reader's patterns may match, is one of its models."""
    weights: tuple[str, ...] = ()
    """The names of the files of weights that the user may choose, as globs."""
    takes_signature: bool = False


@dataclass(frozen=True)
class Backend:
    """A framework or a runtime. Its targets are in its `target` package, which is loaded only when one is chosen."""

    title: str
    readers: tuple[Reader, ...]
    dialect: Dialect | None = None
    """The kinds of its ops, and the rules that lower them if we have any. None for ONNX's own ops."""
    roles: tuple[Role, ...] = ("source", "converted")
    """Whether its files open alone, and whether they open as the converted side of a comparison."""
    lowering: tuple[Pass, ...] = (prune.PASS, lower.PASS)
    """The passes that turn its ops into ONNX's."""
    is_drawn: bool = True
    """False if the reader learns too little of the ops to draw them."""
    run_edited: Callable[[ir.Model], Runner] | None = None
    """Runs a graph of its ops that is in no file. Causes, repairs and edits need that."""
    export_target: str | None = None
    """The target that writes such a graph."""
    ready_for_floats: Callable[[Editor, Stages], None] = lambda editor, stages: None
    """Completes the formats that its reader has marked, in the copy that becomes the float twin."""
    is_read_back: bool = False
    """Its runtime cannot be installed, so what our rules make of its files is run in that one's place."""
    advice: Mapping[str, str] = field(default_factory=dict, compare=False)
    """By the id of a cause, the setting of an exporter that avoids it. Under "", what to do about any other fault."""

    @property
    def converts(self) -> bool:
        """Whether its models can be turned into ONNX's ops, which a source must."""
        return "source" in self.roles and (self.dialect is None or bool(self.dialect.rules))


@dataclass(frozen=True)
class ModelFile:
    """A model that was read: its graph in its own ops, and the way to run it."""

    path: Path
    framework: str
    model: ir.Model
    runner: Runner | None
    """None if its framework is not at hand. Its freshly lowered graph then stands in, so no verdict is `match`."""
    settle_inputs: Callable[[ir.Graph, FeedShapes], None] = field(default=lambda graph, feed_shapes: None)
    """Called once the outputs are chosen, for formats that do not declare their inputs in full."""
    signatures: tuple[str, ...] = ()
    """Those that the file offers."""
    signature: str | None = None
    files: tuple[Path, ...] = ()
    """What was read besides `path`."""
    view_only: str | None = None
    """Why the model can only be looked at, and what to do about that."""
    missing_framework: str = ""
    """Why it has no runner, and what to do about that."""
    remarks: tuple[str, ...] = ()
    """What the reader assumed or left out. Every report repeats them."""
    precision: Literal["float16", "int8"] | None = None
    """The least precision that it computes in or stores its weights in, if that is under float32 and its graph does not
    tell."""
    hazards: tuple[str, ...] = ()
    """Those of the remarks that may make its own runtime go wrong, in ways that a check cannot show."""
    part: Part | None = None
    """Set if the user's choice of inputs and outputs leaves some of the model out."""
    backend: Backend = Backend("", ())
    """Filled in once the reader is done."""

    @property
    def all_files(self) -> tuple[Path, ...]:
        return (self.path, *self.files)

    def stamps(self) -> Stamps:
        return stamps_of(self.all_files)

    @property
    def is_channels_last(self) -> bool:
        """Whether its framework's images usually are."""
        return is_channels_last(self.model.opset_imports)


def model_of(graph: ir.Graph, domain: str) -> ir.Model:
    """For a graph of one framework's own ops. It also imports the ONNX opset that they are lowered to."""
    graph.opset_imports.update({"": OPSET, domain: 1})
    return ir.Model(graph, ir_version=8, producer_name="Graph Inspector")


def why_not_installed(module: str, title: str) -> str:
    """Empty if it is. The module is not imported."""
    command = f"pip install 'graph-inspector[{module.lower()}]'"
    return "" if importlib.util.find_spec(module) else f"{title} is not installed. Install it with: {command}"
