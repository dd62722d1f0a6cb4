"""The ops that cannot be converted, and the cut that leaves them out."""

import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import onnx_ir as ir

from inspector.backends.target import Target
from inspector.compare.reports.report import Unsupported
from inspector.conversion.steps import Step
from inspector.graph.data_flow import data_dependent
from inspector.graph.nodes import all_nodes, dependencies, name_of, upstream
from inspector.graph.origins import sources_of
from inspector.lowering import DIALECTS, is_foreign, rule_for, why_no_rule

NOT_LOWERED = "it has not been lowered yet"


def unsupported_nodes(model: ir.Model, reasons: Mapping[str, str]) -> list[Unsupported]:
    """Every foreign op that an output needs. `reasons` holds the refusals of the lowering, by node."""
    live = upstream(model.graph.outputs)
    found = []
    for node in all_nodes([*(node for node in model.graph if node in live), *_function_nodes(model)]):
        is_only_drawn = node.domain in DIALECTS and not DIALECTS[node.domain].rules
        if is_foreign(node, model) and not is_only_drawn:
            reason = reasons.get(name_of(node)) or (NOT_LOWERED if rule_for(node) else why_no_rule(node))
            found.append(Unsupported(name_of(node), node.op_type, reason))
    return found


def not_lowered(step: Step) -> list[Unsupported]:
    refusals = [refusal for each in step.history if each.name == "lower" for refusal in each.refusals]
    found = unsupported_nodes(step.model, {refusal.nodes[0]: refusal.reason for refusal in refusals})
    # A runtime's own ops need no lowering in its own file.
    return [
        each for each in found if not step.is_theirs or getattr(step.nodes.get(each.node), "domain", "") not in DIALECTS
    ]


def unsupported_in_step(step: Step, target: Target) -> list[Unsupported]:
    """The nodes of a step that the target cannot take."""
    return not_lowered(step) + _refused_nodes(step.model, target.problems(step.model))


def unsupported_in_source(step: Step, target: Target) -> list[Unsupported]:
    """The source's nodes behind those."""
    refused = _refused_nodes(step.model, target.problems(step.model))
    return not_lowered(step) + _in_source_terms(refused, step.nodes, step.history[0].nodes)


def _refused_nodes(model: ir.Model, reasons: Mapping[str, str]) -> list[Unsupported]:
    """The ONNX ops and our own that a target refuses."""
    nodes = (
        [node for node in all_nodes(model.graph) if node.name in reasons and not is_foreign(node, model)]
        if reasons
        else []
    )
    return [Unsupported(name_of(node), node.op_type, reasons[name_of(node)]) for node in nodes]


def _in_source_terms(
    problems: Iterable[Unsupported], nodes: Mapping[str, ir.Node], source: Mapping[str, ir.Node]
) -> list[Unsupported]:
    """Each source node once, under its own name and op, though the passes may have made many nodes of it."""
    found: dict[str, Unsupported] = {}
    for each in problems:
        names = (each.node, *(sources_of(nodes[each.node]) if each.node in nodes else ()))
        node = next((source[name] for name in names if name in source), None)
        if node is not None:
            reason = each.reason if node.op_type == each.op else f"{each.reason} (at its {each.op})"
            each = Unsupported(name_of(node), node.op_type, reason)
        found.setdefault(each.node, each)
    return list(found.values())


def _function_nodes(model: ir.Model) -> list[ir.Node]:
    """A call in a framework's own ops is foreign itself, but an ONNX function can hide a custom op."""
    return [node for function in model.functions.values() if function.domain not in DIALECTS for node in function]


def by_op(problems: Iterable[Unsupported]) -> dict[str, list[Unsupported]]:
    groups: dict[str, list[Unsupported]] = {}
    for problem in problems:
        groups.setdefault(problem.op, []).append(problem)
    return groups


@dataclass(frozen=True)
class Cut:
    """Where to start and end, to leave the unsupported ops out."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    kept: int
    """How many nodes lie between them."""

    def __str__(self) -> str:
        flags = [("--input", name) for name in self.inputs] + [("--output", name) for name in self.outputs]
        return " ".join(f"{flag} {shlex.quote(name)}" for flag, name in flags)


def suggest_cut(source: ir.Model, problems: Iterable[Unsupported]) -> Cut | None:
    """The largest stretch of the source without these ops: they split it into stages, and we keep the biggest."""
    graph, names = source.graph, {problem.node for problem in problems}
    live, varying = upstream(graph.outputs), data_dependent(source)
    stage_of: dict[ir.Value, int] = {}
    stages: dict[ir.Node, int] = {}
    for node in (node for node in graph if node in live):
        stage = max((stage_of.get(value, 0) for value in dependencies(node)), default=0)
        is_bad = any(each.name in names for each in all_nodes([node]))
        stage_of.update(dict.fromkeys(node.outputs, stage + is_bad))
        if not is_bad and (stage or not varying.isdisjoint(node.outputs)):
            stages[node] = stage
    if not stages or not any(stage_of.values()):
        return None
    best = Counter(stages.values()).most_common(1)[0][0]
    kept = [node for node, stage in stages.items() if stage == best]
    inside = {value for node in kept for value in node.outputs}
    read = dict.fromkeys(value for node in kept for value in dependencies(node) if value not in inside)
    inputs = [value for value in read if stage_of.get(value)]
    leaving = {value for node in live.difference(kept) for value in dependencies(node)}.union(graph.outputs)
    outputs = [value for node in kept for value in node.outputs if value in leaving]
    is_same_end = set(outputs) == set(graph.outputs)
    return Cut(tuple(map(name_of, inputs)), () if is_same_end else tuple(map(name_of, outputs)), len(kept))
