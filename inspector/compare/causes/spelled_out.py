"""Where the conversion spells an op out, the causes are tried on the one op that our passes make of those nodes.

The changed op is then spelled out again, and takes their place.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import onnx_ir as ir

from inspector.backends.subject import Subject
from inspector.compare.causes.fault import Fault
from inspector.compare.causes.registry import Attempts, Fix, Suspect, fixes_for
from inspector.compare.stages import recognised
from inspector.compare.trial import Trial
from inspector.errors import Refused
from inspector.graph.boundary import tensors_by_name
from inspector.graph.builder import Builder
from inspector.graph.cloning import clone_model
from inspector.graph.editor import Editor, Scope
from inspector.graph.excerpts import excerpt, nodes_between
from inspector.graph.fused import is_fused, spell_out
from inspector.graph.nodes import dependencies, name_of, onward_from, upstream
from inspector.graph.origins import mark_as_source, origin_of, sources_of
from inspector.graph.splice import splice_in
from inspector.passes.recognising import recognised_as


class _Piece(NamedTuple):
    """The recognised model around one op, between tensors that the conversion has too. The names are the latter's."""

    model: ir.Model
    starts: dict[ir.Value, str]
    result: ir.Value
    end: str


_RECOGNISED: WeakKeyDictionary[Subject, ir.Model] = WeakKeyDictionary()


def attempts_on_recognised(fault: Fault, are_generic: bool) -> Attempts:
    trial, model = fault.context.trial, _recognised_model(fault.context.trial)
    # A node that does nothing, such as a product with 1, is gone before the rest is recognised.
    near = {each.name for node in fault.nodes for each in (node, *node.successors())}
    for node in (node for node in reversed(model.graph) if recognised_as(node) and near.intersection(sources_of(node))):
        piece = _piece_around(trial, model, node)
        if piece is None or (pair := fault.first_pair_from(trial.tensors[piece.end])) is None:
            continue
        stops = {trial.tensors[name] for name in piece.starts.values()}
        stops.update(value for value in trial.tensors.values() if value not in fault.context.varying)
        inside = nodes_between([trial.tensors[piece.end]], stops)
        wider = fault.taking_in(inside, pair)
        for fix in fixes_for(Suspect(Scope(model), node, wider), are_generic) if set(inside) & set(fault.nodes) else ():
            # In a quantised model, the new nodes would lack their quantisers.
            changes = {"change": partial(_replace, piece, fix), "is_for_this_sample": trial.subject.real is not None}
            yield wider, replace(fix, node=name_of(inside[-1]), **changes)  # type: ignore[arg-type]


def _recognised_model(trial: Trial) -> ir.Model:
    """Its origins are the conversion's own tensors."""
    if trial.subject not in _RECOGNISED:
        mark_as_source((model := clone_model(trial.subject.model, trial.progress)).graph)
        _RECOGNISED[trial.subject] = recognised(model, trial.progress)
    return _RECOGNISED[trial.subject]


def _kept_as(value: ir.Value) -> str | None:
    origin = origin_of(value)
    return origin.tensor if origin and not origin.axes else None


def _piece_around(trial: Trial, model: ir.Model, node: ir.Node) -> _Piece | None:
    result = next(filter(_kept_as, onward_from(node.outputs[0])), None)
    if result is None or (end := _kept_as(result)) is None:
        return None
    above = {name_of(value) for each in upstream([trial.tensors[end]]) for value in dependencies(each)}
    values = (value for value in tensors_by_name(model.graph).values() if not value.is_initializer())
    kept = {value: name for value in values if (name := _kept_as(value)) and name in above}
    read = {value for each in nodes_between([result], kept) for value in dependencies(each)}
    return _Piece(model, {value: name for value, name in kept.items() if value in read}, result, end)


def _replace(piece: _Piece, fix: Fix, editor: Editor, last: ir.Node) -> None:
    tensors, names = tensors_by_name(editor.model.graph), {name_of(each): name for each, name in piece.starts.items()}
    part = excerpt(piece.model, [piece.result], piece.starts)
    if any(names.get(name_of(value)) not in tensors for value in part.graph.inputs):
        raise Refused("a tensor that it reads has been replaced")
    fix.apply(inner := Editor(Scope(part)))
    inner.sweep()
    for node in list(filter(is_fused, part.graph)):
        spell_out(inner, node)
    inner.finish()
    builder = Builder(editor, last)
    result = splice_in(builder, part, [tensors[names[name_of(value)]] for value in part.graph.inputs])
    editor.stand_in(tensors[piece.end], result)
    builder.take_identity(result.producer() or last, last)
