"""While becomes Loop.

A value that the body hands on unchanged is read from outside, so weights stay constants. A list that gets one item in
each iteration becomes a scan output. A condition that only compares counters with fixed limits becomes a trip count.
"""

import functools
from dataclasses import dataclass
from typing import Literal

import onnx_ir as ir

from inspector.backends.tensorflow.calls import body_named, passed_on
from inspector.backends.tensorflow.lists import JOINS, WRITES, Listed, blank, blank_length, list_result, listed, mark
from inspector.backends.tensorflow.rules.dialect import rule
from inspector.backends.tensorflow.rules.types import DOMAIN
from inspector.errors import Refused
from inspector.graph.builder import Operand
from inspector.graph.loops import conjuncts, counts_up, plain_index, size_in, uncopied
from inspector.graph.nodes import Dim, dims, element_type, input_of, is_op, present_inputs, produced_by, rank
from inspector.graph.shapes import set_shape, set_type
from inspector.lowering.bodies import Body, inlined
from inspector.lowering.context import INT64_MAX, Lowering

_SIZE_ARITHMETIC = (
    "Add",
    "Cast",
    "Gather",
    "Identity",
    "Max",
    "Min",
    "Mul",
    "Shape",
    "Size",
    "Slice",
    "Squeeze",
    "Sub",
)


@dataclass
class _Variable:
    """A value that the loop changes."""

    position: int
    initial: ir.Value
    shape: list[Dim | None] | None
    """What is supposed to hold in every iteration."""
    before: ir.Value
    after: ir.Value
    role: Literal["carried", "stacked", "last", "joined"] = "carried"
    """With any role but the first, it is a list and `after` is its new item."""

    @property
    def is_blank(self) -> bool:
        return listed(self.initial) == Listed(is_blank=True)


@rule("While StatelessWhile", "Loop")
def loop(b: Lowering) -> list[ir.Value | None]:
    source, test = (body_named(b.editor, b.attr(name)) for name in ("body", "cond"))
    if not len(source.inputs) == len(source.outputs) == len(b.inputs) or len(test.outputs) != 1:
        raise Refused("its body does not fit its inputs")
    variables = [
        _Variable(position, value, _loose(value), value, value)
        for position, value in enumerate(b.inputs)
        if passed_on(source.outputs[position]) is not source.inputs[position]
    ]
    if not variables:
        raise Refused("it changes nothing, so it never ends or never starts")
    if untyped := [each.initial for each in variables if each.initial.type is None]:
        raise Refused(f"the dtype of {untyped[0].name} is unknown")
    while True:  # rules build on the shapes that they see, so a body is lowered again if one of them does not last
        with Body(b, source).attempt() as body:
            condition, limits = _lower_body(b, body, test, variables)
            widened = [_widen(each) for each in variables]
            if not any(widened):
                return _build(b, body, test, variables, condition, limits)
        body.discard()
        for each in variables:
            _shape_blank(b, each)


def _loose(value: ir.Value) -> list[Dim | None] | None:
    shape = dims(value)
    return None if shape is None else [None if size == "?" else size for size in shape]


def _lower_body(
    b: Lowering, body: Body, test: ir.Graph, variables: list[_Variable]
) -> tuple[ir.Value, list[tuple[ir.Value, _Variable]] | None]:
    """Returns whether to go on, and the counters' limits if they alone decide that."""
    arguments = list(b.inputs)
    for each in variables:
        each.before = arguments[each.position] = body.value_like(body.source.inputs[each.position])
        each.before.type, each.role = each.initial.type, "carried"
        set_shape(each.before, each.shape)
        mark(each.before, listed(each.initial) and Listed())
    results = body.copy(body.source, arguments)
    body.hold([*(results[each.position] for each in variables), *body.copy(test, results)])
    writes = {write: each for each, after in zip(variables, body.held, strict=False) if (write := _write(each, after))}
    body.lower(but=writes)
    for each, after in zip(variables, body.held, strict=False):
        each.after = after
    limits = _limits(b, body, variables)
    for write, each in writes.items():
        _choose_role(b, each, write, variables, limits)
    body.lower(but=[write for write, each in writes.items() if each.role != "carried"])
    for each, after in zip(variables, body.held, strict=False):
        each.after = after if each.role == "carried" else each.after
    return body.held[-1], limits


