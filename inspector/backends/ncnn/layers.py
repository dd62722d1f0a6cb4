"""ncnn's layers: their kinds, and what their numbered settings mean."""

from inspector.graph.kinds import Kind
from inspector.lowering.dialects import Dialect


def _in_each_rank(*types: str) -> str:
    return " ".join(each + rank for each in types for rank in ("", "1D", "3D"))


CONVOLUTIONS = _in_each_rank("Convolution", "ConvolutionDepthWise") + " DeformableConv2D"
DECONVOLUTIONS = _in_each_rank("Deconvolution", "DeconvolutionDepthWise")
_KINDS = {
    Kind.CONVOLUTION: f"{CONVOLUTIONS} {DECONVOLUTIONS}",
    Kind.PRODUCT: "Einsum Gemm InnerProduct MatMul",
    Kind.BLOCK: "GRU LSTM MultiHeadAttention RNN SDPA",
    Kind.NORM: "BatchNorm GroupNorm InstanceNorm LRN LayerNorm MVN Normalize RMSNorm",
    Kind.STORED_STATISTICS: "BatchNorm",
    Kind.POOL: _in_each_rank("Pooling") + " ROIAlign ROIPooling",
    Kind.REDUCTION: "ArgMax CumulativeSum Reduction Spectrogram",
    Kind.RESAMPLING: "GridSample Interp",
    Kind.ACTIVATION: "CELU Clip ELU GELU GLU HardSigmoid HardSwish Mish PReLU ReLU SELU Sigmoid Softplus Swish TanH",
    Kind.CLIP: "Clip ReLU",
    Kind.NEAR_ONE: "CELU ELU GELU SELU Sigmoid Softplus",
    Kind.SOFTMAX: "Softmax",
    Kind.TRANSPOSE: "Permute PixelShuffle Reorg ShuffleChannel",
    Kind.RESHAPE: "ExpandDims Flatten Reshape Squeeze",
    Kind.MOVE: "Crop Embed Flip Padding Slice Tile Unfold",
    Kind.JOIN: "Concat CopyTo",
    Kind.LOOKUP: "Embed",
    Kind.CAST: "Cast",
    Kind.COPY: "DeepCopy Noop Packing Split",
}
DIALECT = Dialect("ncnn", "ncnn", _KINDS)

