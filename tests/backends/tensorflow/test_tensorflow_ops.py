"""Every lowering rule against TensorFlow, with static and with dynamic shapes."""

import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
from oracle import Exported, run_onnx
from tf_cases import CASES as MORE_CASES
from tf_models import array, convert, fused_batch_norm, graph_of, is_control_flow, raw, save

from inspector import Conversion
from inspector.backends.tensorflow.backend import BACKEND
from inspector.backends.tensorflow.kinds import KINDS
from inspector.graph.kinds import Kind

X, Y, IMAGE = array(3, 4, 5), array(3, 4, 5, seed=1), array(2, 6, 8, 3)
INTS = (X * 9).astype(np.int32)
DIVISORS = np.where(Y > 0, 3, -4).astype(np.int32)
BOXES = np.sort(np.abs(array(12, 2, 2)), axis=1).reshape(12, 4)
CASES = dict(MORE_CASES)

for op in [
    "Abs",
    "Asinh",
    "Atan",
    "Ceil",
    "Cos",
    "Cosh",
    "Elu",
    "Erf",
    "Erfc",
    "Exp",
    "Expm1",
    "Floor",
    "Inv",
    "Neg",
    "Reciprocal",
    "Relu",
    "Relu6",
    "Rint",
    "Round",
    "Selu",
]:
    CASES[op] = (lambda x, op=op: getattr(raw, op)(**{"features" if "lu" in op else "x": x * 4}), X)
for op in [
    "Sigmoid",
    "Sign",
    "Sin",
    "Sinh",
    "Square",
    "Tan",
    "Tanh",
    "Acos",
    "Asin",
    "Atanh",
    "Log",
    "Log1p",
    "Rsqrt",
    "Sqrt",
    "ZerosLike",
    "OnesLike",
]:
    CASES[op] = (lambda x, op=op: getattr(raw, op)(x=x), np.abs(np.tanh(X)) * 0.9 + 0.01)
for op in [
    "Add",
    "AddV2",
    "Sub",
    "Mul",
    "Div",
    "RealDiv",
    "Maximum",
    "Minimum",
    "SquaredDifference",
    "FloorDiv",
    "FloorMod",
    "Mod",
    "TruncateDiv",
]:
    CASES[op] = (lambda x, y, op=op: getattr(raw, op)(x=x, y=y[0]), X, Y)
for op in [
    "Div",
    "FloorDiv",
    "FloorMod",
    "TruncateMod",
    "TruncateDiv",
    "Equal",
    "NotEqual",
    "Greater",
    "GreaterEqual",
    "Less",
    "LessEqual",
]:
    CASES[f"{op} of integers"] = (lambda x, y, op=op: getattr(raw, op)(x=x, y=y), INTS, DIVISORS)
for op in ("BitwiseAnd", "BitwiseOr", "BitwiseXor"):
    CASES[op] = (lambda x, y, op=op: raw.Invert(x=getattr(raw, op)(x=x, y=y)), INTS, DIVISORS)
for op in ("Sum", "Mean", "Max", "Min", "Prod", "EuclideanNorm"):
    CASES[op] = (lambda x, op=op: [getattr(raw, op)(input=x, axis=a, keep_dims=a == 1) for a in (1, [0, -1])], X)

