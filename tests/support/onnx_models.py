"""Small ONNX models with seeded, non-trivial weights."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from oracle import Exported, assert_same, run_onnx

from inspector import Comparison, Conversion
from inspector.compare.samples.feed import Feed
from inspector.progress import Progress


def save_text(path, text, opset=18, **weights):
    domains = "".join(f', "{name}" : 1' for name in ("com.microsoft", "acme") if f"{name}." in text)
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}{domains}]> {text}')
    model.graph.initializer.extend(numpy_helper.from_array(np.float32(each), name) for name, each in weights.items())
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path)
    return path


def float_tensor(name, shape=None):
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


class Net:
    """Each node's output has the node's name."""

    def __init__(self, folder, opset=17, dtype=np.float32):
        self.folder, self.opset, self.dtype = folder, opset, dtype
        self.random = np.random.default_rng(0)
        self.nodes, self.weights, self.inputs, self.functions, self.feeds = [], [], [], [], {}
        self.count = 0

    def array(self, *shape):
        return self.random.standard_normal(shape).astype(self.dtype)

    def input(self, *shape, name="x", declared=None, value=None):
        self.feeds[name] = self.array(*shape) if value is None else value
        element_type = helper.np_dtype_to_tensor_dtype(self.feeds[name].dtype)
        self.inputs.append(helper.make_tensor_value_info(name, element_type, declared or shape))
        return name

    def weight(self, array):
        self.weights.append(numpy_helper.from_array(np.asarray(array), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def op(self, op_type, *inputs, name=None, outputs=1, **attributes):
        self.count += 1
        name = name or f"{op_type.lower()}{self.count}"
        names = [name, *(f"{name}_{index}" for index in range(1, outputs))]
        operands = [each if isinstance(each, str) else self.weight(each) for each in inputs]
        self.nodes.append(helper.make_node(op_type, operands, names, name, **attributes))
        return name if outputs == 1 else names

    def op_with(self, since, op_type, x, arguments, **attributes):
        """`arguments` are attributes before the opset `since`, and inputs from then on."""
        if self.opset < since:
            return self.op(op_type, x, **attributes, **{k: v.tolist() for k, v in arguments.items() if v is not None})
        return self.op(op_type, x, *("" if each is None else each for each in arguments.values()), **attributes)

    def conv(self, x, inward=3, outward=4, bias=True, **attributes):
        extra = [self.array(outward)] if bias else []
        return self.op("Conv", x, self.array(outward, inward // attributes.get("group", 1), 3, 2), *extra, **attributes)

    def batch_norm(self, x, channels=4, **attributes):
        variance = self.random.uniform(0.01, 2, channels).astype(self.dtype)
        return self.op("BatchNormalization", x, *self.array(3, channels), variance, **attributes)

    def subgraph(self, build, inputs=()):
        """`build` adds nodes as usual and returns the subgraph's outputs."""
        outer, self.nodes = self.nodes, []
        outputs = [float_tensor(each) if isinstance(each, str) else each for each in build()]
        graph, self.nodes = helper.make_graph(self.nodes, f"graph{self.count}", list(inputs), outputs), outer
        return graph

    def save(self, *outputs, name="model.onnx", run=True):
        domains = {node.domain for node in self.nodes} - {""}
        imports = [helper.make_opsetid("", self.opset), *(helper.make_opsetid(domain, 1) for domain in domains)]
        graph = helper.make_graph(self.nodes, "net", self.inputs, [], self.weights)
        graph.output.extend(onnx.ValueInfoProto(name=each) if run else float_tensor(each, [None]) for each in outputs)
        model, path = (
            helper.make_model(graph, opset_imports=imports, functions=self.functions, ir_version=10),
            self.folder / name,
        )
        onnx.save(model, path, format="protobuf")
        if run:
            self.expected = run_onnx(path, self.feeds)
            for output, array in zip(model.graph.output, self.expected.values(), strict=True):
                element_type = helper.np_dtype_to_tensor_dtype(array.dtype)
                output.type.CopyFrom(helper.make_tensor_type_proto(element_type, [None] * array.ndim))
            onnx.save(model, path, format="protobuf")
        return path

    def check(self, conversion, tolerance=1e-5, **options):
        exported = Exported.of(conversion, self.folder / "out.onnx", **options)
        assert_same(run_onnx(exported.path, self.feeds), self.expected, tolerance)
        return exported

    def convert(self, *outputs, tolerance=1e-5, **recipe):
        """Run the recipe. ONNX Runtime must confirm the export, and every origin must be true."""
        conversion = Conversion(self.save(*outputs))
        conversion.run_all(**recipe)
        exported = self.check(conversion, tolerance)
        np.savez(self.folder / "feed.npz", **self.feeds)
        conversion.work.set_feed(Feed.of(self.folder / "feed.npz"), Progress())
        report = conversion.compare()
        assert (report.verdict, report.faults) == ("match", [])
        return exported


def compare_texts(folder, source, converted, opset=18, feed=None, **weights):
    """A weight that is a tuple has the source's and the conversion's."""
    for side, text in enumerate((source, converted)):
        own = {name: each[side] if isinstance(each, tuple) else each for name, each in weights.items()}
        save_text(folder / f"{side}.onnx", text, opset, **own)
    return Comparison(folder / "0.onnx", folder / "1.onnx", feed=feed).compare()


def blamed(report):
    return [layer.converted for layer in report.faults]
