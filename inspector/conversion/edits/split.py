"""Take nodes out of a model. What leads to them is its head, what follows is its tail, and both are one step."""

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import NamedTuple

import msgspec
import onnx_ir as ir

from inspector.conversion.edits.ends import Seen, give_shape, why_not_an_end
from inspector.graph.boundary import drop_unreachable, start_at, tensors_by_name
from inspector.graph.data_flow import data_dependent
from inspector.graph.editor import Editor, Scope
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import all_nodes, dependencies, is_read, name_of, upstream
from inspector.graph.origins import Ends, Origin, ends_of, origin_of, set_edited_ends, set_origin, sources_of
from inspector.names import Names
from inspector.passes.base import Findings, Match, Refusal

NAME = "split"


class Split(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The settings of the edit that takes nodes out."""

    nodes: list[str]
    seen: dict[str, Seen] = {}


class Gap(NamedTuple):
    """The nodes that go, and the tensors around them."""

    nodes: list[ir.Node]
    ends: list[ir.Value]
    """What they read."""
    starts: list[ir.Value]
    """What they give to the nodes that stay."""
    bridges: dict[ir.Value, list[ir.Node]]
    """Tensors that pass them by, with their readers on the far side."""


def gap_of(model: ir.Model, names: Collection[str]) -> Gap:
    """A node in a body takes its If or Loop with it. A source's node that is gone stands for what was made of it."""
    graph, varying = model.graph, data_dependent(model)
    live, gone = upstream(graph.outputs), set(names).difference(map(name_of, all_nodes(graph)))
    wanted, out, stages = set(names), dict[ir.Node, None](), dict[ir.Value, int]()
    starts, bridges = list[ir.Value](), dict[ir.Value, list[ir.Node]]()
    for node in (node for node in graph if node in live):
        read = dependencies(node)
        stage = max((stages.get(value, 0) for value in read), default=0)
        is_named = any(each.name in wanted or not gone.isdisjoint(sources_of(each)) for each in all_nodes([node]))
        # A copy of their result alone would make a tail that computes nothing.
        if is_named or (Kind.COPY in kind_of(node) and read and all(value.producer() in out for value in read)):
            out[node] = None
        else:
            for value in read:
                if value.producer() in out:
                    starts.append(value)
                elif value.producer() and stages.get(value, 0) < stage and value in varying and origin_of(value):
                    bridges.setdefault(value, []).append(node)
        stages.update(dict.fromkeys(node.outputs, stage + (node in out)))
    fed = (value for node in out for value in dependencies(node) if value in varying)
    ends = [value for value in dict.fromkeys(fed) if value.producer() not in (None, *out)]
    return Gap(list(out), ends, list(dict.fromkeys(starts)), bridges)


def split(settings: Split, scope: Scope) -> Findings:
    graph, gap = scope.model.graph, gap_of(scope.model, settings.nodes)
    old, varying = ends_of(graph), data_dependent(scope.model)
    kept = [value for value in graph.outputs if value.producer() not in gap.nodes]
    if not gap.nodes or not (gap.ends or kept):
        reason = "nothing would be left of the model" if gap.nodes else "no output needs a node of that name"
        yield Refusal(", ".join(settings.nodes), tuple(settings.nodes), reason)
        return
    for value in (*gap.ends, *gap.starts):
        if why := why_not_an_end(value, varying):
            yield Refusal(name_of(value), (name_of(value),), why)
            return
    outputs = _claims([*gap.ends, *gap.bridges]) | {name: old.outputs[name] for name in map(name_of, kept)}
    sides = (("The head ends", gap.ends), ("The tail starts", gap.starts))
    explanation = " ".join(f"{verb} at {', '.join(map(name_of, values))}." for verb, values in sides if values)
    yield Match(gap.nodes, explanation, partial(_split, gap, settings.seen, Ends(old.inputs, outputs)))


def _claims(values: Iterable[ir.Value]) -> dict[str, Origin]:
    return {name_of(value): origin for value in values if (origin := origin_of(value))}


def _split(gap: Gap, seen: Mapping[str, Seen], ends: Ends, editor: Editor) -> None:
    graph = editor.model.graph
    tensors = tensors_by_name(graph)
    for value in (*gap.starts, *gap.bridges):
        give_shape(value, seen.get(name_of(value)), editor)
    graph.outputs[:] = [tensors[name] for name in ends.outputs]
    for value in gap.starts:
        set_origin(start_at(graph, value), origin_of(value))
    names = Names()
    names.taken.update(tensors)
    for value, readers in gap.bridges.items():
        twin = ir.Value(name=names.claim(f"{value.name}_in"), type=value.type, shape=value.shape)
        set_origin(twin, origin_of(value))
        graph.inputs.append(twin)
        far_side = set(all_nodes(readers))
        for reader, index in [use for use in value.uses() if use.node in far_side]:
            reader.replace_input_with(index, twin)
    drop_unreachable(graph)
    graph.inputs[:] = filter(is_read, list(graph.inputs))
    claims = _claims(graph.inputs) | ends.inputs
    set_edited_ends(graph, Ends({name: claims[name] for name in map(name_of, graph.inputs)}, ends.outputs))


def outputs_by_part(source: ir.Graph, graph: ir.Graph) -> dict[str, list[str]]:
    """The outputs of the head, of the tail and of any part between them, in running order, by the part's name."""
    ends = ends_of(graph)
    starts = {each.tensor for each in ends.inputs.values()} - {each.tensor for each in ends.outputs.values()}
    stages = dict[str, int]()
    for node in source:
        stage = max((stages.get(name_of(value), 0) for value in dependencies(node)), default=0)
        stages |= {name: stage + (name in starts) for name in map(name_of, node.outputs)}
    parts = dict[int, list[str]]()
    for name, origin in ends.outputs.items():
        parts.setdefault(stages.get(origin.tensor, 0), []).append(name)
    titles = ["head", *(f"middle{number}" for number in range(1, len(parts) - 1)), "tail"]
    return dict(zip(titles, (parts[stage] for stage in sorted(parts)), strict=False))
