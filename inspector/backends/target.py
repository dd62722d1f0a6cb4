"""A target is a recipe, the ops that it accepts, a writer, and a way to run what was written."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import onnx_ir as ir

from inspector.backends import TARGET_TITLES
from inspector.backends.onnx.runtime import ONNX_RUNTIME
from inspector.backends.subject import Subject
from inspector.errors import InspectorError
from inspector.graph.origins import Origin
from inspector.passes import lower
from inspector.passes.base import Pass
from inspector.passes.fix_shapes import FedShape, fix_shapes
from inspector.passes.recipe import Recipe
from inspector.progress import Progress
from inspector.workers.worker import Worker


@dataclass(frozen=True)
class Written:
    """What a target wrote."""

    path: Path
    origins: Mapping[str, Origin] = field(default_factory=dict)
    """The step's tensor that each of the file's holds, for a read-back. Inputs and outputs must be there."""
    notes: tuple[str, ...] = ()
    """What the user should know about the file. They do not change the verdict."""


@dataclass(frozen=True)
class Target:
    """A runtime that we write for."""

    name: str
    suffix: str
    """Empty for a target that writes a folder."""
    write: Callable[[ir.Model, Path, Progress], Written]
    """Gets a step with no `problems`, and a new file's path or an empty folder."""
    subject: Callable[[ir.Model, Written, Progress], Subject]
    """Gets the step, and what was written from it."""
    problems: Callable[[ir.Model], Mapping[str, str]] = lambda model: {}
    """Every node of a step that cannot be written, by name, with the reason. Ops that are not ONNX may be left out."""
    before_lowering: tuple[Pass, ...] = ()
    legalising: tuple[Pass, ...] = ()
    """After the common passes, and before half precision."""
    half_precision: Pass | None = None
    closing: tuple[Pass, ...] = ()
    optional: tuple[Pass, ...] = ()
    """Applied only on request. One that must come before another is in `closing` too."""
    needs_static_shapes: bool = False
    worker: Worker = ONNX_RUNTIME
    """The worker that its check needs."""
    why_unavailable: Callable[[], str | None] = lambda: None
    """A sentence on what to install."""
    write_at_opset: Callable[[ir.Model, Path, Progress, int], Written] | None = None
    opsets: range = range(0)
    """Those that the user may choose."""
    takes_custom_ops: bool = False
    """Whether unsupported ops can be kept in the file."""

    @property
    def title(self) -> str:
        return TARGET_TITLES[self.name]

    def recipe(self, common: Recipe, fed_shape: FedShape, fp16: bool) -> Recipe:
        if fp16 and self.half_precision is None:
            raise InspectorError(f"The {self.title} target has no half precision.")
        opening = [fix_shapes(fed_shape)] if self.needs_static_shapes else []
        for each in common.opening:
            opening += [*self.before_lowering, each] if each is lower.PASS else [each]
        half = (self.half_precision,) if fp16 and self.half_precision else ()
        return replace(
            common, opening=tuple(opening), closing=self.legalising + half + self.closing, optional=self.optional
        )
