"""A model's inputs and outputs. MACE describes those with four axes as NHWC."""

import onnx_ir as ir

from inspector.backends.mace.format import TO_NCHW, TO_NHWC, DataFormat, Eltwise
from inspector.backends.mace.target.builder import NetBuilder, shape_of
from inspector.backends.mace.target.net import Tensor, View
from inspector.errors import Refused
from inspector.graph.nodes import attribute, is_op, name_of, rank
from inspector.graph.onnx_ops import CONVOLUTIONS, POOLS
from inspector.graph.permutations import permute


def add_input(b: NetBuilder, value: ir.Value, is_usually_last: bool) -> None:
    shape = shape_of(value)
    if not shape:
        raise Refused(f"the input {value.name} is a scalar, and MACE needs an axis")
    if len(shape) != 4:
        view = View.of(Tensor(name_of(value), shape, DataFormat.NONE))
    elif _is_channels_last(value, is_usually_last):
        view = View.of(Tensor(name_of(value), shape, DataFormat.AUTO))
    else:
        view = View(Tensor(name_of(value), permute(shape, TO_NHWC), DataFormat.AUTO), TO_NCHW)
    view.tensor.holds = name_of(value), view.perm
    b.views[value], b.net.inputs[name_of(value)] = view, view.tensor


def _is_channels_last(value: ir.Value, default: bool) -> bool:
    """Follows an input to a convolution or a pool, and tells whether it is transposed on the way."""
    pending, seen = [(value, False)], {value}
    for current, is_turned in pending:
        for node in current.consumers():
            if node.op_type.removeprefix("Fused") in CONVOLUTIONS | POOLS:
                return is_turned
            turns = is_op(node, "Transpose") and not is_turned and tuple(attribute(node, "perm", ())) == TO_NCHW
            if turns or not is_op(node, "Transpose", "Reshape"):
                pending += [(each, is_turned or turns) for each in node.outputs if rank(each) == 4 and each not in seen]
                seen.update(node.outputs)
    return default


def arrange_output(b: NetBuilder, value: ir.Value, is_usually_last: bool) -> View:
    """An output is taken to have the layout of the first image input."""
    shape = shape_of(value)
    if not shape:
        raise Refused(f"the output {value.name} is a scalar, and MACE needs an axis")
    layouts = (each.holds[1] != TO_NCHW for each in b.net.inputs.values() if each.holds and len(each.shape) == 4)
    if len(shape) != 4 or next(layouts, is_usually_last):
        return View.of(b.plain(value, shape))
    return View(b.image(value), TO_NCHW)


def add_output(b: NetBuilder, value: ir.Value, view: View, is_shared: bool) -> None:
    """MACE reuses the memory of an output that an op reads or that a Reshape makes, so such a one is copied.

    So is each of several outputs that share a tensor, since the others' copies read it.
    """
    tensor, net = view.tensor, b.net
    is_taken = is_shared or tensor in net.inputs.values()
    if tensor.is_alias or is_taken or any(tensor in op.inputs for op in net.ops):
        is_image = len(tensor.shape) == 4
        if net.is_gpu and not is_image and not tensor.is_alias:
            tensor = b.reshaped(tensor, tensor.shape)  # which brings the copy to the CPU
        data_format = DataFormat.AUTO if is_image else DataFormat.NONE
        tensor = b.op("Eltwise", [tensor], tensor.shape, data_format=data_format, type=Eltwise.PROD, scalar_input=1.0)
    tensor.holds, net.outputs[name_of(value)] = (name_of(value), view.perm), tensor
