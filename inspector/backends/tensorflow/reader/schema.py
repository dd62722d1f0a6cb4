"""The part of the GraphDef format that we read."""

from inspector.backends.protobuf.schemas import message_classes

_TYPE_NAMES = (
    "INVALID FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8 QINT32 BFLOAT16 QINT16 "
    "QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64 FLOAT8_E5M2 FLOAT8_E4M3FN FLOAT8_E4M3FNUZ "
    "FLOAT8_E4M3B11FNUZ FLOAT8_E5M2FNUZ INT4 UINT4 INT2 UINT2 FLOAT4_E2M1FN"
)
TYPE_NAMES = _TYPE_NAMES.split()
REFERENCE_OFFSET = 100

_TYPES = {f"DT_{name}": number for number, name in enumerate(TYPE_NAMES)}
_TYPES |= {f"{name}_REF": number + REFERENCE_OFFSET for name, number in _TYPES.items() if number}

_MESSAGES = {
    "Graph": "1 node Node[], 2 library Library",
    "Node": "1 name string, 2 op string, 3 input string[], 5 attr NamedAttr[]",
    "NamedAttr": "1 key string, 2 value Attr",
    "Attr": "1 list AttrList, 2 s bytes, 3 i int64, 4 f float, 5 b bool, 6 type Type, 7 shape Shape, "
    "8 tensor Tensor, 9 placeholder string, 10 func FunctionName",
    "AttrList": "2 s bytes[], 3 i int64[], 4 f float[], 5 b bool[], 6 type Type[], 7 shape Shape[], "
    "8 tensor Tensor[], 9 func FunctionName[]",
    "FunctionName": "1 name string",
    "Shape": "2 dim Dimension[], 3 unknown_rank bool",
    "Dimension": "1 size int64",
    "Tensor": "1 dtype Type, 2 tensor_shape Shape, 4 tensor_content bytes, 5 float_val float[], "
    "6 double_val double[], 7 int_val int32[], 8 string_val bytes[], 9 scomplex_val float[], 10 int64_val int64[], "
    "11 bool_val bool[], 12 dcomplex_val double[], 13 half_val int32[], 16 uint32_val uint32[], "
    "17 uint64_val uint64[]",
    "Library": "1 function Function[]",
    "Function": "1 signature Signature, 3 node_def Node[], 4 ret Return[]",
    "Signature": "1 name string, 2 input_arg Argument[], 3 output_arg Argument[]",
    "Argument": "1 name string",
    "Return": "1 key string, 2 value string",
}

GraphDef = message_classes("graph_def", _MESSAGES, {"Type": _TYPES})["Graph"]
