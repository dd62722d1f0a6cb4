"""Tell whether a whole Loop is one recurrent layer: its cell, its steps, and what each of its outputs is."""

from dataclasses import dataclass

import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.constants import Constants
from inspector.graph.loops import size_in, uncopied
from inspector.graph.nodes import dims, element_type, input_of, is_read, optional_input, produced_by, upstream
from inspector.passes.recognise_recurrent import terms
from inspector.passes.recognise_recurrent.cells import Cell, cell_of
from inspector.passes.recognise_recurrent.reading import Reader
from inspector.passes.recognise_recurrent.terms import Given

SEQUENCE, COUNT = -1, -2
_FAR = 2**31 - 1


@dataclass(frozen=True)
class Layer:
    """A Loop as a recurrent op. It holds positions, since other sites may replace the Loop's inputs."""

    cell: Cell
    gather: ir.Node
    """What takes this iteration's step of the sequence."""
    initial: tuple[int, ...]
    """Which inputs of the Loop the states start from."""
    outputs: dict[int, int]
    """For each output of the Loop that is read: which state's last value it is, or SEQUENCE or COUNT."""
    takes_every_step: bool
    is_backward: bool


def layer_of(loop: ir.Node, constants: Constants) -> Layer:
    """Raises `Refused` with the reason why it is none."""
    reader = Reader(loop, constants)
    body, count = reader.body, optional_input(loop, 0)
    results = {index: body.outputs[index + 1] for index, value in enumerate(loop.outputs) if is_read(value)}
    counters = [index for index, before in enumerate(reader.initial) if before in reader.counters]
    values = [value for index, value in results.items() if index not in counters]
    sums = [reader.read(value) for value in values]
    states = _states(reader, values)
    cell = cell_of({state: reader.read(reader.after[state.value]) for state in states})
    if count is None or not _never_stops_early(loop, body, constants):
        raise Refused("a condition may end it early, and a recurrent op takes every step")
    if any(element_type(reader.initial[state.value]) != ir.DataType.FLOAT for state in states):
        raise Refused("it does not work in float32, the only dtype that runtimes have recurrent ops for")
    following = [reader.read(reader.after[state.value]) for state in cell.states]
    outputs = {index: COUNT for index in results if index in counters}
    for index, total in zip([index for index in results if index not in counters], sums, strict=True):
        which = next((at for at, each in enumerate(following) if terms.is_same(total, each)), None)
        is_scanned = index >= len(reader.initial)
        if which is None or (is_scanned and which):
            raise Refused(f"a recurrent op has no output like its {loop.outputs[index].name}")
        outputs[index] = SEQUENCE if is_scanned else which
    row = cell.gates[0].sequence
    steps, shape = size_in(count, constants), dims(row.value) or ()
    if isinstance(steps, int) and steps < 1:
        raise Refused("it takes no step")
    batches = [(dims(reader.initial[state.value]) or ())[0] for state in states]
    if shape[1 - (row.axis or 0)] == 1 and any(size != 1 for size in batches):
        raise Refused("it broadcasts one sequence over a batch of states")
    is_whole = steps == shape[row.axis or 0] != "?"
    return Layer(
        cell,
        reader.gathers[row],
        tuple(body.inputs.index(state.value) for state in cell.states),
        outputs,
        is_whole,
        is_whole and reversal_of(row.value, row.axis or 0, constants) is not None,
    )


def _states(reader: Reader, results: list[ir.Value]) -> list[Given]:
    """The carried values that the results depend on, in this iteration or through later ones."""
    found: dict[ir.Value, None] = {}
    pending = list(results)
    while pending:
        value = pending.pop()
        read = [value, *(each for node in upstream([value]) for each in node.inputs)]
        for before in reader.initial:
            if before in read and before not in found and before not in reader.counters:
                found[before] = None
                pending.append(reader.after[before])
    states = [terms.only_factor(reader.read(before)) for before in found]
    return [state for state in states if isinstance(state, Given)]


def _never_stops_early(loop: ir.Node, body: ir.Graph, constants: Constants) -> bool:
    first, later = optional_input(loop, 1), uncopied(body.outputs[0])
    starts = first is None or constants.scalar(first) is True
    return starts and (later is body.inputs[1] or constants.scalar(later) is True)


def cut_along(node: ir.Node, axis: int, constants: Constants) -> tuple[int, int, int] | None:
    """The start, end and step of a Slice that cuts this axis of three, and no other."""
    starts, ends, axes, steps = (constants.argument(node, name) for name in ("starts", "ends", "axes", "steps"))
    if not starts or not ends or steps is None or axes not in ([axis], [axis - 3]):
        return None
    return starts[0], ends[0], (steps or [1])[0]


def reversal_of(value: ir.Value, axis: int, constants: Constants) -> ir.Value | None:
    """The tensor that this one is, with that axis backwards."""
    node = produced_by(uncopied(value), "Slice")
    cut = node and cut_along(node, axis, constants)
    return input_of(node) if node and cut and cut[::2] == (-1, -1) and cut[1] <= -_FAR else None


def is_last_step(node: ir.Node, axis: int, constants: Constants) -> bool:
    cut = cut_along(node, axis, constants)
    return cut is not None and cut[::2] == (-1, 1) and cut[1] >= _FAR
