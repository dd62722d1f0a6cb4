"""Losses and decoders over class scores."""

import onnx_ir as ir

from inspector.backends.tensorflow.rules.dialect import rule
from inspector.backends.tensorflow.rules.indexing import column
from inspector.graph.nodes import element_type
from inspector.lowering.context import Lowering

INT64 = ir.DataType.INT64


@rule("SoftmaxCrossEntropyWithLogits", "LogSoftmax, Mul, ReduceSum")
def cross_entropy(b: Lowering) -> list[ir.Value | None]:
    logits, labels = b.inputs
    terms = b.op("Mul", labels, b.op("LogSoftmax", logits, axis=-1))
    loss = b.op("Neg", b.op("ReduceSum", terms, axes=[-1], keepdims=0))
    return [loss, b.op("Sub", b.op("Softmax", logits, axis=-1), labels) if b.wants(1) else None]


@rule("SparseSoftmaxCrossEntropyWithLogits", "LogSoftmax, GatherElements")
def sparse_cross_entropy(b: Lowering) -> list[ir.Value | None]:
    logits, labels = b.inputs[0], b.op("Unsqueeze", b.int64(b.inputs[1]), axes=[1])
    picked = b.op("GatherElements", b.op("LogSoftmax", logits, axis=-1), labels, axis=1)
    loss = b.op("Neg", b.op("Squeeze", picked, axes=[1]))
    if not b.wants(1):
        return [loss, None]
    one_hot = b.cast(b.op("Equal", labels, b.count_to(b.size(logits, 1))), element_type(logits))
    return [loss, b.op("Sub", b.op("Softmax", logits, axis=-1), one_hot)]


@rule("CTCGreedyDecoder", "ArgMax, and NonZero over the steps that are kept")
def ctc_greedy_decoder(b: Lowering) -> list[ir.Value]:
    scores, lengths = b.transpose(b.inputs[0], (1, 0, 2)), b.op("Unsqueeze", b.int64(b.inputs[1]), axes=[1])
    best = b.op("ArgMax", scores, axis=2, keepdims=0)
    in_sequence = b.op("Less", b.count_to(b.size(scores, 1)), lengths)
    blank = b.op("Mod", b.attr("blank_index", -1), b.size(scores, 2))
    is_kept = b.op("And", in_sequence, b.op("Not", b.op("Equal", best, blank)))
    if b.attr("merge_repeated", 0):
        previous = b.op("Slice", b.op("Pad", best, [0, 1, 0, 0], -1), [0], [-1], [1])
        is_kept = b.op("And", is_kept, b.op("Not", b.op("Equal", best, previous)))
    kept, ones = b.transpose(b.op("NonZero", is_kept), (1, 0)), b.cast(is_kept, INT64)
    places = b.op("GatherND", b.op("CumSum", ones, 1, exclusive=1), kept)
    indices = b.op("Concat", *(b.op("Unsqueeze", each, axes=[1]) for each in (column(b, kept, 0), places)), axis=1)
    longest = b.op("ReduceMax", b.op("ReduceSum", ones, axes=[1], keepdims=0))
    path = b.op("Where", in_sequence, b.op("ReduceMax", scores, axes=[2], keepdims=0), b.like(scores, 0))
    cost = b.op("Neg", b.op("ReduceSum", path, axes=[1]))
    return [indices, b.op("GatherND", best, kept), b.vector([b.size(scores, 0), longest]), cost]
