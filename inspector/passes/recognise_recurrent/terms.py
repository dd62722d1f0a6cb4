"""The arithmetic of a loop's body in a normal form, so that the ways to spell one cell all look alike.

A tensor of [batch, columns] is a sum of products of factors. Cutting columns out of it cuts them out of each factor.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused

_ROUNDING = 1e-7
"""Coefficients this close are the same, as are 1 and six times a float32 sixth."""
_MAX_PRODUCTS = 256


@dataclass(frozen=True)
class Function:
    """An activation, as ONNX's recurrent ops name it."""

    name: str
    alpha: float | None = None
    beta: float | None = None


@dataclass(frozen=True, eq=False)
class Given:
    """A carried value, or this iteration's row of a sequence."""

    value: ir.Value
    width: int | None
    axis: int | None = None
    """For a sequence, its axis of time."""


@dataclass(frozen=True, eq=False)
class Projection:
    """`source` times a constant matrix."""

    source: "Sum"
    matrix: np.ndarray
    offset: int = 0
    """Where its columns start in the matrix that they were cut from."""


@dataclass(frozen=True, eq=False)
class Bias:
    vector: np.ndarray


@dataclass(frozen=True, eq=False)
class Activation:
    function: Function
    argument: "Sum"


Factor = Given | Projection | Bias | Activation
Product = tuple[Factor, ...]
Sum = dict[Product, float]
"""The coefficient of each product."""


def number(value: float) -> Sum:
    return added([((), value)])


def alone(factor: Factor) -> Sum:
    return {(factor,): 1.0}


def added(products: Iterable[tuple[Iterable[Factor], float]]) -> Sum:
    total: Sum = defaultdict(float)
    for factors, coefficient in products:
        total[tuple(sorted(factors, key=id))] += coefficient
    if len(total) > _MAX_PRODUCTS:
        raise Refused("its body has more arithmetic than a cell")
    return {product: coefficient for product, coefficient in total.items() if coefficient}


def plus(a: Sum, b: Sum, scale: float = 1.0) -> Sum:
    return added([*a.items(), *((product, scale * coefficient) for product, coefficient in b.items())])


def times(a: Sum, b: Sum) -> Sum:
    return added(((*p, *q), x * y) for p, x in a.items() for q, y in b.items())


def is_same(a: Sum, b: Sum) -> bool:
    return a.keys() == b.keys() and all(math.isclose(a[key], b[key], rel_tol=_ROUNDING) for key in a)


def only_factor(total: Sum) -> Factor | None:
    factors = factors_in(total)
    return factors[0] if len(factors) == 1 and is_same(total, alone(factors[0])) else None


def factors_in(total: Sum) -> list[Factor]:
    return list(dict.fromkeys(factor for product in total for factor in product))


def divided(total: Sum, factor: Factor) -> tuple[Sum, Sum]:
    """The quotient and the remainder."""
    places = {product: product.index(factor) for product in total if factor in product}
    quotient = added(((*product[:at], *product[at + 1 :]), total[product]) for product, at in places.items())
    return quotient, {product: coefficient for product, coefficient in total.items() if product not in places}


def width_of(total: Sum) -> int | None:
    widths = {_width(factor) for factor in factors_in(total)} - {None}
    if len(widths) > 1:
        raise Refused("its body broadcasts one column over many")
    return widths.pop() if widths else None


def _width(factor: Factor) -> int | None:
    match factor:
        case Given():
            return factor.width
        case Projection():
            return factor.matrix.shape[1]
        case Bias():
            return len(factor.vector)
    return width_of(factor.argument)


class Cutter:
    """Cuts columns out of sums. The same cut of a factor gives the same factor."""

    def __init__(self) -> None:
        self._cuts: dict[tuple[Factor, int, int], Factor] = {}

    def cut(self, total: Sum, start: int, end: int) -> Sum:
        if (start, end) == (0, width_of(total)):
            return total
        return added(([self._factor(each, start, end) for each in product], x) for product, x in total.items())

    def _factor(self, factor: Factor, start: int, end: int) -> Factor:
        key = factor, start, end
        if key not in self._cuts:
            match factor:
                case Projection():
                    self._cuts[key] = Projection(factor.source, factor.matrix[:, start:end], factor.offset + start)
                case Bias():
                    self._cuts[key] = Bias(factor.vector[start:end])
                case Activation():
                    self._cuts[key] = Activation(factor.function, self.cut(factor.argument, start, end))
                case Given():
                    raise Refused(f"its body takes {factor.value.name} apart")
        return self._cuts[key]
