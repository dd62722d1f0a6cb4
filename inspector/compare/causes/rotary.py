"""A spelled-out rotary embedding that pairs its features otherwise than its own tables expect.

No RotaryEmbedding computes that, so there is no attribute to set beside the source's.
"""

from functools import partial

import numpy as np
import onnx_ir as ir

from inspector.compare.causes.fault import Fault
from inspector.compare.causes.registry import Attempts, Fix, layer_cause
from inspector.errors import Refused
from inspector.graph.boundary import tensors_by_name
from inspector.graph.builder import Builder
from inspector.graph.editor import Editor
from inspector.graph.nodes import dims, name_of
from inspector.passes.recognise_rotary import Turn, pairs_of, turns_at

_PAIRS = ("the two halves of each head", "neighbouring features")


@layer_cause()
def rotary_layout(fault: Fault) -> Attempts:
    for turn in turns_at(fault.nearby, fault.context.scope.constants):
        last, size = turn.nodes[0], 2 * len(turn.cos[1])
        is_full_width = all((dims(table) or ())[-1:] == (size,) for table, _ in (turn.cos, turn.sin))
        if is_full_width and set(turn.nodes) & set(fault.nodes) and (pair := fault.first_pair_from(last.outputs[0])):
            has, right = _PAIRS[turn.is_interleaved], _PAIRS[not turn.is_interleaved]
            sentence = f"It pairs {has}; with {right} it gives the source's result"
            fix = Fix("rotary-layout", name_of(last), sentence, partial(_pair_otherwise, turn))
            yield fault.taking_in(turn.nodes, pair), fix


def _pair_otherwise(turn: Turn, editor: Editor, last: ir.Node) -> None:
    tensors, b = tensors_by_name(editor.model.graph), Builder(editor, last)
    x, cos, sin = (tensors.get(name_of(each)) for each in (turn.x, turn.cos[0], turn.sin[0]))
    if x is None or cos is None or sin is None:
        raise Refused("a tensor that it reads has been replaced")
    pairs = pairs_of(2 * len(turn.cos[1]), not turn.is_interleaved)
    places = np.argsort(pairs.ravel())
    partners, signs = pairs[:, ::-1].ravel()[places], np.tile([-1, 1], len(pairs))[places]
    turned = b.op("Mul", b.op("Gather", x, partners, axis=3), b.op("Mul", sin, b.like(x, signs)))
    editor.stand_in(last.outputs[0], b.op("Add", b.op("Mul", x, cos), turned))
    b.take_identity(b.created[-1], last)
