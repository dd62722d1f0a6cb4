"""The welcome view's text encoder, spelled out as an exporter leaves it, and a conversion of it with three faults."""

import math

import numpy as np
from onnx import TensorProto, helper, numpy_helper

WIDTH, HEADS, WORDS, POSITIONS = 32, 4, 100, 128
F = np.float32


class Encoder:
    def __init__(self, is_broken: bool) -> None:
        self._is_broken, self._random = is_broken, np.random.default_rng(5)
        self._nodes, self._weights = [], []

    def serialised(self) -> bytes:
        add = self._add
        length = add("Gather", "embed/length", add("Shape", "embed/shape", "input_ids"), np.array([1]))
        places = add("Slice", "embed/positions", self._array(POSITIONS, WIDTH) / 4, np.array([0]), length)
        x = add("Add", "embed/sum", add("Gather", "embed/words", self._array(WORDS, WIDTH), "input_ids"), places)
        keeps = add("Unsqueeze", "mask/axes", add("Cast", "mask/floats", "attention_mask", to=1), np.array([1, 2]))
        mask = add("Mul", "mask/added", add("Sub", "mask/gaps", F(1), keeps), F(-1e4))
        for name in ("layer1", "layer2"):
            x = self._norm(add("Add", f"{name}/sum", x, self._attention(x, f"{name}/attention", mask)), f"{name}/norm")
            y = self._gelu(self._dense(x, f"{name}/up", WIDTH, 2 * WIDTH), f"{name}/gelu")
            x = add("Add", f"{name}/out", x, self._dense(y, f"{name}/down", 2 * WIDTH, WIDTH))
        self._norm(x, "last_norm")
        self._nodes[-1].output[0] = "embeddings"
        sizes = ["batch", "length"]
        inputs = [helper.make_tensor_value_info(x, TensorProto.INT64, sizes) for x in ("input_ids", "attention_mask")]
        output = helper.make_tensor_value_info("embeddings", TensorProto.FLOAT, [*sizes, WIDTH])
        graph = helper.make_graph(self._nodes, "encoder", inputs, [output], self._weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8).SerializeToString()

    def _array(self, *shape: int) -> np.ndarray:
        return self._random.standard_normal(shape, F)

    def _add(self, op: str, name: str, *inputs: str | np.ndarray | F, **attributes: object) -> str:
        name = f"{op}_{len(self._nodes)}" if self._is_broken else name
        names = [each if isinstance(each, str) else f"{name}.{index}" for index, each in enumerate(inputs)]
        for each, label in zip(inputs, names, strict=True):
            if not isinstance(each, str):
                self._weights.append(numpy_helper.from_array(np.asarray(each), label))
        self._nodes.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def _dense(self, x: str, name: str, inward: int = WIDTH, outward: int = WIDTH) -> str:
        product = self._add("MatMul", name, x, self._array(inward, outward) / F(math.sqrt(inward)))
        return self._add("Add", f"{name}_bias", product, self._array(outward) / 10)

    def _attention(self, x: str, name: str, mask: str) -> str:
        def by_head(role: str, perm: list[int]) -> str:
            split = add(
                "Reshape", f"{name}/{role}_heads", self._dense(x, f"{name}/{role}"), np.array([0, 0, HEADS, -1])
            )
            return add("Transpose", f"{name}/{role}_by_head", split, perm=perm)

        add, is_first = self._add, name.startswith("layer1")
        scores = add("MatMul", f"{name}/scores", by_head("query", [0, 2, 1, 3]), by_head("key", [0, 2, 3, 1]))
        size = WIDTH if self._is_broken and is_first else WIDTH // HEADS
        scores = add("Div", f"{name}/scaled", scores, F(math.sqrt(size)))
        scores = scores if self._is_broken and not is_first else add("Add", f"{name}/masked", scores, mask)
        shares = add("Softmax", f"{name}/softmax", scores, axis=-1)
        mixed = add("MatMul", f"{name}/mixed", shares, by_head("value", [0, 2, 1, 3]))
        mixed = add("Transpose", f"{name}/by_position", mixed, perm=[0, 2, 1, 3])
        return self._dense(add("Reshape", f"{name}/joined", mixed, np.array([0, 0, WIDTH])), f"{name}/output")

    def _norm(self, x: str, name: str) -> str:
        add = self._add
        centred = add("Sub", f"{name}/centred", x, add("ReduceMean", f"{name}/mean", x, axes=[-1]))
        variance = add("ReduceMean", f"{name}/variance", add("Pow", f"{name}/square", centred, F(2)), axes=[-1])
        deviation = add("Sqrt", f"{name}/deviation", add("Add", f"{name}/epsilon", variance, F(1e-5)))
        scaled = add(
            "Mul", f"{name}/gamma", add("Div", f"{name}/normal", centred, deviation), 1 + self._array(WIDTH) / 5
        )
        return add("Add", f"{name}/beta", scaled, self._array(WIDTH) / 5)

    def _gelu(self, x: str, name: str) -> str:
        add = self._add
        if self._is_broken and name.startswith("layer2"):
            inner = add("Add", "", x, add("Mul", "", add("Pow", "", x, F(3)), F(0.044715)))
            step = add("Tanh", "", add("Mul", "", inner, F(math.sqrt(2 / math.pi))))
        else:
            step = add("Erf", f"{name}/erf", add("Div", f"{name}/scaled", x, F(math.sqrt(2))))
        return add(
            "Mul", f"{name}/half", add("Mul", f"{name}/gated", x, add("Add", f"{name}/step", step, F(1))), F(0.5)
        )
