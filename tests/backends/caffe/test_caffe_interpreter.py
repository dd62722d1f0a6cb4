"""The interpreter is the reference for Caffe, so its expected values come straight from the layers' definitions."""

import numpy as np
import pytest

from inspector.backends.caffe.worker import capture


def layer(kind, settings="", bottoms="x", top="y", blobs=()):
    text = "".join(f'bottom: "{name}" ' for name in bottoms.split())
    for blob in blobs:
        text += f"blobs {{ shape {{ dim: {list(np.shape(blob))} }} data: {np.ravel(blob).tolist()} }} "
    return f'layer {{ name: "{top}" type: "{kind}" top: "{top}" {text} {settings} }}\n'


@pytest.fixture
def run(tmp_path):
    def run(layers, fetch="y", inputs="x", **feeds):
        model = tmp_path / "net.prototxt"
        model.write_text("".join(f'input: "{name}"\n' for name in inputs.split()) + layers)
        for name, value in feeds.items():
            np.save(tmp_path / f"{name}.npy", np.asarray(value, np.float32))
        stored = {name: [str(tmp_path / f"{name}.npy"), None, None] for name in feeds}
        reply = capture(str(model), stored, fetch.split(), str(tmp_path), weights="")
        return {name: np.load(tmp_path / file) for name, file in reply["files"].items()} | reply["failures"]

    return run


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, np.asarray(expected, np.float32), rtol=1e-6, atol=1e-7, strict=True)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("kernel_w: 3 stride: 2", [3, 5, 6]),
        ("kernel_w: 3 stride: 2 round_mode: FLOOR", [3, 5]),
        ("kernel_w: 3 stride: 2 ceil_mode: false", [3, 5]),
        ("kernel_w: 3 stride: 2 pool: AVE", [2, 4, 11 / 2]),
        ("kernel_w: 3 stride: 2 pad_h: 0 pad_w: 1 pool: AVE", [3 / 3, 9 / 3, 15 / 3, 6 / 2]),
        ("kernel_w: 3 stride: 4 pad_h: 0 pad_w: 1", [2, 6]),
        ("kernel_w: 1 stride: 2", [1, 3, 5, np.finfo(np.float32).min]),
        ("kernel_w: 1 stride: 2 pool: AVE", [1, 3, 5, np.nan]),
    ],
)
def test_pooling_rounds_and_averages(run, settings, expected):
    pool = layer("Pooling", f"pooling_param {{ kernel_h: 1 {settings} }}")
    assert_close(run(pool, x=[[[[1, 2, 3, 4, 5, 6]]]])["y"], [[[expected]]])


@pytest.mark.parametrize(
    ("settings", "factor", "expected"),
    [
        ("eps: 1", 2, [[1, 1], [4, 3]]),
        ("eps: 4", 0, [[1.5, 2.5], [4.5, 5.5]]),
        ("eps: 16 use_global_stats: false", 2, [[-0.6, -0.6], [0.6, 0.6]]),
    ],
)
def test_batch_norm_divides_its_statistics_by_the_factor(run, settings, factor, expected):
    norm = layer("BatchNorm", f"batch_norm_param {{ {settings} }}", blobs=[[2, 4], [6, 16], [factor]])
    assert_close(run(norm, x=[[3, 5], [9, 11]])["y"], expected)


def test_lrn_within_a_channel_ignores_k(run):
    lrn = layer("LRN", "lrn_param { norm_region: WITHIN_CHANNEL local_size: 3 alpha: 9 beta: 1 k: 7 }")
    assert_close(run(lrn, x=[[[[1, 2, 3], [0, 1, 0]]]])["y"], [[[[1 / 7, 2 / 16, 3 / 15], [0, 1 / 16, 0]]]])


def test_convolution_with_one_spatial_axis_groups_and_dilation(run):
    settings = "convolution_param { num_output: 2 group: 2 kernel_size: 2 dilation: 2 }"
    conv = layer("Convolution", settings, blobs=[[[[1, 10]], [[2, -1]]], [100, 0]])
    assert_close(run(conv, x=[[[1, 2, 3, 4], [5, 6, 7, 8]]])["y"], [[[131, 142], [3, 4]]])


