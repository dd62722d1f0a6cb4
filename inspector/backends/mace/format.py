"""The part of MACE's current format that we read and write."""

from enum import IntEnum

from inspector.backends.protobuf.schemas import message_classes

_CLASSES = message_classes(
    "mace",
    {
        "MultiNetDef": "1 version_code int32=1, 2 name string, 3 net_def NetDef[], 100 input_tensor string[], "
        "101 output_tensor string[]",
        "NetDef": "1 op Op[], 2 arg Argument[], 3 tensors Weight[], 4 data_type int32=1, 5 name string, "
        "6 data_offset int32, 7 data_size int32, 100 input_info Border[], 101 output_info Border[]",
        "Op": "1 input string[], 2 output string[], 3 name string, 4 type string, 6 arg Argument[], "
        "7 output_shape Shape[]",
        "Argument": "1 name string, 2 f float, 3 i int64, 4 s bytes, 5 floats float[], 6 ints int64[]",
        "Weight": "1 dims int64[], 2 data_type int32=1, 5 name string, 6 offset int64, 7 data_size int64, "
        "12 quantized bool",
        "Shape": "1 dims int64[]",
        "Border": "1 name string, 3 dims int32[], 5 data_type int32=1, 6 data_format int32=1",
    },
    {},
)
MultiNetDef, Op = _CLASSES["MultiNetDef"], _CLASSES["Op"]

DataType = IntEnum("DataType", {"FLOAT": 1, "HALF": 3, "INT32": 4})
DataFormat = IntEnum("DataFormat", {"NONE": 0, "NHWC": 1, "NCHW": 2, "OIHW": 101, "AUTO": 1000})
Runtime = IntEnum("Runtime", {"CPU": 0, "GPU": 2})
Eltwise = IntEnum("Eltwise", "SUM SUB PROD DIV MIN MAX NEG ABS SQR_DIFF POW EQUAL FLOOR_DIV CLIP", start=0)
Reduction = IntEnum("Reduction", "MEAN MIN MAX PROD SUM", start=0)
Pooling = IntEnum("Pooling", "AVG MAX")

ONNX_FRAMEWORK = 2
GPU_IMAGE_MEMORY = 2
STORED_AS = {DataType.FLOAT: "<f4", DataType.HALF: "<f2", DataType.INT32: "<i4"}
TO_NHWC, TO_NCHW = (0, 2, 3, 1), (0, 3, 1, 2)
