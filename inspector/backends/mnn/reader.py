"""Read the wiring of a .mnn file, with the kinds of its ops. That is all that a check asks of a graph."""

from pathlib import Path

import numpy as np
import onnx_ir as ir

from inspector.backends.base import ModelFile, model_of
from inspector.backends.mnn.format import Net
from inspector.backends.mnn.runtime import runner_of
from inspector.errors import InspectorError
from inspector.graph.kinds import Kind, declare_kinds, kind_of, set_bounds

DOMAIN = "mnn"

declare_kinds(
    DOMAIN,
    {
        Kind.CONVOLUTION: "Conv ConvTranspose",
        Kind.PRODUCT: "Gemm MatMul",
        Kind.ACTIVATION: "Clip Relu",
        Kind.CLIP: "Clip Max Min Relu",
        Kind.TRANSPOSE: "Transpose",
        Kind.RESHAPE: "Reshape",
        Kind.COPY: "Identity",
        Kind.MEASURE: "Shape Size",
    },
)


def read_mnn(path: Path) -> ModelFile:
    net = Net(path.read_bytes())
    weights = (Path(f"{path}.weight"),) if net.has_side_file else ()
    if weights and not weights[0].is_file():
        raise InspectorError(f"its weights are in {path.name}.weight, which is missing.")
    graph, storages = _graph(net), {op.storage for op in net.ops}
    return ModelFile(
        path,
        "MNN",
        model_of(graph, DOMAIN),
        runner_of(path, any(kind_of(node) & Kind.CONVOLUTION for node in graph)),
        files=weights,
        domain=DOMAIN,
        precision="int8" if "int8" in storages else "float16" if "float16" in storages else None,
    )


def _graph(net: Net) -> ir.Graph:
    values = {name: ir.Value(name=name) for name in net.producers}
    for name, each in net.inputs.items():
        values[name].type = ir.TensorType(ir.DataType.from_numpy(np.dtype(each.dtype)))
        sizes = [size if size > 0 else f"{name}_dim{axis}" for axis, size in enumerate(each.dims)]
        values[name].shape = ir.Shape(sizes) if sizes else None
    nodes, ready = [], set(net.inputs)
    for op in (op for op in net.ops if op.type != "Input" and op.outputs):
        if not ready.issuperset(op.inputs) or not ready.isdisjoint(op.outputs):
            raise InspectorError(f"its tensor {op.outputs[0]} is written twice, or from one that is not computed yet.")
        ready.update(op.outputs)
        inputs, outputs = ([values[name] for name in names] for names in (op.inputs, op.outputs))
        nodes.append(ir.Node(DOMAIN, op.type or "Op", inputs, outputs=outputs, name=op.outputs[0]))
        set_bounds(nodes[-1], op.bounds)
    if missing := [name for name in net.outputs if name not in values]:
        raise InspectorError(f"nothing computes its output {missing[0]}.")
    inputs, outputs = ([values[name] for name in names] for names in (net.inputs, dict.fromkeys(net.outputs)))
    return ir.Graph(inputs, outputs, nodes=nodes, name=DOMAIN)