def test_interp_shrinks_before_it_zooms(run):
    interp = layer("Interp", "interp_param { shrink_factor: 2 zoom_factor: 3 }")
    assert_close(run(interp, x=[[[[0, 6, 0]]]])["y"], [[[[0, 4, 4, 0]]]])
    assert run(interp, x=np.zeros((1, 1, 4, 6)))["y"].shape == (1, 1, 4, 7)


def test_prior_boxes(run):
    prior = layer("PriorBox", "prior_box_param { min_size: 4 max_size: 9 aspect_ratio: [4, 0.25] }", "x image")
    y = run(prior, inputs="x image", x=np.zeros((2, 1, 1, 2)), image=np.zeros((2, 3, 10, 20)))["y"]
    left = np.array([[3, 3, 7, 7], [2, 2, 8, 8], [1, 4, 9, 6], [4, 1, 6, 9]])
    boxes = np.vstack([left, np.add(left, [10, 0, 10, 0])]) / [20, 10, 20, 10]
    assert_close(y, [[boxes.ravel(), [0.1] * 32]])


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("", [(1, 0.75, 2), (0, 0.5, 0), (1, 0.5, 1), (0, 0.25, 2)]),
        ("keep_top_k: 2", [(1, 0.75, 2), (0, 0.5, 0)]),
        ("nms_param { top_k: 2 }", [(1, 0.75, 2), (0, 0.5, 0), (1, 0.5, 1)]),
        ("confidence_threshold: 0.75", []),
    ],
)
def test_detections_are_suppressed_and_ordered(run, settings, expected):
    settings = f"detection_output_param {{ num_classes: 2 background_label_id: -1 {settings} }}"
    boxes, scores = [[0, 0, 4, 4], [0, 0, 4, 3], [5, 5, 6, 7]], [[0.5, 0, 0.5, 0.5, 0.25, 0.75]]
    feeds = {"x": np.full((1, 12), 2), "scores": scores, "priors": [[np.ravel(boxes), [0.5] * 12]]}
    y = run(layer("DetectionOutput", settings, "x scores priors"), inputs="x scores priors", **feeds)["y"]
    rows = [[0, label, score, *np.add(boxes[prior], 1)] for label, score, prior in expected]
    assert_close(y, np.reshape(rows, (1, 1, len(rows), 7)))


def test_readers_see_a_fed_tensor_while_its_producer_is_still_fetched(run):
    layers = layer("AbsVal", top="inner") + layer("Power", "power_param { scale: 2 }", "inner")
    assert_close(run(layers, inner=[5])["y"], [10])
    both = run(layers, "inner y", x=[-1], inner=[5])
    assert_close(both["inner"], [1])
    assert_close(both["y"], [10])
    assert run(layers)["y"] == ("it needs inner, and the input x is not fed", False)


def test_an_unknown_layer_fails_only_what_depends_on_it(run):
    layers = layer("Mystery", top="odd") + layer("ReLU", bottoms="odd") + layer("AbsVal", top="beside")
    found = run(layers, "odd y beside", x=[-2])
    cause = "the Mystery layer odd cannot be computed: the interpreter lacks this type of layer"
    assert (found["odd"], found["y"]) == ((cause, False), (f"it needs odd, and {cause}", False))
    assert_close(found["beside"], [2])
    assert_close(run(layers, "odd y", x=[-2], odd=[-1, 3])["y"], [0, 3])


def test_weights_of_the_wrong_shape_are_the_models_fault(run):
    dense = layer("InnerProduct", "inner_product_param { num_output: 2 }", blobs=[np.ones((3, 2)), [0, 0]])
    reason, is_models_fault = run(dense, x=[[1, 2, 3]])["y"]
    assert is_models_fault
    assert reason.endswith("its blob 0 has the shape [3, 2], where [2, 3] is needed")
