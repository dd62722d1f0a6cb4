"""SpaceToBatchND, a convolution and BatchToSpaceND are one dilated convolution.

Its dilation is the block shape, and its padding is what SpaceToBatchND adds less what BatchToSpaceND crops.
"""

import itertools
from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.backends.tensorflow.evaluation import evaluate
from inspector.backends.tensorflow.rules.types import DOMAIN
from inspector.errors import Refused
from inspector.graph.editor import Editor, Scope
from inspector.graph.nodes import attribute, input_of, is_op, name_of, present_inputs, why_shared
from inspector.graph.origins import add_sources, set_origin
from inspector.passes.base import Findings, Match, Pass, refuse

_CONVOLUTIONS = ("Conv2D", "Conv3D", "DepthwiseConv2dNative")
_BATCH_NORMS = ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
_PER_PIXEL = ("BiasAdd", "BiasAddV1", "Elu", "Identity", "LeakyRelu", "Relu", "Relu6", "Sigmoid", "Tanh", *_BATCH_NORMS)
_ARITHMETIC = ("Add", "AddV2", "Mul", "Sub")

Values = dict[str, np.ndarray]


def find(scope: Scope) -> Findings:
    chains = [chain for end in scope.nodes("BatchToSpaceND", domain=DOMAIN) if (chain := _chain_to(end))]
    settings = [value for chain in chains for node in chain for value in _settings(node)]
    values = evaluate(scope.model, map(name_of, settings)) if chains else {}
    for chain in chains:
        conv = next(node for node in chain if node.op_type in _CONVOLUTIONS)
        try:
            _check_between(chain, conv, values)
            dilations, pads = _geometry(chain, conv, values)
        except Refused as refusal:
            yield refuse(conv, str(refusal))
            continue
        explanation = f"The blocks around it amount to dilation {'×'.join(map(str, dilations[1:-1]))}."
        yield Match([conv, *chain], explanation, partial(_fuse, chain, conv, dilations, pads))


def _settings(node: ir.Node) -> list[ir.Value]:
    return [] if node.op_type in _CONVOLUTIONS else present_inputs(node)[1:]


def _chain_to(end: ir.Node) -> list[ir.Node] | None:
    """From SpaceToBatchND to `end`, if one convolution lies between."""
    chain = [end]
    while (node := input_of(chain[0]).producer()) is not None:
        chain.insert(0, node)
        if is_op(node, "SpaceToBatchND", domain=DOMAIN):
            return chain if sum(each.op_type in _CONVOLUTIONS for each in chain) == 1 else None
        if not is_op(node, *_CONVOLUTIONS, *_PER_PIXEL, *_ARITHMETIC, "ExpandDims", "Squeeze", domain=DOMAIN):
            break
    return None


def _check_between(chain: list[ir.Node], conv: ir.Node, values: Values) -> None:
    for node, reader in itertools.pairwise(chain[1:]):
        if reason := why_shared(node.outputs[0], reader):
            raise Refused(reason)
        if chain.index(node) < chain.index(conv) and node.op_type not in ("ExpandDims", "Identity"):
            raise Refused(f"{node.name} ahead of it would change the padding's zeros")
        if node.op_type in _BATCH_NORMS and attribute(node, "is_training", 1):
            raise Refused(f"{node.name} takes its statistics from the rearranged batch")
        if attribute(node, "data_format", "NHWC").startswith("NC"):
            raise Refused(f"{node.name} is channels-first")
        operand = values.get(name_of(input_of(node, 1))) if node.op_type in _ARITHMETIC else np.zeros(())
        if operand is None or any(size != 1 for size in operand.shape[:-1]):
            raise Refused(f"{node.name} does not treat all pixels alike")
    is_plain = {*attribute(conv, "strides"), *attribute(conv, "dilations", ())} == {1}
    if not is_plain or attribute(conv, "padding") != "VALID":
        raise Refused("it has a stride, a dilation or padding of its own")


def _geometry(chain: list[ir.Node], conv: ir.Node, values: Values) -> tuple[list[int], list[list[int]]]:
    """Dilations and padding for every axis of the convolution."""
    names = [name_of(value) for node in (chain[0], chain[-1]) for value in _settings(node)]
    if not all(name in values for name in names):
        raise Refused("its padding is computed at run time")
    block, added, other_block, cropped = (values[name] for name in names)
    if not np.array_equal(block, other_block) or (added < cropped).any():
        raise Refused("BatchToSpaceND does not simply undo SpaceToBatchND")
    dilations, pads = [1, *block.tolist(), 1], [[0, 0], *(added - cropped).tolist(), [0, 0]]
    rank = len(attribute(conv, "strides"))
    expands, squeezes = ([node for node in chain if node.op_type == op] for op in ("ExpandDims", "Squeeze"))
    if len(expands) == len(squeezes) == 1:  # a 1-D convolution, run as a 2-D one
        added_axis = values.get(name_of(input_of(expands[0], 1)), np.zeros(())).item() % rank
        is_undone = [axis % rank for axis in attribute(squeezes[0], "squeeze_dims", ())] == [added_axis]
        if is_undone and 0 < added_axis < rank - 1:
            dilations.insert(added_axis, 1)
            pads.insert(added_axis, [0, 0])
    if len(dilations) != rank or len(expands) + len(squeezes) != 2 * (rank - 2 - len(block)):
        raise Refused("its blocks do not cover exactly its spatial axes")
    return dilations, pads


def _fuse(chain: list[ir.Node], conv: ir.Node, dilations: list[int], pads: list[list[int]], editor: Editor) -> None:
    first, *inner, last = chain
    editor.set_attributes(conv, dilations=dilations)
    if np.any(pads):
        editor.set_attributes(conv, padding="EXPLICIT", explicit_paddings=np.ravel(pads).tolist())
    editor.set_input(inner[0], 0, input_of(first))
    for node in inner:
        set_origin(node.outputs[0], None)
        node.outputs[0].shape = None
    add_sources(conv, first, last)
    editor.stand_in(last.outputs[0], inner[-1].outputs[0])


PASS = Pass(
    "fuse-atrous",
    "Fuse atrous",
    "Turns SpaceToBatchND, a convolution and BatchToSpaceND into one dilated convolution.",
    find,
    "Not fused",
)
