"""A Pad becomes the padding of the convolution or pool that reads it, where that gives the same numbers.

Conv pads with zeros. MaxPool ignores its padding, which equals zeros only if the input is never negative.
AveragePool leaves its padding out of the average unless `count_include_pad` is set.
"""

import math
from functools import partial

import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.constants import Constants
from inspector.graph.editor import Editor, Scope
from inspector.graph.nodes import attribute, input_of, is_op, is_read, optional_input, produced_by
from inspector.graph.origins import add_sources
from inspector.passes.base import Findings, Match, Pass, refuse


def find(scope: Scope) -> Findings:
    for pad in scope.nodes("Pad"):
        fused = {}
        for reader, index in pad.outputs[0].uses():
            if index == 0 and is_op(reader, "Conv", "MaxPool", "AveragePool"):
                try:
                    fused[reader] = _merged_pads(scope.constants, pad, reader)
                except Refused as refusal:
                    yield refuse(pad, str(refusal))
        if fused:
            explanation = f"It becomes the padding of {' and '.join(str(reader.name) for reader in fused)}."
            yield Match([pad, *fused], explanation, partial(_fuse, pad, fused))


def _merged_pads(constants: Constants, pad: ir.Node, reader: ir.Node) -> list[int]:
    amounts, given = constants.pad_amounts(pad), optional_input(pad, 2)
    fill = attribute(pad, "value", 0.0) if given is None else constants.scalar(given)
    if (mode := attribute(pad, "mode", "constant")) != "constant":
        raise Refused(f"it pads in {mode} mode, which {reader.name} cannot")
    if amounts is None or fill is None:
        raise Refused("its amounts or its value are computed at run time")
    if min(amounts) < 0:
        raise Refused(f"a negative amount crops, which {reader.name} cannot")
    half = len(amounts) // 2
    if any(amounts[:2] + amounts[half : half + 2]):
        raise Refused("it pads the batch or the channels")
    if attribute(reader, "auto_pad", "NOTSET") not in ("NOTSET", "VALID"):
        raise Refused(f"{reader.name} works out its own padding from its input's size")
    added = amounts[2:half] + amounts[half + 2 :]
    own = attribute(reader, "pads") or [0] * len(added)
    total = [a + b for a, b in zip(added, own, strict=True)]
    if reader.op_type == "MaxPool":
        if fill != -math.inf and not (fill == 0 and _is_never_negative(constants, input_of(pad))):
            raise Refused(f"it pads with {fill:g}, which can be the maximum, and {reader.name} ignores its own padding")
    elif fill != 0:
        raise Refused(f"it pads with {fill:g}, and {reader.name} pads with 0")
    if reader.op_type != "Conv":
        _check_pool(reader, any(own), total)
    return total


def _check_pool(pool: ir.Node, has_own_padding: bool, total: list[int]) -> None:
    if pool.op_type == "AveragePool" and has_own_padding and not attribute(pool, "count_include_pad", 0):
        raise Refused(f"its zeros count in the average, and the padding of {pool.name} does not")
    if attribute(pool, "ceil_mode", 0) or set(attribute(pool, "dilations", ())) - {1}:
        raise Refused(f"{pool.name} rounds up or is dilated, so a window could lie in the padding alone")
    if any(amount >= size for amount, size in zip(total, [*attribute(pool, "kernel_shape")] * 2, strict=True)):
        raise Refused(f"it is as wide as the window of {pool.name}")
    if any(map(is_read, pool.outputs[1:])):
        raise Refused(f"the indices that {pool.name} returns would shift")


def _is_never_negative(constants: Constants, value: ir.Value) -> bool:
    if clip := produced_by(value, "Clip"):
        return all(bound is not None and bound >= 0 for bound in constants.clip_bounds(clip))
    return produced_by(value, "Relu", "Sigmoid", "Abs") is not None


def _fuse(pad: ir.Node, fused: dict[ir.Node, list[int]], editor: Editor) -> None:
    for reader, pads in fused.items():
        editor.set_attributes(reader, pads=pads, auto_pad=None)
        if reader.op_type == "AveragePool":
            editor.set_attributes(reader, count_include_pad=1)
        editor.set_input(reader, 0, input_of(pad))
        add_sources(reader, pad)


PASS = Pass(
    "fuse-padding",
    "Fuse padding",
    "Moves Pad into convolutions and pools, where the numbers allow it.",
    find,
    "Not fused",
)
