"""PIR gives inputs and outputs by position. These are ProgramDesc's names for them, so that one rule fits both."""

_INPUTS = {
    "conv2d depthwise_conv2d conv3d": "Input Filter",
    "conv2d_transpose depthwise_conv2d_transpose": "Input Filter output_size",
    "conv3d_transpose": "Input Filter",
    "batch_norm": "X Mean Variance Scale Bias",
    "layer_norm instance_norm group_norm affine_channel": "X Scale Bias",
    "pool2d": "X ksize",
    "prelu": "X Alpha",
    "dropout": "X Seed dropout_prob",
    "nearest_interp linear_interp bilinear_interp trilinear_interp bicubic_interp": "X OutSize SizeTensor Scale",
    "reshape expand": "X Shape",
    "concat split_with_num argmax argmin cumsum sum mean max min prod squeeze unsqueeze": "X Axis",
    "split": "X SectionsTensorList Axis",
    "slice strided_slice": "Input StartsTensor EndsTensor StridesTensor",
    "scale": "X ScaleTensor",
    "clip": "X Min Max",
    "tile": "X RepeatTimes",
    "gather gather_nd index_select": "X Index Axis",
    "topk": "X K",
    "pad": "X pad_value",
    "pad3d": "X Paddings",
    "roll": "X ShiftsTensor",
    "where": "Condition X Y",
    "embedding": "Ids W",
    "linear_v2": "Input W Bias",
    "full_like": "X ValueTensor",
    "full_with_tensor": "ValueTensor ShapeTensor",
    "arange": "Start End Step",
    "rnn": "Input PreState WeightList SequenceLength DropoutState",
}
_OUTPUTS = {
    "batch_norm": "Out MeanOut VarianceOut SavedMean SavedVariance ReserveSpace",
    "layer_norm instance_norm group_norm": "Out Mean Variance",
    "dropout max_pool2d_with_index max_pool3d_with_index": "Out Mask",
    "lrn": "Out MidOut",
    "norm": "Out Norm",
    "reshape flatten squeeze unsqueeze": "Out XShape",
    "topk": "Out Indices",
    "rnn": "Out DropoutState State Reserve",
}


def input_slots(op: str, count: int) -> list[str]:
    return _slots(_INPUTS, op, count, "X Y")


def output_slots(op: str, count: int) -> list[str]:
    return _slots(_OUTPUTS, op, count, "Out")


def _slots(table: dict[str, str], op: str, count: int, usual: str) -> list[str]:
    names = next((names for ops, names in table.items() if op in ops.split()), usual).split()
    return [names[index] if index < len(names) else str(index) for index in range(count)]
