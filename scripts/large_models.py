"""Generate an ONNX model of any size, with name scopes, branches and work for the passes of the recipe."""

import argparse
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

HEIGHT, WIDTH, CHANNELS = 6, 10, 4
BLOCKS_PER_STAGE, STAGES_PER_PART = 8, 8
TO_CHANNELS_FIRST, TO_CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


class Network:
    """Channels-last residual blocks, as a naive exporter would write them."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.random = np.random.default_rng(0)

    def op(self, name: str, op_type: str, *inputs: str | np.ndarray, **attributes: object) -> str:
        names = [each if isinstance(each, str) else f"{name}/weight{index}" for index, each in enumerate(inputs)]
        for weight, each in zip(names, inputs, strict=True):
            if not isinstance(each, str):
                self.weights.append(numpy_helper.from_array(each, weight))
        self.nodes.append(helper.make_node(op_type, names, [f"{name}:0"], name, **attributes))
        return f"{name}:0"

    def uniform(self, low: float, high: float, *shape: int) -> np.ndarray:
        return self.random.uniform(low, high, shape or CHANNELS).astype(np.float32)

    def conv(self, scope: str, x: str, size: int) -> str:
        x = self.op(f"{scope}/to_nchw", "Transpose", x, perm=TO_CHANNELS_FIRST)
        if size > 1:
            x = self.op(f"{scope}/pad", "Pad", x, np.array([0, 0, size // 2, size // 2] * 2))
        x = self.op(f"{scope}/conv", "Conv", x, self.uniform(-0.3, 0.3, CHANNELS, CHANNELS, size, size) / size)
        x = self.op(f"{scope}/to_nhwc", "Transpose", x, perm=TO_CHANNELS_LAST)
        return self.op(f"{scope}/bias", "Add", x, self.uniform(-0.2, 0.2))

    def batch_norm(self, scope: str, x: str) -> str:
        variance = self.op(f"{scope}/add", "Add", self.uniform(0.5, 1.5), np.array(1e-3, np.float32))
        inverse = self.op(f"{scope}/rsqrt", "Reciprocal", self.op(f"{scope}/sqrt", "Sqrt", variance))
        scale = self.op(f"{scope}/mul", "Mul", inverse, self.uniform(0.6, 1.4))
        scaled = self.op(f"{scope}/mul_1", "Mul", x, scale)
        mean = self.op(f"{scope}/mul_2", "Mul", self.uniform(-0.2, 0.2), scale)
        return self.op(f"{scope}/add_1", "Add", scaled, self.op(f"{scope}/sub", "Sub", self.uniform(-0.2, 0.4), mean))

    def gate(self, scope: str, x: str) -> str:
        pooled = self.op(f"{scope}/pool", "ReduceMean", x, np.array([1, 2]), keepdims=0)
        dense = self.op(f"{scope}/dense", "MatMul", pooled, self.uniform(-0.5, 0.5, CHANNELS, CHANNELS))
        gate = self.op(f"{scope}/sigmoid", "Sigmoid", self.op(f"{scope}/bias", "Add", dense, self.uniform(-1, 1)))
        gate = self.op(f"{scope}/reshape", "Reshape", gate, np.array([1, 1, CHANNELS]))
        shape = self.op(f"{scope}/shape", "Concat", np.array([1, 1]), np.array([1, CHANNELS]), axis=0)
        return self.op(f"{scope}/scale", "Mul", x, self.op(f"{scope}/reshape_1", "Reshape", gate, shape))

    def block(self, scope: str, x: str) -> str:
        wide = self.batch_norm(f"{scope}/wide/norm", self.conv(f"{scope}/wide", x, 3))
        wide = self.op(f"{scope}/wide/relu", "Relu", wide)
        narrow = self.op(f"{scope}/narrow/identity", "Identity", self.conv(f"{scope}/narrow", x, 1))
        joined = self.gate(f"{scope}/gate", self.op(f"{scope}/join", "Add", wide, narrow))
        return self.op(f"{scope}/tanh", "Tanh", self.op(f"{scope}/residual", "Add", x, joined))


def generate(nodes: int) -> onnx.ModelProto:
    """Whole blocks, so a few more nodes than asked for."""
    network, x, blocks = Network(), "image", 0
    while len(network.nodes) < nodes:
        stages, block = divmod(blocks, BLOCKS_PER_STAGE)
        part, stage = divmod(stages, STAGES_PER_PART)
        x = network.block(f"part{part}/stage{stage}/block{block}", x)
        blocks += 1
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, HEIGHT, WIDTH, CHANNELS])]
        for name in ("image", x)
    ]
    graph = helper.make_graph(network.nodes, "generated", *ends, network.weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", type=int)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    onnx.save(generate(arguments.nodes), arguments.out)
