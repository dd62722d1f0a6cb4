"""An op's inputs by slot, and its settings, which may be attributes or inputs.

`names` lists the spellings of one setting, with spaces between. An input goes before an attribute.
"""

from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.backends.paddle.format.schema import DTYPES
from inspector.errors import Refused
from inspector.graph.nodes import attribute, input_roles, rank
from inspector.lowering.context import Lowering, Size


def slot(b: Lowering, names: str) -> list[ir.Value]:
    """The tensors of the first of these slots that has any."""
    for name in names.split():
        if values := [value for role, value in zip(input_roles(b.source), b.inputs, strict=True) if role == name]:
            return values
    return []


def optional(b: Lowering, names: str) -> ir.Value | None:
    return next(iter(slot(b, names)), None)


def operand(b: Lowering, names: str) -> ir.Value:
    value = optional(b, names)
    if value is None:
        raise Refused(f"its input {names.split()[0]} is missing")
    return value


def known(b: Lowering, value: ir.Value, what: str) -> np.ndarray:
    return b.constant(b.inputs.index(value), what)


def setting(b: Lowering, names: str, default: Any = None) -> Any:
    """One number or word, which must be known now."""
    if (value := optional(b, names)) is not None:
        return known(b, value, names.split()[-1]).item()
    found = next((name for name in names.split() if name in b.source.attributes), names.split()[-1])
    return b.attr(found, default)


def number(b: Lowering, like: ir.Value, names: str, default: float | None = None) -> Any:
    """A scalar in the dtype of `like`, which may be computed at run time."""
    value = optional(b, names)
    if value is None or b.constants.is_constant(value):
        return b.like(like, setting(b, names, default))
    return b.cast(b.op("Reshape", value, []), like.dtype)


def sizes(b: Lowering, names: str) -> list[Size]:
    """Integers, of which some may be computed at run time. Empty if the op has none."""
    values = slot(b, names)
    if not values:
        listed: Any = next((attribute(b.source, name) for name in names.split() if name in b.source.attributes), [])
        return [int(each) for each in np.ravel(listed)]
    result: list[Size] = []
    for value in values:
        vector = b.as_vector(value)
        entries = b.constants.entries(vector)
        if entries is None:
            raise Refused(f"the length of its {names.split()[-1]} is unknown")
        for index, entry in enumerate(entries):
            if isinstance(entry, int | np.integer):
                result.append(int(entry))
            else:
                result.append(vector if len(entries) == 1 else b.op("Gather", vector, [index]))
    return result


def integers(b: Lowering, names: str) -> list[int]:
    found = sizes(b, names)
    fixed = [each for each in found if isinstance(each, int)]
    if len(fixed) != len(found):
        raise Refused(f"its {names.split()[-1]} is computed at run time, and ONNX needs a constant")
    return fixed


def size_vector(b: Lowering, names: str) -> ir.Value:
    values = slot(b, names)
    return b.int64(values[0]) if len(values) == 1 and rank(values[0]) == 1 else b.vector(sizes(b, names))


def dtype_setting(b: Lowering, names: str) -> ir.DataType | None:
    """ProgramDesc has a number, and PIR a name. None where the op is to keep its input's."""
    given = setting(b, names, -1)
    if given in (-1, "undefined", "Undefined(ALL_DTYPE)"):
        return None
    name = DTYPES.get(given, given)
    if name not in DTYPES.values():
        raise Refused(f"its data type {name} is not supported")
    return ir.DataType.from_numpy(np.dtype(name))


def is_channels_last(b: Lowering) -> bool:
    return setting(b, "data_layout data_format", "NCHW") in ("NHWC", "NDHWC", "NLC", "NWC")


def aligned(b: Lowering, value: ir.Value, axis: int, total: int) -> ir.Value:
    """`value` with trailing axes of size 1, so that its first axis broadcasts against `axis` of `total`."""
    count = b.rank(value)
    return b.op("Unsqueeze", value, axes=list(range(count, total - axis))) if 0 < count < total - axis else value


def per_channel(b: Lowering, value: ir.Value, x: ir.Value) -> ir.Value:
    return value if is_channels_last(b) else aligned(b, value, 1, b.rank(x))
