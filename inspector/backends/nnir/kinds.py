"""The kinds of NNIR's ops."""

from inspector.graph.kinds import Kind

KINDS = {
    Kind.CONVOLUTION: "conv conv_transpose",
    Kind.PRODUCT: "gemm",
    Kind.NORM: "batch_norm lrn",
    Kind.STORED_STATISTICS: "batch_norm",
    Kind.POOL: "avg_pool global_avg_pool max_pool",
    Kind.RESAMPLING: "upsample",
    Kind.ACTIVATION: "leaky_relu relu sigmoid",
    Kind.CLIP: "relu",
    Kind.NEAR_ONE: "sigmoid",
    Kind.SOFTMAX: "softmax",
    Kind.STEP: "detection_output",
    Kind.TRANSPOSE: "permute transpose",
    Kind.RESHAPE: "flatten reshape",
    Kind.MOVE: "crop slice",
    Kind.JOIN: "concat",
    Kind.COPY: "copy",
}