CASES |= {
    "pass-through": (
        lambda x: raw.IdentityN(
            input=[
                raw.Snapshot(input=tf.stop_gradient(tf.debugging.check_numerics(x, ""))),
                raw.PreventGradient(input=raw.GuaranteeConst(input=tf.ensure_shape(-x, [3, 4, 5]))),
                raw.Print(input=x * tf.compat.v1.placeholder_with_default(2.0, []), data=[x], first_n=0),
            ]
        ),
        X,
    ),
    "activations": (lambda x: [tf.nn.softplus(x), tf.nn.softsign(x), tf.nn.leaky_relu(x, 0.3), tf.nn.gelu(x)], X),
    "powers": (lambda x, y: [tf.pow(tf.abs(x), y), tf.acosh(x * x + 1.5), tf.add_n([x, y, x])], X, Y),
    "no NaN": (lambda x, y: [tf.math.divide_no_nan(x, tf.floor(y)), tf.math.multiply_no_nan(x, tf.floor(y))], X, Y),
    "specials": (
        lambda x: [f(tf.math.log(tf.floor(x))) for f in (tf.math.is_nan, tf.math.is_inf, tf.math.is_finite)],
        X,
    ),
    "logic": (
        lambda x, y: [(x > 0) & ~(y > 0) | (x > y), tf.reduce_all(x > -1, 1), tf.reduce_any(x > 1, [0, 2])],
        X,
        Y,
    ),
    "clip": (lambda x: raw.ClipByValue(t=x, clip_value_min=-0.5, clip_value_max=0.2), X),
    "select": (lambda x, y: [raw.Select(condition=x[:, 0, 0] > 0, x=x, y=y), tf.where(x > 0, y > 0, y < 1)], X, Y),
    "cast": (lambda x: [tf.cast(x * 5, t) for t in (tf.int32, tf.bool, tf.float64, tf.float16)], X),
    "empty axes": (lambda x: raw.Sum(input=x, axis=np.zeros(0, np.int32)), X),
    "arg": (lambda x: [tf.argmax(x, 1), tf.argmin(x, -1, tf.int32), *tf.math.top_k(x, 2)], X),
    "cumsum": (lambda x: [tf.cumsum(x, 1), tf.cumsum(x, -1, exclusive=True, reverse=True)], X),
    "matmul": (lambda x: [tf.matmul(x[0], array(2, 5), transpose_b=True), tf.matmul(x[0], x[1], True)], X),
    "batch matmul": (
        lambda x, y: [
            raw.BatchMatMul(x=x, y=y, adj_y=True),
            raw.BatchMatMulV2(x=x, y=y[0], adj_x=True),
            raw.BatchMatMulV3(x=x, y=array(5, 2), Tout=tf.float32),
            tf.einsum("bij,bkj->kbi", x, y),
        ],
        X,
        Y,
    ),
    "band": (lambda x: [tf.linalg.band_part(x, *limits) for limits in ((1, 2), (-1, 0), (0, -1))], X),
    "softmax": (lambda x: [tf.nn.softmax(x), tf.nn.log_softmax(x, 1)], X),
    "measures": (lambda x: [raw.Shape(input=x), raw.Size(input=x), raw.Rank(input=x), *raw.ShapeN(input=[x, x[0]])], X),
    "reshape": (lambda x: [tf.reshape(x, [tf.shape(x)[1], -1]), tf.squeeze(tf.expand_dims(x, -2), [2])], X),
    "stack": (lambda x, y: [tf.stack([x, y], -1), *tf.unstack(tf.transpose(x, [1, 2, 0]), 5, 1)], X, Y),
    "concat": (lambda x, y: [tf.concat([x, y], -2), raw.Concat(concat_dim=2, values=[y, x])], X, Y),
    "split": (lambda x: [*tf.split(x, 2, 1), *tf.split(x, [1, -1, 2], -1)], X),
    "slice": (lambda x: [tf.slice(x, [1, 0, 2], [-1, 2, 2]), tf.slice(x, tf.shape(x) - 2, [1, -1, 2])], X),
    "computed slice": (lambda x, i: [x[i[0] :, i[1]], x[:, i[1] :: -1]], X, np.array([1, -1], np.int32)),
    "tile": (lambda x: [tf.tile(x, [2, 1, 3]), tf.broadcast_to(x, [2, 3, 4, 5]), tf.reverse(x, [0, -1])], X),
    "gather": (
        lambda x: [tf.gather(x, [[1, 0]], axis=-1), raw.Gather(params=x, indices=[2]), tf.gather_nd(x, [[2, 1]])],
        X,
    ),
    "batch gather": (
        lambda x, i: [raw.GatherV2(params=x, indices=i, axis=a, batch_dims=1) for a in (1, 2)],
        X,
        np.abs(INTS) % 4,
    ),
    "scatter": (lambda x: tf.scatter_nd([[1], [3], [1]], x, [4, 4, 5]), X),
    "fill": (lambda x: [tf.fill(tf.shape(x), x[0, 0, 0]), tf.range(1, tf.shape(x)[2] * 3, 2)], X),
    "one hot": (lambda i: [tf.one_hot(i, 4), tf.one_hot(i, 3, 2.0, -1.0, axis=1)], INTS),
    "where": (lambda x: tf.where(x > 0.5), X),
    "bias": (
        lambda x: [
            tf.nn.bias_add(x, array(4), "NCHW"),
            tf.nn.bias_add(x, array(5)),
            raw.BiasAddV1(value=x, bias=array(5)),
        ],
        X,
    ),
    "lrn": (lambda x: tf.nn.lrn(x, 1, 1.5, 0.3, 0.7), IMAGE),
    "batch norm": (lambda x: fused_batch_norm(x, 3)[0], IMAGE),
    "older batch norms": (
        lambda x: [
            op(
                x=x,
                scale=array(3),
                offset=array(3, seed=1),
                mean=array(3, seed=2),
                variance=array(3) ** 2,
                is_training=False,
            )[0]
            for op in (raw.FusedBatchNorm, raw.FusedBatchNormV2)
        ],
        IMAGE,
    ),
    "training batch norm": (lambda x: fused_batch_norm(x, 6, is_training=True, data_format="NCHW")[:3], IMAGE),
    "running statistics": (lambda x: fused_batch_norm(x, 3, is_training=True, exponential_avg_factor=0.2)[:3], IMAGE),
    "pool with indices": (
        lambda x: [tf.nn.max_pool_with_argmax(x, 3, 2, "SAME", include_batch_in_index=b) for b in (False, True)],
        IMAGE,
    ),
    "pool by inputs": (
        lambda x: raw.MaxPoolV2(input=x, ksize=[1, 2, 3, 1], strides=[1, 2, 1, 1], padding="SAME"),
        IMAGE,
    ),
    "depth": (lambda x: tf.nn.depth_to_space(tf.nn.space_to_depth(x, 2)[..., ::-1], 2), IMAGE),
    "space to batch": (lambda x: tf.space_to_batch(x, [2, 3], [[1, 1], [0, 1]]), IMAGE),
    "batch to space": (lambda x: tf.batch_to_space(x, [2], [[1, 2]]), IMAGE),
    "colour": (
        lambda x: [
            raw.AdjustContrastv2(images=x, contrast_factor=1.7),
            *(raw.AdjustSaturation(images=x, scale=scale) for scale in (0.3, 2.5)),
            *(raw.AdjustHue(images=x, delta=delta) for delta in (-0.8, 0.35)),
        ],
        np.concatenate([np.abs(IMAGE), np.ones_like(IMAGE), np.round(np.abs(IMAGE))]),
    ),
    "crop and resize": (
        lambda x, boxes: [
            tf.image.crop_and_resize(x, boxes, [0, 1] * 6, size, method, -2.0)
            for size in ([3, 4], [1, 2])
            for method in ("bilinear", "nearest")
        ],
        IMAGE,
        BOXES[:, [0, 3, 2, 1]] * 0.7,
    ),
    "cross entropy": (
        lambda x, y: [
            raw.SoftmaxCrossEntropyWithLogits(features=x[0], labels=tf.nn.softmax(y[0])),
            raw.SparseSoftmaxCrossEntropyWithLogits(features=x[0], labels=[4, 0, 2, 2]),
        ],
        X,
        Y,
    ),
    "ctc": (
        lambda x: [
            raw.CTCGreedyDecoder(inputs=x, sequence_length=[9, 0, 5], merge_repeated=merge, blank_index=blank)
            for merge, blank in ((True, -1), (False, 1))
        ],
        array(9, 3, 3),
    ),
    "suppression": (
        lambda b, s: [
            raw.NonMaxSuppression(boxes=b, scores=s, max_output_size=9, iou_threshold=0.2),
            raw.NonMaxSuppressionV2(boxes=b, scores=s, max_output_size=3, iou_threshold=0.1),
            tf.image.non_max_suppression(b, s, 9, 0.2, 0.0),
            *raw.NonMaxSuppressionV4(
                boxes=b,
                scores=s,
                max_output_size=11,
                iou_threshold=0.1,
                score_threshold=-0.5,
                pad_to_max_output_size=True,
            ),
            *tf.image.non_max_suppression_with_scores(b, s, 9, 0.2),
        ],
        BOXES,
        array(12),
    ),
    "n-d conv": (lambda x: raw.Conv(input=x, filter=array(2, 3, 3, 4), strides=[1, 2, 1, 1], padding="SAME"), IMAGE),
}

