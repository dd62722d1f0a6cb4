"""How many tensors an op returns, and what they are called inside a function. A GraphDef says neither."""

from typing import Any

_BATCH_NORM = "y batch_mean batch_variance reserve_space_1 reserve_space_2"
_BOX = "begin size bboxes"
_NAMED = {
    "CTCGreedyDecoder": "decoded_indices decoded_values decoded_shape log_probability",
    "CombinedNonMaxSuppression": "nmsed_boxes nmsed_scores nmsed_classes valid_detections",
    "DecodeWav": "audio sample_rate",
    "FusedBatchNorm": _BATCH_NORM,
    "FusedBatchNormV2": _BATCH_NORM,
    "FusedBatchNormV3": f"{_BATCH_NORM} reserve_space_3",
    "MaxPoolWithArgmax": "output argmax",
    "Merge": "output value_index",
    "NonMaxSuppressionV4": "selected_indices valid_outputs",
    "NonMaxSuppressionV5": "selected_indices selected_scores valid_outputs",
    "SampleDistortedBoundingBox": _BOX,
    "SampleDistortedBoundingBoxV2": _BOX,
    "SoftmaxCrossEntropyWithLogits": "loss backprop",
    "SparseSoftmaxCrossEntropyWithLogits": "loss backprop",
    "Switch": "output_false output_true",
    "TensorArrayConcatV3": "value lengths",
    "TensorArrayV3": "handle flow",
    "TensorListConcat": "tensor lengths",
    "TensorListConcatV2": "tensor lengths",
    "TensorListPopBack": "output_handle tensor",
    "TopKV2": "values indices",
    "Unique": "y idx",
    "UniqueV2": "y idx",
    "UniqueWithCounts": "y idx count",
    "UniqueWithCountsV2": "y idx count",
}
_COUNTED_BY = {"Split": "num_split", "SplitV": "num_split", "Unpack": "num", "ShapeN": "N"}
_TYPED_BY = {"IdentityN": "T", "While": "T", "StatelessWhile": "T"}
_MAX_OUTPUTS = 100_000


def output_count(op: str, attributes: dict[str, Any]) -> int:
    """At least this many. Readers of a later output prove that there are more."""
    if op in _NAMED:
        return len(_NAMED[op].split())
    if (count := attributes.get(_COUNTED_BY.get(op, ""))) is not None:
        return max(1, min(count.i, _MAX_OUTPUTS))
    types = attributes.get(_TYPED_BY.get(op, "Tout"))
    return 1 if types is None else max(1, len(types.list.type))


def output_position(op: str, argument: str, seen: list[str]) -> int:
    """Where a named output starts. An unknown op is never lowered, so its outputs only need to stay apart."""
    known = _NAMED.get(op, "").split()
    if argument in known:
        return known.index(argument)
    if argument not in seen:
        seen.append(argument)
    return seen.index(argument)
