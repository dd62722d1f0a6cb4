"""Which tensors of a float twin must fit a format, and with which of their values."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import onnx_ir as ir

from inspector.graph.data_flow import data_dependent
from inspector.graph.editor import Scope
from inspector.graph.formats import Format, format_of
from inspector.graph.kinds import KEEPS_VALUES, Kind, bounds_of, kind_of
from inspector.graph.nodes import input_of, is_op, name_of, only_reader, present_inputs, upstream


class Question(NamedTuple):
    """Whether `values` fit the format of `tensor`. They are its own, or a part that is joined into it."""

    tensor: str
    values: str


def clipped_anyway(model: ir.Model) -> Iterator[tuple[str, tuple[float | None, float | None]]]:
    """What a tensor's only reader would cut off is no loss to its range."""
    scope = Scope(model)
    for node in (node for node in model.graph if Kind.CLIP in kind_of(node)):
        if (held := format_of(value := input_of(node))) and held.range and only_reader(value) is node:
            if is_op(node, "Clip"):
                yield name_of(value), scope.constants.clip_bounds(node)
            elif bounds := (0, None) if is_op(node, "Relu") else bounds_of(node):
                yield name_of(value), bounds


def questions_about(model: ir.Model) -> Iterator[tuple[Question, Format]]:
    """An output's parts are judged each alone, or boxes would hide that the scores beside them have no levels left."""
    varying, live, joins = data_dependent(model), upstream(model.graph.outputs), set[ir.Value]()
    for value in model.graph.outputs:
        while (node := value.producer()) is not None and kind_of(node) & KEEPS_VALUES:
            value = input_of(node)
        joins.update([value] * (Kind.JOIN in kind_of(node)))
    for value in model.graph.inputs:
        if (held := format_of(value)) and held.range:
            yield Question(name_of(value), name_of(value)), held
    for node in (node for node in model.graph if node in live):
        for value in node.outputs:
            if (held := format_of(value)) and value in varying and not held.follows:
                parts: Sequence[ir.Value] = present_inputs(node) if value in joins and held.range else ()
                for each in (value, *(part for part in parts if part in varying)):
                    yield Question(name_of(value), name_of(each)), held
