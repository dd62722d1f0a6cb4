"""What is amiss in a MACE file without changing what its ops compute, so that running them would not show it."""

from collections.abc import Iterator
from typing import Any

from inspector.backends.mace.format import TO_NCHW, DataFormat, DataType, Runtime
from inspector.graph.nodes import shape_text
from inspector.graph.permutations import permute

STALE_SCRATCH = "MACE's second inference will be wrong, since the file's Winograd layers differ in size"
_ALIASES = ("Reshape", "Squeeze", "Identity")


def hazards(file: Any, data: bytes) -> Iterator[str]:
    net = file.net_def[0]
    yield from (f"MACE may overwrite the output {name} before a run ends" for name in _unprotected_outputs(net))
    yield from _misdescribed_outputs(net)
    if len(_winograd_sizes(net)) > 1:
        yield STALE_SCRATCH
    for side, listed, infos in (
        ("input", file.input_tensor, net.input_info),
        ("output", file.output_tensor, net.output_info),
    ):
        if set(listed) != {info.name for info in infos}:
            yield f"The file's {side}_tensor list and its net's {side}_info name different tensors"
    if net.data_offset + net.data_size != len(data):
        yield f"The net's weights end at byte {net.data_offset + net.data_size:,}, and the .data file has {len(data):,}"


def _winograd_sizes(net: Any) -> set[tuple[Any, ...]]:
    """The GPU rents their scratch images anew on each run, but its kernels stay bound to those of the first."""
    if not any(each.name == "runtime_type" and each.i == Runtime.GPU for each in net.arg):
        return set()
    filters, sizes = {each.name: tuple(each.dims) for each in net.tensors}, set()
    for op in (op for op in net.op if op.type == "Conv2D" and len(op.input) > 1):
        arguments, shape = {each.name: each for each in op.arg}, filters.get(op.input[1], ())
        block = arguments["wino_block_size"].i if "wino_block_size" in arguments else 0
        steps = {step for name in ("strides", "dilations") if name in arguments for step in arguments[name].ints}
        if block and shape[2:] == (3, 3) and steps <= {1}:
            sizes.add((block, shape, *(tuple(each.dims) for each in op.output_shape)))
    return sizes


def _unprotected_outputs(net: Any) -> list[str]:
    """MACE's planner frees an output that an op reads, and the memory behind a Reshape while ops still run."""
    exposed = {name for op in net.op for name in op.input}
    exposed.update(name for op in net.op[:-1] if op.type in _ALIASES for name in op.output)
    return [info.name for info in net.output_info if info.name in exposed]


def _misdescribed_outputs(net: Any) -> Iterator[str]:
    """A caller sizes and lays out its buffers by `output_info`."""
    makers = {name: (op, shape) for op in net.op for name, shape in zip(op.output, op.output_shape, strict=False)}
    for info in (info for info in net.output_info if info.name in makers):
        op, shape = makers[info.name][0], tuple(makers[info.name][1].dims)
        is_image = len(shape) == 4 and any(each.name == "data_format" and each.i for each in op.arg)
        if is_image and info.data_format == DataFormat.NCHW:
            shape = permute(shape, TO_NCHW)
        if info.dims and tuple(info.dims) != shape:
            yield f"The output {info.name} is described as {shape_text(info.dims)}, and is {shape_text(shape)}"
        if is_image and info.data_format == DataFormat.NONE:
            yield f"The output {info.name} has no data format, so its layout depends on the device"
        if info.data_type != DataType.FLOAT:
            yield f"The output {info.name} is not described as float32"
