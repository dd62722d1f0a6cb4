"""A copy of a model for a pass to edit. It is the largest cost of most passes, so it shares all that it may."""

import onnx_ir as ir

from inspector.progress import Progress

_GRAPH, _GRAPHS = ir.AttributeType.GRAPH, ir.AttributeType.GRAPHS


def clone_model(model: ir.Model, progress: Progress) -> ir.Model:
    """As `model.clone()`, but shapes are shared like types and weights. They are frozen, so a write raises."""
    if model.device_configurations:
        return model.clone()  # they refer to values
    return ir.Model(
        _Cloner(progress).graph(model.graph),
        ir_version=model.ir_version,
        producer_name=model.producer_name,
        producer_version=model.producer_version,
        domain=model.domain,
        model_version=model.model_version,
        doc_string=model.doc_string,
        functions=[function.clone() for function in model.functions.values()],
        metadata_props=dict(model.metadata_props),
    )


class _Cloner:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._twins: dict[ir.Value, ir.Value] = {}

    def graph(self, old: ir.Graph) -> ir.Graph:
        inputs = [self._value(value) for value in old.inputs]
        weights = [self._twins.get(value) or self._value(value) for value in old.initializers.values()]
        nodes = [self._node(node) for node in old]
        new = ir.Graph(
            inputs,
            [self._twins[value] for value in old.outputs],
            nodes=nodes,
            initializers=weights,
            doc_string=old.doc_string,
            opset_imports=dict(old.opset_imports),
            name=old.name,
            metadata_props=dict(old.metadata_props),
        )
        new.meta.data.update(old.meta.data)
        return new

    def _node(self, old: ir.Node) -> ir.Node:
        self._progress.check()
        new = ir.Node(
            old.domain,
            old.op_type,
            [None if value is None else self._twins[value] for value in old.inputs],
            [self._attribute(attr) for attr in old.attributes.data.values()],
            overload=old.overload,
            num_outputs=len(old.outputs),
            version=old.version,
            name=old.name,
            doc_string=old.doc_string,
            metadata_props=dict(old.metadata_props) or None,
        )
        new.meta.data.update(old.meta.data)
        for value, twin in zip(old.outputs, new.outputs, strict=True):
            self._value(value, twin)
        return new

    def _attribute(self, attr: ir.Attr) -> ir.Attr:
        if attr.value is None or (attr.type is not _GRAPH and attr.type is not _GRAPHS):
            return attr
        value = self.graph(attr.value) if attr.type is _GRAPH else [self.graph(graph) for graph in attr.value]
        return ir.Attr(attr.name, attr.type, value, doc_string=attr.doc_string)

    def _value(self, old: ir.Value, new: ir.Value | None = None) -> ir.Value:
        new = self._twins[old] = new or ir.Value()
        new.name, new.type, new.shape, new.doc_string = old.name, old.type, old.shape, old.doc_string
        new.const_value = old.const_value
        if old.shape is not None:
            old.shape.freeze()
        if old.metadata_props:
            new.metadata_props.update(old.metadata_props)
        if meta := old.meta.data:
            new.meta.data.update(meta)
        return new
