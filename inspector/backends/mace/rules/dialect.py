"""The decorator that registers a MACE rule, and what MACE's loader does around every op."""

from collections.abc import Callable
from typing import Any, NamedTuple

import onnx_ir as ir

from inspector.backends.mace.format import TO_NCHW, TO_NHWC, DataFormat
from inspector.backends.mace.kinds import KINDS
from inspector.errors import Refused
from inspector.graph.nodes import attribute, dims, rank, shape_text
from inspector.graph.permutations import moves_no_data
from inspector.lowering.context import Lowering
from inspector.lowering.dialects import Dialect, Function, Results

DOMAIN = "mace"
DIALECT = Dialect(DOMAIN, "MACE", KINDS)


class Setting(NamedTuple):
    """What the rest of the file says about an op."""

    is_gpu: bool
    input_formats: tuple[int, ...]


def rule(ops: str, becomes: str) -> Callable[[Function], Function]:
    """The rule sees its tensors in the op's own data format, which for AUTO is NCHW."""

    def register(function: Function) -> Function:
        def lower(b: Lowering) -> Results:
            if data_format(b) not in (DataFormat.NONE, DataFormat.NHWC, DataFormat.AUTO):
                raise Refused(f"its data_format {data_format(b)} is not supported")
            b.inputs = [_received(b, *each) for each in zip(b.inputs, _setting(b).input_formats, strict=True)]
            made = function(b)
            results = [made] if isinstance(made, ir.Value) else made
            return [each and _given(b, each, output) for each, output in zip(results, b.source.outputs, strict=True)]

        DIALECT.rule(ops, becomes)(lower)
        return function

    return register


def _setting(b: Lowering) -> Setting:
    return b.source.meta["setting"]


def _received(b: Lowering, value: ir.Value, theirs: int) -> ir.Value:
    ours = data_format(b)
    if rank(value) != 4 or value.is_initializer():
        return value
    if is_gpu(b) and {ours, theirs} == {DataFormat.NONE, DataFormat.AUTO}:
        is_reshape = b.source.op_type == "Reshape" and ours == DataFormat.NONE
        if not (is_reshape and moves_no_data(b.shape(value), TO_NHWC)):
            raise Refused(f"the layout of {value.name} depends on the device that MACE picks for each op")
    is_nhwc = DataFormat.NHWC in (ours, theirs) and ours != DataFormat.AUTO and theirs != DataFormat.NONE
    return b.transpose(value, TO_NHWC) if is_nhwc else value


def _given(b: Lowering, result: ir.Value, output: ir.Value) -> ir.Value:
    if data_format(b) == DataFormat.NHWC and b.rank(result) == 4:
        result = b.transpose(result, TO_NCHW)
    declared = dims(output)
    if declared is None and is_gpu(b):
        raise Refused("it has no output_shape, which the GPU needs")
    if declared is not None and declared != dims(result):
        raise Refused(f"it computes {shape_text(dims(result))}, and its output_shape says {shape_text(declared)}")
    return result


def is_gpu(b: Lowering) -> bool:
    return _setting(b).is_gpu


def argument(b: Lowering, name: str, default: Any) -> Any:
    """MACE aborts on a number or text that is not in the field of its type, which is the default's."""
    value = attribute(b.source, name, default)
    if type(value) is not type(default):
        raise Refused(f"its argument {name} is not of type {type(default).__name__}")
    return value


def listed(b: Lowering, name: str, kind: type = int) -> list[Any]:
    values = attribute(b.source, name, ())
    if not isinstance(values, list | tuple) or any(type(each) is not kind for each in values):
        raise Refused(f"its argument {name} is not a list of {kind.__name__}")
    return list(values)


def data_format(b: Lowering) -> int:
    return argument(b, "data_format", 0)


def image_of(b: Lowering) -> ir.Value:
    if data_format(b) != DataFormat.AUTO or b.rank(b.inputs[0]) != 4:
        raise Refused("it needs a 4-D input and the data format AUTO")
    return b.inputs[0]


def speaks_nhwc(b: Lowering, axes: int) -> bool:
    """Whether the op's arguments are NHWC, while its tensors are NCHW."""
    is_translated, is_auto = bool(argument(b, "has_data_format", 0)), data_format(b) == DataFormat.AUTO
    if axes == 4 and is_translated != is_auto and (is_translated or is_gpu(b)):
        raise Refused("its has_data_format does not agree with its data_format")
    return axes == 4 and is_translated


def axis_of(b: Lowering, axis: int) -> int:
    count = b.rank(b.inputs[0])
    if not -count <= axis < count:
        raise Refused(f"its axis is {axis}, and its input has {count} axes")
    return TO_NHWC[axis] if speaks_nhwc(b, count) else axis % count
