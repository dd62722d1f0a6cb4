"""The kinds of MACE's ops."""

from inspector.graph.kinds import Kind

KINDS = {
    Kind.CONVOLUTION: "Conv2D Deconv2D DepthwiseConv2d DepthwiseDeconv2d",
    Kind.PRODUCT: "FullyConnected MatMul",
    Kind.NORM: "BatchNorm LocalResponseNorm",
    Kind.STORED_STATISTICS: "BatchNorm",
    Kind.POOL: "Pooling",
    Kind.REDUCTION: "Reduce",
    Kind.RESAMPLING: "ResizeBilinear ResizeNearestNeighbor",
    Kind.ACTIVATION: "Activation",
    Kind.SOFTMAX: "Softmax",
    Kind.TRANSPOSE: "ChannelShuffle DepthToSpace SpaceToDepth Transpose",
    Kind.RESHAPE: "Reshape Squeeze Unsqueeze",
    Kind.MOVE: "Pad Split",
    Kind.JOIN: "Concat",
}
