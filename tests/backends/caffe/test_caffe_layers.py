"""Each layer's lowering in ONNX Runtime, against the NumPy interpreter, which shares no layer logic with it."""

import itertools

import numpy as np
import pytest
from caffe_models import STATISTICS, inputs, layer, write, write_block
from oracle import Exported, run_onnx

from inspector import Conversion
from inspector.conversion.exports import foreseen_problems
from inspector.progress import Progress

X = inputs(x=(2, 4, 9, 12))


def converted(path, **options):
    conversion = Conversion(path, **options)
    conversion.run_all()
    exported = Exported.of(conversion, path.with_suffix(".onnx"))
    report = conversion.compare()
    assert (report.verdict, report.reference) == ("match", "Graph Inspector's NumPy interpreter of Caffe"), report
    assert not any("proves little" in (each.note or "") for each in report.layers)
    return exported


def conv(settings, kind="Convolution"):
    return kind, f"convolution_param {{ num_output: 6 {settings} }}"


ONE_LAYER = [
    (*conv("kernel_size: 3 kernel_size: 2 stride: 2 pad_h: 1 group: 2"), [(6, 2, 3, 2), (6,)]),
    (*conv("kernel_size: 3 dilation: 2 dilation: 1 pad: 2 bias_term: false"), [(6, 4, 3, 3)]),
    (*conv("kernel_h: 4 kernel_w: 3 stride_h: 2 stride_w: 3 pad: 1 group: 2", "Deconvolution"), [(4, 3, 4, 3), (6,)]),
    ("ConvolutionDepthwise", "convolution_param { num_output: 4 kernel_size: 3 }", [(4, 1, 3, 3), (4,)]),
    ("InnerProduct", "inner_product_param { num_output: 5 }", [(1, 1, 5, 432), (1, 1, 1, 5)]),
    ("InnerProduct", "inner_product_param { num_output: 5 transpose: true bias_term: false }", [(432, 5)]),
    ("InnerProduct", "inner_product_param { num_output: 5 axis: -2 }", [(5, 108), (5,)]),
    ("BatchNorm", "", STATISTICS),
    ("BatchNorm", "batch_norm_param { eps: 0.1 }", [*STATISTICS[:2], np.zeros(1)]),
    ("BatchNorm", "batch_norm_param { use_global_stats: false }", STATISTICS),
    ("Scale", "scale_param { axis: 1 num_axes: 2 bias_term: true }", [(4, 9), (4, 9)]),
    ("Scale", "scale_param { num_axes: 0 }", [()]),
    ("Bias", "bias_param { axis: -2 num_axes: -1 }", [(9, 12)]),
    ("ReLU", "relu_param { negative_slope: 0.2 }", []),
    ("PReLU", "", [(4,)]),
    ("PReLU", "prelu_param { channel_shared: true }", [(1,)]),
    ("ELU", "elu_param { alpha: 0.4 }", []),
    ("Power", "power_param { power: 2 scale: -1.5 shift: 0.25 }", []),
    *((kind, "", []) for kind in ("ReLU6", "Sigmoid", "TanH", "AbsVal", "BNLL", "Softmax", "Flatten", "Dropout")),
    ("Dropout", "dropout_param { dropout_ratio: 0.3 scale_train: false }", []),
    ("LRN", "lrn_param { local_size: 3 alpha: 0.7 k: 2 }", []),
    ("LRN", "lrn_param { local_size: 3 alpha: 0.7 k: 2 norm_region: WITHIN_CHANNEL }", []),
    ("Pooling", "pooling_param { pool: AVE global_pooling: true }", []),
    ("Pooling", "pooling_param { kernel_size: 2 stride: 2 round_mode: FLOOR }", []),
    ("Pooling", "pooling_param { pool: 1 kernel_size: 2 stride: 2 ceil_mode: false }", []),
    ("Softmax", "softmax_param { axis: -2 }", []),
    ("Flatten", "flatten_param { axis: 1 end_axis: -2 }", []),
    ("Reshape", "reshape_param { shape { dim: 0 dim: -1 dim: 3 } axis: 1 num_axes: 2 }", []),
    ("Reshape", "reshape_param { shape { dim: 1 } axis: -1 num_axes: 0 }", []),
    ("Permute", "permute_param { order: 0 order: 3 }", []),
    ("ShuffleChannel", "shuffle_channel_param { group: 2 }", []),
    ("Normalize", "norm_param { across_spatial: false channel_shared: false }", [(4,)]),
    ("Normalize", "", [(1,)]),
    ("Interp", "interp_param { height: 5 width: 17 }", []),
    ("Interp", "interp_param { zoom_factor: 3 shrink_factor: 2 pad_beg: -1 pad_end: -2 }", []),
]


