"""The kinds of TensorFlow's ops."""

from inspector.graph.kinds import Kind

KINDS = {
    Kind.CONVOLUTION: "Conv Conv2D Conv2DBackpropInput Conv3D Conv3DBackpropInputV2 DepthwiseConv2dNative",
    Kind.PRODUCT: "BatchMatMul BatchMatMulV2 BatchMatMulV3 Einsum MatMul",
    Kind.NORM: "AdjustContrastv2 FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 LRN",
    Kind.STORED_STATISTICS: "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
    Kind.POOL: "AvgPool AvgPool3D MaxPool MaxPool3D MaxPoolV2 MaxPoolWithArgmax",
    Kind.REDUCTION: (
        "All Any ArgMax ArgMin Cumprod Cumsum EuclideanNorm Max Mean Min Prod Sum TopKV2 "
        "FFT FFT2D FFT3D IFFT IFFT2D IFFT3D IRFFT IRFFT2D IRFFT3D RFFT RFFT2D RFFT3D "
        "Bincount DenseBincount SegmentMax SegmentMean SegmentMin SegmentProd "
        "SegmentSum SparseSegmentMean SparseSegmentMeanWithNumSegments SparseSegmentSqrtN "
        "SparseSegmentSqrtNWithNumSegments SparseSegmentSum SparseSegmentSumWithNumSegments UnsortedSegmentMax "
        "UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum"
    ),
    Kind.RESAMPLING: "CropAndResize ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor ScaleAndTranslate",
    Kind.ACTIVATION: "Elu LeakyRelu Relu Relu6 Selu Sigmoid Softplus Softsign Tanh",
    Kind.CLIP: "ClipByValue Maximum Minimum Relu Relu6",
    Kind.NEAR_ONE: "Elu Erfc Selu Sigmoid Softplus",
    Kind.SOFTMAX: "LogSoftmax Softmax SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits",
    Kind.STEP: (
        "Angle Atan2 Bucketize Ceil CombinedNonMaxSuppression Floor FloorDiv FloorMod LowerBound Mod Rint Round Sign "
        "NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5 "
        "TopKV2 TruncateDiv TruncateMod Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2 UpperBound"
    ),
    Kind.RANKING: "CombinedNonMaxSuppression",
    Kind.QUANTISER | Kind.STEP: (
        "FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel QuantizeAndDequantize "
        "QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4"
    ),
    Kind.TRANSPOSE: "BatchToSpaceND DepthToSpace SpaceToBatchND SpaceToDepth Transpose",
    Kind.RESHAPE: "ExpandDims Reshape Squeeze",
    Kind.MOVE: (
        "BroadcastTo Gather GatherNd GatherV2 MirrorPad Pad PadV2 ReverseV2 Slice Split SplitV StridedSlice Tile "
        "Unpack Diag DiagPart ExtractImagePatches ExtractVolumePatches Imag MatrixDiag MatrixDiagPart MatrixDiagPartV2 "
        "MatrixDiagPartV3 MatrixDiagV2 MatrixDiagV3 Real ReverseSequence Roll"
    ),
    Kind.JOIN: (
        "Concat ConcatV2 MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3 Pack ScatterNd TensorScatterAdd "
        "TensorScatterMax TensorScatterMin TensorScatterSub TensorScatterUpdate"
    ),
    Kind.LOOKUP: "Gather GatherV2",
    Kind.CAST: "Cast",
    Kind.COPY: (
        "CheckNumerics EnsureShape GuaranteeConst Identity IdentityN PlaceholderWithDefault PreventGradient "
        "Print Snapshot StopGradient"
    ),
    Kind.MEASURE: "Rank Shape ShapeN Size",
    Kind.CONSTANT: "Const NoOp Placeholder",
    Kind.CONTROL: (
        "Case If Merge PartitionedCall StatefulPartitionedCall StatelessCase StatelessIf StatelessWhile Switch While"
    ),
    Kind.BRANCH: "Case If StatelessCase StatelessIf",
    Kind.RANDOM: "SampleDistortedBoundingBox SampleDistortedBoundingBoxV2",
    Kind.RANDOM | Kind.UNIFORM: "RandomUniform",
    Kind.RANDOM | Kind.NORMAL: "RandomStandardNormal",
}
