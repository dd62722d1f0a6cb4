"""Small float models, and what ONNX Runtime's own tools make of them."""

import numpy as np
import onnx
from onnx import numpy_helper
from onnx_models import Net
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from oracle import run_onnx


def pictures(count=6, seed=0, shape=(1, 3, 10, 14)):
    return list(np.random.default_rng(seed).random((count, *shape), np.float32))


def feed_of(folder, arrays):
    (folder := folder / f"inputs{len(list(folder.iterdir()))}").mkdir()
    for number, array in enumerate(arrays):
        np.save(folder / f"{number}.npy", array)
    return folder


def convnet(folder, name="source.onnx", flips=False, gain=1, ceiling=None, mode="reflect"):
    net = Net(folder)

    def layer(x, name, inward, outward, flips=False, gain=1):
        kernel = net.array(outward, inward, 3, 3) * np.float32(gain / (3 * inward**0.5))
        bias = net.array(outward) * np.float32(gain / 5)
        y = net.op("Conv", x, kernel[..., ::-1, ::-1] if flips else kernel, bias, pads=[1] * 4, name=f"{name}_conv")
        return (
            net.op("Clip", y, np.float32(0), np.float32(ceiling), name=name)
            if ceiling
            else net.op("Relu", y, name=name)
        )

    x = layer(net.input(1, 3, 10, 14, declared=["batch", 3, "height", "width"]), "a", 3, 8, gain=3)
    x = net.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], name="pool")
    y = layer(layer(x, "b", 8, 8, flips, gain), "c", 8, 8, gain=1 / gain)
    x = net.op("Concat", net.op("Add", x, y, name="sum"), net.op("Sigmoid", y, name="gate"), axis=1, name="join")
    x = layer(net.op("Pad", x, [0, 0, 1, 0, 0, 0, 0, 1], mode=mode, name="pad"), "d", 16, 12)
    x = net.op("Flatten", net.op("GlobalAveragePool", x, name="mean"), name="flat")
    return net.save(net.op("Gemm", x, net.array(7, 12), net.array(7), transB=1, name="scores"), name=name)


def encoder(folder, name="source.onnx", epsilon=1e-5, is_spelled_out=False, gain=1):
    net = Net(folder)
    x = net.input(1, 5, 64, declared=["batch", "length", 64])
    for block in "ab":
        scale, own = 1 + net.array(64) / 5, epsilon if block == "b" else 1e-5
        if is_spelled_out:
            mean = net.op("ReduceMean", net.op("Mul", x, x, name=f"{block}_square"), axes=[-1])
            root = net.op("Sqrt", net.op("Add", mean, np.float32(own), name=f"{block}_norm"))
            y = net.op("Mul", net.op("Div", x, root), scale)
        else:
            y = net.op("LayerNormalization", x, scale, net.array(64) / 5, epsilon=own, name=f"{block}_norm")
        y = net.op("Add", net.op("MatMul", y, net.array(64, 96) / 8, name=f"{block}_up"), net.array(96) / 100)
        y = net.op("MatMul", net.op("Tanh", y), net.array(96, 64) * np.float32(gain / 10), name=f"{block}_down")
        x = net.op("Add", x, y, name=f"{block}_sum")
    return net.save(net.op("Tanh", net.op("Div", x, np.float32(gain)), name="y"), name=name)


def static(path, arrays, name="theirs.onnx", **options):
    calibration = iter([{"x": array} for array in arrays])

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return next(calibration, None)

    quantization.quantize_static(path, path.with_name(name), Reader(), **options)
    return path.with_name(name)


def in_operators(path, arrays, **options):
    unsigned = quantization.QuantType.QUInt8
    return static(path, arrays, quant_format=quantization.QuantFormat.QOperator, activation_type=unsigned, **options)


def dynamic(path, **options):
    quantization.quantize_dynamic(path, path.with_name("theirs.onnx"), **options)
    return path.with_name("theirs.onnx")


def packed(path):
    """Each MatMul as a 4-bit MatMulNBits in blocks of 32. A block's extreme is code 0, and its other end is clipped."""
    model = onnx.load(path)
    weights = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    for node in (node for node in model.graph.node if node.op_type == "MatMul"):
        (rows, columns), name = weights[node.input[1]].shape, node.input[1]
        blocks = weights[name].T.reshape(columns, -1, 32)
        scales = np.take_along_axis(blocks, np.abs(blocks).argmax(2, keepdims=True), 2)[..., 0] / -8
        codes = np.minimum(np.rint(blocks / scales[..., None]) + 8, 15).astype(np.uint8)
        arrays = {f"{name}_codes": codes[..., ::2] | codes[..., 1::2] << 4, f"{name}_scales": scales.ravel()}
        model.graph.initializer.extend(numpy_helper.from_array(each, key) for key, each in arrays.items())
        settings = {"K": rows, "N": columns, "bits": 4, "block_size": 32, "domain": "com.microsoft"}
        node.CopyFrom(
            onnx.helper.make_node("MatMulNBits", [node.input[0], *arrays], node.output, node.name, **settings)
        )
    model.opset_import.add(domain="com.microsoft", version=1)
    onnx.save(model, path.with_name("theirs.onnx"))
    return path.with_name("theirs.onnx")


def halved(path, **options):
    model = convert_float_to_float16(onnx.load(path), **{"keep_io_types": True, "max_finite_val": 65504} | options)
    onnx.save(model, path.with_name("theirs.onnx"))
    return path.with_name("theirs.onnx")


def override(tensor, low, high):
    """For a quantiser, which then gives the biases after it their scales too."""
    ends = [{"rmin": np.float32(low), "rmax": np.float32(high)}]
    return {"extra_options": {"TensorQuantOverrides": {tensor: ends, f"{tensor}_conv": ends}}}


def snr(source, converted, arrays):
    """Each sample counts alike."""
    runs = [
        [next(iter(run_onnx(each, {"x": x}).values())).astype(float) for each in (source, converted)] for x in arrays
    ]
    return -10 * np.log10(np.mean([((a - b) ** 2).sum() / (a**2).sum() for a, b in runs]) + 1e-300)
