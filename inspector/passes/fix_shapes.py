"""Dynamic input sizes become numbers, for a runtime that needs static shapes."""

from collections.abc import Callable, Sequence
from functools import partial

import onnx_ir as ir

from inspector.graph.boundary import forget_declared_shapes
from inspector.graph.editor import Editor, Scope
from inspector.graph.nodes import dims, shape_text, static_size
from inspector.graph.origins import origin_of
from inspector.graph.permutations import permute
from inspector.graph.shapes import set_shape
from inspector.passes.base import Findings, Match, Pass
from inspector.progress import Progress

NAME = "fix-shapes"

FedShape = Callable[[ir.Value, Progress], Sequence[int] | None]
"""The shape of the source's tensor that an input stands for, on the inputs of the comparison."""


def _find(fed_shape: FedShape, scope: Scope) -> Findings:
    for value in scope.model.graph.inputs:
        if (
            static_size(dims(value)) is None
            and value.consumers()
            and (shape := fed_shape(value, scope.progress)) is not None
        ):
            shape = _as_edited(value, shape)
            explanation = f"The input {value.name} is fixed at {shape_text(shape)}."
            yield Match(value.consumers(), explanation, partial(_fix, value, shape))


def _as_edited(value: ir.Value, shape: Sequence[int]) -> Sequence[int]:
    """The user may have switched the input's layout, or fixed some of its sizes."""
    known, origin = dims(value), origin_of(value)
    if known is None or len(known) != len(shape):
        return shape
    turned = permute(shape, origin.axes) if origin and origin.axes else shape
    return [dim if isinstance(dim, int) else size for dim, size in zip(known, turned, strict=True)]


def _fix(value: ir.Value, shape: Sequence[int], editor: Editor) -> None:
    set_shape(value, shape)
    forget_declared_shapes(editor.model.graph)
    editor.shapes_are_stale = True


def fix_shapes(fed_shape: FedShape) -> Pass:
    summary = "Fixes dynamic input sizes at those of the inputs that the comparison runs on."
    return Pass(NAME, "Fix shapes", summary, partial(_find, fed_shape))
