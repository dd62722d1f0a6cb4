"""ncnn files, written line by line, beside an ONNX model that computes the same."""

import numpy as np
from onnx_models import Net

_TAGS = {"float32": 0, "float16": 0x01306B47, "int8": 0x000D4B38}


def tagged(array, dtype="float32"):
    data = np.asarray(array, dtype).tobytes()
    return _TAGS[dtype].to_bytes(4, "little") + data + bytes(-len(data) % 4)


def plain(*arrays):
    return b"".join(np.asarray(each, np.float32).tobytes() for each in arrays)


def write(folder, lines, data=b"", name="theirs"):
    """A line is a type, its inputs and outputs with commas between, and its settings."""
    texts, blobs = [], 0
    for number, (kind, reads, writes, *settings) in enumerate(line.split() for line in lines):
        ends = [[name for name in each.split(",") if name != "-"] for each in (reads, writes)]
        texts.append(
            " ".join([kind, f"layer{number}", *(str(len(each)) for each in ends), *ends[0], *ends[1], *settings])
        )
        blobs += len(ends[1])
    (folder / f"{name}.bin").write_bytes(data)
    (folder / f"{name}.param").write_text("\n".join(["7767517", f"{len(texts)} {blobs}", *texts, ""]))
    return folder / f"{name}.param"


def block(folder, fault=None, dtype="float32", input_range=None):
    """Returns the source and the conversion. With `input_range`, the second convolution runs in int8."""
    net = Net(folder)
    first, second, dense = net.array(8, 3, 3, 2) / 4, net.array(8, 8, 3, 3) / 8, net.array(5, 8)
    biases = net.array(2, 8) / 4
    x = net.input(1, 3, 10, 14, declared=["batch", 3, "height", "width"])
    a = net.op("Relu", net.op("Conv", x, first, biases[0], pads=[1, 0, 1, 1]), name="a")
    b = net.op("Relu", net.op("Conv", a, second, biases[1], pads=[1] * 4), name="b")
    pooled = net.op("AveragePool", net.op("Add", a, b), kernel_shape=[3, 3], pads=[1] * 4, name="pooled")
    mean = net.op("Flatten", net.op("GlobalAveragePool", net.op("Tanh", pooled)))
    source = net.save(net.op("Gemm", mean, dense, transB=1, name="y"))

    second = {"flipped": second[..., ::-1], "slight": second * 1.002}.get(fault, second)
    codes, scales = second, b""
    if input_range:
        per_unit = 127 / np.abs(second).max((1, 2, 3), keepdims=True)
        codes, scales = np.rint(second * per_unit), plain(per_unit, 127 / input_range)
    lines = [
        "Input - in0",
        "Convolution in0 1 0=8 1=2 11=3 4=0 14=1 15=1 5=1 6=144 9=1",
        "Split 1 2,3",
        f"Convolution 3 4 0=8 1=3 4=1 5=1 6=576 9={int(fault != 'no relu')} 8={2 * bool(input_range)}",
        "BinaryOp 2,4 5 0=0",
        f"Pooling 5 6 0=1 1=3 3=1 5=1 6={int(fault == 'padding counted')}",
        "TanH 6 7",
        "Pooling 7 8 0=1 4=1",
        "InnerProduct 8 out0 0=5 2=40",
    ]
    data = tagged(first, dtype) + plain(biases[0]) + tagged(codes, "int8" if input_range else dtype) + plain(biases[1])
    return source, write(folder, lines, data + scales + tagged(dense, dtype))
