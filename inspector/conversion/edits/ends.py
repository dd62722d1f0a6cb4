"""Edits of a model's inputs and outputs. Each records what the new ends stand for, for the comparison."""

from collections.abc import Container
from functools import partial
from typing import Annotated, Literal

import msgspec
import onnx_ir as ir

from inspector.conversion.survey import as_lowered
from inspector.errors import Refused
from inspector.graph.boundary import (
    declared_shapes,
    drop_unreachable,
    forget_declared_shapes,
    start_at,
    tensors_by_name,
)
from inspector.graph.data_flow import data_dependent
from inspector.graph.editor import Editor, Scope
from inspector.graph.nodes import dims, is_read, name_of, rank, shape_text
from inspector.graph.origins import Ends, ends_of, origin_of, set_edited_ends, set_origin, transposed_origin
from inspector.graph.permutations import Perm, channels_first, inverse, permute
from inspector.graph.shapes import set_shape, set_type
from inspector.passes.base import Findings, Match, Refusal

Size = Annotated[int, msgspec.Meta(gt=0, lt=2**31)]


class Seen(msgspec.Struct, forbid_unknown_fields=True):
    """A tensor as the runs of the source saw it."""

    dtype: ir.DataType
    shape: list[Size | None]


class Cut(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The settings of the edit that gives a model other ends."""

    inputs: list[str] = []
    """Tensors to start at, besides the inputs that are still needed."""
    outputs: list[str] = []
    """All the tensors to end at. With none, the outputs stay."""
    seen: dict[str, Seen] = {}


class Shape(msgspec.Struct, forbid_unknown_fields=True):
    """The settings of the edit that fixes an input's shape."""

    input: str
    shape: list[Size | None]


class Layout(msgspec.Struct, forbid_unknown_fields=True):
    """The settings of the edit that switches ends between NCHW and NHWC."""

    tensors: list[str]
    to: Literal["NCHW", "NHWC"]


def _refusal(name: str, reason: str) -> Refusal:
    return Refusal(name, (name,), reason)


def _neighbours(value: ir.Value) -> list[ir.Node]:
    return [node] if (node := value.producer()) is not None else list(value.consumers())


def why_not_an_end(value: ir.Value, varying: Container[ir.Value]) -> str | None:
    if origin_of(value) is None or not _neighbours(value):
        return "it stands for no tensor of the source, so the result could not be checked"
    return None if value in varying else "it is a constant or a shape, and the comparison does not cut those"


def give_shape(value: ir.Value, seen: Seen | None, editor: Editor) -> None:
    """To a tensor that is about to become an input. What inference knows goes before what a run saw."""
    lowered = as_lowered(editor.model, name_of(value), editor.scope.progress)
    if lowered.type is not None and lowered.shape is not None:
        value.type, value.shape = lowered.type, lowered.shape
    elif seen is not None:
        set_type(value, seen.dtype)
        set_shape(value, seen.shape)
        editor.shapes_are_stale = True
    elif value.type is None or value.shape is None:
        raise Refused(
            f"the shape of {value.name} is not known, and the source could not be run up to it. "
            "Reopen the source there, and give its shape"
        )


def cut(settings: Cut, scope: Scope) -> Findings:
    graph = scope.model.graph
    tensors, old = tensors_by_name(graph), ends_of(graph)
    claims, varying = {}, data_dependent(scope.model)
    for name in (*settings.inputs, *settings.outputs):
        if why := why_not_an_end(tensors[name], varying) if name in tensors else "there is no tensor of that name":
            yield _refusal(name, why)
            return
        if origin := origin_of(tensors[name]):
            claims[name] = origin
    new = Ends(claims | old.inputs, {name: (claims | old.outputs)[name] for name in settings.outputs} or old.outputs)
    sides = (("starts", settings.inputs), ("ends", settings.outputs))
    where = " and ".join(f"{verb} at {', '.join(names)}" for verb, names in sides if names)
    if claims:
        nodes = [node for name in claims for node in _neighbours(tensors[name])]
        yield Match(nodes, f"The model {where}.", partial(_cut, settings, new))


def _cut(settings: Cut, ends: Ends, editor: Editor) -> None:
    graph = editor.model.graph
    tensors = tensors_by_name(graph)
    starts = [tensors[name] for name in settings.inputs]
    for value in starts:
        if value.name in ends.outputs:
            raise Refused(f"{value.name} would be both an input and an output")
        if value.producer() is not None:
            give_shape(value, settings.seen.get(name_of(value)), editor)
    graph.outputs[:] = [tensors[name] for name in ends.outputs]
    for value in starts:
        set_origin(start_at(graph, value), origin_of(value))
    drop_unreachable(graph)
    graph.inputs[:] = filter(is_read, list(graph.inputs))
    set_edited_ends(graph, Ends({name: ends.inputs[name] for name in map(name_of, graph.inputs)}, ends.outputs))


def fix_shape(settings: Shape, scope: Scope) -> Findings:
    value = next((each for each in scope.model.graph.inputs if each.name == settings.input and each.uses()), None)
    if value is None:
        yield _refusal(settings.input, "there is no input of that name")
        return
    old = dims(value) or ("?",) * len(settings.shape)
    if len(old) != len(settings.shape) or any(
        isinstance(a, int) and a != b for a, b in zip(old, settings.shape, strict=False)
    ):
        reason = f"it is {shape_text(old)}, and the passes have relied on that. Reopen the model with the new shape"
        yield _refusal(settings.input, reason)
        return
    shape = [dim if size is None else size for dim, size in zip(old, settings.shape, strict=True)]

    def fix(editor: Editor) -> None:
        graph = editor.model.graph
        set_shape(value, shape)
        forget_declared_shapes(graph, [value, *graph.outputs])
        editor.shapes_are_stale = True

    yield Match(value.consumers(), f"The input {value.name} is fixed at {shape_text(shape)}.", fix)


def switch_layout(settings: Layout, scope: Scope) -> Findings:
    graph = scope.model.graph
    ends = {name_of(value): value for value in (*graph.inputs, *graph.outputs) if _neighbours(value)}
    perm = channels_first(4) if settings.to == "NCHW" else inverse(channels_first(4))
    for name in dict.fromkeys(settings.tensors):
        value = ends.get(name)
        if value is None or rank(value) != 4 or (value.is_graph_input() and value.is_graph_output()):
            yield _refusal(name, "it is not an input or an output of four axes")
        else:
            explanation = f"{name} becomes {settings.to}: {shape_text(permute(dims(value) or (), perm))}."
            yield Match(_neighbours(value), explanation, partial(_turn, value, perm))


def _turn(value: ir.Value, perm: Perm, editor: Editor) -> None:
    graph, name = editor.model.graph, name_of(value)
    ends, declared = ends_of(graph), declared_shapes(graph).get(name)
    turned = ir.Value(type=value.type)
    set_shape(turned, permute(dims(value) or (), perm))
    set_origin(turned, transposed_origin(value, perm))
    editor.hand_over_name(value, turned)
    label = editor.node_names.claim(f"{name}/Transpose")
    if value.is_graph_input():
        side, inner = ends.inputs, ir.Value(name=value.name, type=value.type, shape=value.shape)
        set_origin(inner, origin_of(value))
        value.replace_all_uses_with(inner)
        graph.inputs[graph.inputs.index(value)] = turned
        transpose = ir.node("Transpose", [turned], {"perm": inverse(perm)}, outputs=[inner], name=label)
        graph.insert_before(graph[0], transpose)
    else:
        side = ends.outputs
        graph.append(ir.node("Transpose", [value], {"perm": perm}, outputs=[turned], name=label))
        graph.outputs[:] = [turned if each is value else each for each in graph.outputs]
    side[name] = side[name].transposed(perm)
    set_edited_ends(graph, ends)
    forget_declared_shapes(graph, [turned])
    if declared is not None and len(declared) == len(perm):
        declared_shapes(graph)[name] = permute(declared, perm)
