"""What is done to the scores between the product and the softmax, as one scale and one mask."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph import kernels
from inspector.graph.builder import Builder
from inspector.graph.constants import Constants
from inspector.graph.nodes import attribute, dims, input_of, optional_input, present_inputs, produced_by, rank
from inspector.graph.onnx_ops import COMPARISONS, RESHAPES, names

SWAMPS_SCORES = -1e9
"""Adding this to a score is as good as replacing the score by it."""
_ELEMENTWISE = COMPARISONS | names("Add And Cast Mul Neg Not Or Sub Where")
_MOST_STEPS = 12


class Term(NamedTuple):
    """A tensor that is added to the scores or, with `fill`, a condition on which they are kept."""

    value: ir.Value
    factor: float = 1.0
    fill: float | None = None
    is_negated: bool = False


@dataclass(frozen=True)
class Masking:
    """The terms in the order in which they are applied."""

    terms: tuple[Term, ...]
    is_causal: bool = False

    @classmethod
    def of(cls, terms: list[Term], scores: ir.Value, constants: Constants) -> "Masking":
        """Without those that change nothing, and with `is_causal` for one that hides just the later keys."""
        if weak := [term.fill for term in terms if term.fill is not None and term.fill > SWAMPS_SCORES]:
            raise Refused(f"masked scores are set to {weak[0]:g}, and ONNX's Attention can only add to them")
        sides = {term: _added(term, scores, constants) for term in terms}
        terms = [term for term in terms if sides[term] != (0, 0)]
        for term in terms:
            below, above = sides[term] or (None, 0)
            # Beside another mask, a finite number counts in a row that is masked throughout.
            if below == 0 and (above == -math.inf or (above <= SWAMPS_SCORES and len(terms) == 1)):
                return cls(tuple(each for each in terms if each is not term), True)
        return cls(tuple(terms))

    @property
    def is_boolean(self) -> bool:
        return [term.fill for term in self.terms] == [-math.inf]

    def __str__(self) -> str:
        mask = ["boolean mask" if self.is_boolean else "additive mask"] if self.terms else []
        return ", ".join(["causal"] * self.is_causal + mask) or "no mask"

    def build(self, b: Builder, like: ir.Value) -> ir.Value | None:
        terms = tuple(term._replace(value=b.editor.current(term.value)) for term in self.terms)
        return b.once(terms, partial(replace(self, terms=terms)._build, b, like)) if terms else None

    def _build(self, b: Builder, like: ir.Value) -> ir.Value:
        """The terms, applied to scores of zero."""
        mask: Any = None
        for value, factor, fill, is_negated in self.terms:
            if self.is_boolean:
                mask = b.op("Not", value) if is_negated else value
            elif fill is None:
                added = value if factor == 1 else b.op("Mul", value, b.like(like, factor))
                mask = added if mask is None else b.op("Add", mask, added)
            else:
                arms = [b.like(like, 0) if mask is None else mask, b.like(like, fill)]
                mask = b.op("Where", value, *arms[:: -1 if is_negated else 1])
        return mask


def _added(term: Term, scores: ir.Value, constants: Constants) -> tuple[float, float] | None:
    """What a term adds on and below the diagonal, and above it, if that is one number each."""
    if (sides := _sides(term.value, scores, constants, _MOST_STEPS)) is None:
        return None
    below, above = sides * term.factor if term.fill is None else np.where(sides != term.is_negated, 0, term.fill)
    return float(below), float(above)


def _sides(value: ir.Value, scores: ir.Value, constants: Constants, steps: int) -> np.ndarray | None:
    """By its ops, and not by trying some lengths: a sliding window looks causal at any that is shorter."""
    node = value.producer()
    if node is None or not steps or node.domain:
        return _constant_sides(constants.get(value), scores)
    op, further = node.op_type, partial(_sides, scores=scores, constants=constants, steps=steps - 1)
    if op == "ConstantOfShape":
        return np.repeat(attribute(node, "value").numpy() if "value" in node.attributes else np.float32(0), 2)
    if (
        op in COMPARISONS
        and (places := [_counts_along(each, constants) for each in present_inputs(node)]).count(None) == 0
    ):
        by_op = {
            ("LessOrEqual", -1, -2): True,
            ("GreaterOrEqual", -2, -1): True,
            ("Greater", -1, -2): False,
            ("Less", -2, -1): False,
        }
        return None if (is_below := by_op.get((op, *places))) is None else np.array([is_below, not is_below])  # type: ignore[arg-type]
    if op in _ELEMENTWISE:
        operands = [further(each) for each in present_inputs(node)]
        return None if any(each is None for each in operands) else kernels.evaluate(node, operands, constants.opset)[0]
    if op not in ("Trilu", "Expand", *RESHAPES) or (sides := further(input_of(node))) is None:
        return _constant_sides(constants.get(value), scores)
    if op == "Trilu":
        is_upper, given = attribute(node, "upper", 1), optional_input(node, 1)
        is_on_diagonal = (0 if given is None else constants.scalar(given)) == is_upper
        return np.where([not is_upper, is_upper], sides, sides.dtype.type(0)) if is_on_diagonal else None
    keeps_axes = op == "Expand" or (dims(input_of(node)) or ())[-2:] == (dims(value) or ("?",))[-2:]
    return sides if keeps_axes or sides[0] == sides[1] else None


def _constant_sides(numbers: np.ndarray | None, scores: ir.Value) -> np.ndarray | None:
    if numbers is None or not numbers.size:
        return None
    if (numbers == numbers.flat[0]).all():
        return np.repeat(numbers.flat[0], 2)
    if numbers.shape[-2:] != (dims(scores) or ())[-2:]:
        return None
    sides = numbers.ravel()[[0, numbers.shape[-1] - 1]]
    return sides if (numbers == np.where(np.tri(numbers.shape[-2], numbers.shape[-1]), *sides)).all() else None


def _counts_along(value: ir.Value, constants: Constants) -> int | None:
    """The axis, from the end, along which a tensor is 0, 1, 2 and so on."""
    axes = [axis - (rank(value) or 0) for axis, size in enumerate(dims(value) or ()) if size != 1]
    while node := produced_by(value, *RESHAPES):
        value = input_of(node)
    counter = produced_by(value, "Range")
    is_count = counter is not None and [constants.scalar(counter.inputs[index]) for index in (0, 2)] == [0, 1]
    return axes[0] if is_count and len(axes) == 1 else None
