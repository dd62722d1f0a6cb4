"""Adds MACE ops for one node at a time, and gets each operand into the layout that its op needs."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector.backends.mace.format import ONNX_FRAMEWORK, TO_NHWC, DataFormat
from inspector.backends.mace.target.net import Net, Op, Shape, Tensor, View, Weight
from inspector.errors import Refused
from inspector.graph.constants import Constants
from inspector.graph.nodes import element_type, name_of, static_shape, type_text
from inspector.graph.permutations import Perm, inverse, moves_no_data, permute
from inspector.graph.precision import LARGEST_HALF, half_of

Frame = tuple[int | None, ...]
"""Which axis of a value lies along N, H, W and C. None stands for a new axis of size 1."""

CHANNEL = 3
_TRANSLATING = ("Activation", "Concat", "Eltwise", "Pad", "Reduce", "Softmax", "Split")


def shape_of(value: ir.Value) -> Shape:
    shape = static_shape(value)
    if element_type(value) != ir.DataType.FLOAT:
        raise Refused(f"{value.name} is {type_text(value)}, and only float32 is written for MACE")
    if shape is None or 0 in shape:
        raise Refused(f"{value.name} is empty or has no fixed shape; MACE needs one, which --input can give")
    return shape


def framed(shape: Sequence[int], frame: Frame) -> Shape:
    return tuple(1 if axis is None else shape[axis] for axis in frame)


def order_in(frame: Frame) -> Perm:
    """The transpose that brings an image's axes into the value's order."""
    return tuple(sorted(range(4), key=lambda place: -1 if (axis := frame[place]) is None else axis))


class NetBuilder:
    """Collects MACE ops and weights as a step's nodes are translated."""

    def __init__(self, net: Net, constants: Constants) -> None:
        self.net, self.constants = net, constants
        self.node: ir.Node
        self.views: dict[ir.Value, View] = {}
        self._arranged: dict[tuple[View, Shape], Tensor] = {}

    def emit(
        self,
        op: str,
        inputs: Sequence[Tensor | Weight | None],
        shapes: Sequence[Shape],
        data_format: DataFormat = DataFormat.AUTO,
        **arguments: Any,
    ) -> list[Tensor]:
        """An argument's Python type picks its field. Those that are None are left out."""
        name = f"{self.node.name}/{op}"
        outputs = [Tensor(name, tuple(shape), data_format, is_alias=op == "Reshape") for shape in shapes]
        translates = 1 if op in _TRANSLATING and data_format == DataFormat.AUTO else None
        common = {"framework_type": ONNX_FRAMEWORK, "data_format": data_format, "has_data_format": translates}
        given = {key: value for key, value in (common | arguments).items() if value is not None}
        self.net.ops.append(Op(name, op, [each for each in inputs if each], outputs, given))
        return outputs

    def op(self, op: str, inputs: Sequence[Tensor | Weight | None], shape: Shape, **arguments: Any) -> Tensor:
        return self.emit(op, inputs, [shape], **arguments)[0]

    def constant(self, value: ir.Value | None, what: str) -> np.ndarray:
        array = self.constants.get(value)
        if array is None:
            raise Refused(f"its {what} is quantised or computed at run time, and MACE needs a constant")
        return array

    def weight(self, array: np.ndarray, role: str) -> Weight:
        """It stays a view of the step's array where it can, so that asking for problems copies little."""
        if array.dtype.kind == "f":
            is_half = half_of(self.node) is not None and np.abs(array).max() <= LARGEST_HALF
            array = array.astype(np.float16 if is_half else np.float32, copy=False)
        return Weight(f"{self.node.name}/{role}", array)

    def view(self, value: ir.Value) -> View:
        shape = shape_of(value)
        if self.constants.is_constant(value):
            raise Refused(f"{value.name} is a constant, and MACE needs a computed tensor there")
        if value not in self.views:  # its node was refused, and this one is still to be judged
            self.views[value] = View.of(Tensor(name_of(value), shape, DataFormat.NHWC))
        return self.views[value]

    def frame(self, value: ir.Value, wanted: Mapping[int, int] | None = None, holding: Sequence[int] = ()) -> Frame:
        """Best the one that the value already has. `wanted` puts axes in places, and those in `holding` need one."""
        shape, view, wanted = shape_of(value), self.view(value), wanted or {}
        needed = {axis for axis, size in enumerate(shape) if size > 1}.union(holding, wanted.values())
        if len(needed) > 4:
            raise Refused(f"{value.name} has more than the four axes that MACE's ops take")
        frame = _frame_of(view, shape)
        if frame and needed <= set(frame) and all(frame[place] == axis for place, axis in wanted.items()):
            return frame
        free = sorted((set(range(4)) if len(shape) == 4 else needed) - set(wanted.values()))
        spare = iter([*[None] * (4 - len(wanted) - len(free)), *free])
        return tuple(wanted[place] if place in wanted else next(spare) for place in range(4))

    def image(self, value: ir.Value, frame: Frame = TO_NHWC, shape: Shape | None = None) -> Tensor:
        """The value, first reshaped to `shape`, as an image."""
        sizes, order = framed(shape or shape_of(value), frame), order_in(frame)
        return self.arranged(self.transposed(self.view(value), permute(sizes, order), inverse(order)), sizes)

    def plain(self, value: ir.Value, shape: Shape) -> Tensor:
        return self.arranged(self.view(value), shape)

    def transposed(self, view: View, shape: Shape, perm: Sequence[int]) -> View:
        """The view of what `view` gives, reshaped to `shape` and transposed."""
        if moves_no_data(shape, perm):
            return view
        places = _places(view, shape)
        if places is None:
            shape, perm = _merged(shape, perm)
            if len(shape) > 4:
                return self._transposed_in_steps(view, shape, perm)
            return View(self.arranged(view, shape), tuple(perm))
        moved = iter(places[axis] for axis in perm if shape[axis] > 1)
        return View(view.tensor, tuple(next(moved) if view.tensor.shape[each] > 1 else each for each in view.perm))

    def _transposed_in_steps(self, view: View, shape: Shape, perm: Sequence[int]) -> View:
        """MACE transposes four axes at most, which is enough to bring any one axis forward."""
        order = list(range(len(shape)))
        for place, axis in enumerate(perm):
            moved = [*order[:place], axis, *(each for each in order[place:] if each != axis)]
            view, order = self.transposed(view, permute(shape, order), [order.index(each) for each in moved]), moved
        return view

    def arranged(self, view: View, shape: Shape) -> Tensor:
        """Writes the Transpose and the Reshape that a view stands for."""
        if (view, shape) not in self._arranged:
            tensor, turned = view.tensor, permute(view.tensor.shape, view.perm)
            if not moves_no_data(tensor.shape, view.perm):
                tensor = self.op("Transpose", [tensor], turned, data_format=_described(turned), dims=list(view.perm))
            self._arranged[view, shape] = tensor if tensor.shape == shape else self.reshaped(tensor, shape)
        return self._arranged[view, shape]

    def reshaped(self, tensor: Tensor, shape: Shape) -> Tensor:
        if len(shape) == 2 and self.net.is_gpu and not tensor.lies_as_described:
            # The GPU would keep a matrix as an image, on which its Eltwise aborts. Three axes go to the CPU.
            tensor = self.reshaped(tensor, (1, *shape))
        data_format = _described(shape) if tensor.lies_as_described else DataFormat.NHWC
        # With TensorFlow's framework_type, the GPU too moves the elements in NHWC order.
        return self.op("Reshape", [tensor], shape, data_format=data_format, dim=list(shape), framework_type=0)


