"""torch.cond."""

import contextlib
from collections.abc import Sequence

import onnx_ir as ir

from inspector.backends.pytorch.rules.dialect import DIALECT
from inspector.lowering.bodies import Body, inlined
from inspector.lowering.context import Lowering


@DIALECT.rule("cond", "If")
def branch(b: Lowering) -> Sequence[ir.Value]:
    bodies, (condition, *operands), count = (
        [b.attr("then_branch"), b.attr("else_branch")],
        b.inputs,
        len(b.source.outputs),
    )
    if (known := b.constants.scalar(condition)) is not None:
        return inlined(b, bodies[not known], operands)
    with contextlib.ExitStack() as attempts:
        graphs = []
        for source in bodies:
            body = attempts.enter_context(Body(b, source).attempt())
            body.hold(body.copy(source, operands))
            body.lower()
            graphs.append(body.close(body.held))
        return b.node(
            "If", b.cast(condition, ir.DataType.BOOL), outputs=count, then_branch=graphs[0], else_branch=graphs[1]
        ).outputs
