"""The part of Caffe's format that we read."""

from typing import Any, NamedTuple

from inspector.backends.protobuf.schemas import message_classes


class Parameters(NamedTuple):
    """Where a type of layer keeps its parameters. Forks agree on the field's name, but not on its number."""

    field: str
    numbers: tuple[int, ...]
    v1_number: int | None
    declared: str


_CONVOLUTION = Parameters(
    "convolution_param",
    (106,),
    10,
    "1 num_output uint32, 2 bias_term bool, 3 pad uint32[], 4 kernel_size uint32[], 5 group uint32, "
    "6 stride uint32[], 7 weight_filler Unused, 8 bias_filler Unused, 9 pad_h uint32, 10 pad_w uint32, "
    "11 kernel_h uint32, 12 kernel_w uint32, 13 stride_h uint32, 14 stride_w uint32, 15 engine Unread, "
    "16 axis int32, 17 force_nd_im2col Unread, 18 dilation uint32[]",
)
_SOFTMAX = Parameters("softmax_param", (125,), 39, "1 engine Unread, 2 axis int32")
_BIAS = "1 axis int32, 2 num_axes int32, 3 filler Unused"

# The fields from 9000 on are forks' additions that change the numbers. They are known by name, so only from text.
PARAMETERS = {
    "Input": Parameters("input_param", (143,), None, "1 shape Shape[]"),
    "MemoryData": Parameters(
        "memory_data_param", (119,), 22, "1 batch_size uint32, 2 channels uint32, 3 height uint32, 4 width uint32"
    ),
    "DummyData": Parameters("dummy_data_param", (109,), 26, "6 shape Shape[]"),
    "Convolution": _CONVOLUTION,
    "ConvolutionDepthwise": _CONVOLUTION,
    "DepthwiseConvolution": _CONVOLUTION,
    "Deconvolution": _CONVOLUTION,
    "InnerProduct": Parameters(
        "inner_product_param",
        (117,),
        17,
        "1 num_output uint32, 2 bias_term bool, 3 weight_filler Unused, 4 bias_filler Unused, 5 axis int32, "
        "6 transpose bool",
    ),
    "BatchNorm": Parameters(
        "batch_norm_param", (139,), None, "1 use_global_stats bool, 2 moving_average_fraction float, 3 eps float"
    ),
    "Scale": Parameters("scale_param", (142,), None, f"{_BIAS}, 4 bias_term bool, 5 bias_filler Unused"),
    "Bias": Parameters("bias_param", (141,), None, _BIAS),
    "ReLU": Parameters("relu_param", (123,), 30, "1 negative_slope float, 2 engine Unread"),
    "PReLU": Parameters("prelu_param", (131,), None, "1 filler Unused, 2 channel_shared bool"),
    "ELU": Parameters("elu_param", (140,), None, "1 alpha float"),
    "Sigmoid": Parameters("sigmoid_param", (124,), 38, "1 engine Unread"),
    "TanH": Parameters("tanh_param", (127,), 37, "1 engine Unread"),
    "Power": Parameters("power_param", (122,), 21, "1 power float, 2 scale float, 3 shift float"),
    "LRN": Parameters(
        "lrn_param",
        (118,),
        18,
        "1 local_size uint32, 2 alpha float, 3 beta float, 4 norm_region Region, 5 k float, 6 engine Unread",
    ),
    "Pooling": Parameters(
        "pooling_param",
        (121,),
        19,
        "1 pool Pool, 2 kernel_size uint32, 3 stride uint32, 4 pad uint32, 5 kernel_h uint32, 6 kernel_w uint32, "
        "7 stride_h uint32, 8 stride_w uint32, 9 pad_h uint32, 10 pad_w uint32, 11 engine Unread, "
        "12 global_pooling bool, 9000 round_mode Rounding, 9001 ceil_mode bool",
    ),
    "Eltwise": Parameters(
        "eltwise_param", (110,), 24, "1 operation Operation, 2 coeff float[], 3 stable_prod_grad Unread"
    ),
    "Concat": Parameters("concat_param", (104,), 9, "1 concat_dim uint32, 2 axis int32"),
    "Slice": Parameters("slice_param", (126,), 31, "1 slice_dim uint32, 2 slice_point uint32[], 3 axis int32"),
    "Dropout": Parameters("dropout_param", (108,), 12, "1 dropout_ratio float, 9000 scale_train bool"),
    "Softmax": _SOFTMAX,
    "SoftmaxWithLoss": _SOFTMAX,
    "Crop": Parameters("crop_param", (144,), None, "1 axis int32, 2 offset uint32[]"),
    "Flatten": Parameters("flatten_param", (135,), None, "1 axis int32, 2 end_axis int32"),
    "Reshape": Parameters("reshape_param", (133,), None, "1 shape Shape, 2 axis int32, 3 num_axes int32"),
    "Permute": Parameters("permute_param", (202, 148), None, "1 order uint32[]"),
    "Normalize": Parameters(
        "norm_param",
        (206, 149),
        None,
        "1 across_spatial bool, 2 scale_filler Unused, 3 channel_shared bool, 4 eps float",
    ),
    "Interp": Parameters(
        "interp_param",
        (143, 147, 2210),
        None,
        "1 height int32, 2 width int32, 3 zoom_factor int32, 4 shrink_factor int32, 5 pad_beg int32, 6 pad_end int32",
    ),
    "ShuffleChannel": Parameters("shuffle_channel_param", (164, 212), None, "1 group uint32"),
    "PriorBox": Parameters(
        "prior_box_param",
        (203, 150),
        None,
        "1 min_size float[], 2 max_size float[], 3 aspect_ratio float[], 4 flip bool, 5 clip bool, "
        "6 variance float[], 7 img_size uint32, 8 img_h uint32, 9 img_w uint32, 10 step float, 11 step_h float, "
        "12 step_w float, 13 offset float",
    ),
    "DetectionOutput": Parameters(
        "detection_output_param",
        (204, 147),
        None,
        "1 num_classes uint32, 2 share_location bool, 3 background_label_id int32, 4 nms_param Suppression, "
        "5 save_output_param Unused, 6 code_type Coding, 7 keep_top_k int32, 8 variance_encoded_in_target bool, "
        "9 confidence_threshold float, 10 visualize Unread, 11 visualize_threshold float, 12 save_file string, "
        "1000 clip bool",
    ),
}
UNSUPPORTED_FIELDS = {
    "convolution_param": "hole hole_h hole_w rstride filter_stride ip_mode",
    "batch_norm_param": "scale_bias",
    "relu_param": "relu6 threshold max_value",
    "dropout_param": "sample_weights_test",
    "pooling_param": "ave_pool_padded_area avg_include_pad exclude_pad torch_pooling hole dilation",
    "interp_param": "align_corners",
    "prior_box_param": "width height offset_h offset_w fixed_size fixed_ratio density min_max_aspect_ratios_order",
    "detection_output_param": "normalized_bbox objectness_score",
}
"""Forks' fields that are known to change the numbers, so ignoring them would be wrong."""
FORK_LAYERS = ("Permute", "Normalize", "Interp", "ShuffleChannel", "PriorBox", "DetectionOutput")
NO_EFFECT = ("Unused", "Unread")
"""The types that stand for fields which do not affect a trained net."""