IN_PROPERTY_TESTS = """AvgPool AvgPool3D Conv2D Conv2DBackpropInput Conv3D Conv3DBackpropInputV2 DepthwiseConv2dNative
MaxPool MaxPool3D MirrorPad Pad PadV2 ResizeBicubic ResizeBilinear ResizeNearestNeighbor"""
IN_OTHER_TESTS = "LookupTableFindV2 LookupTableSizeV2 QuantizeAndDequantize"


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("case", CASES)
def test_agrees_with_tensorflow(tmp_path, case, dynamic):
    assert convert(tmp_path, *CASES[case], dynamic=dynamic, verify=not dynamic).ops


def test_a_long_fourier_transform_in_a_later_opset(tmp_path):
    assert convert(tmp_path, lambda x: tf.abs(tf.signal.rfft(x)), array(2, 3, 2048), opset=21).ops["DFT"] == 1


def test_every_rule_has_a_case():
    used = {op.type for build, *inputs in CASES.values() for op in graph_of(build, inputs)[0].get_operations()}
    untested = (
        BACKEND.dialect.rules.keys()
        - {op for kind, ops in KINDS.items() if Kind.RANDOM in kind for op in ops.split()}
        - used
    )
    assert untested <= {*IN_PROPERTY_TESTS.split(), *IN_OTHER_TESTS.split(), *filter(is_control_flow, untested)}


