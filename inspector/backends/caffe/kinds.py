"""The kinds of Caffe's layers."""

from inspector.graph.kinds import Kind

KINDS = {
    Kind.CONVOLUTION: "Convolution ConvolutionDepthwise Deconvolution DepthwiseConvolution",
    Kind.PRODUCT: "InnerProduct",
    Kind.NORM: "BatchNorm LRN Normalize Scale",
    Kind.STORED_STATISTICS: "BatchNorm Scale",
    Kind.POOL: "Pooling",
    Kind.RESAMPLING: "Interp",
    Kind.ACTIVATION: "BNLL ELU PReLU ReLU ReLU6 Sigmoid TanH",
    Kind.CLIP: "ReLU ReLU6",
    Kind.NEAR_ONE: "BNLL ELU Sigmoid",
    Kind.SOFTMAX: "Softmax SoftmaxWithLoss",
    Kind.STEP: "DetectionOutput",
    Kind.TRANSPOSE: "Permute ShuffleChannel",
    Kind.RESHAPE: "Flatten Reshape",
    Kind.MOVE: "Crop Slice",
    Kind.JOIN: "Concat",
    Kind.COPY: "Dropout Split",
}
