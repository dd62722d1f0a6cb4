"""The numbers in a .mnn file: of its op types, and of the fields that we read in each op's settings."""

from typing import NamedTuple

_OP_TYPES = {
    0: (
        "AbsVal QuantizedAdd ArgMax AsString InstanceNorm BatchToSpaceND Copy BinaryOp Bnll Cast Concat Const "
        "Convolution ConvolutionDepthwise Crop CropAndResize ImageProcess Deconvolution DeconvolutionDepthwise "
        "Dequantize DetectionOutput Dropout Eltwise ELU Unique Exp ExpandDims Fill Flatten Im2Col Gather GatherV2 "
        "Im2Seq InnerProduct Input Interp Log LRN LSTM MatMul MoE NonMaxSuppression NonMaxSuppressionV2 Normalize "
        "Pack Padding Permute Pooling Power PReLU PriorBox Proposal QuantizedAvgPool QuantizedBiasAdd QuantizedConcat "
        "QuantizedDepthwiseConv2D QuantizedLogistic RasterAndInterpolate QuantizedMaxPool Texture RasterDiff "
        "QuantizedReshape QuantizedSoftmax QuantizeMaxMin QuantizeV2 Range Rank ReduceJoin Reduction ReLU ReLU6 "
        "RequantizationRange Requantize Reshape Resize RNN ROIPooling Scale Selu Seq2Out Shape Sigmoid Size Slice "
        "SliceTf Softmax SpaceToBatchND SpatialProduct Col2Im Segment Squeeze StridedSlice CastLike StringSplit "
        "StringToNumber TanH TfQuantizedConv2D Threshold Tile TopKV2 Transpose UnaryOp Unpack Where Moments "
        "RNNSequenceGRU BatchMatMul Unsqueeze CosineSimilarity DepthToSpace SpaceToDepth ReverseSequence Pooling3D "
        "Convolution3D MatrixBandPart GatherND DetectionPostProcess UnravelIndex ScatterNd OneHot BroadcastTo "
        "Dilation2D Interp3D"
    ),
    128: (
        "Raster ConvertTensor ArgMin LinSpace RandomUniform TensorArray TensorArraySize TensorArrayRead "
        "TensorArrayWrite TensorArrayGather TensorArrayScatter TensorArraySplit TensorArrayConcat LSTMBlockCell "
        "Reverse ROIAlign RandomNormal TensorArrayInsert TensorArrayErase EyeLike CumSum Det CumProd ScatterElements "
        "GatherElements Svd Histogram DynamicQuant Stft"
    ),
    256: "Plugin Select ZerosLike Broastcast SetDiff1D ReluGrad Identity",
    266: "TrainableParam BatchNorm ConvTranspose3D",
    299: "Attention FmhaV2 Fmhca SeqLen2Spatial SplitGeLU GroupNorm LinearAttention RoPE FusedLinear GatedRMSNorm",
    512: "Extra ConvInt8 Int8ToFloat DepthwiseConvInt8 PoolInt8 FloatToInt8 EltwiseInt8",
    600: "While If",
    603: "LayerNorm GridSample",
}
OP_TYPES = {number: op for first, ops in _OP_TYPES.items() for number, op in enumerate(ops.split(), first)}

SETTINGS = {
    **{2: "ArgMax", 4: "Axis", 6: "BinaryOp", 7: "Blob", 8: "Cast", 9: "Convolution", 14: "Eltwise", 15: "ExpandDims"},
    **{17: "Flatten", 21: "Input", 22: "Interp", 23: "LRN", 25: "MatMul", 28: "Pack", 29: "Permute", 31: "Pool"},
    **{32: "PReLU", 50: "Reduction", 51: "ReLU", 52: "ReLU6", 55: "Reshape", 58: "Scale", 61: "Slice", 64: "Squeeze"},
    **{66: "ConvertTensor", 70: "UnaryOp", 73: "BatchMatMul", 74: "Codes", 75: "DepthToSpace", 76: "EltwiseInt8"},
    **{78: "Extra", 81: "ELU", 84: "Padding", 88: "LayerNorm", 91: "GridSample"},
}
"""The table that an op's settings are in, by the number beside it."""