@pytest.mark.parametrize("has_boxes", [True, False])
@pytest.mark.parametrize("version", ["", "V2"])
def test_a_sampled_box_meets_its_constraints(tmp_path, version, has_boxes):
    def build(size, boxes):
        settings = {"aspect_ratio_range": [0.5, 2], "area_range": [0.2, 0.7], "use_image_if_no_bounding_boxes": True}
        sample = getattr(raw, f"SampleDistortedBoundingBox{version}")
        return sample(image_size=size, bounding_boxes=boxes, min_object_covered=0.5, **settings)

    size, boxes = np.array([60, 90, 3], np.int32), np.array([[[0.1, 0.5, 0.5, 0.9]]], "f")[:, : int(has_boxes)]
    conversion = Conversion(save(tmp_path, build, size, boxes)[0])
    conversion.run_all()
    path, seen = Exported.of(conversion, tmp_path / "out.onnx").path, set()
    session = onnxruntime.InferenceSession(path)
    for _ in range(50):
        (top, left, _), (height, width, depth), box = session.run(None, {"x0:0": size, "x1:0": boxes})
        y0, x0, y1, x1 = (6, 45, 30, 81) if has_boxes else (0, 0, 60, 90)
        covered = max(min(y1, top + height) - max(y0, top), 0) * max(min(x1, left + width) - max(x0, left), 0)
        assert top >= 0 and left >= 0 and top + height <= 60 and left + width <= 90 and depth == -1
        assert 0.2 <= height * width / 5400 <= 0.7 and 0.48 <= width / height <= 2.03
        assert covered >= 0.5 * (y1 - y0) * (x1 - x0)
        np.testing.assert_allclose(box[0, 0] * [60, 90, 60, 90], [top, left, top + height, left + width], atol=1e-4)
        seen.add((top, left))
    assert len(seen) > 10


def test_random_ops_keep_their_distribution_and_the_rest_is_checked(tmp_path):
    path, _ = save(
        tmp_path, lambda x: [x + tf.random.uniform(tf.shape(x)), x + tf.random.normal([100, 90])], array(100, 90)
    )
    conversion = Conversion(path)
    conversion.run_all()
    assert conversion.export(tmp_path / "out.onnx").verdict == "match"
    uniform, normal = run_onnx(tmp_path / "out.onnx", {"x0:0": np.zeros((100, 90), "f")}).values()
    assert (uniform.mean(), normal.std()) == pytest.approx((0.5, 1), abs=0.05)
