"""The kinds of MNN's ops. Where one type does many things, the op is named with its operation, as BinaryOp.ADD is."""

from inspector.graph.kinds import Kind
from inspector.lowering.dialects import Dialect

_CURVES = "ELU Selu Sigmoid UnaryOp.GELU UnaryOp.GELU_STANDARD UnaryOp.SIGMOID"
_KINDS = {
    Kind.CONVOLUTION: (
        "ConvInt8 ConvTranspose3D Convolution Convolution3D ConvolutionDepthwise Deconvolution DeconvolutionDepthwise "
        "DepthwiseConvInt8 TfQuantizedConv2D"
    ),
    Kind.PRODUCT: "BatchMatMul InnerProduct MatMul",
    Kind.BLOCK: "Attention LSTM RNN RNNSequenceGRU",
    Kind.NORM: "BatchNorm GroupNorm InstanceNorm LRN LayerNorm Normalize Scale",
    Kind.STORED_STATISTICS: "BatchNorm Scale",
    Kind.POOL: "Pooling Pooling3D ROIAlign ROIPooling",
    Kind.REDUCTION: "ArgMax ArgMin CumSum Moments Reduction",
    Kind.RESAMPLING: "GridSample Interp Interp3D Resize",
    Kind.ACTIVATION: f"{_CURVES} PReLU ReLU ReLU6 TanH UnaryOp.HARDSWISH UnaryOp.SILU UnaryOp.TANH",
    Kind.CLIP: "BinaryOp.MAXIMUM BinaryOp.MINIMUM ReLU ReLU6",
    Kind.NEAR_ONE: _CURVES,
    Kind.SOFTMAX: "Softmax",
    Kind.STEP: "TopKV2 UnaryOp.CEIL UnaryOp.FLOOR UnaryOp.ROUND UnaryOp.SIGN",
    Kind.TRANSPOSE: "ConvertTensor.NHWC DepthToSpace Permute SpaceToDepth Transpose",
    Kind.RESHAPE: "ExpandDims Flatten Reshape Squeeze Unsqueeze",
    Kind.MOVE: "BroadcastTo Crop Gather GatherND GatherV2 Padding Reverse Slice SliceTf StridedSlice Tile Unpack",
    Kind.JOIN: "Concat Pack",
    Kind.LOOKUP: "Gather GatherND GatherV2",
    Kind.CAST: "Cast FloatToInt8 Int8ToFloat",
    Kind.COPY: "ConvertTensor Identity",
    Kind.MEASURE: "Rank Shape Size",
    Kind.CONTROL: "If While",
    Kind.RANDOM | Kind.UNIFORM: "RandomUniform",
    Kind.RANDOM | Kind.NORMAL: "RandomNormal",
}
DIALECT = Dialect("mnn", "MNN", _KINDS)
