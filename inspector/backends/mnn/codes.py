"""The ranges of an int8 model.

A recent file lists each tensor's. An older one has int8 ops, and gives a scale only where floats meet codes. Between
two such convolutions the scale is lost, since the first one's factor has it built in. The source's weights tell it.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import onnx_ir as ir

from inspector.backends.base import Stages
from inspector.backends.mnn.format.kernels import kernel_of, kernel_shape, weight_name
from inspector.backends.mnn.format.net import Net, Op
from inspector.backends.mnn.format.tables import Table
from inspector.backends.wiring import Wiring
from inspector.graph.editor import Editor
from inspector.graph.external import readable
from inspector.graph.formats import Format, format_of, integer_rounding, set_format, set_rounding
from inspector.graph.nodes import present_inputs
from inspector.graph.onnx_ops import names

_INT8 = np.dtype(np.int8)
_CONVOLUTIONS = ("ConvInt8", "DepthwiseConvInt8")
_MOVES = names("ConvertTensor ExpandDims Flatten Permute Reshape Squeeze Transpose Unsqueeze")


def formats_of(net: Net) -> dict[str, Format] | None:
    """None if some op computes in integers in a way that a float twin cannot follow."""
    described = ((net.tensors[each["index"]], each["range"]) for each in net.root["described"])
    scales = {name: (np.array([each["scale"]]), each["zero"]) for name, each in described if each and each["scale"]}
    for op in net.ops:
        if "Int8" in op.type or "Quantize" in op.type:
            if op.settings is None or (found := _scales_at(op, op.settings)) is None:
                return None
            scales |= found
    in_codes = coded_tensors(net)
    for op in (op for op in net.ops if "Int8" not in op.type and op.inputs and op.inputs[0] in in_codes):
        if op.type not in _MOVES and op.type not in ("Shape", "Rank", "Size"):
            return None
        if op.type in _MOVES and op.inputs[0] in scales:
            scales[op.outputs[0]] = scales[op.inputs[0]]
    if any(not np.allclose(scale, scale[0], 1e-4, 0) or not 0 < scale[0] < np.inf for scale, _ in scales.values()):
        return None
    return {name: Format(_INT8, name, np.array(scale[0], np.float32), zero) for name, (scale, zero) in scales.items()}


def coded_tensors(net: Net) -> set[str]:
    """The results of int8 ops, also once they have been moved about."""
    found = set[str]()
    for op in net.ops:
        if ("Int8" in op.type and op.type != "Int8ToFloat") or (op.type in _MOVES and found & set(op.inputs[:1])):
            found.update(op.outputs)
    return found


def _scales_at(op: Op, settings: Table) -> dict[str, tuple[np.ndarray, float]] | None:
    with np.errstate(divide="ignore"):
        if op.type == "FloatToInt8":
            return {op.outputs[0]: (1 / settings["tensorScale"], settings["zeroPoint"])}
        if op.type == "Int8ToFloat":
            return {op.inputs[0]: (settings["tensorScale"], settings["zeroPoint"])}
        if op.type == "EltwiseInt8":
            first, second, result = (settings[each]["tensorScale"] for each in ("first", "second", "result"))
            return {op.inputs[0]: (first, 0), op.inputs[1]: (second, 0), op.outputs[0]: (1 / result, 0)}
    if op.type not in _CONVOLUTIONS or (codes := settings["codes"]) is None:
        return None
    if kernel_of(op):
        return {op.outputs[0]: (np.array([settings["packed"]["output_scale"]]), codes["outputZeroPoint"])}
    return {} if codes["scale"].size and not codes["zeroPoint"] and not codes["outputZeroPoint"] else None


def coded_weights(op: Op, wiring: Wiring) -> dict[str, ir.Value]:
    """An old int8 convolution's kernel and bias, with the scales that turn the input's codes into the result's."""
    if op.type not in _CONVOLUTIONS or op.settings is None:
        return {}
    codes = op.settings["codes"]
    arrays = {"weight": codes["weight"].reshape(kernel_shape(op)), "bias": codes["bias"]}
    weights = {role: wiring.weight(weight_name(op, role), array) for role, array in arrays.items()}
    for role, value in weights.items():
        set_format(value, Format(arrays[role].dtype, None, codes["scale"].reshape(len(arrays[role]))))
    return weights


def learn_scales(editor: Editor, stages: Stages) -> None:
    """Gives the weights of an old file's int8 convolutions their real scales, and their results a range."""
    kernels: list[np.ndarray] | None = None
    for node in (
        node
        for node in editor.model.graph
        if any(map(format_of, present_inputs(node)[1:2])) and node.op_type in _CONVOLUTIONS
    ):
        (x, weight, bias), y = present_inputs(node), node.outputs[0]
        given, own = format_of(x), format_of(weight)
        assert own and own.scale is not None and weight.const_value is not None
        step_in = 1.0 if given is None or given.scale is None else float(given.scale)
        if (held := format_of(y)) is None or held.scale is None:
            kernels = _kernels_of(stages()) if kernels is None else kernels
            factor = _factor_to(kernels, own.decoded(weight.const_value.numpy()))
            set_format(y, held := Format(_INT8, y.name, np.array(step_in * factor, np.float32)))
        assert held.scale is not None
        set_format(weight, replace(own, scale=own.scale * held.scale / np.float32(step_in)))
        set_format(bias, Format(np.dtype(np.int32), None, own.scale * held.scale))
        set_rounding(node, integer_rounding(8))  # the scales came from rounded weights, and are as inexact as those


def _kernels_of(stages: Iterable[ir.Model]) -> list[np.ndarray]:
    tensors = {id(each): each for model in stages for each in model.graph.initializers.tensors()}
    return [
        readable(each).numpy() for each in tensors.values() if each.dtype == ir.DataType.FLOAT and len(each.shape) > 1
    ]


def _factor_to(kernels: list[np.ndarray], weight: np.ndarray) -> float:
    """From the source's kernel whose channels' sizes are most nearly in one ratio to these.

    Sizes stay the same if a kernel is flipped or transposed, so that fault is still seen at its own layer.
    """
    sizes, least, factor = np.linalg.norm(weight.reshape(len(weight), -1), axis=1), np.inf, 1.0
    for kernel in (each for each in kernels if each.size == weight.size):
        for rows in (kernel, kernel.T) if kernel.ndim == 2 else (kernel,):
            own = np.linalg.norm(rows.reshape(len(weight), -1), axis=1)
            logs = np.log(own[is_used] / sizes[is_used]) if (is_used := (own > 0) & (sizes > 0)).any() else None
            if logs is not None and (spread := np.mean(np.abs(logs - np.median(logs)))) < least:
                least, factor = spread, float(np.exp(np.median(logs)))
    return factor
