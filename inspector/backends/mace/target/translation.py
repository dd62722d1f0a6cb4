"""A step becomes a MACE net. What cannot be written is noted by node, and the rest goes on."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import onnx_ir as ir

from inspector.backends.mace.target import (
    arithmetic,  # noqa: F401 (rules)
    borders,
    cutting,  # noqa: F401 (rules)
    linear,  # noqa: F401 (rules)
    normalising,  # noqa: F401 (rules)
    reshaping,  # noqa: F401 (rules)
    resizing,  # noqa: F401 (rules)
    unary,  # noqa: F401 (rules)
)
from inspector.backends.mace.target.builder import NetBuilder, shape_of
from inspector.backends.mace.target.net import Net, View, Weight
from inspector.backends.mace.target.registry import LEGALISE, RULES
from inspector.errors import Refused
from inspector.graph.constants import Constants
from inspector.graph.functions import OWN_DOMAIN, standard_op
from inspector.graph.fused import is_fused
from inspector.graph.nodes import is_read, name_of, upstream
from inspector.graph.precision import half_of, widened
from inspector.lowering import is_channels_last
from inspector.passes.gpu.undo import without_gpu_steps

_MOST_BYTES = 2**31 - 1
_MIXED = "it stays float32 while other layers are float16, and MACE's GPU cannot pass an image from one to the other"


def translate(step: ir.Model, is_gpu: bool) -> Net:
    model = widened(without_gpu_steps(step))
    graph, constants = model.graph, Constants(model.opset_imports.get("", 1))
    b = NetBuilder(Net(is_gpu, any(map(half_of, graph))), constants)
    live, is_usually_last = upstream(graph.outputs), is_channels_last(model.opset_imports)
    nodes = [node for node in graph if node in live and not all(map(constants.is_constant, node.outputs))]
    for value in graph.inputs:
        if readers := [node for node in value.consumers() if node in live]:
            with _judging(b, readers[0]):
                borders.add_input(b, value, is_usually_last)
    for node in nodes:
        with _judging(b, node):
            _translate(b, node)
    _add_outputs(b, graph, is_usually_last)
    _check_size(b.net, nodes)
    return b.net


@contextmanager
def _judging(b: NetBuilder, node: ir.Node) -> Iterator[None]:
    b.node = node
    try:
        yield
    except Refused as refusal:
        b.net.refusals.setdefault(name_of(node), str(refusal))
    except (ValueError, IndexError, KeyError, TypeError, ZeroDivisionError) as error:
        b.net.refusals.setdefault(name_of(node), f"its inputs or attributes do not fit the op: {error}")


def _translate(b: NetBuilder, node: ir.Node) -> None:
    op = standard_op(node)
    if node.domain not in ("", OWN_DOMAIN) or op not in RULES:
        hint = f"; {LEGALISE}" if is_fused(node) else ""
        raise Refused(f"no op that is known to work in MACE computes {node.op_type}{hint}")
    for value in filter(is_read, node.outputs):
        shape_of(value)
    first = len(b.net.ops)
    made = RULES[op](b, node)
    for value, view in zip(node.outputs, [made] if isinstance(made, View) else made, strict=False):
        b.views[value] = view
        if view.tensor.holds is None:
            view.tensor.name, view.tensor.holds = name_of(value), (name_of(value), view.perm)
    if len(b.net.ops) > first:
        b.net.ops[-1].name = name_of(node)
        if b.net.is_gpu and b.net.is_half and not half_of(node):
            raise Refused(f"{_MIXED}; use half precision for every layer, or for none")


def _add_outputs(b: NetBuilder, graph: ir.Graph, is_usually_last: bool) -> None:
    """All are arranged before any is added, because arranging one may read another."""
    arranged = {}
    for value in graph.outputs:
        if (node := value.producer()) is None:
            b.net.refusals[name_of(graph[-1]) if len(graph) else ""] = f"no op computes the output {value.name}"
            continue
        with _judging(b, node):
            arranged[value] = node, borders.arrange_output(b, value, is_usually_last)
    claims = Counter(view.tensor for _, view in arranged.values())
    for value, (b.node, view) in arranged.items():
        borders.add_output(b, value, view, claims[view.tensor] > 1)


def _check_size(net: Net, nodes: list[ir.Node]) -> None:
    total, names = 0, set(map(name_of, nodes))
    for op in net.ops:
        total += sum(each.array.nbytes + 3 for each in op.inputs if isinstance(each, Weight))
        if total > _MOST_BYTES and op.name in names:
            net.refusals.setdefault(op.name, "with its weights, the net is over MACE's limit of 2 GiB")
            return