@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize(("kind", "settings", "blobs"), ONE_LAYER)
def test_one_layer(tmp_path, kind, settings, blobs, is_dynamic):
    np.save(tmp_path / "x.npy", np.random.default_rng(1).normal(0, 4, (2, 4, 9, 12)).astype("f"))
    path = write(tmp_path, X + layer(kind, settings=settings, name="it"), it=blobs)
    converted(path, feed=tmp_path / "x.npy", inputs={"x": [None, 4, None, None]} if is_dynamic else None)


@pytest.mark.parametrize(
    ("text", "blobs"),
    [
        (layer("Eltwise", "x x y", settings="eltwise_param { coeff: 1 coeff: -2 coeff: 0.5 }"), []),
        (layer("Eltwise", "x y", settings="eltwise_param { operation: PROD }"), []),
        (layer("Eltwise", "x y", settings="eltwise_param { operation: MAX }"), []),
        (layer("Concat", "x y", settings="concat_param { concat_dim: 2 }"), []),
        (layer("Slice", "x", "a b c", "slice_param { axis: -1 slice_point: 2 slice_point: 7 }"), []),
        (layer("Slice", "x", "a b"), []),
        (layer("Split", "x", "a b") + layer("ReLU", "a"), []),
        (layer("Crop", "x small", settings="crop_param { offset: 1 offset: 4 }"), []),
        (layer("Interp", "x small"), []),
        (layer("Scale", "x gain", settings="scale_param { axis: 0 bias_term: true }"), [(2, 4)]),
        (layer("Bias", "x gain", settings="bias_param { axis: 0 }"), []),
    ],
)
def test_several_bottoms_or_tops(tmp_path, text, blobs):
    converted(write(tmp_path, X + inputs(y=(2, 4, 9, 12), small=(2, 4, 5, 6), gain=(2, 4)) + text, scale=blobs))


@pytest.mark.parametrize("pool", ["MAX", "AVE"])
def test_every_small_pooling_window(tmp_path, pool):
    windows = [(k, s, p) for k, s, p in itertools.product((2, 3, 4), (1, 2, 3), (0, 1, 2)) if p < k and (p or s <= k)]
    text = "".join(
        layer(
            "Pooling",
            "x",
            None,
            f"pooling_param {{ pool: {pool} kernel_size: {k} stride: {s} pad: {p} }}",
            f"p{k}{s}{p}",
        )
        for k, s, p in windows
    )
    for sides in ((7, 8), (9, 6), (5, 10)):
        converted(write(tmp_path, inputs(x=(1, 2, *sides)) + text))


@pytest.mark.parametrize(
    ("settings", "per_prior"),
    [
        ("code_type: CENTER_SIZE keep_top_k: 9 confidence_threshold: 0.3 nms_param { top_k: 20 }", 4),
        ("nms_param { nms_threshold: 0.1 } background_label_id: -1", 4),
        ("code_type: CORNER_SIZE variance_encoded_in_target: true background_label_id: 1", 4),
        ("code_type: CENTER_SIZE share_location: false keep_top_k: 30", 12),
    ],
)
def test_ssd_head(tmp_path, settings, per_prior):
    priors = (
        "min_size: 4 min_size: 7 max_size: 9 max_size: 11 aspect_ratio: 2 variance: [0.1, 0.1, 0.2, 0.2] clip: true"
    )
    text = (
        inputs(image=(2, 3, 12, 20), map=(2, 1, 2, 3), loc=(2, 48 * per_prior), conf=(2, 48 * 3))
        + layer("PriorBox", "map image", settings=f"prior_box_param {{ {priors} }}")
        + layer("DetectionOutput", "loc conf priorbox", None, f"detection_output_param {{ num_classes: 3 {settings} }}")
    )
    assert converted(write(tmp_path, text)).ops["NonMaxSuppression"] == 1


