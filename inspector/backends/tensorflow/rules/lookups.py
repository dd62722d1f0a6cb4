"""Lookup tables. The reader gives a table its keys and its values as inputs, where the model's files have them."""

import numpy as np
import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import rule
from inspector.backends.tensorflow.rules.elementwise import choose
from inspector.backends.tensorflow.rules.types import DOMAIN, data_inputs
from inspector.errors import Refused
from inspector.graph.nodes import input_of, produced_by
from inspector.graph.shapes import set_type
from inspector.lowering.context import Lowering

_ML, _ML_OPSET = "ai.onnx.ml", 2


def _contents(b: Lowering) -> tuple[np.ndarray, ir.Value]:
    """The keys, and the values."""
    handle = b.inputs[0]
    while (node := handle.producer()) is not None and node.op_type == "Identity":
        handle = input_of(node)
    table = produced_by(handle, "HashTableV2", domain=DOMAIN)
    contents = data_inputs(table) if table is not None else []
    if len(contents) != 2 or (keys := b.constants.get(contents[0])) is None:
        raise Refused("its table changes as the model runs, or its contents are not in the model's own files")
    return keys.ravel(), contents[1]


@rule("LookupTableSizeV2", "a weight")
def table_size(b: Lowering) -> ir.Value:
    return b.weight(np.array(len(set(_contents(b)[0].tolist())), np.int64), f"{b.source.name}/size")


@rule("LookupTableFindV2", "LabelEncoder of ai.onnx.ml, Gather")
def find(b: Lowering) -> ir.Value:
    (keys, values), (_, x, default) = _contents(b), b.inputs
    if not keys.size:
        return b.op("Expand", default, b.op("Shape", x))
    places = _places(b, x, keys)
    if b.rank(default):
        return choose(b, b.op("GreaterOrEqual", places, 0), b.op("Gather", values, places), default)
    return b.op("Gather", b.op("Concat", values, b.op("Unsqueeze", default, axes=[0]), axis=0), places)


def _places(b: Lowering, x: ir.Value, keys: np.ndarray) -> ir.Value:
    """Of each element among the keys, or -1."""
    places = {key: place for place, key in enumerate(keys.tolist())}
    if keys.dtype.kind == "i":
        x, listed = b.cast(x, ir.DataType.INT64), ir.AttrInt64s("keys_int64s", list(places))
    else:
        try:
            listed = ir.AttrStrings("keys_strings", [key.decode() for key in places])
        except (AttributeError, UnicodeDecodeError) as error:
            raise Refused("its keys are neither integers nor UTF-8 text") from error
    name = b.editor.node_names.claim(f"{b.source.name}/LabelEncoder")
    result = ir.Value(name=b.editor.value_names.claim(name), shape=x.shape)
    set_type(result, ir.DataType.INT64)
    attributes = [listed, ir.AttrInt64s("values_int64s", list(places.values())), ir.AttrInt64("default_int64", -1)]
    b.insert(ir.Node(_ML, "LabelEncoder", [x], attributes, outputs=[result], name=name))
    b.editor.model.opset_imports.setdefault(_ML, _ML_OPSET)
    return result
