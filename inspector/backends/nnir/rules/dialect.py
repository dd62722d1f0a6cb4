"""The decorator that registers an NNIR rule, and how a rule reads a node."""

from collections.abc import Callable, Collection
from typing import Any

import onnx_ir as ir

from inspector.backends.nnir.format import DEFAULTS, as_generated
from inspector.backends.nnir.kinds import KINDS
from inspector.errors import Refused
from inspector.graph.nodes import dims, shape_text, static_size
from inspector.lowering.context import Lowering
from inspector.lowering.dialects import Dialect, Function, Results

DOMAIN = "nnir"

DIALECT = Dialect(
    DOMAIN,
    "NNIR",
    KINDS,
    reasons={
        "min max clamp": "the code that MIVisionX generates for it does not compile",
        "div squeeze unsqueeze shape constant": "MIVisionX's generator refuses it",
        "argmax": "MIVisionX's generator does not pass its axis on",
    },
)


def rule(ops: str, becomes: str, inputs: Collection[int] = (1,)) -> Callable[[Function], Function]:
    """The generator infers nothing, so a result must have the shape that the file declares."""

    def register(lower: Function) -> Function:
        def checked(b: Lowering) -> Results:
            if len(b.inputs) not in inputs:
                raise Refused(f"it has {len(b.inputs)} inputs, and takes {' or '.join(map(str, inputs))}")
            lowered = lower(b)
            results = [lowered] if isinstance(lowered, ir.Value) else lowered
            for output, result in zip(b.source.outputs, results, strict=True):
                shape = None if result is None else dims(result)
                if static_size(shape) is not None and shape != dims(output):
                    raise Refused(f"it gives {shape_text(shape)}, and {output.name} is {shape_text(dims(output))}")
            return results

        return DIALECT.rule(ops, becomes)(checked)

    return register


def setting(b: Lowering, name: str) -> Any:
    return b.attr(name, DEFAULTS[name])


def printed(b: Lowering, name: str) -> float:
    """A float as it reaches the generated code."""
    return as_generated(setting(b, name))


def sizes(b: Lowering, index: int = 0) -> list[int]:
    return b.static_shape(b.inputs[index], "input")


def image(b: Lowering, index: int = 0) -> list[int]:
    """The shape of an input that the kernel wants in four axes."""
    shape = sizes(b, index)
    if len(shape) != 4:
        raise Refused(f"it needs 4 axes, and {b.inputs[index].name} has {len(shape)}")
    return shape


def declared(b: Lowering) -> list[int]:
    return b.static_shape(b.source.outputs[0], "output")


def reshaped(b: Lowering, value: ir.Value, shape: list[int]) -> ir.Value:
    if static_size(dims(value)) != static_size(shape):
        raise Refused(f"{value.name} is {shape_text(dims(value))}, which does not fit {shape_text(shape)}")
    if value.const_value is not None:
        return b.weight(value.const_value.numpy().reshape(shape), f"{b.source.name}/{value.name}")
    return value if dims(value) == tuple(shape) else b.op("Reshape", value, shape)
