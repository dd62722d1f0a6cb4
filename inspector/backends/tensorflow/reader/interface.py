"""A GraphDef does not say where it starts and ends, so we work that out."""

import re
from functools import partial

import onnx_ir as ir

from inspector.backends.base import FeedShapes
from inspector.backends.tensorflow.reader.conditionals import gather_conditionals
from inspector.backends.tensorflow.rules.types import DTYPES
from inspector.graph.boundary import drop_nodes, start_at
from inspector.graph.nodes import attribute, dependencies, dims, name_of, optional_input, upstream
from inspector.graph.shapes import set_shape, set_type
from inspector.lowering import rule_for

_HOUSEKEEPING = re.compile(
    r"NoOp|Assert|PrintV2|Save.*|Restore.*|MergeV2Checkpoints|ShardedFilename|Assign.*|(Resource)?(Sparse)?Apply.*"
    r"|VarIsInitializedOp|IsVariableInitialized|InitializeTable.*|LookupTableImport.*|MakeIterator|.*Summary.*"
    r"|(Ref)?NextIteration"
)
_NEVER_AN_OUTPUT = ("Placeholder", "PlaceholderWithDefault", "Const", "Switch", "Exit", "LoopCond", "While")
_ONE_USEFUL_OUTPUT = ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", "Merge")
_KEEPS_CHANNELS = ("Identity", "Cast", "Relu", "Neg", "Abs")
_KERNEL_RANKS = {"Conv2D": 4, "DepthwiseConv2dNative": 4, "Conv3D": 5}


def choose_outputs(graph: ir.Graph) -> list[ir.Value]:
    """The unread results that depend on a placeholder, leaving out savers, initialisers, asserts and training."""
    fed: set[ir.Node | None] = set()
    housekeeping: set[ir.Node | None] = set()
    ends = []
    for node in graph:
        producers = [value.producer() for value in dependencies(node)]
        if node.op_type == "Placeholder" or not fed.isdisjoint(producers):
            fed.add(node)
        if _HOUSEKEEPING.fullmatch(node.op_type) or not housekeeping.isdisjoint(producers):
            housekeeping.add(node)
        elif _is_an_end(node):
            ends.append(node)
    chosen = [node for node in ends if node in fed] or ends
    return [value for node in chosen for value in node.outputs[: 1 if node.op_type in _ONE_USEFUL_OUTPUT else None]]


def _is_an_end(node: ir.Node) -> bool:
    if any("Summary" not in reader.op_type for reader in node.successors()):
        return False
    before = [each.op_type for each in node.predecessors()]
    is_unused_pivot = node.op_type == "Identity" and before == ["Switch"]
    guards_an_assert = "AssertGuard" in name_of(node)
    return node.op_type not in _NEVER_AN_OUTPUT and not is_unused_pivot and not guards_an_assert


def settle_inputs(graph: ir.Graph, feed_shapes: FeedShapes) -> None:
    """The placeholders that the outputs need become inputs. Their rank comes from the feed if the file lacks it."""
    live = upstream(graph.outputs)
    placeholders = [node for node in graph if node.op_type == "Placeholder" and node in live]
    for node in placeholders:
        start_at(graph, node.outputs[0])
    drop_nodes(graph, placeholders)
    gather_conditionals(graph, partial(_is_fed, set(graph.inputs)))
    for value in graph.outputs:
        _guess_type(value)
    for value in graph.inputs:
        name = name_of(value)
        fed = feed_shapes.get(name, feed_shapes.get(name.removesuffix(":0")))
        if value.shape is None or (dims(value) == () and fed):  # old files write an unknown shape as a scalar's
            _guess_shape(value, fed)


def _is_fed(inputs: set[ir.Value], predicate: ir.Value) -> bool:
    """A branch on a constant is for `prune`, so that its layers are compared one by one."""
    return predicate in inputs or any(not inputs.isdisjoint(dependencies(node)) for node in upstream([predicate]))


def _guess_type(output: ir.Value) -> None:
    """An exported output needs a dtype even if an unsupported op makes it. Lowering corrects the others."""
    node = output.producer()
    if node is not None and output.type is None and (node.op_type == "Identity" or rule_for(node) is None):
        names = (attribute(node, key) for key in ("out_type", "output_type", "dtype", "Tout", "T"))
        set_type(output, next((DTYPES[name] for name in names if isinstance(name, str) and name in DTYPES), None))


def _guess_shape(value: ir.Value, fed: tuple[int, ...] | None) -> None:
    """Sizes stay dynamic, but for the channels that a convolution needs."""
    shape: list[int | None] | None = None if fed is None else [None] * len(fed)
    pending = [value]
    while pending:
        for reader, index in pending.pop().uses():
            if reader.op_type in _KEEPS_CHANNELS:
                pending.append(reader.outputs[0])
            elif reader.op_type in _KERNEL_RANKS and index == 0:
                shape = shape or [None] * _KERNEL_RANKS[reader.op_type]
                axis = 1 if attribute(reader, "data_format", "").startswith("NC") else -1
                shape[axis] = fed[axis] if fed else _kernel_channels(optional_input(reader, 1))
    set_shape(value, shape)


def _kernel_channels(kernel: ir.Value | None) -> int | None:
    while kernel is not None and (node := kernel.producer()) is not None and node.op_type == "Identity":
        kernel = optional_input(node, 0)
    shape = None if kernel is None else dims(kernel)
    return shape[-2] if shape and len(shape) > 1 and isinstance(shape[-2], int) else None
