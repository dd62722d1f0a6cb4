"""The kinds of OpenVINO's ops."""

from inspector.graph.kinds import Kind
from inspector.lowering.dialects import Dialect

_KINDS = {
    Kind.CONVOLUTION: (
        "BinaryConvolution Convolution ConvolutionBackpropData DeformableConvolution GroupConvolution "
        "GroupConvolutionBackpropData"
    ),
    Kind.PRODUCT: "Einsum MatMul",
    Kind.BLOCK: "GRUCell GRUSequence LSTMCell LSTMSequence RNNCell RNNSequence ScaledDotProductAttention",
    Kind.NORM: "BatchNormInference GRN GroupNormalization LRN MVN NormalizeL2",
    Kind.STORED_STATISTICS: "BatchNormInference",
    Kind.POOL: "AdaptiveAvgPool AdaptiveMaxPool AvgPool MaxPool ROIAlign ROIPooling",
    Kind.REDUCTION: "CumSum DFT IDFT IRDFT RDFT ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum",
    Kind.RESAMPLING: "GridSample Interpolate",
    Kind.ACTIVATION: (
        "Clamp Elu Gelu HSigmoid HSwish HardSigmoid Mish PReLU ReLU Selu Sigmoid SoftPlus SoftSign Swish Tanh"
    ),
    Kind.CLIP: "Clamp Maximum Minimum ReLU",
    Kind.NEAR_ONE: "Elu Gelu Selu Sigmoid SoftPlus",
    Kind.SOFTMAX: "LogSoftmax SoftMax Softmax",
    Kind.STEP: "Ceiling Floor FloorMod Mod NonMaxSuppression Round Sign TopK",
    Kind.RANKING: "TopK",
    Kind.QUANTISER | Kind.CAST: "FakeQuantize",
    Kind.TRANSPOSE: "BatchToSpace DepthToSpace ShuffleChannels SpaceToBatch SpaceToDepth Transpose",
    Kind.RESHAPE: "Reshape Squeeze Unsqueeze",
    Kind.MOVE: (
        "Broadcast Gather GatherElements GatherND Pad Reverse ReverseSequence Roll Slice Split StridedSlice Tile "
        "VariadicSplit"
    ),
    Kind.JOIN: "Concat ScatterElementsUpdate ScatterNDUpdate ScatterUpdate",
    Kind.LOOKUP: "Gather GatherElements GatherND",
    Kind.CAST: "Convert ConvertLike",
    Kind.COPY: "Identity",
    Kind.MEASURE: "ShapeOf",
    Kind.CONTROL: "If Loop TensorIterator",
    Kind.BRANCH: "If",
    Kind.RANDOM: "Multinomial",
    Kind.RANDOM | Kind.UNIFORM: "RandomUniform",
}
DIALECT = Dialect("openvino", "OpenVINO", _KINDS)
