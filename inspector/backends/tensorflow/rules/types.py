"""How TensorFlow's dtypes and control inputs appear in a graph."""

import onnx_ir as ir

from inspector.errors import Refused
from inspector.graph.nodes import attribute, data_operands
from inspector.graph.shapes import set_type

DOMAIN = "tensorflow"
PAIR = "ComplexPair"
"""Our own op, which makes a complex tensor of a real one with a last axis of 2."""

_T = ir.DataType
DTYPES = {
    "float16": _T.FLOAT16,
    "bfloat16": _T.BFLOAT16,
    "float32": _T.FLOAT,
    "float64": _T.DOUBLE,
    "int8": _T.INT8,
    "int16": _T.INT16,
    "int32": _T.INT32,
    "int64": _T.INT64,
    "uint8": _T.UINT8,
    "uint16": _T.UINT16,
    "uint32": _T.UINT32,
    "uint64": _T.UINT64,
    "qint8": _T.INT8,
    "qint16": _T.INT16,
    "qint32": _T.INT32,
    "quint8": _T.UINT8,
    "quint16": _T.UINT16,
    "bool": _T.BOOL,
    "string": _T.STRING,
    "complex64": _T.COMPLEX64,
    "complex128": _T.COMPLEX128,
}

COMPLEX = (_T.COMPLEX64, _T.COMPLEX128)

# Which input has the dtype `T`, where that is not the first.
_DATA_INPUT = {"Split": 1, "Concat": 1, "Select": 1, "SelectV2": 1, "Fill": 1, "OneHot": 2}
_DATA_INPUT |= {"Conv2DBackpropInput": 2, "Conv3DBackpropInputV2": 2, "RandomUniform": 0}


def dtype_named(name: str) -> ir.DataType:
    if name not in DTYPES:
        raise Refused(f"ONNX has no dtype {name}")
    return DTYPES[name]


def set_control_count(node: ir.Node, count: int) -> None:
    """The last `count` inputs carry no data: the node runs only if they do."""
    if count or "controls" in node.meta:
        node.meta["controls"] = count


def data_inputs(node: ir.Node) -> list[ir.Value]:
    return [value for value in data_operands(node) if value is not None]


def typed_inputs(node: ir.Node) -> list[ir.Value]:
    """The data inputs. One that comes from an unknown op gets the dtype that this reader expects."""
    inputs = data_inputs(node)
    index = _DATA_INPUT.get(node.op_type, 0)
    if index < len(inputs) and inputs[index].type is None:
        name = attribute(node, "T") or attribute(node, "SrcT") or attribute(node, "Tparams")
        set_type(inputs[index], DTYPES.get(name))
    return inputs
