"""A Loop whose body is an LSTM, a GRU or a simple cell becomes one recurrent op."""

from functools import partial

import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.editor import Scope
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import all_nodes, attribute
from inspector.passes.base import Findings, Match, Pass, counted, refuse
from inspector.passes.recognise_recurrent.layers import Layer, layer_of
from inspector.passes.recognise_recurrent.rewriting import fuse

_FIRST_OPSET = 12
"""Of those that have all the ops of the rewrite in the form that it uses."""


def find(scope: Scope) -> Findings:
    for loop in scope.nodes("Loop"):
        kinds = [kind_of(node) for node in attribute(loop, "body")]
        if any(Kind.CONVOLUTION in kind for kind in kinds):
            yield refuse(loop, "its body convolves, and ONNX's recurrent ops only multiply matrices")
        elif any(Kind.PRODUCT in kind for kind in kinds):
            try:
                yield _site(loop, scope)
            except Refused as refusal:
                yield refuse(loop, str(refusal))
            except RecursionError:
                yield refuse(loop, "its body has more arithmetic than a cell")


def _site(loop: ir.Node, scope: Scope) -> Match:
    if scope.opset < _FIRST_OPSET:
        raise Refused(f"the model's opset is older than {_FIRST_OPSET}")
    layer = layer_of(loop, scope.constants)
    return Match(list(all_nodes([loop])), _explanation(layer), partial(fuse, loop, layer))


def _explanation(layer: Layer) -> str:
    cell = layer.cell
    direction = "backward" if layer.is_backward else "forward"
    text = f"The loop is one {direction} {cell.op} of {counted(len(cell.gates[0].bias), 'unit')}."
    if len(cell.gates) > 1:
        found = ", ".join(gate.name for gate in sorted(cell.gates, key=lambda gate: gate.offset))
        shares_matrix = len({gate.offset for gate in cell.gates}) == len(cell.gates)
        order = ", ".join(gate.name for gate in cell.gates)
        text += f" Its gates{f' ({found})' if shares_matrix else ''} go in ONNX's order ({order})."
    if cell.op == "GRU":
        text += f" The reset gate acts {'after' if cell.resets_after else 'before'} the product."
    return text


PASS = Pass(
    "recognise-recurrent",
    "Recognise recurrent layers",
    "Turns a Loop whose body is an LSTM, a GRU or a simple cell into one LSTM, GRU or RNN node.",
    find,
    "Left as a Loop",
)
