"""A target is a recipe, the ops that it accepts, a writer, and a way to run what was written."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import onnx_ir as ir

from inspector.backends import TARGET_TITLES
from inspector.errors import InspectorError
from inspector.graph.permutations import Perm
from inspector.passes import lower
from inspector.passes.base import Pass
from inspector.passes.fix_shapes import FedShape, fix_shapes
from inspector.passes.recipe import Recipe
from inspector.progress import Progress
from inspector.workers.runner import ONNX_RUNTIME, Runnable, Worker


class Placement(NamedTuple):
    """A tensor of the written file, transposed by `axes` and then reshaped, is the step's tensor `name`."""

    name: str
    axes: Perm | None = None


@dataclass(frozen=True)
class Written:
    path: Path
    placements: Mapping[str, Placement] = field(default_factory=dict)
    """By the file's names, for a target that is checked by reading it back. Inputs and outputs must be there."""
    notes: tuple[str, ...] = ()
    """What the user should know about the file. They do not change the verdict."""


@dataclass(frozen=True)
class Candidate:
    """What a comparison runs. `model` has the tensors that `runnable` computes, under its names, with their origins."""

    model: ir.Model
    runnable: Runnable
    runtime: str = "{engine}"
    """What the report says ran it, given the engine's name and version."""
    notes: tuple[str, ...] = ()
    may_reshape: bool = False
    """Whether an inner tensor may hold its twin's numbers in another rank."""


@dataclass(frozen=True)
class Target:
    name: str
    suffix: str
    """Empty for a target that writes a folder."""
    write: Callable[[ir.Model, Path, Progress], Written]
    """Gets a step with no `problems`, and a new file's path or an empty folder."""
    candidate: Callable[[ir.Model, Written, Path, Progress], Candidate]
    """Gets the step, what was written from it, and a temporary folder."""
    problems: Callable[[ir.Model], Mapping[str, str]] = lambda model: {}
    """Every node of a step that cannot be written, by name, with the reason. Ops that are not ONNX may be left out."""
    before_lowering: tuple[Pass, ...] = ()
    legalising: tuple[Pass, ...] = ()
    """After the common passes, and before half precision."""
    half_precision: Pass | None = None
    closing: tuple[Pass, ...] = ()
    optional: tuple[Pass, ...] = ()
    needs_static_shapes: bool = False
    engine: Worker = ONNX_RUNTIME
    """The worker that its check needs."""
    why_unavailable: Callable[[], str | None] = lambda: None
    """A sentence on what to install."""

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
