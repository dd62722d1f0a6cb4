"""A net becomes model.pb and model.data."""

from pathlib import Path
from typing import Any

import numpy as np

from inspector.backends.mace.format import (
    GPU_IMAGE_MEMORY,
    ONNX_FRAMEWORK,
    STORED_AS,
    TO_NHWC,
    DataFormat,
    DataType,
    MultiNetDef,
    Runtime,
)
from inspector.backends.mace.target.net import Net, Tensor, Weight
from inspector.graph.origins import Origin
from inspector.graph.permutations import inverse, is_identity, permute
from inspector.names import Names
from inspector.progress import Progress

_NAME = "model"
_ALIGNMENT = 4
_DATA_TYPES = {np.dtype(stored): data_type for data_type, stored in STORED_AS.items()}
_LARGEST = float(np.finfo(np.float32).max)


def write_net(net: Net, folder: Path, progress: Progress) -> dict[str, Origin]:
    """Returns where the step's tensors are, for a reader that holds images as NCHW."""
    names, data_type = _names(net), DataType.HALF if net.is_half else DataType.FLOAT
    file = MultiNetDef(version_code=1, name=_NAME, input_tensor=list(net.inputs), output_tensor=list(net.outputs))
    message, op_names = file.net_def.add(name=_NAME, data_type=data_type, data_offset=0), Names()
    runtime = {"runtime_type": Runtime.GPU if net.is_gpu else Runtime.CPU, "opencl_mem_type": GPU_IMAGE_MEMORY}
    _add_arguments(message, runtime | {"filter_format": DataFormat.OIHW, "framework_type": ONNX_FRAMEWORK})
    for infos, tensors in ((message.input_info, net.inputs), (message.output_info, net.outputs)):
        for name, tensor in tensors.items():
            data_format = DataFormat.NHWC if len(tensor.shape) == 4 else DataFormat.NONE
            infos.add(name=name, dims=tensor.shape, data_type=DataType.FLOAT, data_format=data_format)
    for op in net.ops:
        inputs, outputs = ([names[each] for each in side] for side in (op.inputs, op.outputs))
        written = message.op.add(name=op_names.claim(op.name), type=op.type, input=inputs, output=outputs)
        _add_arguments(written, {"T": data_type} | op.arguments)
        for tensor in op.outputs:
            written.output_shape.add(dims=tensor.shape)
    with (folder / f"{_NAME}.data").open("wb") as data:
        for weight in (each for each in names if isinstance(each, Weight)):
            progress.check()
            array, name = weight.array, names[weight]
            kind = _DATA_TYPES[array.dtype]
            message.tensors.add(name=name, dims=array.shape, data_type=kind, offset=data.tell(), data_size=array.size)
            data.write(array.tobytes() + bytes(-array.nbytes % _ALIGNMENT))
        message.data_size = data.tell()
    (folder / f"{_NAME}.pb").write_bytes(file.SerializeToString())
    return {name: _origin(*each.holds) for each, name in names.items() if isinstance(each, Tensor) and each.holds}


def _names(net: Net) -> dict[Tensor | Weight, str]:
    borders, unique = net.inputs | net.outputs, Names()
    names: dict[Tensor | Weight, str] = {tensor: unique.claim(name) for name, tensor in borders.items()}
    for op in net.ops:
        for each in (*op.inputs, *op.outputs):
            if each not in names:
                names[each] = unique.claim(each.name)
    return names


def _origin(name: str, perm: tuple[int, ...]) -> Origin:
    axes = permute(TO_NHWC, perm) if len(perm) == 4 else perm
    return Origin(name, None if is_identity(axes) else inverse(axes))


def _add_arguments(message: Any, arguments: dict[str, Any]) -> None:
    for name, value in arguments.items():
        if isinstance(value, str):
            message.arg.add(name=name, s=value.encode())
        elif isinstance(value, float):
            message.arg.add(name=name, f=min(max(value, -_LARGEST), _LARGEST))  # GPU kernels assume finite numbers
        elif isinstance(value, int):
            message.arg.add(name=name, i=value)
        else:
            message.arg.add(name=name, **{"floats" if isinstance(value[0], float) else "ints": value})