def _write(variable: _Variable, after: ir.Value) -> ir.Node | None:
    """The write that is all that the loop does with a blank list."""
    node = produced_by(after, *WRITES, domain=DOMAIN)
    if node is None or not variable.is_blank or len(after.uses()) != 1:
        return None
    is_alone = [use.node for use in variable.before.uses()] == [node]
    return node if is_alone and node.inputs[WRITES[node.op_type][0]] is variable.before else None


def _limits(b: Lowering, body: Body, variables: list[_Variable]) -> list[tuple[ir.Value, _Variable]] | None:
    counters = {uncopied(each.after): each for each in variables if counts_up(each.before, each.after, b.constants)}
    inner, limits = {each.before for each in variables}, []
    for condition in conjuncts(body.held[-1]):
        less = produced_by(condition, "Less")
        if less is None or (counter := counters.get(uncopied(input_of(less)))) is None:
            return None
        limit = uncopied(input_of(less, 1))
        if dims(limit) != () or not _is_fixed(b, body, limit, inner):
            return None
        limits.append((limit, counter))
    return limits


def _is_fixed(b: Lowering, body: Body, value: ir.Value, carried: set[ir.Value]) -> bool:
    """Whether it can be worked out before the loop."""
    if b.constants.get(value) is not None or not (value.graph is body.graph or value in carried):
        return True
    node = produced_by(value, *_SIZE_ARITHMETIC)
    return node is not None and all(_is_fixed(b, body, each, carried) for each in present_inputs(node))


def _before_loop(b: Lowering, body: Body, value: ir.Value | None) -> Operand:
    """A value that `_is_fixed`, outside the body."""
    if value is None or value.graph is not body.graph:
        return value
    if (known := b.constants.get(value)) is not None:
        return b.weight(known, f"{b.source.name}/limit")
    node = value.producer()
    assert node is not None
    attributes = {name: attr.value for name, attr in node.attributes.items()}
    return b.op(node.op_type, *(_before_loop(b, body, each) for each in node.inputs), **attributes)


def _runs(b: Lowering, length: ir.Value, limits: list[tuple[ir.Value, _Variable]] | None) -> bool:
    """Whether the loop surely has this many iterations."""
    size = size_in(length, b.constants)
    return limits is not None and all(
        size_in(limit, b.constants) == size and b.constants.scalar(counter.initial) == 0 for limit, counter in limits
    )


def _choose_role(
    b: Lowering,
    variable: _Variable,
    write: ir.Node,
    variables: list[_Variable],
    limits: list[tuple[ir.Value, _Variable]] | None,
) -> None:
    _, index, item = (input_of(write, position) for position in WRITES[write.op_type])
    length, known = blank_length(variable.initial), b.constants.scalar
    counters = [each for each in variables if counts_up(each.before, each.after, b.constants)]
    if any(each.before is plain_index(index) and known(each.initial) == 0 for each in counters):
        readers = b.source.outputs[variable.position].consumers()
        is_only_joined = bool(readers) and all(is_op(each, *JOINS, domain=DOMAIN) for each in readers)
        is_full = known(length) == 0 or _runs(b, length, limits)
        variable.role = "joined" if is_only_joined and is_full and rank(item) else "stacked"
    elif known(index) == 0 and known(length) == 1:
        variable.role = "last"
    if variable.role != "carried":
        variable.after = item


def _widen(variable: _Variable) -> bool:
    """Give up what an iteration does not keep of the supposed shape. Returns whether there was any."""
    old, new = variable.shape, dims(variable.after)
    if variable.role != "carried" or old is None:
        return False
    if new is None or len(new) != len(old):
        variable.shape = None
    else:
        variable.shape = [size if size == other else None for size, other in zip(old, new, strict=True)]
    return variable.shape != old


def _shape_blank(b: Lowering, variable: _Variable) -> None:
    """A blank list starts with the rank that its items turn out to have, so that the rank lasts."""
    shape, dtype = dims(variable.after), element_type(variable.initial)
    is_first_guess = variable.initial is b.inputs[variable.position]
    if variable.role == "carried" and variable.is_blank and is_first_guess and shape and dtype:
        variable.initial = blank(b, blank_length(variable.initial), shape[1:], dtype)
        variable.shape = _loose(variable.initial)