def _described(shape: Shape) -> DataFormat:
    return DataFormat.NHWC if len(shape) == 4 else DataFormat.NONE


def _places(view: View, shape: Shape) -> dict[int, int] | None:
    """The tensor's axis for each axis of `shape` that is longer than 1, if the reshape leaves those whole."""
    theirs = [axis for axis in view.perm if view.tensor.shape[axis] > 1]
    ours = [axis for axis, size in enumerate(shape) if size > 1]
    return dict(zip(ours, theirs, strict=True)) if permute(shape, ours) == permute(view.tensor.shape, theirs) else None


def _frame_of(view: View, shape: Shape) -> Frame | None:
    if len(view.perm) != 4 or (places := _places(view, shape)) is None:
        return None
    if permute(view.tensor.shape, view.perm) == shape:
        return inverse(view.perm)
    axes = {place: axis for axis, place in places.items()}
    return tuple(map(axes.get, range(4)))


def _merged(shape: Shape, perm: Sequence[int]) -> tuple[Shape, Perm]:
    """The same transpose with the fewest axes: none of size 1, and neighbours that move together as one."""
    kept = [axis for axis, size in enumerate(shape) if size > 1]
    runs: list[list[int]] = []
    for axis in (axis for axis in perm if shape[axis] > 1):
        if runs and kept.index(axis) == kept.index(runs[-1][-1]) + 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    in_order = sorted(runs)
    return tuple(math.prod(permute(shape, run)) for run in in_order), tuple(map(in_order.index, runs))
