"""The kinds of Paddle's ops."""

from inspector.graph.kinds import Kind

KINDS = {
    Kind.CONVOLUTION: "conv2d conv2d_transpose conv3d conv3d_transpose depthwise_conv2d depthwise_conv2d_transpose",
    Kind.PRODUCT: "bmm fc linear_v2 matmul matmul_v2 mul",
    Kind.BLOCK: "rnn",
    Kind.NORM: "affine_channel batch_norm group_norm instance_norm layer_norm lrn norm sync_batch_norm",
    Kind.STORED_STATISTICS: "affine_channel batch_norm sync_batch_norm",
    Kind.POOL: "max_pool2d_with_index max_pool3d_with_index pool2d pool3d",
    Kind.REDUCTION: (
        "all any arg_max arg_min argmax argmin cumsum max mean min p_norm prod reduce_all reduce_any "
        "reduce_max reduce_mean reduce_min reduce_prod reduce_sum sum top_k top_k_v2 topk"
    ),
    Kind.RESAMPLING: (
        "bicubic_interp bicubic_interp_v2 bilinear_interp bilinear_interp_v2 linear_interp linear_interp_v2 "
        "nearest_interp nearest_interp_v2 trilinear_interp trilinear_interp_v2"
    ),
    Kind.ACTIVATION: (
        "brelu celu clip elu gelu hard_sigmoid hard_swish hardsigmoid hardswish hardtanh leaky_relu mish "
        "prelu relu relu6 selu sigmoid silu softplus softsign swish tanh"
    ),
    Kind.CLIP: "brelu clip elementwise_max elementwise_min hardtanh maximum minimum relu relu6",
    Kind.NEAR_ONE: "celu elu gelu mish selu sigmoid silu softplus swish",
    Kind.SOFTMAX: "log_softmax softmax",
    Kind.STEP: "ceil elementwise_floordiv elementwise_mod floor floor_divide remainder sign top_k top_k_v2 topk",
    Kind.TRANSPOSE: "channel_shuffle pixel_shuffle shuffle_channel transpose transpose2",
    Kind.RESHAPE: "flatten flatten2 flatten_contiguous_range reshape reshape2 squeeze squeeze2 unsqueeze unsqueeze2",
    Kind.MOVE: (
        "embedding expand expand_as expand_as_v2 expand_v2 flip gather gather_nd index_select lookup_table_v2 "
        "pad pad2d pad3d roll slice split split_with_num strided_slice tile unbind unstack"
    ),
    Kind.JOIN: "concat stack",
    Kind.LOOKUP: "embedding gather lookup_table_v2",
    Kind.CAST: "cast",
    Kind.COPY: "assign dropout share_data",
    Kind.MEASURE: "shape shape64",
    Kind.CONSTANT: "assign_value fill_constant full full_int_array",
    Kind.CONTROL: "conditional_block if while",
}
