"""The MACE targets: a folder with model.pb and model.data, for the CPU or the GPU."""

from functools import partial
from pathlib import Path

import onnx_ir as ir

from inspector.backends.mace.format import TO_NCHW, DataType
from inspector.backends.mace.reader.hazards import STALE_SCRATCH
from inspector.backends.mace.target.legalising import legalise
from inspector.backends.mace.target.translation import translate
from inspector.backends.mace.target.writing import write_net
from inspector.backends.read_back import read_back
from inspector.backends.target import Target, Written
from inspector.errors import InspectorError
from inspector.graph.nodes import attribute, shape_text
from inspector.passes import plan_memory
from inspector.passes.base import Pass
from inspector.passes.fuse_activation import HOSTS, fuse_activation
from inspector.passes.gpu import images, winograd
from inspector.passes.half_precision import half_precision
from inspector.progress import Progress

_HAVE_WEIGHTS = (*HOSTS, "Gemm", "MatMul", "PRelu", "Add", "Sub", "Mul", "Div")
_FUSE_ACTIVATION = fuse_activation((*HOSTS, "Gemm"), "convolution, fully connected layer or batch norm before it.")


def _write(is_gpu: bool, model: ir.Model, folder: Path, progress: Progress) -> Written:
    net = translate(model, is_gpu)
    if net.refusals:
        raise InspectorError(f"MACE cannot take this model: {next(iter(net.refusals.values()))}.")
    notes = [
        f"MACE describes {name} as NHWC, {shape_text(tensor.shape)}; tag its buffer NCHW to keep the source's order"
        for name, tensor in (net.inputs | net.outputs).items()
        if tensor.holds and tensor.holds[1] == TO_NCHW
    ]
    notes += [each.removesuffix(".") for each in images.images_over_limit(model)] if is_gpu else []
    if any(op.arguments.get("wino_block_size") for op in net.ops):
        notes.append(f"The pass winograd was applied. {winograd.PASS.warning}")
    return Written(folder, write_net(net, folder, progress), tuple(notes))


def _target(device: str, half: Pass, closing: tuple[Pass, ...], optional: tuple[Pass, ...] = ()) -> Target:
    is_gpu = device == "GPU"
    return Target(
        f"mace-{device.lower()}",
        "",
        partial(_write, is_gpu),
        partial(
            read_back,
            runs_in_half=lambda op: is_gpu and attribute(op, "T") == DataType.HALF,
            chosen_risks=[STALE_SCRATCH],
        ),
        lambda model: translate(model, is_gpu).refusals,
        legalising=(legalise(is_gpu),),
        half_precision=half,
        closing=(_FUSE_ACTIVATION, *closing),
        optional=optional,
        needs_static_shapes=True,
    )


CPU = _target("CPU", half_precision("weights", _HAVE_WEIGHTS), (plan_memory.IN_BYTES,))
GPU = _target(
    "GPU", half_precision("everything"), (winograd.PASS, images.PASS, plan_memory.IN_IMAGES), (winograd.PASS,)
)
TARGETS = (CPU, GPU)
