"""Multiply out the arithmetic on a tensor x, into products of x, its mean, its mean square and its deviation."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.constants import Constants
from inspector.graph.nodes import attribute, dims, input_of, present_inputs, rank, static_size
from inspector.graph.onnx_ops import RESHAPES, names
from inspector.passes.recognising import spread


class Powers(NamedTuple):
    """One product, by the power of each factor."""

    x: int = 0
    mean: int = 0
    mean_square: int = 0
    deviation: int = 0


Sum = dict[Powers, np.ndarray]
"""The coefficients broadcast against x."""

_ONE, _X, _MEAN_SQUARE, _SQUARED_MEAN = Powers(), Powers(x=1), Powers(mean_square=1), Powers(mean=2)
_SCALED, _SHIFTED = Powers(x=1, deviation=-1), Powers(mean=1, deviation=-1)
_ROUNDING = 1e-6
_REDUCTIONS = names("GlobalAveragePool ReduceL2 ReduceMean ReduceSum ReduceSumSquare")
_POWERS = {"Sqrt": 0.5, "Reciprocal": -1.0}
OPS = _REDUCTIONS | RESHAPES | {*_POWERS, *names("Add Sub Mul Div Neg Pow Max Relu Clip InstanceNormalization")}


class _NotANorm(Exception):
    """A node leaves this algebra."""


def _tidy(terms: Sum) -> Sum:
    """A mean that is a sum times a rounded 1/n must still cancel."""
    whole = {key: np.round(each) for key, each in terms.items() if each.ndim == 0 and abs(each) > 0.5}
    snapped = terms | {key: each for key, each in whole.items() if abs(each - terms[key]) < _ROUNDING / 4}
    return {key: np.asarray(each) for key, each in snapped.items() if each.any()}


def _plus(a: Sum, b: Sum) -> Sum:
    return _tidy({key: np.add(a.get(key, 0.0), b.get(key, 0.0)) for key in a | b})


def _times(a: Sum, b: Sum) -> Sum:
    total: Sum = {}
    for one, first in a.items():
        for other, second in b.items():
            total = _plus(total, {Powers(*np.add(one, other).tolist()): first * second})
    return total


def _constant(numbers: np.ndarray | float) -> Sum:
    array = np.asarray(numbers, np.float64)
    return _tidy({_ONE: array.reshape(()) if array.size == 1 else array})


class Algebra:
    """The tensors that follow from one root. It learns the axes and the epsilon on the way."""

    def __init__(self, root: ir.Value, constants: Constants) -> None:
        self.root, self._constants, self._shape = root, constants, dims(root) or ()
        self.axes: tuple[int, ...] = ()
        self.epsilon: float | None = None
        self.is_centred = False
        self.obstacle: tuple[ir.Node, str] | None = None
        """Where it was nearly a norm."""
        with np.errstate(all="ignore"):
            self.known = spread(root, {_X: np.ones(())}, self._step)

    def as_norm(self, value: ir.Value) -> tuple[np.ndarray, np.ndarray] | None:
        """γ and β, in the rank of x, if the tensor is γ·(x − mean)/deviation + β."""
        terms = self.known[value]
        if terms.keys() - {_ONE} != ({_SCALED, _SHIFTED} if self.is_centred else {_SCALED}):
            return None
        if self.is_centred and not np.allclose(terms[_SCALED], -terms[_SHIFTED], _ROUNDING, 0):
            return None
        gamma, beta = terms[_SCALED], terms.get(_ONE, np.zeros(()))
        if not (np.isfinite(gamma).all() and np.isfinite(beta).all()) or rank(value) != len(self._shape):
            return None
        return self._in_full_rank(gamma), self._in_full_rank(beta)

    def _in_full_rank(self, array: np.ndarray) -> np.ndarray:
        return array.reshape((1,) * (len(self._shape) - array.ndim) + array.shape)

    def _step(self, node: ir.Node, known: Mapping[ir.Value, Sum]) -> Sequence[Sum]:
        try:
            return [self._result(node, known)] if node.op_type in OPS else ()
        except _NotANorm:
            return ()
        except Refused as refusal:
            self.obstacle = node, str(refusal)
            return ()

    def _result(self, node: ir.Node, known: Mapping[ir.Value, Sum]) -> Sum:
        op = node.op_type
        if op in ("Add", "Sub", "Mul", "Div", "Max"):
            return self._combined(node, *self._operands(node, known))
        if (a := known.get(input_of(node))) is None:
            raise _NotANorm
        if op in _REDUCTIONS:
            return self._reduced(node, a)
        if op in RESHAPES:
            return self._with_axes_kept(node, a)
        if op == "InstanceNormalization":
            return self._instance_norm(node, a)
        if op == "Neg":
            return _times(a, _constant(-1))
        if op in ("Relu", "Clip"):
            if op == "Clip" and self._constants.clip_bounds(node) != (0, np.inf):
                raise _NotANorm
            return self._never_negative(a)
        return self._power(a, _POWERS.get(op) or self._constants.scalar(input_of(node, 1)))

    def _operands(self, node: ir.Node, known: Mapping[ir.Value, Sum]) -> list[Sum]:
        """Statistics that have lost their axes go only with each other, and with single numbers."""
        operands, ranks = [], {rank(each) for each in present_inputs(node) if each in known}
        for value in present_inputs(node):
            if value in known:
                operands.append(known[value])
            elif (array := self._constants.get(value)) is not None and self._suits(array, ranks):
                operands.append(_constant(array))
        if len(operands) != 2 or len(node.inputs) != 2 or len(ranks) > 1:
            raise _NotANorm
        return operands

    def _suits(self, array: np.ndarray, ranks: set[int | None]) -> bool:
        if array.size == 1:
            return all(array.ndim <= (each or 0) for each in ranks)
        pairs = zip(array.shape[::-1], self._shape[::-1], strict=False)
        return ranks == {len(self._shape)} and array.ndim <= len(self._shape) and all(a in (1, b) for a, b in pairs)

    def _combined(self, node: ir.Node, a: Sum, b: Sum) -> Sum:
        if node.op_type == "Max":
            if a and b:
                raise _NotANorm
            return self._never_negative(a or b)
        if node.op_type in ("Add", "Sub"):
            return _plus(a, b if node.op_type == "Add" else _times(b, _constant(-1)))
        return _times(a, b if node.op_type == "Mul" else self._power(b, -1))

    def _reduced(self, node: ir.Node, a: Sum) -> Sum:
        count = len(self._shape)
        axes = range(2, count) if node.op_type == "GlobalAveragePool" else self._constants.argument(node, "axes")
        if not axes or rank(input_of(node)) != count:
            raise _NotANorm
        self._settle_axes(tuple(sorted({axis % count for axis in axes})))
        mean = self._mean(_times(a, a) if node.op_type in ("ReduceL2", "ReduceSumSquare") else a)
        if node.op_type in ("ReduceMean", "GlobalAveragePool"):
            return mean
        if (size := static_size(self._shape[axis] for axis in self.axes)) is None or not any(key.x for key in a):
            raise _NotANorm
        total = _times(mean, _constant(size))
        return self._power(total, 0.5) if node.op_type == "ReduceL2" else total

    def _settle_axes(self, axes: tuple[int, ...]) -> None:
        if self.axes not in ((), axes):
            raise _NotANorm
        self.axes = axes

    def _mean(self, a: Sum) -> Sum:
        total: Sum = {}
        for key, coefficient in a.items():
            if coefficient.ndim or key.x > 2:
                raise _NotANorm
            averaged = Powers(0, key.mean + (key.x == 1), key.mean_square + (key.x == 2), key.deviation)
            total = _plus(total, {averaged: coefficient})
        return total

    def _with_axes_kept(self, node: ir.Node, a: Sum) -> Sum:
        kept = tuple(1 if axis in self.axes else size for axis, size in enumerate(self._shape))
        if any(key.x or each.ndim for key, each in a.items()) or dims(node.outputs[0]) != kept:
            raise _NotANorm
        return a

    def _instance_norm(self, node: ir.Node, a: Sum) -> Sum:
        gamma, beta = (self._constants.get(input_of(node, index)) for index in (1, 2))
        if gamma is None or beta is None or input_of(node) is not self.root:
            raise _NotANorm
        self._settle_axes(tuple(range(2, len(self._shape))))
        centred, shape = _plus(a, _times(self._mean(a), _constant(-1))), [-1] + [1] * len(self.axes)
        variance = _plus(self._mean(_times(centred, centred)), _constant(attribute(node, "epsilon", 1e-5)))
        normal = _times(centred, self._power(variance, -0.5))
        return _plus(_times(normal, _constant(gamma.reshape(shape))), _constant(beta.reshape(shape)))

    def _as_variance(self, a: Sum) -> tuple[float, float, bool]:
        """The factor, the epsilon and whether it is centred, of factor·(variance + epsilon)."""
        if _MEAN_SQUARE not in a or a.keys() - {_MEAN_SQUARE, _SQUARED_MEAN, _ONE} or any(c.ndim for c in a.values()):
            raise _NotANorm
        factor, epsilon = float(a[_MEAN_SQUARE]), float(a.get(_ONE, 0))
        if factor <= 0 or epsilon < 0 or abs(float(a.get(_SQUARED_MEAN, -factor)) / factor + 1) > _ROUNDING:
            raise _NotANorm
        return factor, epsilon / factor, _SQUARED_MEAN in a

    def _never_negative(self, a: Sum) -> Sum:
        self._as_variance(a)
        return a

    def _power(self, a: Sum, exponent: float | None) -> Sum:
        if exponent == 2:
            return _times(a, a)
        if exponent not in (0.5, -0.5, -1):
            raise _NotANorm
        if a.keys() == {_ONE, Powers(deviation=1)}:
            raise Refused("its epsilon is added to the deviation, and ONNX's norms add it to the variance")
        if len(a) != 1 or next(iter(a))._replace(deviation=0) != _ONE:
            factor, epsilon, is_centred = self._as_variance(a)
            if self.epsilon is not None and (self.epsilon, self.is_centred) != (epsilon, is_centred):
                raise _NotANorm
            self.epsilon, self.is_centred, a = epsilon, is_centred, {Powers(deviation=2): np.asarray(factor)}
        ((key, coefficient),) = a.items()
        if (power := key.deviation * exponent) % 1:
            raise _NotANorm
        return {Powers(deviation=int(power)): np.asarray(coefficient**exponent)}
