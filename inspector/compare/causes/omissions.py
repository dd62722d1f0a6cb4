"""What the conversion has left out. There is no node to change, so the proof runs the other way: our own conversion
of the layer, with that one thing left out, gives the conversion's result."""

import contextlib
from collections.abc import Iterator
from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.compare.causes.fault import Fault
from inspector.compare.causes.registry import Attempts, Change, Fix, layer_cause, node_named
from inspector.compare.excerpts import compute_ours
from inspector.compare.scions import Scion, smallest_scion
from inspector.errors import Refused
from inspector.graph.builder import Builder
from inspector.graph.data_flow import data_dependent
from inspector.graph.editor import Editor
from inspector.graph.kinds import KEEPS_VALUES, WEIGHTED, Kind, kind_of
from inspector.graph.nodes import attribute, input_of, is_op, name_of, optional_input
from inspector.graph.origins import origin_of, sources_of
from inspector.graph.permutations import inverse
from inspector.graph.unrolling import take_branch
from inspector.workers.measure import LEAST_MASK, as_dtype_of, measure

_MOST_NODES = 12

Omissions = Iterator[tuple[str, str, ir.Node, Change]]
"""The cause, its sentence, and the change to a node of ours."""


@layer_cause()
def mask_or_branch(fault: Fault) -> Attempts:
    for scion in _our_side(fault):
        yield from _imitated(fault, scion, _masks_and_branches(fault, scion))


@layer_cause(is_generic=True)
def any_op(fault: Fault) -> Attempts:
    for scion in _our_side(fault):
        yield from _imitated(fault, scion, _ops(scion))


def _our_side(fault: Fault) -> list[Scion]:
    with contextlib.suppress(Refused):
        if not fault.is_misshapen:
            return [smallest_scion(fault.pair, fault.context.pairing, [fault.context.facts.lowered_stage])]
    return []


def _title(node: ir.Node) -> str:
    return next(iter(sources_of(node)), name_of(node))


def _masks_and_branches(fault: Fault, scion: Scion) -> Omissions:
    for node in reversed(scion.nodes):
        if is_op(node, "If"):
            for arm, is_then in (("then", True), ("else", False)):
                sentence = f"It always does what the {arm} branch of the source's {_title(node)} does"
                yield "traced-branch", sentence, node, partial(take_branch, is_then=is_then)
        elif is_op(node, "Attention"):
            if optional_input(node, 3) is not None:
                yield "mask-dropped", f"It lacks the mask of the source's {_title(node)}", node, _without_mask
            if attribute(node, "is_causal"):
                yield "mask-dropped", f"It is not causal, and the source's {_title(node)} is", node, _not_causal
        elif is_op(node, "Add", "Sub", "Where") and (hidden := _hidden_scores(fault, node)):
            sentence = f"It lacks the mask with which the source's {_title(node)} hides {hidden} scores"
            yield from (("mask-dropped", sentence, node, each) for each in _bypasses(scion, node))


def _hidden_scores(fault: Fault, node: ir.Node) -> str | None:
    origin = origin_of(node.outputs[0])
    scores = fault.context.trial.reference.load(origin.tensor) if origin else None
    count = np.count_nonzero(scores <= -LEAST_MASK) if scores is not None and scores.dtype.kind == "f" else 0
    return f"{count:,} of {scores.size:,}" if count and scores is not None else None


def _ops(scion: Scion) -> Omissions:
    nodes = [node for node in reversed(scion.nodes) if not kind_of(node) & (KEEPS_VALUES | WEIGHTED | Kind.CONTROL)]
    for node in nodes[:_MOST_NODES]:
        sentence = f"The source's {node.op_type} {_title(node)} is missing"
        yield from (("op-missing", sentence, node, each) for each in _bypasses(scion, node))


def _bypasses(scion: Scion, node: ir.Node) -> list[Change]:
    varying = data_dependent(scion.model)
    passed = (index for index, each in enumerate(node.inputs) if each in varying and each.type == node.outputs[0].type)
    return [partial(_bypass, index) for index in passed]


def _bypass(index: int, editor: Editor, node: ir.Node) -> None:
    editor.stand_in(node.outputs[0], Builder(editor, node).op("Identity", input_of(node, index)))


def _without_mask(editor: Editor, node: ir.Node) -> None:
    editor.set_input(node, 3, None)


def _not_causal(editor: Editor, node: ir.Node) -> None:
    editor.set_attributes(node, is_causal=0)


def _imitated(fault: Fault, scion: Scion, omissions: Omissions) -> Attempts:
    ours, theirs, actual = origin_of(scion.result), fault.pair.origin, fault.actual
    assert ours is not None and actual is not None and fault.pair.node is not None
    for cause, sentence, node, change in omissions:
        edit = partial(_at, name_of(node), change)
        result = compute_ours(fault.context.trial, scion.model, scion.result, scion.starts, edit)
        if result is not None and result.shape == fault.context.trial.reference.shape(ours):
            result = result.transpose(inverse(ours.axes)) if ours.axes else result
            result = (result.transpose(theirs.axes) if theirs.axes else result).reshape(actual.shape)
            if not measure(result, as_dtype_of(result, actual)).exceeds(fault.tolerance):
                yield fault, Fix(cause, name_of(fault.pair.node), sentence, None)


def _at(name: str, change: Change, editor: Editor) -> None:
    change(editor, node_named(editor, name))
