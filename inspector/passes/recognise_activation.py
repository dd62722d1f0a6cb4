"""Arithmetic on one tensor that amounts to a known activation becomes that op.

The nodes are run on a range of numbers, and their result is held against each activation's, so any spelling is found.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from inspector.graph.builder import Builder
from inspector.graph.constants import Constants
from inspector.graph.editor import Editor, Scope
from inspector.graph.fused import add_op
from inspector.graph.nodes import attribute, input_of, is_float, present_inputs
from inspector.passes.base import Findings, Match, Pass, refuse
from inspector.passes.recognising import (
    ancestors,
    nodes_from,
    number,
    spread,
    take_place,
    why_not_float32,
    why_seen_inside,
)

_FAR = np.geomspace(16, 1e30, 40)  # a bound that real values seldom reach still makes it another function
_X = np.concatenate([-_FAR[::-1], np.linspace(-12, 12, 385), _FAR])
_AT_ONE = int(np.searchsorted(_X, 1))
_SAME, _NEAR = 1e-6, 2e-3
"""Constants that are rounded to float32 stay within the first. The two GELUs are 2e-4 apart."""
_MOST_ANCESTORS = 8

_erf = np.vectorize(math.erf, otypes=[float])


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -x))


_ARITHMETIC: dict[str, Callable[..., np.ndarray]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Pow": np.power,
    "Neg": np.negative,
    "Reciprocal": np.reciprocal,
    "Log": np.log,
    "Relu": lambda x: np.maximum(x, 0),
    "Softplus": lambda x: np.logaddexp(0, x),
}
_BENDS: dict[str, Callable[..., np.ndarray]] = {
    "Erf": _erf,
    "Exp": np.exp,
    "Sigmoid": _sigmoid,
    "Tanh": np.tanh,
    "Max": lambda *each: reduce(np.maximum, each),
    "Min": lambda *each: reduce(np.minimum, each),
}
_ANCHORS = (*_BENDS, "Clip", "HardSigmoid")
"""Every activation has one of these."""


class _Activation(NamedTuple):
    op_type: str
    attributes: dict[str, Any]
    title: str


with np.errstate(all="ignore"):
    _FIXED = [
        (_Activation("Gelu", {}, "the exact GELU"), _X * (1 + _erf(_X / math.sqrt(2))) / 2),
        (
            _Activation("Gelu", {"approximate": "tanh"}, "GELU in its tanh approximation"),
            _X * (1 + np.tanh(math.sqrt(2 / math.pi) * (_X + 0.044715 * _X**3))) / 2,
        ),
        (_Activation("HardSwish", {}, "HardSwish"), _X * np.clip(_X / 6 + 0.5, 0, 1)),
        (_Activation("Mish", {}, "Mish"), _X * np.tanh(np.logaddexp(0, _X))),
        (_Activation("Swish", {}, "SiLU"), _X * _sigmoid(_X)),
    ]


class _Found(NamedTuple):
    activation: _Activation
    distance: float
    root: ir.Value
    nodes: list[ir.Node]


def find(scope: Scope) -> Findings:
    claimed: set[ir.Node] = set()
    for anchor in scope.nodes(*_ANCHORS):
        if anchor in claimed or not is_float(anchor.outputs[0]):
            continue
        with np.errstate(all="ignore"):
            options = [each for each in _around(anchor, scope.constants) if claimed.isdisjoint(each.nodes)]
        if not options:
            continue
        found = max(options, key=_merit)
        nodes, title = found.nodes, found.activation.title
        claimed.update(nodes)
        if found.distance > _SAME:
            yield refuse(nodes[0], f"it is close to {title}, but off by up to {found.distance:.0e}")
        elif reason := why_not_float32(found.root) or why_seen_inside(nodes):
            yield refuse(nodes[0], reason)
        else:
            yield Match(nodes, f"These {len(nodes)} ops spell out {title}.", partial(_rewrite, found))


def _merit(found: _Found) -> tuple[bool, bool, bool, int]:
    """A HardSigmoid may be part of a HardSwish."""
    is_whole = found.activation.op_type != "HardSigmoid"
    return found.distance <= _SAME, not why_seen_inside(found.nodes), is_whole, len(found.nodes)


def _around(anchor: ir.Node, constants: Constants) -> Iterator[_Found]:
    for root in ancestors(anchor, constants, (*_ARITHMETIC, *_ANCHORS), _MOST_ANCESTORS):
        known = spread(root, _X, partial(_evaluate, constants, root))
        for end, y in known.items() if anchor.outputs[0] in known and len(known) > 2 else ():
            if len(nodes := nodes_from(root, end, known)) > 1 and anchor in nodes:
                distance, activation = min(_distances(y), key=lambda each: max(each[0], _SAME))
                if distance <= (_SAME if activation.op_type == "HardSigmoid" else _NEAR):
                    yield _Found(activation, distance, root, nodes)


def _evaluate(
    constants: Constants, root: ir.Value, node: ir.Node, known: Mapping[ir.Value, np.ndarray]
) -> Sequence[np.ndarray]:
    if node.op_type not in _ARITHMETIC and node.op_type not in _ANCHORS:
        return ()
    operands = [known[each] if each in known else number(constants, each, root) for each in present_inputs(node)]
    if any(each is None for each in operands):
        return ()
    if node.op_type == "Clip":
        low, high = constants.clip_bounds(node)
        return () if low is None or high is None else [np.clip(known[input_of(node)], low, high)]
    if node.op_type == "HardSigmoid":
        return [np.clip(attribute(node, "alpha", 0.2) * operands[0] + attribute(node, "beta", 0.5), 0, 1)]
    return [(_ARITHMETIC | _BENDS)[node.op_type](*operands)]


def _distances(y: np.ndarray) -> Iterator[tuple[float, _Activation]]:
    """To each activation, with the settings that suit best."""
    options = list(_FIXED)
    if 0.5 < y[_AT_ONE] < 1:
        alpha = float(f"{math.log(y[_AT_ONE] / (1 - y[_AT_ONE])):.7g}")
        options.append(
            (_Activation("Swish", {"alpha": alpha}, f"x · sigmoid({alpha:.4g} x)"), _X * _sigmoid(alpha * _X))
        )
    if len(ramp := np.flatnonzero((y > 0.01) & (y < 0.99))) > 2:
        alpha = (y[ramp[-1]] - y[ramp[0]]) / (_X[ramp[-1]] - _X[ramp[0]])
        beta = round(y[ramp[0]] - alpha * _X[ramp[0]], 7)
        title = f"a hard sigmoid with slope {alpha:.3g} and offset {beta:.3g}"
        options.append(
            (
                _Activation("HardSigmoid", {"alpha": float(alpha), "beta": float(beta)}, title),
                np.clip(alpha * _X + beta, 0, 1),
            )
        )
    for activation, wanted in options:
        sizes = 1 if activation.op_type == "HardSigmoid" else np.maximum(np.abs(_X), 1)
        yield float(np.nan_to_num(np.abs(y - wanted) / sizes, nan=np.inf).max()), activation


def _rewrite(found: _Found, editor: Editor) -> None:
    builder, activation = Builder(editor, found.nodes[0]), found.activation
    node = add_op(builder, activation.op_type, editor.current(found.root), **activation.attributes)
    take_place(builder, node, node.outputs[0], found.nodes, activation.title)


PASS = Pass(
    "recognise-activation",
    "Recognise activations",
    "Turns a GELU, HardSwish, HardSigmoid, SiLU or Mish that is spelled out in arithmetic into one op.",
    find,
    "Not recognised",
)