def test_detections_are_clipped_before_they_suppress_each_other(tmp_path):
    settings = "detection_output_param { num_classes: 2 clip: 1 nms_param { nms_threshold: 0.9 } }"
    text = inputs(loc=(1, 8), conf=(1, 4), priors=(1, 2, 8)) + layer(
        "DetectionOutput", "loc conf priors", "y", settings
    )
    priors = np.float32([[[0.5, -1, 2, 0.25, 0.5, 0, 1, 0.25], [1] * 8]])
    feeds = {"loc": np.zeros((1, 8), "f"), "conf": np.float32([[0, 0.75, 0, 0.5]]), "priors": priors}
    np.savez(tmp_path / "feed.npz", **feeds)
    conversion = Conversion(write(tmp_path, text), feed=tmp_path / "feed.npz")
    conversion.run_all()
    assert conversion.export(tmp_path / "out.onnx").verdict == "match"
    assert run_onnx(tmp_path / "out.onnx", feeds)["y"].tolist() == [[[[0, 1, 0.75, 0.5, 0, 1, 0.25]]]]


def test_batch_norm_and_scale_show_as_one_batch_norm_and_fold(tmp_path):
    exported = converted(write_block(tmp_path))
    steps = {step.name: step for step in reversed(exported.conversion.steps)}
    assert [node.op_type for node in steps["source"].model.graph] == ["Convolution", "BatchNorm", "Scale", "ReLU"]
    assert [node.op_type for node in steps["recognise-batch-norm"].model.graph] == [
        "Conv",
        "BatchNormalization",
        "Relu",
    ]
    statistics = steps["fold-batch-norm"].sites[0].detail.statistics
    np.testing.assert_array_equal(statistics.gamma, steps["source"].model.graph.initializers["scale/gain"].const_value)
    np.testing.assert_allclose(statistics.mean, [1, -2, 0.5, 3], rtol=1e-6)
    assert (statistics.epsilon, exported.ops) == (pytest.approx(1e-3), {"Conv": 1, "Relu": 1})


def test_a_scale_stays_apart_when_the_batch_norm_has_another_reader(tmp_path):
    text = X + layer("BatchNorm", name="bn") + layer("Scale", "bn") + layer("ReLU", "bn")
    assert converted(write(tmp_path, text, bn=STATISTICS, scale=[(4,)])).ops["Mul"] == 1


@pytest.mark.parametrize(
    ("kind", "settings", "reason"),
    [
        ("Pooling", "pooling_param { pool: STOCHASTIC kernel_size: 2 }", "STOCHASTIC is not supported"),
        ("Pooling", "pooling_param { pool: FANCY kernel_size: 2 }", "FANCY is not supported"),
        ("Pooling", "pooling_param { kernel_size: 1 stride: 2 }", "holds no cell"),
        ("Pooling", "pooling_param { kernel_size: 3 ave_pool_padded_area: false }", "changes what it computes"),
        ("Slice", "slice_param { slice_point: 9 }", "slice points"),
        ("Python", """python_param { param_str: "__import__('os').abort()" }""", "calls Python code"),
    ],
)
def test_what_cannot_be_converted_is_named(tmp_path, kind, settings, reason):
    conversion = Conversion(write(tmp_path, X + layer(kind, settings=settings, name="it")))
    (problem,) = foreseen_problems(conversion.work, Progress())
    conversion.run_all()
    assert (problem.node, reason in problem.reason, conversion.compare().verdict) == ("it", True, "incomplete")
