"""Two products around a softmax become one Attention, with the reshapes that split and join the heads."""

from dataclasses import dataclass
from functools import partial

import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.builder import Builder
from inspector.graph.constants import Constants
from inspector.graph.editor import Editor, Scope
from inspector.graph.fused import add_op
from inspector.graph.fused.attention import set_guarded
from inspector.graph.nodes import is_op, rank, static_size
from inspector.graph.permutations import Perm
from inspector.passes.base import Findings, Match, Pass, counted, refuse
from inspector.passes.fuse_attention.reading import Core, core_at
from inspector.passes.fuse_attention.views import BY_HEAD, BY_POSITION, PACKED, Axes, View, views_above, views_below
from inspector.passes.recognising import take_place, why_not_float32, why_seen_inside


@dataclass(frozen=True)
class _Attention:
    """A core with the tensors that the new node reads and replaces."""

    core: Core
    inputs: tuple[View, View, View]
    result: View
    is_packed: bool
    """Whether the node takes all heads side by side on the last of three axes."""

    @property
    def scale(self) -> float:
        return self.core.scale * self.inputs[0].scale * self.inputs[1].scale

    @property
    def nodes(self) -> list[ir.Node]:
        return [*self.result.nodes[::-1], *self.core.nodes, *(node for each in self.inputs for node in each.nodes)]

    def __str__(self) -> str:
        heads, size, shared = self.inputs[0].sizes["H"], self.inputs[0].sizes["D"], self.inputs[1].sizes["H"]
        text = counted(heads, "head") if isinstance(heads, int) else "heads"
        text += f" of {size}" * isinstance(size, int)
        if isinstance(heads, int) and isinstance(shared, int) and shared != heads:
            text += f" that share {shared} of keys and values"
        return f"{text}, scale {self.scale:.3g}, {self.core.masking}"


def find(scope: Scope) -> Findings:
    for softmax in scope.nodes("Softmax"):
        try:
            if core := core_at(softmax, scope.constants):
                if reason := why_not_float32(softmax.outputs[0]) or why_seen_inside(core.nodes, _measures(core)):
                    raise Refused(reason)
                found = _widest(core, scope.constants)
                text = f"These {len(found.nodes)} ops are one attention: {found}."
                yield Match(found.nodes, text, partial(_rewrite, found))
        except Refused as refusal:
            yield refuse(softmax, str(refusal))


def _measures(core: Core) -> list[ir.Node]:
    """Keras stretches its mask to the shape of the scores, which the queries and the keys can tell too."""
    readers = (each for node in core.nodes[1:] for each in node.successors())
    return [
        each for each in readers if is_op(each, "Shape") and not each.attributes and each.graph is core.nodes[0].graph
    ]


def _widest(core: Core, constants: Constants) -> _Attention:
    """Packed if that takes the Transposes in too."""
    heads = core.queries.sizes["H"]
    for is_shared in (isinstance(heads, int), False):
        options = [
            list(views_above(core.queries, constants, True, False)),
            list(views_above(core.keys, constants, True, is_shared)),
            list(views_above(core.values, constants, False, is_shared)),
            list(views_below(core.result)),
        ]
        if options[1][-1].sizes["H"] == options[2][-1].sizes["H"]:
            break
    options = [
        [view for view in views if view.sizes["H"] == views[-1].sizes["H"] or not isinstance(view.sizes["H"], int)]
        for views in options
    ]
    _require_no_broadcast(*(views[-1] for views in options[:3]))
    packed = [[view for view in views if _can_be_packed(view)] for views in options]
    if all(packed):
        q, k, v, result = (views[-1] for views in packed)
        return _Attention(core, (q, k, v), result, True)
    if rank(core.result.value) == 3:
        q, k, v, result = ([view for view in views if sorted(view.axes) == sorted(PACKED)][-1] for views in options)
        return _Attention(core, (q, k, v), result, True)
    four = [[view for view in views if sorted(view.axes) == sorted(BY_HEAD)] for views in options]
    q, k, v, result = (max(views, key=lambda view: (view.axes == BY_HEAD, len(view.nodes))) for views in four)
    return _Attention(core, (q, k, v), result, False)


def _can_be_packed(view: View) -> bool:
    return view.axes in (PACKED, BY_POSITION) and static_size([view.sizes["H"], view.sizes["D"]]) is not None


def _require_no_broadcast(q: View, k: View, v: View) -> None:
    """Sizes that are open count as equal."""
    is_single = [[view.sizes[axis] == 1 for view in (q, k, v)] for axis in "BH"]
    if len(set(is_single[0])) > 1 or is_single[1] not in ([False] * 3, [True] * 3, [False, True, True]):
        raise Refused("its queries, keys and values are broadcast against each other")


def _perm(has: Axes, wanted: Axes) -> Perm:
    return tuple(has.index(axis) for axis in wanted)


def _operand(b: Builder, view: View, is_packed: bool) -> ir.Value:
    value = b.editor.current(view.value)
    if is_packed and view.axes == BY_POSITION:
        return b.op("Reshape", value, [0, 0, static_size([view.sizes["H"], view.sizes["D"]])])
    return b.transpose(value, _perm(view.axes, PACKED if is_packed else BY_HEAD))


def _shape_of_scores(b: Builder, found: _Attention) -> ir.Value:
    q, k, _ = found.inputs
    wanted = (
        [(q, "B"), (q, "H"), (q, "S"), (k, "S")]
        if rank(found.core.result.value) == 4
        else [(q, "B"), (q, "S"), (k, "S")]
    )
    sizes = (
        b.size(b.editor.current(view.value), view.axes.index(axis)) if axis in view.axes else [view.sizes[axis]]
        for view, axis in wanted
    )
    return b.op("Concat", *sizes, axis=0)


def _rewrite(found: _Attention, editor: Editor) -> None:
    b, core, end = Builder(editor, found.nodes[0]), found.core, found.result
    for measure in _measures(core):
        editor.stand_in(measure.outputs[0], _shape_of_scores(Builder(editor, measure), found))
    q, k, v = (_operand(b, view, found.is_packed) for view in found.inputs)
    mask = core.masking.build(b, q)
    if mask is not None and rank(core.result.value) == rank(mask) == 3:
        mask = b.once(("with heads", mask), partial(b.op, "Unsqueeze", mask, axes=[1]))
    heads = {"q_num_heads": found.inputs[0].sizes["H"], "kv_num_heads": found.inputs[1].sizes["H"]}
    settings = {"scale": found.scale, "is_causal": int(core.masking.is_causal) or None}
    node = add_op(b, "Attention", q, k, v, mask, **settings, **(heads if found.is_packed else {}))
    set_guarded(node, core.is_guarded)
    if found.is_packed and end.axes == BY_POSITION:
        result = b.op("Reshape", node.outputs[0], [0, 0, end.sizes["H"], end.sizes["D"]])
    else:
        result = b.transpose(node.outputs[0], _perm(PACKED if found.is_packed else BY_HEAD, end.axes))
    take_place(b, node, result, found.nodes, str(found))
    editor.shapes_are_stale = True


PASS = Pass(
    "fuse-attention",
    "Fuse attention",
    "Turns the products, scale, mask and softmax of an attention, and the reshapes of its heads, into one Attention.",
    find,
    "Not fused",
)
