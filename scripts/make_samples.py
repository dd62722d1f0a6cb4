"""Write the sample models of the welcome view, with seeded random weights."""

import os
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import tensorflow as tf
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import CalibrationDataReader, quantize_static
from PIL import Image
from sample_transformer import Encoder

from inspector import Conversion

FOLDER = Path(__file__).parents[1] / "resources" / "samples"
random = np.random.default_rng(7)


def weights(shape: tuple[int, ...], fan_in: int) -> np.ndarray:
    return (random.standard_normal(shape) * np.sqrt(2 / fan_in)).astype(np.float32)


def statistics(channels: int) -> list[np.ndarray]:
    """Gamma, beta, mean and variance."""
    spread = [(0.7, 1.3), (-0.3, 0.5), (-0.3, 0.3), (0.5, 2.0)]
    return [random.uniform(low, high, channels).astype(np.float32) for low, high in spread]


def tensorflow_sample() -> bytes:
    """MobileNet-style. head/bn cannot fold, and one channel of block1/project_bn has hardly any variance."""

    def conv(
        x: tf.Tensor, name: str, channels: int, size: int = 1, stride: int = 1, padding: str = "SAME"
    ) -> tf.Tensor:
        kernel = weights((size, size, x.shape[-1], channels), size * size * x.shape[-1])
        return tf.nn.conv2d(x, tf.constant(kernel, name=f"{name}/kernel"), stride, padding, name=name)

    def batch_norm(x: tf.Tensor, name: str) -> tf.Tensor:
        gamma, beta, mean, variance = statistics(x.shape[-1])
        if name == "block1/project_bn":
            variance[11] = 5e-5
        named = {"gamma": gamma, "beta": beta, "mean": mean, "variance": variance}
        constants = [tf.constant(array, name=f"{name}/{role}") for role, array in named.items()]
        return tf.compat.v1.nn.fused_batch_norm(x, *constants, epsilon=1e-3, is_training=False, name=name)[0]

    def block(x: tf.Tensor, name: str, channels: int, stride: int) -> tf.Tensor:
        y = conv(x, f"{name}/expand", 3 * x.shape[-1])
        y = tf.nn.relu6(batch_norm(y, f"{name}/expand_bn"), f"{name}/expand_relu6")
        if stride > 1:
            y = tf.pad(y, [[0, 0], [0, 1], [0, 1], [0, 0]], name=f"{name}/pad")
        y = tf.raw_ops.DepthwiseConv2dNative(
            input=y,
            filter=tf.constant(weights((3, 3, y.shape[-1], 1), 9), name=f"{name}/depthwise/kernel"),
            strides=[1, stride, stride, 1],
            padding="VALID" if stride > 1 else "SAME",
            name=f"{name}/depthwise",
        )
        y = tf.nn.relu6(batch_norm(y, f"{name}/depthwise_bn"), f"{name}/relu6")
        y = batch_norm(conv(y, f"{name}/project", channels), f"{name}/project_bn")
        return tf.add(x, y, f"{name}/add") if stride == 1 else y

    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [1, 96, 128, 3], "image")
        x = tf.nn.relu6(batch_norm(conv(x, "stem/conv", 16, 3, 2), "stem/bn"), "stem/relu6")
        for index, (channels, stride) in enumerate([(16, 1), (24, 2), (24, 1), (32, 2)], 1):
            x = block(x, f"block{index}", channels, stride)
        head = conv(x, "head/conv", 64)
        tf.identity(tf.reduce_mean(head, [1, 2], name="aux/pool"), "embedding")
        x = tf.reduce_mean(tf.nn.relu6(batch_norm(head, "head/bn"), "head/relu6"), [1, 2], name="head/pool")
        x = tf.matmul(tf.identity(x, "head/dropout"), tf.constant(weights((64, 10), 64)), name="head/dense")
        tf.nn.softmax(tf.nn.bias_add(x, weights((10,), 10), name="head/bias"), name="probabilities")
    return graph.as_graph_def().SerializeToString(deterministic=True)


