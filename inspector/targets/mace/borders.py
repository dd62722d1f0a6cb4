"""A model's inputs and outputs. MACE describes those with four axes as NHWC."""

import onnx_ir as ir

from inspector.errors import Refused
from inspector.formats.mace import TO_NCHW, TO_NHWC, DataFormat, Eltwise
from inspector.graph.nodes import attribute, is_op, name_of, rank
from inspector.graph.op_kinds import CONVOLUTIONS, POOLS
from inspector.graph.permutations import identity, permute
from inspector.targets.mace.builder import NetBuilder, shape_of
from inspector.targets.mace.net import Tensor, View

_NHWC = identity(4)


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
    """Follows an input to the first node that tells."""
    pending, seen = [value], {value}
    for current in pending:
        for node in current.consumers():
            if is_op(node, "Transpose") and tuple(attribute(node, "perm", ())) == TO_NCHW:
                return True
            if node.op_type.removeprefix("Fused") in CONVOLUTIONS | POOLS:
                return False
            if not is_op(node, "Transpose", "Reshape"):
                pending += [each for each in node.outputs if rank(each) == 4 and each not in seen]
                seen.update(node.outputs)
    return default


def arrange_output(b: NetBuilder, value: ir.Value, is_usually_last: bool) -> View:
    shape, view = shape_of(value), b.view(value)
    if not shape:
        raise Refused(f"the output {value.name} is a scalar, and MACE needs an axis")
    if len(shape) != 4:
        return View.of(b.plain(value, shape))
    is_known = view.perm in (_NHWC, TO_NCHW) and permute(view.tensor.shape, view.perm) == shape
    is_image = is_known and view.tensor.data_format == DataFormat.AUTO
    is_last = view.perm == _NHWC if is_image else is_usually_last
    return View.of(b.plain(value, shape)) if is_last else View(b.image(value), TO_NCHW)


def add_output(b: NetBuilder, value: ir.Value, view: View) -> None:
    """MACE reuses the memory of an output that an op reads or that a Reshape makes, so such a one is copied."""
    tensor, net = view.tensor, b.net
    is_taken = tensor in (*net.inputs.values(), *net.outputs.values())
    if tensor.is_alias or is_taken or any(tensor in op.inputs for op in net.ops):
        is_image = len(tensor.shape) == 4
        if net.is_gpu and not is_image and not tensor.is_alias:
            tensor = b.reshaped(tensor, tensor.shape)  # which brings the copy to the CPU
        data_format = DataFormat.AUTO if is_image else DataFormat.NONE
        tensor = b.op("Eltwise", [tensor], tensor.shape, data_format=data_format, type=Eltwise.PROD, scalar_input=1.0)
    tensor.holds, net.outputs[name_of(value)] = (name_of(value), view.perm), tensor
