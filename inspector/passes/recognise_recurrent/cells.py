"""Tell which cell a body computes. With x the step's input, and each gate an activation of x·W + h·R + b:

RNN   h' = a
GRU   h' = z·h + (1 − z)·n, where r multiplies h either before n's product with R, or after it
LSTM  c' = f·c + i·g,  h' = o·activation(c')
"""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from inspector.errors import Refused
from inspector.passes.recognise_recurrent import terms
from inspector.passes.recognise_recurrent.terms import Activation, Bias, Factor, Function, Given, Projection, Sum

_LINEAR = Function("Affine", 1.0, 0.0)


@dataclass(frozen=True)
class Gate:
    """Its matrices have a column for each unit."""

    name: str
    sequence: Given
    kernel: np.ndarray
    recurrent: np.ndarray
    bias: np.ndarray
    recurrent_bias: np.ndarray
    offset: int
    """Its place among the source's gates, if they share one matrix."""


@dataclass(frozen=True)
class Cell:
    """The arithmetic of one step of a recurrent layer."""

    op: str
    gates: tuple[Gate, ...]
    """In ONNX's order."""
    functions: tuple[Function, ...]
    states: tuple[Given, ...]
    resets_after: bool = False


def cell_of(following: Mapping[Given, Sum]) -> Cell:
    """`following` has each state's next value."""
    for cell in _candidates(following):
        if len({(gate.sequence, gate.kernel.shape) for gate in cell.gates}) == 1:
            return cell
    raise Refused("its arithmetic is not that of one LSTM, GRU or simple cell")


def _candidates(following: Mapping[Given, Sum]) -> Iterator[Cell]:
    if len(following) == 2:
        for h, c in itertools.permutations(following):
            yield from _lstm(h, c, following[h], following[c])
    elif len(following) == 1:
        ((h, after),) = following.items()
        function, argument = _activated(after)
        if gate := _gate("hidden", argument, h):
            yield Cell("RNN", (gate,), (function,), (h,))
        yield from _gru(h, after)


def _lstm(h: Given, c: Given, next_h: Sum, next_c: Sum) -> Iterator[Cell]:
    kept, new = terms.divided(next_c, c)
    gating, forget = _activated(kept)
    for (i, candidate), (o, shown) in itertools.product(_gated(new, gating), _gated(next_h, gating)):
        (inner, cell), (outer, state) = _activated(candidate), _activated(shown)
        if terms.is_same(shown, next_c):
            outer, state = _LINEAR, shown
        arguments = {"input": i.argument, "output": o.argument, "forget": forget, "cell": cell}
        gates = tuple(gate for name, argument in arguments.items() if (gate := _gate(name, argument, h)))
        if len(gates) == 4 and terms.is_same(state, next_c):
            yield Cell("LSTM", gates, (gating, inner, outer), (h, c))


def _gru(h: Given, after: Sum) -> Iterator[Cell]:
    kept, new = terms.divided(after, h)
    z = terms.only_factor(kept)
    if not isinstance(z, Activation):
        return
    candidate = terms.divided(new, z)[1]
    blend = terms.plus(terms.times(terms.alone(z), terms.plus(terms.alone(h), candidate, -1)), candidate)
    if not terms.is_same(after, blend):
        return
    function, argument = _activated(candidate)
    sources = [each.source for each in terms.factors_in(argument) if isinstance(each, Projection)]
    for r in (each for total in (argument, *sources) for each in terms.factors_in(total)):
        if isinstance(r, Activation) and r.function == z.function:
            resets_after = r in terms.factors_in(argument)
            hidden = _gate("hidden", argument, h, r, resets_after)
            update, reset = _gate("update", z.argument, h), _gate("reset", r.argument, h)
            if update and reset and hidden:
                yield Cell("GRU", (update, reset, hidden), (z.function, function), (h,), resets_after)


def _activated(total: Sum) -> tuple[Function, Sum]:
    factor = terms.only_factor(total)
    return (factor.function, factor.argument) if isinstance(factor, Activation) else (_LINEAR, total)


def _gated(total: Sum, function: Function) -> Iterator[tuple[Activation, Sum]]:
    """The ways to write a sum as a gate times something."""
    for factor in terms.factors_in(total):
        if isinstance(factor, Activation) and factor.function == function:
            quotient, rest = terms.divided(total, factor)
            if not rest:
                yield factor, quotient


def _gate(name: str, argument: Sum, h: Given, reset: Factor | None = None, resets_after: bool = False) -> Gate | None:
    """None unless the argument is x·W + h·R + b, with the reset gate, if any, where ONNX has it."""
    width, state = terms.width_of(argument), terms.alone(h)
    if width is None or h.width not in (None, width):
        return None
    behind, plain = terms.divided(argument, reset) if reset and resets_after else ({}, argument)
    if reset and not resets_after:
        state = terms.times(state, terms.alone(reset))
    biases, recurrent = np.zeros((2, width), np.float32), np.zeros((width, width), np.float32)
    kernels: list[tuple[Given, np.ndarray, int]] = []
    for is_behind, total in enumerate((plain, behind)):
        for product, coefficient in total.items():
            match product:
                case ():
                    biases[is_behind] += coefficient
                case (Bias(vector),):
                    biases[is_behind] += coefficient * vector
                case (Projection(source, matrix),) if terms.is_same(source, state):
                    if is_behind != resets_after or matrix.shape != recurrent.shape:
                        return None
                    recurrent += coefficient * matrix
                case (Projection(source, matrix, offset),) if not is_behind:
                    row = terms.only_factor(source)
                    if not isinstance(row, Given) or row.axis is None:
                        return None
                    kernels.append((row, coefficient * matrix, offset))
                case _:
                    return None
    if len(kernels) != 1:
        return None
    ((row, kernel, offset),) = kernels
    return Gate(name, row, kernel, recurrent, biases[0], biases[1], offset)