_WINDOW = (
    "0 outputs, 1 kernel_w, 11 kernel_h, 21 kernel_d, 2 dilation_w, 12 dilation_h, 22 dilation_d, 3 stride_w, "
    "13 stride_h, 23 stride_d, 4 pad_left, 14 pad_top, 15 pad_right, 16 pad_bottom, 24 pad_front, 17 pad_behind, "
    "5 has_bias, 6 weight_count, 7 groups, 8 int8, 9 activation, 10 activation_settings"
)
_SETTINGS = {
    f"{CONVOLUTIONS} Fold Unfold": f"{_WINDOW}, 18 pad_value, 19 has_weight_input",
    DECONVOLUTIONS: f"{_WINDOW}, 18 output_pad_right, 19 output_pad_bottom, 28 has_weight_input",
    _in_each_rank("Pooling"): (
        "0 pooling_type, 1 kernel_w, 11 kernel_h, 21 kernel_d, 2 stride_w, 12 stride_h, 22 stride_d, 3 pad_left, "
        "13 pad_top, 14 pad_right, 15 pad_bottom, 4 is_global, 5 pad_mode, 6 counts_padding, 7 is_adaptive, "
        "8 output_w, 18 output_h"
    ),
    "InnerProduct": "0 outputs, 1 has_bias, 2 weight_count, 8 int8, 9 activation, 10 activation_settings",
    "Gemm": (
        "0 alpha, 1 beta, 2 transpose_a, 3 transpose_b, 4 has_a, 5 has_b, 6 has_c, 7 m, 8 n, 9 k, 10 c_layout, "
        "14 transpose_output, 18 int8"
    ),
    "MatMul": "0 transpose_b",
    "MultiHeadAttention": "0 size, 1 heads, 2 weight_count, 3 key_size, 4 value_size, 5 has_mask, 6 scale, 18 int8",
    "SDPA": "5 has_mask, 6 scale",
    "GRU LSTM RNN": "0 outputs, 1 weight_count, 2 direction, 3 hidden_size, 8 int8",
    "Embed": "0 outputs, 1 words, 2 has_bias, 3 weight_count, 18 int8",
    "BatchNorm InstanceNorm LayerNorm RMSNorm": "0 channels, 1 epsilon, 2 affine",
    "GroupNorm": "0 groups, 1 channels, 2 epsilon, 3 affine",
    "Normalize": "0 across_space, 1 shares_scale, 2 epsilon, 3 count, 4 across_channels, 9 epsilon_mode",
    "LRN": "0 region, 1 size, 2 alpha, 3 beta, 4 bias",
    "Bias PReLU Quantize Scale": "0 count, 1 has_bias",
    "Dequantize": "0 count, 1 bias_count",
    "Requantize": "0 count, 1 output_count, 2 bias_count, 3 activation",
    "MemoryData": "0 w, 1 h, 11 d, 2 c, 21 storage",
    "Reshape": "0 w, 1 h, 11 d, 2 c, 6 expression",
    "BinaryOp": "0 operation, 1 has_scalar, 2 scalar",
    "Eltwise UnaryOp": "0 operation, 1 factors",
    "Reduction": "0 operation, 1 reduces_all, 2 factor, 3 axes, 4 keeps_axes",
    "Concat CumulativeSum GLU Softmax": "0 axis",
    "Slice": "0 sizes, 1 axis, 2 indices",
    "Crop": "0 start_w, 1 start_h, 2 start_c, 3 w, 4 h, 5 c, 9 starts, 10 ends, 11 axes",
    "Padding": "0 top, 1 bottom, 2 left, 3 right, 4 mode, 5 value, 6 count, 7 front, 8 behind",
    "Permute": "0 order",
    "ExpandDims Squeeze": "3 axes",
    "Interp": "0 mode, 1 scale_h, 2 scale_w, 3 output_h, 4 output_w, 6 align_corners, 9 expression",
    "PixelShuffle Reorg ShuffleChannel": "0 factor, 1 mode",
    "ReLU": "0 slope",
    "Clip": "0 min, 1 max",
    "CELU ELU HardSigmoid HardSwish SELU": "0 alpha, 1 beta",
    "GELU": "0 approximate",
    "Dropout": "0 scale",
}
_WORDS = {
    "activation": "none relu leaky_relu clip sigmoid mish hard_swish",
    "pooling_type": "max average",
    "pad_mode": "full valid same_upper same_lower",
    "direction": "forward reverse both",
    "BinaryOp operation": "add sub mul div max min pow reverse_sub reverse_div reverse_pow atan2",
    "Eltwise operation": "product sum max",
    "Reduction operation": "sum abs_sum square_sum mean max min product l1 l2 log_sum log_sum_exp",
    "UnaryOp operation": "abs neg floor ceil square sqrt rsqrt exp log sin cos tan asin acos atan reciprocal tanh",
    "Interp mode": "none nearest bilinear bicubic",
    "Padding mode": "constant replicate reflect",
}
_NAMES = {
    each: {int(entry.split()[0]): entry.split()[1] for entry in names.split(", ")}
    for types, names in _SETTINGS.items()
    for each in types.split()
}


def setting_name(layer_type: str, key: int) -> str:
    """Its number, if we have no name for it."""
    return _NAMES.get(layer_type, {}).get(key, str(key))


def in_words(layer_type: str, name: str, value: object) -> object:
    words = _WORDS.get(f"{layer_type} {name}", _WORDS.get(name, "")).split()
    return words[value] if isinstance(value, int) and 0 <= value < len(words) else value
