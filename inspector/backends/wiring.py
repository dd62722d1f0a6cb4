"""Build a graph from a file that lists its layers, with the names of the tensors that each reads and writes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from inspector import limits
from inspector.backends.base import model_of
from inspector.errors import InspectorError
from inspector.graph.editor import make_weight
from inspector.graph.formats import Rounding, float_rounding, set_rounding
from inspector.graph.nodes import all_nodes, name_of, set_input_roles
from inspector.lowering import LACKING
from inspector.names import Names


class Wiring:
    """The layers may come in any order."""

    def __init__(self, domain: str, node_names: Names | None = None) -> None:
        self._domain, self._node_names = domain, node_names or Names()
        self._values: dict[str, ir.Value] = {}
        self._nodes: list[ir.Node] = []

    def tensor(self, name: str) -> ir.Value:
        if not name:
            raise InspectorError("one of its tensors has no name.")
        return self._values.setdefault(name, ir.Value(name=name))

    def weight(self, name: str, array: np.ndarray, rounding: Rounding | None = None) -> ir.Value:
        """Give `rounding` for one that was stored as integers, and is float32 again."""
        value, made = self.tensor(name), make_weight(name, array)
        value.type, value.shape, value.const_value = made.type, made.shape, made.const_value
        if rounding or array.dtype.name in ("float16", "bfloat16"):
            set_rounding(value, rounding or float_rounding(array.dtype))
        return value

    def layer(
        self,
        op: str,
        name: str,
        inputs: Sequence[str],
        outputs: Sequence[str],
        attributes: Mapping[str, Any],
        roles: Iterable[str] = (),
        is_lacking: bool = False,
    ) -> ir.Node:
        limits.check_node_count(len(self._nodes) + 1)
        results = list(map(self.tensor, outputs or [self._node_names.claim(f"{name}/nothing")]))
        if len(set(results)) < len(results) or any(value.producer() for value in results):
            raise InspectorError(f"its layer {name} writes a tensor that is written twice.")
        domain, given = LACKING if is_lacking else self._domain, list(map(self.tensor, inputs))
        known = {key: value for key, value in attributes.items() if value != []}
        node = ir.node(op, given, known, domain=domain, outputs=results, name=self._node_names.claim(name or op))
        set_input_roles(node, roles)
        self._nodes.append(node)
        return node

    def graph(self, inputs: Iterable[str], outputs: Iterable[str]) -> ir.Graph:
        starts, ends = ([self.tensor(name) for name in dict.fromkeys(names)] for names in (inputs, outputs))
        for value in self._values.values():
            if (writers := (value.producer() is not None) + (value.const_value is not None) + (value in starts)) != 1:
                raise InspectorError(
                    f"its tensor {name_of(value)} is {'written twice' if writers else 'never written'}."
                )
        weights = [value for value in self._values.values() if value.const_value is not None]
        graph = ir.Graph(starts, ends, nodes=self._nodes, initializers=weights, name=self._domain)
        try:
            graph.sort()
        except ValueError as error:
            raise InspectorError("its layers form a circle.") from error
        return graph

    def model(self, inputs: Iterable[str], outputs: Iterable[str]) -> ir.Model:
        model = model_of(self.graph(inputs, outputs), self._domain)
        if any(node.domain == LACKING for node in all_nodes(model.graph)):
            model.opset_imports[LACKING] = 1
        return model
