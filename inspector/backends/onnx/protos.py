"""Walks over an ONNX file's messages."""

from collections.abc import Iterator

import onnx

Body = onnx.GraphProto | onnx.FunctionProto


def bodies_in(model: onnx.ModelProto) -> list[Body]:
    """The graph, the functions, and all their subgraphs."""
    bodies: list[Body] = [model.graph, *model.functions]
    for body in bodies:
        for node in body.node:
            for attr in node.attribute:
                if attr.type == attr.GRAPH:
                    bodies.append(attr.g)
                elif attr.type == attr.GRAPHS:
                    bodies += attr.graphs
    return bodies


def tensors_in(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    for body in bodies_in(model):
        attributes = [attr for node in body.node for attr in node.attribute]
        sparse = [attr.sparse_tensor for attr in attributes if attr.type == attr.SPARSE_TENSOR]
        if isinstance(body, onnx.GraphProto):
            yield from body.initializer
            sparse += body.sparse_initializer
        yield from (tensor for attr in attributes for tensor in (attr.t, *attr.tensors))
        yield from (part for each in sparse for part in (each.values, each.indices))
