"""Read a Loop's body into the normal form of `terms`."""

import itertools
import math

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.constants import Constants
from inspector.graph.loops import counts_up, plain_index, uncopied
from inspector.graph.nodes import attribute, dims, input_of, optional_input, present_inputs, produced_by, rank
from inspector.passes.recognise_recurrent import terms
from inspector.passes.recognise_recurrent.terms import Activation, Bias, Function, Given, Projection, Sum

_ACTIVATIONS: dict[str, dict[str, float]] = {name: {} for name in ("Sigmoid", "Tanh", "Relu", "Softsign", "Softplus")}
_ACTIVATIONS |= {"Elu": {"alpha": 1.0}, "LeakyRelu": {"alpha": 0.01}, "HardSigmoid": {"alpha": 0.2, "beta": 0.5}}
MASKED = "a mask chooses the steps that count. It may have holes, and a recurrent op can only leave out the last steps"


class Reader:
    """Raises `Refused` at the first op that no cell has."""

    def __init__(self, loop: ir.Node, constants: Constants) -> None:
        self.body: ir.Graph = attribute(loop, "body")
        self.constants, self._cutter = constants, terms.Cutter()
        self.initial = {before: input_of(loop, index) for index, before in enumerate(self.body.inputs[2:], 2)}
        self.after = dict(zip(self.initial, self.body.outputs[1:], strict=False))
        self.counters = [
            before
            for before, after in self.after.items()
            if counts_up(before, after, constants) and constants.scalar(self.initial[before]) == 0
        ]
        self.gathers: dict[Given, ir.Node] = {}
        self._sums: dict[ir.Value, Sum] = {}
        self._rows: dict[tuple[ir.Value, int], Given] = {}

    def read(self, value: ir.Value) -> Sum:
        if value not in self._sums:
            self._sums[value] = self._read(value)
            terms.width_of(self._sums[value])
        return self._sums[value]

    def _read(self, value: ir.Value) -> Sum:
        if (array := self.constants.get(value)) is not None:
            if array.ndim > 2 or array.size != math.prod(array.shape[-1:]) or not np.isfinite(array).all():
                raise Refused(f"{value.name} is not one finite number for each unit")
            return terms.number(array.item()) if array.size == 1 else terms.alone(Bias(array.ravel()))
        if value in self.initial:
            if rank(self.initial[value]) != 2:
                raise Refused(f"its state {value.name} is not known to be a matrix of batch by units")
            return terms.alone(Given(value, _last_size(self.initial[value])))
        node = value.producer()
        filled = produced_by(value, "Expand")  # such as a dropout mask, which is all ones at inference
        if filled and rank(value) == 2 and (fill := self.constants.scalar(input_of(filled))) is not None:
            return terms.number(fill)
        if node is None or node.graph is not self.body:
            raise Refused(f"its body reads {value.name}, which is neither a constant nor a step of a sequence")
        return self._op(node, value)

    def _op(self, node: ir.Node, value: ir.Value) -> Sum:
        def operand(index: int = 0) -> Sum:
            return self.read(input_of(node, index))

        match "" if node.domain else node.op_type:
            case "Identity":
                return operand()
            case "Add" | "Sub":
                return terms.plus(operand(), operand(1), 1 if node.op_type == "Add" else -1)
            case "Neg":
                return terms.plus({}, operand(), -1)
            case "Mul":
                return terms.times(operand(), operand(1))
            case "Div" if divisor := self.constants.scalar(input_of(node, 1)):
                return terms.plus({}, operand(), 1 / divisor)
            case "MatMul" | "Gemm" if not attribute(node, "transA"):
                return self._product(node)
            case "Gather":
                return terms.alone(self._row(node))
            case "Split" | "Slice":
                return self._cutter.cut(operand(), *self._columns(node, value, terms.width_of(operand())))
            case "Clip" | "Min" | "Max":
                return self._clipped(node)
            case "Where":
                raise Refused(MASKED)
            case name if name in _ACTIVATIONS:
                settings = {key: attribute(node, key, default) for key, default in _ACTIVATIONS[name].items()}
                return terms.alone(Activation(Function(name, **settings), operand()))
        raise _foreign(node)

    def _row(self, gather: ir.Node) -> Given:
        sequence, axis = uncopied(input_of(gather)), attribute(gather, "axis", 0)
        is_counted = plain_index(input_of(gather, 1)) in (self.body.inputs[0], *self.counters)
        if not is_counted or rank(input_of(gather, 1)) or sequence.graph is self.body or axis not in (0, 1):
            raise Refused(f"{gather.name} does not take the steps of a sequence in turn")
        if rank(sequence) != 3:
            raise Refused(f"its steps of {sequence.name} are not known to be matrices of batch by features")
        row = self._rows.setdefault((sequence, axis), Given(sequence, _last_size(sequence), axis))
        self.gathers[row] = gather
        return row

    def _product(self, node: ir.Node) -> Sum:
        matrix = self.constants.get(input_of(node, 1))
        if matrix is None or matrix.ndim != 2:
            raise Refused(f"the weights of {node.name} are not a constant matrix")
        matrix = matrix.T if attribute(node, "transB") else matrix
        joined = produced_by(uncopied(input_of(node)), "Concat")
        if joined is not None and attribute(joined, "axis") in (1, -1):
            parts = [self.read(each) for each in present_inputs(joined)]
        else:
            parts = [self.read(input_of(node))]
        widths = [terms.width_of(each) for each in parts]
        sizes = [width or len(matrix) - sum(filter(None, widths)) for width in widths]
        if sum(sizes) != len(matrix):
            raise Refused(f"the widths of what {node.name} multiplies are unknown")
        blocks = np.split(matrix, np.cumsum(sizes[:-1], dtype=int))
        scale = attribute(node, "alpha", 1.0)
        total = terms.added(([Projection(part, block)], scale) for part, block in zip(parts, blocks, strict=True))
        bias = optional_input(node, 2)
        return total if bias is None else terms.plus(total, self.read(bias), attribute(node, "beta", 1.0))

    def _columns(self, node: ir.Node, value: ir.Value, width: int | None) -> tuple[int, int]:
        if width is not None and node.op_type == "Split" and attribute(node, "axis", 0) in (1, -1):
            sizes, count = self.constants.argument(node, "split"), len(node.outputs)
            if sizes or (sizes == [] and width % count == 0):
                ends, index = [0, *itertools.accumulate(sizes or [width // count] * count)], node.outputs.index(value)
                return ends[index], ends[index + 1]
        if width is not None and node.op_type == "Slice":
            starts, stops, axes, steps = (self.constants.argument(node, n) for n in ("starts", "ends", "axes", "steps"))
            if starts and stops and axes in ([1], [-1]) and steps in ([], [1]):
                return slice(starts[0], stops[0]).indices(width)[:2]
        raise _foreign(node)

    def _clipped(self, node: ir.Node) -> Sum:
        """A clip to 0..high is `high` times a hard sigmoid."""
        value, bounds = node.outputs[0], {"Max": -math.inf, "Min": math.inf}
        if node.op_type == "Clip":
            (low, high), value = self.constants.clip_bounds(node), input_of(node)
        else:
            unseen = set(bounds)
            while (step := produced_by(uncopied(value), *unseen)) and len(step.inputs) == 2:
                unseen.remove(step.op_type)
                bounds[step.op_type], value = self.constants.scalar(input_of(step, 1)), input_of(step)
            low, high = bounds.values()
        if low != 0 or high is None or high <= 0:
            raise _foreign(node)
        argument = self.read(value)
        if high == math.inf:
            return terms.alone(Activation(Function("Relu"), argument))
        varying = {product: coefficient for product, coefficient in argument.items() if product}
        slopes = set(varying.values())
        slope = slopes.pop() if len(slopes) == 1 else 1.0
        function = Function("HardSigmoid", slope / high, argument.get((), 0.0) / high)
        return {(Activation(function, terms.plus({}, varying, 1 / slope)),): high}


def _last_size(value: ir.Value) -> int | None:
    shape = dims(value)
    return shape[-1] if shape and isinstance(shape[-1], int) else None


def _foreign(node: ir.Node) -> Refused:
    return Refused(f"its body has {node.name} ({node.op_type}), which no recurrent op of ONNX computes")