_LAYOUT = "i1:NCHW|NHWC|NC4HW4"
_DTYPE = (
    "i4:invalid|float32|float64|int32|uint8|int16|int8|string|complex64|int64|bool|qint8|quint8|qint32|bfloat16|"
    "qint16|quint16|uint16|complex128|float16"
)
_BINARY = (
    "ADD|SUB|MUL|DIV|MAX|MIN|POW|REALDIV|MINIMUM|MAXIMUM|GREATER|GREATER_EQUAL|LESS|FLOORDIV|SQUARED_DIFFERENCE|EQUAL|"
    "LESS_EQUAL|FLOORMOD|18|MOD|ATAN2|OR|NOTEQUAL|BITWISE_AND|BITWISE_OR|BITWISE_XOR|XOR|LEFTSHIFT|RIGHTSHIFT|MUL_SILU"
)
_UNARY = (
    "ABS|NEG|FLOOR|CEIL|SQUARE|SQRT|RSQRT|EXP|LOG|SIN|COS|TAN|ASIN|ACOS|ATAN|RECIPROCAL|LOG1P|BNLL|ACOSH|SINH|ASINH|"
    "ATANH|SIGN|ROUND|COSH|ERF|ERFC|ERFINV|EXPM1|SIGMOID|TANH|HARDSWISH|GELU|GELU_STANDARD|SILU"
)
# Each field in its place: a name, a type and perhaps a default. A dash is one that we do not read. A type is a NumPy
# code, which may be followed by the words for its values, or text, or a table. With [] it is a vector of those.
_TABLES = {
    "Net": "-, described Tensor[], -, ops Op[], outputs text[], -, -, tensors text[], -, -, subgraphs Subgraph[]",
    "Subgraph": "-, -, -, -, ops Op[]",
    "Tensor": "-, index i4, -, -, range Range",
    "Range": "scale f4, zero f4, min f4 -128, max f4 127",
    "Op": f"inputs i4[], table u1, settings ?, name text, outputs i4[], type i4, layout {_LAYOUT} 1, side_file text",
    "Input": f"dims i4[], dtype {_DTYPE} 1, layout {_LAYOUT} 2",
    "Blob": (
        f"dims i4[], layout {_LAYOUT}, dtype {_DTYPE} 1, uint8 u1[], int8 i1[], int32 i4[], int64 i8[], float32 f4[], "
        "-, external i8[]"
    ),
    "Convolution": "window Window, weight f4[], bias f4[], packed Packed, codes Codes, -, external i8[]",
    "Window": (
        "padX i4, padY i4, kernelX i4 1, kernelY i4 1, strideX i4 1, strideY i4 1, dilateX i4 1, dilateY i4 1, "
        "padMode i1:CAFFE|VALID|SAME, group i4 1, outputCount i4, inputCount i4, relu u1, relu6 u1, pads i4[], "
        "outPads i4[], hasOutputShape u1"
    ),
    "Packed": (
        "buffer u1[], alpha f4[], kind i4, -, factor f4, input_scale f4, output_scale f4, -, lowest i4, "
        "is_asymmetric i4, ignores_factor u1, has_wide_dims u1, -, index u4[]"
    ),
    "Codes": "weight i1[], bias i4[], scale f4[], tensorScale f4[], -, -, zeroPoint i1, outputZeroPoint i1",
    "EltwiseInt8": "-, first Codes, second Codes, result Codes",
    "BinaryOp": f"operation i4:{_BINARY}, -, activation i4:none|relu",
    "UnaryOp": f"operation i4:{_UNARY}",
    "Eltwise": "operation i1:PROD|SUM|MAXIMUM|SUB, coeff f4[]",
    "Reduction": "operation i1:SUM|ASUM|SUMSQ|MEAN|MAXIMUM|MINIMUM|PROD|ANY|ALL, dim i4[], -, keepDims u1",
    "Pool": (
        "padX i4, padY i4, isGlobal u1, kernelX i4, kernelY i4, strideX i4, strideY i4, pool i1:MAX|AVERAGE, "
        "padType i1:CAFFE|VALID|SAME, -, ceilModel u1 1, pads i4[], countType i1:DEFAULT|WITH_PADDING|WITHOUT_PADDING"
    ),
    "Interp": (
        "widthScale f4, heightScale f4, outputWidth i4, outputHeight i4, mode i4:0|NEAREST|LINEAR|CUBIC|NEAREST_ROUND, "
        "alignCorners u1, halfPixelCenters u1, -, -, cubicCoeffA f4 -0.75, "
        "ctm i1:NotSet|AlignCorners|HalfPixels|PytorchHalfPixels|Asymmetric|TensorflowHalfPixels|CropAndResize"
    ),
    "LayerNorm": "axis i4[], epsilon f4, gamma f4[], beta f4[], group i4 1, external i8[], useRMSNorm u1",
    "LRN": "regionType i4, localSize i4, alpha f4, beta f4, bias f4 1",
    "Scale": "-, scale f4[], bias f4[], external i8[]",
    "ConvertTensor": f"source {_LAYOUT}, dest {_LAYOUT}",
    "Reshape": f"dims i4[], dimType {_LAYOUT}",
    "Cast": f"-, to {_DTYPE}",
    "MatMul": "-, transposeA u1, transposeB u1",
    "BatchMatMul": "adjX u1, adjY u1",
    "GridSample": "mode i1:BILINEAR|NEAREST, paddingMode i1:ZEROS|CLAMP|REFLECTION, alignCorners u1",
    "DepthToSpace": "blockSize i4, mode i1:DCR|CRD",
    "Padding": "mode i1:CONSTANT|REFLECT|SYMMETRIC|EDGE",
    "Slice": "axis i4, slicePoints i4[]",
    **{"ArgMax": "-, topK i4, axis i4", "Axis": "axis i4", "ExpandDims": "-, -, axis i4", "Pack": "-, axis i4"},
    **{"Flatten": "axis i4, endAxis i4", "Permute": "perm i4[]", "Squeeze": "axes i4[]", "Extra": "type text"},
    **{"ReLU": "slope f4", "ReLU6": "min f4, max f4 6", "PReLU": "-, slope f4[]", "ELU": "alpha f4"},
}


class Field(NamedTuple):
    """One field of a table."""

    place: int
    type: str
    is_vector: bool
    words: tuple[str, ...]
    default: float


def _field(place: int, kind: str, default: str = "0") -> Field:
    code, _, words = kind.removesuffix("[]").partition(":")
    return Field(place, code, kind.endswith("[]"), tuple(words.split("|")) if words else (), float(default))


TABLES = {
    table: {
        text.split()[0]: _field(place, *text.split()[1:])
        for place, text in enumerate(fields.split(", "))
        if text != "-"
    }
    for table, fields in _TABLES.items()
}