def _build(
    b: Lowering,
    body: Body,
    test: ir.Graph,
    variables: list[_Variable],
    condition: ir.Value,
    limits: list[tuple[ir.Value, _Variable]] | None,
) -> list[ir.Value | None]:
    iteration, goes_on = (_scalar_input(body, *each) for each in (("iteration", "INT64"), ("condition", "BOOL")))
    starts = {each.position: _join(b, body, each) for each in variables if each.role == "joined"}
    carried = [each for each in variables if each.role in ("carried", "joined")]
    scanned = [each for each in variables if each.role in ("stacked", "last")]
    if limits is None:
        count, first = None, _truth(b, inlined(b, test, b.inputs)[0])
    else:
        count, first = _trip_count(b, body, limits), None
    body.graph.inputs.extend([iteration, goes_on, *(each.before for each in carried)])
    ends = [_truth(body.b, condition) if limits is None else goes_on, *(each.after for each in (*carried, *scanned))]
    graph = body.close(ends)
    initial = [starts.get(each.position, each.initial) for each in carried]
    outputs = b.node("Loop", count, first, *initial, outputs=len(variables), body=graph).outputs
    results: list[ir.Value | None] = list(b.inputs)
    for each, output in zip(carried, outputs, strict=False):
        set_shape(output, each.shape)
        results[each.position] = mark(output, listed(each.initial) and Listed(is_joined=each.role == "joined"))
    for each, output in zip(scanned, outputs[len(carried) :], strict=True):
        results[each.position] = mark(_rows(b, each, output, limits), Listed())
    return [
        list_result(b, value, listed(value), position) if value is not None and b.wants(position) else None
        for position, value in enumerate(results[: len(b.source.outputs)])
    ]


def _scalar_input(body: Body, name: str, dtype: str) -> ir.Value:
    value = ir.Value(name=body.editor.value_names.claim(f"{body.owner.name}/{name}"), shape=ir.Shape([]))
    set_type(value, ir.DataType[dtype])
    return value


def _truth(b: Lowering, condition: ir.Value) -> ir.Value:
    if rank(condition):
        raise Refused("its condition is not a scalar")
    return b.cast(condition, ir.DataType.BOOL)


def _trip_count(b: Lowering, body: Body, limits: list[tuple[ir.Value, _Variable]]) -> ir.Value:
    counts = {}
    for limit, counter in limits:
        key, start = size_in(limit, b.constants), b.constants.scalar(counter.initial)
        count = b.int64(_before_loop(b, body, limit))
        counts[key, counter.position if start != 0 else None] = (
            count if start == 0 else b.op("Sub", count, b.int64(counter.initial))
        )
    return functools.reduce(lambda least, count: b.op("Min", least, count), counts.values())


def _join(b: Lowering, body: Body, variable: _Variable) -> ir.Value:
    """Carry the items as one tensor that grows. Returns how it starts."""
    item, rest = variable.after, body.b.shape(variable.after)[1:]
    variable.shape = [None, *(size if isinstance(size, int) else None for size in rest)]
    so_far = variable.before
    set_shape(so_far, variable.shape)
    if None in variable.shape[1:]:
        target = body.b.op("Concat", body.b.op("Shape", so_far, end=1), body.b.op("Shape", item, start=1), axis=0)
        so_far = body.b.op("Reshape", so_far, target, allowzero=1)
    variable.after = body.b.op("Concat", so_far, item, axis=0)
    return b.op("Expand", b.like(item, 0), [size or 0 for size in variable.shape])


def _rows(
    b: Lowering, variable: _Variable, scan: ir.Value, limits: list[tuple[ir.Value, _Variable]] | None
) -> ir.Value:
    """The list that a scan output amounts to. Items that no iteration wrote are zeros."""
    length, item = blank_length(variable.initial), dims(variable.after)
    is_full = variable.role == "stacked" and _runs(b, length, limits)
    size = size_in(length, b.constants)
    set_shape(scan, None if item is None else [size if is_full and isinstance(size, Dim) else None, *item])
    if is_full or size == 0:
        return scan
    if variable.role == "last":
        scan = b.op("Slice", scan, [-1], [INT64_MAX], [0])
    missing = b.op("Max", b.op("Sub", b.as_vector(length), b.op("Shape", scan, end=1)), 0)
    none = b.op("Mul", b.op("Shape", scan), 0) if item is None else b.vector([0] * (len(item) + 1))
    rows = b.op("Pad", scan, b.op("Concat", none, missing, b.op("Slice", none, [1], [INT64_MAX]), axis=0))
    set_shape(rows, None if item is None else [1 if variable.role == "last" else None, *item])
    return rows
