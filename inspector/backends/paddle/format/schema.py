"""The part of ProgramDesc that we look at. Enums are read as numbers, so that newer members survive."""

from inspector.backends.protobuf.schemas import message_classes

_MESSAGES = message_classes(
    "paddle",
    {
        "ProgramDesc": "1 blocks BlockDesc[]",
        "BlockDesc": "1 idx int32, 2 parent_idx int32, 3 vars VarDesc[], 4 ops OpDesc[]",
        "OpDesc": "1 inputs Slot[], 2 outputs Slot[], 3 type string, 4 attrs Attr[]",
        "Slot": "1 parameter string, 2 arguments string[]",
        "Attr": "1 name string, 2 type int32, 3 i int32, 4 f float, 5 s string, 6 ints int32[], 7 floats float[],"
        "8 strings bytes[], 10 b bool, 11 bools bool[], 12 block_idx int32, 13 l int64, 14 blocks_idx int32[],"
        "15 longs int64[], 16 float64s double[], 17 var_name string, 18 vars_name string[], 19 float64 double,"
        "20 scalar Scalar, 21 scalars Scalar[]",
        "Scalar": "1 type int32, 2 b bool, 3 i int64, 4 r double",
        "VarDesc": "1 name string, 2 type VarType, 3 persistable bool",
        "VarType": "1 type int32, 3 dense DenseDesc",
        "DenseDesc": "1 tensor TensorDesc",
        "TensorDesc": "1 data_type int32, 2 dims int64[]",
    },
    {},
)
ProgramDesc, TensorDesc = _MESSAGES["ProgramDesc"], _MESSAGES["TensorDesc"]

DENSE_TENSOR, FEED_MINIBATCH, FETCH_LIST = 7, 9, 10
DTYPES = {0: "bool", 1: "int16", 2: "int32", 3: "int64", 4: "float16", 5: "float32", 6: "float64", 20: "uint8"}
DTYPES |= {21: "int8", 23: "complex64", 24: "complex128", 36: "uint16", 37: "uint32", 38: "uint64"}

# The field that holds an attribute's value, by the number of its type.
ATTRIBUTE_FIELDS = dict(enumerate(["i", "f", "s", "ints", "floats", "strings", "b", "bools", "block_idx", "l"]))
ATTRIBUTE_FIELDS |= {10: "blocks_idx", 11: "longs", 12: "float64s", 13: "var_name", 14: "vars_name"}
ATTRIBUTE_FIELDS |= {15: "float64", 16: "scalar", 17: "scalars"}