def onnx_sample() -> bytes:
    """A residual net as an exporter leaves it: unfolded batch norms, a Pad, and a computed flatten."""
    nodes, initializers = [], []

    def add(op: str, name: str, *inputs: str | np.ndarray, **attributes: object) -> str:
        names = [each if isinstance(each, str) else f"{name}.{index}" for index, each in enumerate(inputs)]
        for each, label in zip(inputs, names, strict=True):
            if not isinstance(each, str):
                initializers.append(numpy_helper.from_array(each, label))
        nodes.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def unit(x: str, name: str, shape: tuple[int, int], stride: int = 1, pad: int = 1) -> str:
        kernel = weights((*shape, 3, 3), 9 * shape[1])
        x = add("Conv", f"{name}.conv", x, kernel, weights(shape[:1], 50), strides=[stride] * 2, pads=[pad] * 4)
        return add("BatchNormalization", f"{name}.bn", x, *statistics(shape[0]))

    x = add("Pad", "stem.pad", "image", np.array([0, 0, 1, 1, 0, 0, 1, 1]))
    x = add("Relu", "stem.relu", unit(x, "stem", (16, 3), 2, 0))
    for name in ("layer1", "layer2"):
        y = add("Relu", f"{name}.a.relu", unit(x, f"{name}.a", (16, 16)))
        x = add("Relu", f"{name}.relu", add("Add", f"{name}.add", x, unit(y, f"{name}.b", (16, 16))))
    x = add("GlobalAveragePool", "pool", add("Relu", "head.relu", unit(x, "head", (32, 16), 2)))
    batch = add("Gather", "flatten.batch", add("Shape", "flatten.shape", x), np.array([0]))
    x = add("Reshape", "flatten", x, add("Concat", "flatten.target", batch, np.array([-1]), axis=0))
    x = add("MatMul", "fc", add("Dropout", "dropout", x), weights((32, 10), 32))
    add("Add", "logits", x, weights((10,), 10))
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, 48, 64])
    logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", 10])
    graph = helper.make_graph(nodes, "residual", [image], [logits], initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()


def broken_conversion(source: bytes) -> bytes:
    """The residual net as a careless converter leaves it: renamed, with one wrong epsilon and one flipped kernel."""
    model = onnx.load_from_string(source)
    graph = model.graph
    arrays = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    nodes = {node.name: node for node in graph.node}
    for norm in [node for node in graph.node if node.op_type == "BatchNormalization"]:
        conv = nodes[norm.input[0]]
        kernel, bias, gamma, beta, mean, variance = (arrays.pop(name) for name in [*conv.input[1:], *norm.input[1:]])
        scale = gamma / np.sqrt(variance + (1e-3 if norm.name == "layer1.a.bn" else 1e-5))
        kernel = kernel[:, :, ::-1, ::-1] if conv.name == "layer2.b.conv" else kernel
        arrays[conv.input[1]], arrays[conv.input[2]] = kernel * scale[:, None, None, None], (bias - mean) * scale + beta
        conv.output[0] = norm.output[0]
        del nodes[norm.name]
    names = {value.name: value.name for value in [*graph.input, *graph.output]}
    for index, node in enumerate(nodes.values()):
        node.name = f"{node.op_type}_{index}"
        for tensors in (node.input, node.output):
            tensors[:] = [names.setdefault(name, f"t{len(names)}") for name in tensors]
    initializers = [numpy_helper.from_array(array, names[name]) for name, array in arrays.items()]
    graph = helper.make_graph(list(nodes.values()), "converted", graph.input, graph.output, initializers)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=8).SerializeToString()


def write_pictures(folder: Path) -> list[np.ndarray]:
    """Patches of colour, and the arrays that they are fed as."""
    folder.mkdir(exist_ok=True)
    colours, arrays = np.random.default_rng(11), []
    for number in range(8):
        patches = Image.fromarray(colours.integers(0, 256, (3 + number, 4 + number, 3), np.uint8))
        picture = patches.resize((64, 48), Image.Resampling.NEAREST)
        picture.save(folder / f"picture{number + 1}.png")
        arrays.append(np.asarray(picture, np.float32).transpose(2, 0, 1)[None] / 255)
    return arrays


def write_int8(source: Path, out: Path, arrays: list[np.ndarray]) -> None:
    """As ONNX Runtime quantises it, but with one range far too short and one far too wide."""
    calibration = iter([{"image": array} for array in arrays])

    class Pictures(CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(calibration, None)

    conversion = Conversion(source)
    conversion.run_all()
    conversion.export(out)
    quantize_static(out, out, Pictures(), per_channel=True)
    model = onnx.load(out)
    for weight in model.graph.initializer:
        if factor := {"layer1.a.relu_scale": 0.2, "layer2.relu_scale": 30}.get(weight.name):
            weight.CopyFrom(numpy_helper.from_array(np.float32(numpy_helper.to_array(weight) * factor), weight.name))
    onnx.save(model, out)


if __name__ == "__main__":
    (FOLDER / "mobile_net.pb").write_bytes(tensorflow_sample())
    residual_net = onnx_sample()
    (FOLDER / "residual_net.onnx").write_bytes(residual_net)
    (FOLDER / "residual_net_broken.onnx").write_bytes(broken_conversion(residual_net))
    write_int8(FOLDER / "residual_net.onnx", FOLDER / "residual_net_int8.onnx", write_pictures(FOLDER / "pictures"))
    for name, is_broken in (("transformer.onnx", False), ("transformer_broken.onnx", True)):
        (FOLDER / name).write_bytes(Encoder(is_broken).serialised())
