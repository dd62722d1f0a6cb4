"""Right things in each other's places: inputs, weights, the gates of a cell, and what a mask keeps and hides."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.compare.causes.fault import Fault
from inspector.compare.causes.registry import Attempts, Fix, Proposals, Suspect, add_after, cause, layer_cause
from inspector.graph.builder import Builder
from inspector.graph.constants import Constants
from inspector.graph.editor import Editor
from inspector.graph.kinds import WEIGHTED, Kind, kind_of
from inspector.graph.nodes import dims, input_of, is_op, name_of, only_reader, optional_input, present_inputs

_GATES = {"LSTM": ("input", "output", "forget", "cell"), "GRU": ("update", "reset", "candidate")}
_NOT_EITHER_WAY_ROUND = ("Div", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "MatMul", "Pow", "Sub")

Slots = dict[tuple[str, int], np.ndarray]
"""Weights, by the name of the node that reads each and its place among that node's inputs."""


def _set_weights(slots: Slots, editor: Editor, _: ir.Node) -> None:
    """A trial runs only the nodes that lead to its layer, so the others may be absent."""
    nodes = {node.name: node for node in editor.model.graph}
    for (name, index), array in slots.items():
        if name in nodes:
            editor.set_input(nodes[name], index, np.ascontiguousarray(array))


def _slots(constants: Constants, node: ir.Node) -> Slots:
    arrays = {(name_of(node), index): constants.get(value) for index, value in enumerate(node.inputs)}
    return {
        slot: array
        for slot, array in arrays.items()
        if array is not None and array.size > 1 and array.dtype.kind == "f"
    }


@cause("gate-order")
def gate_order(suspect: Suspect) -> Proposals:
    gates, slots = _GATES.get(suspect.op, ()), _slots(suspect.scope.constants, suspect.node)
    for order in list(itertools.permutations(range(len(gates))))[1:] if (name_of(suspect.node), 2) in slots else ():
        size = slots[name_of(suspect.node), 2].shape[-1]
        moved = {
            slot: array.reshape(len(array), -1, len(gates), size, *array.shape[2:]).take(order, 2).reshape(array.shape)
            for slot, array in slots.items()
            if slot[1] in (1, 2, 3)
        }
        has = ", ".join(gates[index] for index in np.argsort(order))
        yield f"Its gates are in the order {has}; ONNX wants {', '.join(gates)}", partial(_set_weights, moved)


@layer_cause()
def weights_swapped(fault: Fault) -> Attempts:
    """With a layer that reads the same tensor, or with any that has the weights which the source has here."""
    constants, facts = fault.context.scope.constants, fault.context.facts
    wanted = {
        _fingerprint(array)
        for each in facts.counterparts(fault.source_nodes)
        for array in _slots(each.constants, each.node).values()
    }
    tried = set[frozenset[ir.Node]]()
    for one in fault.nearby:
        for other in _with_weights_like(one, fault) if _slots(constants, one) else ():
            is_beside = kind_of(one) & WEIGHTED and other.inputs[0] is one.inputs[0]
            if frozenset([one, other]) in tried or not (is_beside or one in fault.nodes):
                continue
            if is_beside or _fingerprint(next(iter(_slots(constants, other).values()))) in wanted:
                tried.add(frozenset([one, other]))
                first, second = sorted(map(name_of, (one, other)))
                for what, slots in _exchanges(constants, one, other):
                    sentence = f"The {what} of {first} and {second} are swapped"
                    fix = Fix("weights-swapped", name_of(one), sentence, partial(_set_weights, slots))
                    yield fault.taking_in([one, other]), fix


def _fingerprint(array: np.ndarray) -> tuple[int, float, float]:
    """The same in any layout."""
    return array.size, float(array.min()), float(array.max())


def _with_weights_like(one: ir.Node, fault: Fault) -> Iterator[ir.Node]:
    def shapes(node: ir.Node) -> list[object]:
        return [None if each in fault.context.varying else dims(each) for each in present_inputs(node)]

    constants = fault.context.scope.constants
    for node in fault.context.scope.model.graph:
        if node is not one and is_op(node, one.op_type, domain=one.domain) and shapes(node) == shapes(one):
            yield from [node] if len(_slots(constants, node)) == len(_slots(constants, one)) else []


def _exchanges(constants: Constants, one: ir.Node, other: ir.Node) -> Iterator[tuple[str, Slots]]:
    """A bias may be an input of the node, or be added after it."""

    def with_bias(node: ir.Node) -> list[tuple[tuple[str, int], np.ndarray]]:
        after = only_reader(node.outputs[0])
        return list(
            (_slots(constants, node) | (_slots(constants, after) if after and is_op(after, "Add") else {})).items()
        )

    both = [(a, b) for a, b in zip(with_bias(one), with_bias(other), strict=False) if a[1].shape == b[1].shape]
    for what, chosen in (("weights", both[:1]), ("weights and biases", both if len(both) > 1 else [])):
        if chosen:
            yield what, {a[0]: b[1] for a, b in chosen} | {b[0]: a[1] for a, b in chosen}


@cause("mask-inverted")
def mask_inverted(suspect: Suspect) -> Proposals:
    for index, value in enumerate(suspect.node.inputs):
        if value is not None and _is_mask(suspect, value):
            yield f"It hides what {value.name} should keep, and keeps what it should hide", partial(_invert, index)
    if (result := suspect.node.outputs[0]).dtype == ir.DataType.BOOL:
        yield f"{result.name} hides what it should keep, and keeps what it should hide", _negate


def _negate(editor: Editor, node: ir.Node) -> None:
    add_after(editor, node, lambda builder, mask: builder.node("Not", mask))


def _is_mask(suspect: Suspect, value: ir.Value) -> bool:
    if value.dtype == ir.DataType.BOOL:
        return Kind.CONTROL not in kind_of(suspect.node)
    fault, name = suspect.fault, name_of(value)
    if fault.context.trial.tensors.get(name) not in fault.context.varying:
        return False
    numbers = suspect.facts.reference.load(fault.cuts[name].tensor) if name in fault.cuts else fault.run(name)
    return numbers is not None and numbers.size > 1 and numbers.min() >= 0 and np.isin(numbers, (0, 1)).all().item()


def _invert(index: int, editor: Editor, node: ir.Node) -> None:
    b, mask = Builder(editor, node), input_of(node, index)
    is_boolean = mask.dtype == ir.DataType.BOOL
    editor.set_input(node, index, b.op("Not", mask) if is_boolean else b.op("Sub", b.like(mask, 1), mask))


@cause("inputs-swapped", is_generic=True)
def inputs_swapped(suspect: Suspect) -> Proposals:
    node = suspect.node
    places = (0, 1, 2) if suspect.op == "Attention" else (0, 1) if suspect.op in _NOT_EITHER_WAY_ROUND else ()
    for pair in itertools.combinations([each for each in places if optional_input(node, each) is not None], 2):
        first, second = (input_of(node, index).name for index in pair)
        yield f"Its {node.op_type} has {first} and {second} the wrong way round", partial(_swap, pair)


def _swap(places: Sequence[int], editor: Editor, node: ir.Node) -> None:
    for index, value in zip(places, [node.inputs[each] for each in reversed(places)], strict=True):
        editor.set_input(node, index, value)