V1_TYPES = (
    "NONE=None ACCURACY=Accuracy BNLL=BNLL CONCAT=Concat CONVOLUTION=Convolution DATA=Data DROPOUT=Dropout "
    "EUCLIDEAN_LOSS=EuclideanLoss FLATTEN=Flatten HDF5_DATA=HDF5Data HDF5_OUTPUT=HDF5Output IM2COL=Im2col "
    "IMAGE_DATA=ImageData INFOGAIN_LOSS=InfogainLoss INNER_PRODUCT=InnerProduct LRN=LRN "
    "MULTINOMIAL_LOGISTIC_LOSS=MultinomialLogisticLoss POOLING=Pooling RELU=ReLU SIGMOID=Sigmoid SOFTMAX=Softmax "
    "SOFTMAX_LOSS=SoftmaxWithLoss SPLIT=Split TANH=TanH WINDOW_DATA=WindowData ELTWISE=Eltwise POWER=Power "
    "SIGMOID_CROSS_ENTROPY_LOSS=SigmoidCrossEntropyLoss HINGE_LOSS=HingeLoss MEMORY_DATA=MemoryData ARGMAX=ArgMax "
    "THRESHOLD=Threshold DUMMY_DATA=DummyData SLICE=Slice MVN=MVN ABSVAL=AbsVal SILENCE=Silence "
    "CONTRASTIVE_LOSS=ContrastiveLoss EXP=Exp DECONVOLUTION=Deconvolution"
)
MODERN_NAMES = dict(entry.split("=") for entry in V1_TYPES.split())
"""By V1 name, in the order of the V1 numbers."""


def _numbered(names: str, first: int = 0) -> dict[str, int]:
    return {name: number for number, name in enumerate(names.split(), first)}


_ENUMS = {
    "Phase": _numbered("TRAIN TEST"),
    "Unread": _numbered("DEFAULT CAFFE CUDNN"),
    "Storage": _numbered("DOUBLE FLOAT FLOAT16 INT UINT"),
    "Region": _numbered("ACROSS_CHANNELS WITHIN_CHANNEL"),
    "Pool": _numbered("MAX AVE STOCHASTIC"),
    "Rounding": _numbered("CEIL FLOOR"),
    "Operation": _numbered("PROD SUM MAX"),
    "Coding": _numbered("CORNER CENTER_SIZE CORNER_SIZE", 1),
}
_MESSAGES = {
    "Net": "2 layers V1Layer[], 3 input string[], 4 input_dim int32[], 6 state State, 8 input_shape Shape[], "
    "100 layer Layer[]",
    "State": "3 stage string[]",
    "Layer": "1 name string, 2 type string, 3 bottom string[], 4 top string[], 7 blobs Blob[], 8 include Rule[], "
    "9 exclude Rule[]",
    "V1Layer": "1 layer Unused, 2 bottom string[], 3 top string[], 4 name string, 5 type int32, 6 blobs Blob[], "
    "32 include Rule[], 33 exclude Rule[]",
    "Rule": "1 phase Phase, 2 min_level int32, 3 max_level int32, 4 stage string[], 5 not_stage string[]",
    "Blob": "1 num int32, 2 channels int32, 3 height int32, 4 width int32, 5 data float[], 7 shape Shape, "
    "8 double_data double[], 10 raw_data_type Storage, 12 raw_data bytes",
    "Shape": "1 dim int64[]",
    "Suppression": "1 nms_threshold float, 2 top_k int32, 3 eta float",
    "Unused": "15000 nothing int32",
} | {each.field: each.declared for each in PARAMETERS.values()}

MESSAGES: dict[str, Any] = message_classes("caffe", _MESSAGES, _ENUMS)
