"""What all ATen rules share.

A rule takes the op's arguments by their names in its schema, with `x` for `self` or `input`. An argument that a rule
does not take is refused, so none is ignored by mistake.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import onnx_ir as ir

from inspector.backends.pytorch.kinds import COPIES, KINDS
from inspector.errors import Refused
from inspector.graph.nodes import attribute, dims, element_type, input_roles, is_read, present_inputs
from inspector.graph.shapes import set_shape
from inspector.lowering.context import Lowering, Size
from inspector.lowering.dialects import Dialect, Results

DOMAIN = "aten"
F = TypeVar("F", bound=Callable[..., Results])
Number = ir.Value | float
Integer = ir.Value | int
Axes = int | Sequence[int] | None

_RENAMED = {"self": "x", "input": "x", "a": "x", "b": "other", "min": "low", "max": "high"}
_IN_THE_RESULT = ("in_place", "dtype", "half_to_float")
_REASONS = {
    "while_loop scan map_impl": "of PyTorch's control flow, only cond converts",
    "wrap_with_autocast": "it runs under autocast. Export the model without that",
    "complex polar view_as_complex view_as_real stft istft fft_fft fft_rfft fft_irfft": "ONNX has no complex numbers",
}


def _is_copy(node: ir.Node) -> bool:
    return node.op_type in COPIES.split() and not attribute(node, "train") and not any(map(is_read, node.outputs[1:]))


DIALECT = Dialect(DOMAIN, "PyTorch", KINDS, is_identity=_is_copy, reasons=_REASONS)
FUNCTIONS: dict[str, Callable[..., Results]] = {}
"""The rules as they are written, for those that build on another."""


def rule(ops: str, becomes: str, tolerance: float | None = None) -> Callable[[F], F]:
    def register(function: F) -> F:
        FUNCTIONS.update(dict.fromkeys(ops.split(), function))
        DIALECT.rule(ops, becomes, tolerance)(functools.partial(_lower, function))
        return function

    return register


def _lower(function: Callable[..., Results], b: Lowering) -> Results:
    lowered = called(function, b, _arguments(b.source))
    results = [lowered] if isinstance(lowered, ir.Value) else list(lowered)[: len(b.source.outputs)]
    results = [
        result and b.cast(result, element_type(output))
        for result, output in zip(results, b.source.outputs, strict=False)
    ]
    for result, output in zip(results, b.source.outputs, strict=False):
        if result is not None and result.producer() in b.created and (told := dims(output)) is not None:
            found = dims(result) or told  # PyTorch knows the sizes that ONNX loses track of
            set_shape(
                result,
                [
                    own if isinstance(own, int) or str(size)[0] == "?" != own[0] else size
                    for own, size in zip(found, told, strict=True)
                ],
            )
    return results


def called(function: Callable[..., Results], b: Lowering, arguments: dict[str, Any]) -> Results:
    signature = _signature(function)
    given = {
        name: each for name, each in arguments.items() if name in signature.parameters or name not in _IN_THE_RESULT
    }
    try:
        signature.bind(b, **given)
    except TypeError as error:
        raise Refused(f"this form of it has no rule: {error}") from error
    try:
        return function(b, **given)
    except (TypeError, AttributeError, ZeroDivisionError) as error:
        raise Refused(f"an argument is computed at run time, or is of a kind that has no rule: {error}") from error


_signature = functools.cache(inspect.signature)


def _arguments(node: ir.Node) -> dict[str, Any]:
    given = {
        name: list(attr.value) if isinstance(attr.value, tuple) else attr.value
        for name, attr in node.attributes.items()
    }
    arguments: dict[str, Any] = {}
    for role, value in (given | dict(zip(input_roles(node), present_inputs(node), strict=True))).items():
        name, _, place = role.removesuffix("]").partition("[")
        if place:
            items = arguments.setdefault(name, [])
            items += [None] * (int(place) + 1 - len(items))
            items[int(place)] = value
        else:
            arguments[_RENAMED.get(name, name)] = value
    return arguments


def result_type(b: Lowering) -> ir.DataType:
    if (dtype := element_type(b.source.outputs[0])) is None:
        raise Refused("the type of its result is unknown")
    return dtype


def typed(b: Lowering, operand: Number, dtype: ir.DataType | None = None) -> ir.Value:
    """A tensor or a number in this type, which is by default the result's."""
    dtype = dtype or result_type(b)
    if isinstance(operand, ir.Value):
        return b.cast(operand, dtype)
    with np.errstate(over="ignore"):
        return b.weight(np.asarray(operand).astype(dtype.numpy()), f"{b.source.name}/value")


def size_of(b: Lowering, size: Integer) -> Size:
    known = b.constants.scalar(size) if isinstance(size, ir.Value) else size
    return b.as_vector(size) if known is None and isinstance(size, ir.Value) else int(known)


def vector(b: Lowering, sizes: Sequence[Integer]) -> ir.Value:
    return b.vector([size_of(b, size) for size in sizes])


def axis_of(b: Lowering, x: ir.Value, dim: int) -> int:
    return dim % max(b.rank(x), 1)


def axes_of(b: Lowering, x: ir.Value, dim: Axes) -> list[int]:
    """None and an empty list mean all."""
    listed = [dim] if isinstance(dim, int) else dim or range(b.rank(x))
    return [axis_of(b, x, each) for each in listed] if b.rank(x) else []


def per_axis(setting: int | Sequence[int], count: int) -> list[int]:
    listed = [setting] if isinstance(setting, int) else list(setting)
    if not all(isinstance(each, int) for each in listed):
        raise Refused("its window is computed at run time")
    return listed * count if len(listed) == 1 else listed


def in_a_batch(b: Lowering, x: ir.Value, rank: int, layer: Callable[[ir.Value], ir.Value]) -> ir.Value:
    """PyTorch's layers also take a single sample, with no axis for the batch."""
    return layer(x) if b.rank(x) == rank else b.op("Squeeze", layer(b.op("Unsqueeze", x, axes=[0])), axes=[0])
