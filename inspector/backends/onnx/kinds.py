"""The kinds of ONNX's ops, and of those that ONNX Runtime adds."""

from inspector.graph.kinds import Kind

KINDS = {
    Kind.CONVOLUTION: "Conv ConvInteger ConvTranspose DeformConv QLinearConv",
    Kind.PRODUCT: "Einsum Gemm MatMul MatMulInteger QLinearMatMul",
    Kind.BLOCK: "Attention GRU LSTM RNN",
    Kind.NORM: (
        "BatchNormalization GroupNormalization InstanceNormalization LayerNormalization LpNormalization LRN "
        "MeanVarianceNormalization RMSNormalization SimplifiedLayerNormalization"
    ),
    Kind.STORED_STATISTICS: "BatchNormalization",
    Kind.POOL: "AveragePool GlobalAveragePool GlobalLpPool GlobalMaxPool LpPool MaxPool MaxRoiPool",
    Kind.REDUCTION: (
        "ArgMax ArgMin CumSum DFT ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean "
        "ReduceMin ReduceProd ReduceSum ReduceSumSquare STFT TopK"
    ),
    Kind.RESAMPLING: "GridSample Resize RoiAlign Upsample",
    Kind.ACTIVATION: (
        "Celu Clip Elu Gelu HardSigmoid HardSwish LeakyRelu Mish PRelu Relu Selu Sigmoid Softplus Softsign "
        "Swish Tanh ThresholdedRelu"
    ),
    Kind.CLIP: "Clip Max Min QuantizeLinear Relu",
    Kind.NEAR_ONE: "Celu Elu Gelu Mish Selu Sigmoid Softplus Swish",
    Kind.SOFTMAX: "LogSoftmax Softmax",
    Kind.STEP: "Ceil Floor Hardmax Mod NonMaxSuppression Round Shrink Sign ThresholdedRelu TopK",
    Kind.QUANTISER: (
        "ConvInteger DequantizeLinear DynamicQuantizeLinear MatMulInteger QLinearConv QLinearMatMul QuantizeLinear"
    ),
    Kind.QUANTISE: "QuantizeLinear",
    Kind.DEQUANTISE: "DequantizeLinear",
    Kind.TRANSPOSE: "DepthToSpace SpaceToDepth Transpose",
    Kind.RESHAPE: "Flatten Reshape Squeeze Unsqueeze",
    Kind.MOVE: "Expand Gather GatherElements GatherND Pad Slice Split Tile",
    Kind.JOIN: "Concat ScatterElements ScatterND",
    Kind.LOOKUP: "Gather",
    Kind.CAST: "Cast CastLike",
    Kind.COPY: "Dropout Identity",
    Kind.MEASURE: "Shape Size",
    Kind.CONSTANT: "Constant ConstantOfShape",
    Kind.CONTROL: "If Loop Scan",
    Kind.BRANCH: "If",
    Kind.RANDOM: "Bernoulli Multinomial",
    Kind.RANDOM | Kind.UNIFORM: "RandomUniform RandomUniformLike",
    Kind.RANDOM | Kind.NORMAL: "RandomNormal RandomNormalLike",
}

CONTRIB_KINDS = {
    Kind.CONVOLUTION: "ConvTransposeWithDynamicPads FusedConv NhwcConv QLinearConv",
    Kind.PRODUCT: (
        "DynamicQuantizeMatMul FusedGemm FusedMatMul MatMulIntegerToFloat MatMulNBits QGemm TransposeMatMul"
    ),
    Kind.BLOCK: "Attention DynamicQuantizeLSTM GroupQueryAttention MultiHeadAttention QAttention",
    Kind.NORM: "EmbedLayerNormalization GroupNorm SkipLayerNormalization SkipSimplifiedLayerNormalization",
    Kind.ACTIVATION | Kind.NEAR_ONE: "BiasGelu FastGelu Gelu QuickGelu",
    Kind.QUANTISER: (
        "DynamicQuantizeLSTM DynamicQuantizeMatMul GatherBlockQuantized MatMulBnb4 MatMulIntegerToFloat MatMulNBits "
        "QAttention QEmbedLayerNormalization QLinearWhere "
        "DequantizeLinear QGemm QLinearAdd QLinearAveragePool QLinearConcat QLinearConv "
        "QLinearGlobalAveragePool QLinearLeakyRelu QLinearMul QLinearSigmoid QLinearSoftmax QuantizeLinear"
    ),
    Kind.QUANTISE: "QuantizeLinear",
    Kind.DEQUANTISE: "DequantizeLinear",
}
