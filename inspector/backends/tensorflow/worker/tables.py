"""Lookup tables in a frozen graph: a HashTableV2, and one node that fills it with two constants."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

v1 = tf.compat.v1
FILLERS = ("InitializeTableV2", "LookupTableImportV2")


class Contents(NamedTuple):
    """A table's keys and values, as TensorProtos."""

    keys: Any
    values: Any


def contents_in(graph_def: Any) -> dict[str, Contents]:
    """By the name of the table's node."""
    nodes = {node.name: node for node in graph_def.node}
    fillers: dict[str | None, list[list[Any]]] = defaultdict(list)
    for node in (node for node in graph_def.node if node.op in FILLERS):
        read = [nodes.get(text.removesuffix(":0")) for text in node.input[:3]]
        fillers[getattr(read[0], "name", None) if read else None].append(read)
    return {
        read[0].name: Contents(read[1].attr["value"].tensor, read[2].attr["value"].tensor)
        for read, *others in fillers.values()
        if not others and [getattr(each, "op", None) for each in read] == ["HashTableV2", "Const", "Const"]
    }


def table_nodes(name: str, contents: Contents) -> list[Any]:
    """A table of our own making, whatever the model's node said. The last node fills it."""
    table = v1.NodeDef(name=name, op="HashTableV2")
    table.attr["key_dtype"].type, table.attr["value_dtype"].type = contents.keys.dtype, contents.values.dtype
    table.attr["use_node_name_sharing"].b = True
    nodes = [table]
    for role, tensor in contents._asdict().items():
        nodes.append(v1.NodeDef(name=f"{name}/table_{role}", op="Const"))
        nodes[-1].attr["dtype"].type = tensor.dtype
        nodes[-1].attr["value"].tensor.CopyFrom(tensor)
    filler = v1.NodeDef(name=f"{name}/table_import", op="LookupTableImportV2", input=[each.name for each in nodes])
    filler.attr["Tin"].type, filler.attr["Tout"].type = contents.keys.dtype, contents.values.dtype
    return [*nodes, filler]


def filled_on_use(name: str, contents: Contents) -> list[Any]:
    """The nodes with which `name` is a table that is full by the time that it is read."""
    nodes = table_nodes(f"{name}/inspector_table", contents)
    handle = v1.NodeDef(name=name, op="Identity", input=[nodes[0].name, f"^{nodes[-1].name}"])
    handle.attr["T"].type = tf.resource.as_datatype_enum
    return [*nodes, handle]


def is_table_part(node: Any, tables: Mapping[str, Contents]) -> bool:
    """Whether it is one of these tables, or fills one."""
    return node.name in tables or (node.op in FILLERS and any(text in tables for text in node.input[:1]))


def with_tables(graph_def: Any, tables: Mapping[str, Contents]) -> Any:
    """A copy in which these nodes are tables with these contents."""
    if not tables:
        return graph_def
    result = v1.GraphDef(library=graph_def.library, versions=graph_def.versions)
    for node in graph_def.node:
        result.node.extend(table_nodes(node.name, tables[node.name]) if node.name in tables else [node])
    return result
