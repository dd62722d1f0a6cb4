"""The kinds of ATen's ops."""

from inspector.graph.kinds import Kind


def per_rank(*patterns: str) -> str:
    """Such as conv1d, conv2d and conv3d, for "conv{}d"."""
    return " ".join(pattern.format(count) for pattern in patterns for count in (1, 2, 3))


COPIES = "alias clone contiguous detach dropout feature_dropout lift_fresh lift_fresh_copy requires_grad"
CASTS = "_to_copy copy item _local_scalar_dense sym_float sym_int to type_as"
RESHAPES = "_unsafe_view flatten reshape reshape_as squeeze unflatten unsqueeze view view_as"
RESIZES = (
    f"{per_rank('upsample_nearest{}d', '_upsample_nearest_exact{}d')} upsample_linear1d upsample_bilinear2d "
    "upsample_trilinear3d upsample_bicubic2d _upsample_bilinear2d_aa _upsample_bicubic2d_aa"
)
BATCH_NORMS = (
    "batch_norm _native_batch_norm_legit _native_batch_norm_legit_functional _native_batch_norm_legit_no_training"
)

KINDS = {
    Kind.CONVOLUTION: f"convolution {per_rank('conv{}d', 'conv_transpose{}d')}",
    Kind.PRODUCT: "addmm baddbmm bmm dot einsum linear matmul mm mv",
    Kind.BLOCK: "gru gru_cell lstm lstm_cell rnn_relu rnn_tanh scaled_dot_product_attention",
    Kind.NORM: "group_norm instance_norm layer_norm native_group_norm native_layer_norm rms_norm",
    Kind.NORM | Kind.STORED_STATISTICS: BATCH_NORMS,
    Kind.POOL: per_rank(
        "avg_pool{}d",
        "max_pool{}d",
        "max_pool{}d_with_indices",
        "adaptive_avg_pool{}d",
        "_adaptive_avg_pool{}d",
        "adaptive_max_pool{}d",
    ),
    Kind.REDUCTION: (
        "all amax amin any argmax argmin cumsum linalg_vector_norm logsumexp max "
        "mean min norm prod sort std sum topk var var_mean"
    ),
    Kind.RESAMPLING: f"{RESIZES} grid_sampler grid_sampler_2d",
    Kind.ACTIVATION: (
        "celu elu gelu glu hardsigmoid hardswish hardtanh leaky_relu log_sigmoid mish "
        "prelu relu relu6 selu sigmoid silu softplus tanh"
    ),
    Kind.CLIP: "clamp clamp_max clamp_min clip hardtanh maximum minimum relu relu6",
    Kind.NEAR_ONE: "celu elu erf erfc expm1 gelu log1p log_sigmoid mish selu sigmoid silu softplus",
    Kind.SOFTMAX: "_log_softmax _safe_softmax _softmax log_softmax softmax",
    Kind.STEP: "argsort ceil floor floor_divide fmod remainder round sign sort topk trunc",
    Kind.RANKING: "sort topk",
    Kind.TRANSPOSE: "mT moveaxis movedim numpy_T permute pixel_shuffle pixel_unshuffle swapaxes swapdims t transpose",
    Kind.RESHAPE: RESHAPES,
    Kind.MOVE: (
        "broadcast_to chunk constant_pad_nd diagonal embedding expand expand_as flip gather im2col index "
        "index_select meshgrid narrow pad repeat repeat_interleave roll select slice split split_with_sizes "
        "tensor_split tile unbind unfold " + per_rank("reflection_pad{}d", "replication_pad{}d")
    ),
    Kind.JOIN: "cat concat concatenate index_copy index_put scatter select_scatter slice_scatter stack write_back",
    Kind.LOOKUP: "embedding gather index index_select",
    Kind.CAST: "_to_copy to type_as",
    Kind.COPY: COPIES,
    Kind.MEASURE: "empty_like full_like new_empty new_full new_ones new_zeros ones_like sym_numel sym_size zeros_like",
    Kind.CONTROL | Kind.BRANCH: "cond",
    Kind.RANDOM: "native_dropout",
    Kind.RANDOM | Kind.UNIFORM: "rand rand_like",
    Kind.RANDOM | Kind.NORMAL: "randn randn_like",
}
