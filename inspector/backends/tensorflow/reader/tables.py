"""A lookup table is filled by a node that no output depends on, so the table takes that node's inputs as its own."""

import onnx_ir as ir

from inspector.graph.nodes import present_inputs

_FILLERS = ("InitializeTableV2", "LookupTableImportV2")


def attach_contents(graph: ir.Graph) -> None:
    """Only of a table that cannot change, and that one node fills with constants."""
    for table in (node for node in graph if node.op_type == "HashTableV2" and not node.inputs):
        fillers = [node for node in table.successors() if node.op_type in _FILLERS]
        contents = present_inputs(fillers[0])[1:] if len(fillers) == 1 else []
        if len(contents) == 2 and all(each.is_initializer() for each in contents):
            table.resize_inputs(2)
            for index, each in enumerate(contents):
                table.replace_input_with(index, each)
