"""If and Case."""

import contextlib
from collections.abc import Sequence

import onnx_ir as ir

from inspector.backends.tensorflow.calls import body_named
from inspector.backends.tensorflow.lists import Listed, list_result, listed
from inspector.backends.tensorflow.rules.dialect import rule
from inspector.errors import Refused
from inspector.graph.nodes import element_type
from inspector.lowering.bodies import Body, inlined
from inspector.lowering.context import Lowering


@rule("If StatelessIf", "If")
def branch(b: Lowering) -> list[ir.Value | None]:
    bodies = [body_named(b.editor, b.attr(name)) for name in ("then_branch", "else_branch")]
    condition = b.inputs[0]
    if element_type(condition) != ir.DataType.BOOL or condition.shape is not None:
        is_scalar = b.rank(condition) == 0  # any other tensor is true unless it is empty
        condition = b.cast(condition if is_scalar else b.op("Size", condition), ir.DataType.BOOL)
    return _choose(b, [condition], bodies)


@rule("Case StatelessCase", "nested If")
def case(b: Lowering) -> list[ir.Value | None]:
    bodies = [body_named(b.editor, name) for name in b.attr("branches")]
    index = b.inputs[0]  # one that is out of range takes the last branch
    return _choose(b, [b.op("Equal", index, b.like(index, each)) for each in range(len(bodies) - 1)], bodies)


def _choose(b: Lowering, conditions: Sequence[ir.Value], bodies: Sequence[ir.Graph]) -> list[ir.Value | None]:
    wanted = [index for index in range(len(b.source.outputs)) if b.wants(index)]
    results: list[ir.Value | None] = [None] * len(b.source.outputs)
    if wanted:
        for index, value in zip(wanted, _first_true(b, b, conditions, bodies, wanted), strict=True):
            results[index] = list_result(b, b.op("Identity", value), listed(value), index)
    return results


def _first_true(
    outer: Lowering, b: Lowering, conditions: Sequence[ir.Value], bodies: Sequence[ir.Graph], wanted: list[int]
) -> list[ir.Value]:
    """The results of the first body whose condition holds, or else of the last. `b` is where they are built."""
    arguments = outer.inputs[1:]
    known = b.constants.scalar(conditions[0]) if conditions else True
    if known:  # the other branches need not even fit these shapes
        results = inlined(b, bodies[0], arguments)
        return [results[index] for index in wanted]
    if known is not None:
        return _first_true(outer, b, conditions[1:], bodies[1:], wanted)
    with contextlib.ExitStack() as attempts:
        graphs, sides = [], []
        for position in (0, 1):
            body = attempts.enter_context(Body(outer, bodies[position]).attempt())
            if position and len(bodies) > 2:
                sides.append(_first_true(outer, body.b, conditions[1:], bodies[1:], wanted))
            else:
                results = body.copy(bodies[position], arguments)
                body.hold([results[index] for index in wanted])
                body.lower()
                sides.append(body.held)
            graphs.append(body.close(sides[-1]))
        if any(one.type != other.type for one, other in zip(*sides, strict=True)):
            raise Refused("its branches return different dtypes")
        node = b.node("If", conditions[0], outputs=len(wanted), then_branch=graphs[0], else_branch=graphs[1])
    for output, value in zip(node.outputs, sides[0], strict=True):
        output.meta["list"] = listed(value) and Listed()
    return list(node.outputs)
