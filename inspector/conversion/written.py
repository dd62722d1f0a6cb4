"""What the user of a written model must know to call it: its size, its opset, and its inputs and outputs."""

from collections import deque
from dataclasses import dataclass
from typing import Literal

import onnx_ir as ir

from inspector.backends.target import Target, Written
from inspector.graph.functions import OWN_DOMAIN
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import attribute, dims, name_of, rank, shape_text, type_text
from inspector.graph.origins import ends_of
from inspector.graph.permutations import inverse, permute

_AXES = {3: "NCW", 4: "NCHW", 5: "NCDHW"}
_MIXES_AXES = Kind.RESHAPE | Kind.PRODUCT | Kind.BLOCK | Kind.LOOKUP | Kind.MEASURE


@dataclass(frozen=True)
class End:
    """An input or an output, as the file has it."""

    side: Literal["Input", "Output"]
    name: str
    dtype: str
    shape: str
    layout: str | None
    """None where nothing in the model tells."""

    def __str__(self) -> str:
        return f"{self.side} {self.name}: " + ", ".join(filter(None, (self.dtype, self.shape, self.layout)))


@dataclass(frozen=True)
class Facts:
    """About one written model."""

    size: int
    """In bytes, of all its files."""
    opset: int | None
    ends: tuple[End, ...]


def facts_of(model: ir.Model, target: Target, written: Written, opset: int | None, is_channels_last: bool) -> Facts:
    """While the draft is alone in its folder. `is_channels_last` is the habit of the source's framework."""
    folder = written.path.parent if target.suffix else written.path
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    graph, claims = model.graph, ends_of(model.graph)

    def end(side: Literal["Input", "Output"], value: ir.Value) -> End:
        name, shape, layout = name_of(value), dims(value), _layout(value)
        origin = (claims.inputs | claims.outputs).get(name)
        if layout is None and is_channels_last and origin and rank(value) == 4:
            layout = permute("NHWC", origin.axes) if origin.axes else tuple("NHWC")
        held = {each: stored for each, stored in written.origins.items() if stored.tensor == name}
        if held:
            name = name if name in held else next(iter(held))
            stored = held[name]
            if stored.shape is not None:
                shape, layout = stored.shape, None
            elif shape and stored.axes and len(shape) == len(stored.axes):
                shape, layout = permute(shape, stored.axes), layout and permute(layout, stored.axes)
        size = "unknown shape" if shape is None else shape_text(shape)
        return End(side, name, type_text(value), size, "".join(layout) if layout else None)

    ends = (*(end("Input", each) for each in graph.inputs), *(end("Output", each) for each in graph.outputs))
    return Facts(size, opset or model.opset_imports.get("") if target.opsets else None, ends)


def _layout(end: ir.Value) -> tuple[str, ...] | None:
    """From the nearest convolution or pool, whose layout ONNX fixes, through ops that keep or permute the axes."""
    count = rank(end) or 0
    if count not in _AXES:
        return None
    pending, visited = deque([(end, tuple(range(count)))]), set[ir.Node]()
    while pending:
        value, axes = pending.popleft()  # for each axis of this tensor, the end's axis
        for node in [each for each in (value.producer(), *value.consumers()) if each and each not in visited]:
            visited.add(node)
            kind, is_reader = kind_of(node), node is not value.producer()
            if node.domain not in ("", OWN_DOMAIN) or kind & _MIXES_AXES:
                continue
            if kind & (Kind.CONVOLUTION | Kind.POOL):
                if not is_reader or node.inputs[0] is value:
                    return permute(_AXES[count], inverse(axes))
                continue
            onward = axes
            if Kind.TRANSPOSE in kind:
                perm = tuple(attribute(node, "perm", range(count)[::-1]))
                if sorted(perm) != list(range(count)):
                    continue
                onward = permute(axes, perm if is_reader else inverse(perm))
            others = node.outputs if is_reader else node.inputs
            pending += [(each, onward) for each in others if each and rank(each) == count and not each.is_initializer()]
    return None
